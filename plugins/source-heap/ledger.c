#include "ledger.h"

#include "channel/program.h"
#include "heap/values.h"
#include "linux/proc.h"
#include <unistd.h>

enum {
	MOST_MEASURED = 8, // processes in one round
	MOST_EXAMINED = 256,
	MOST_THINNING = 40,
};

static const uint64_t measure_interval_ns = 20 * NS_PER_MS;
// Far above any real heap, and low enough to add up.
static const double largest_weight = 0x1p52;

struct block {
	uint64_t serial;
	int64_t bytes;
};

struct account {
	struct map blocks; // by address
	int64_t live, peak, charted;
	uint64_t charted_ns;
};

struct measurement {
	uint32_t sender;
	int64_t resident;
};

static void emit(struct ledger *ledger, const pc_event *event)
{
	ledger->receiver.sink->emit(ledger->receiver.sink, event);
}

void ledger_note(struct ledger *ledger, const char *format, ...)
{
	SCOPED(buffer) text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	emit(ledger,
	     &(pc_note_event){PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), buffer_text(&text), "heap"}.header);
}

static void emit_metadata(struct ledger *ledger, const char *key, const char *value)
{
	emit(ledger, &(pc_metadata_event){PC_EVENT(pc_metadata_event, PC_EVENT_METADATA, 0), key, value}.header);
}

static void emit_bytes(struct ledger *ledger, const char *key, int64_t bytes)
{
	AUTO_FREE char *text = text_format("%" PRId64, bytes);
	emit_metadata(ledger, key, text);
}

static void emit_process(struct ledger *ledger, const struct sender *sender, uint32_t change)
{
	emit(ledger, &(pc_process_event){PC_EVENT(pc_process_event, PC_EVENT_PROCESS, ledger->receiver.time_ns),
	                                 change, sender->pid, .name = sender->name}
	                  .header);
}

static void emit_release(struct ledger *ledger, const struct sender *sender, uint64_t address)
{
	emit(ledger, &(pc_release_event){PC_EVENT(pc_release_event, PC_EVENT_RELEASE, ledger->receiver.time_ns),
	                                 sender->pid, address}
	                  .header);
}

static void change_live(struct ledger *ledger, struct account *account, int64_t bytes)
{
	account->live = add_saturating(account->live, bytes);
	account->peak = MAX(account->peak, account->live);
	ledger->live = add_saturating(ledger->live, bytes);
	ledger->peak = MAX(ledger->peak, ledger->live);
}

static void release(struct ledger *ledger, struct sender *sender, uint64_t address, uint64_t last_serial)
{
	struct account *account = sender->account;
	struct block *block = map_pointer(&account->blocks, address);
	// A realloc tells of its free afterwards, when another thread may have been given the address.
	if (!block || block->serial > last_serial)
		return;
	change_live(ledger, account, -block->bytes);
	free(block);
	map_remove(&account->blocks, address);
	emit_release(ledger, sender, address);
}

static void forget_blocks(struct ledger *ledger, struct account *account)
{
	map_each (slot, &account->blocks) {
		change_live(ledger, account, -((struct block *)slot->pointer)->bytes);
		free(slot->pointer);
	}
	map_deinit(&account->blocks);
}

// Up or down by chance, so that sums stay right: 1.3 blocks would otherwise always be 1.
static int64_t round_fairly(struct ledger *ledger, double amount)
{
	double fraction = (double)(hash_mix(0, ++ledger->rounding_state) >> 40) * 0x1p-24;
	return amount < largest_weight ? (int64_t)amount + (fraction < amount - floor(amount))
	                               : (int64_t)largest_weight;
}

static void take_allocation(struct ledger *ledger, struct sender *sender, const struct message *message,
                            struct span body)
{
	struct account *account = sender->account;
	uint64_t address = message->block.address, size = message->block.size;
	if (!address || size > INT64_MAX || message->block.thinning > MOST_THINNING)
		return;
	release(ledger, sender, address, UINT64_MAX);
	double objects =
		ldexp(1 / heap_chance((double)size, (double)ledger->interval), (int)message->block.thinning);
	struct heap_amount amount = {round_fairly(ledger, objects), round_fairly(ledger, objects * (double)size)};
	map_insert(&account->blocks, address)->pointer =
		mem_copy(&(struct block){message->block.serial, amount.bytes}, sizeof(struct block));
	change_live(ledger, account, amount.bytes);
	ledger->thinned_count += message->block.thinning > 0;
	ledger->stackless_count += !body.size;

	pc_value values[HEAP_VALUE_COUNT];
	heap_fill_values(values, amount, amount);
	pc_sample_event sample = receiver_sample(&ledger->receiver, sender, message, body);
	sample.values = values;
	sample.value_count = HEAP_VALUE_COUNT;
	sample.labels = &(pc_label){HEAP_SIZE_LABEL, .unit = "bytes", .number = (int64_t)size};
	sample.label_count = 1;
	sample.held_address = address;
	emit(ledger, &sample.header);
}

static void take(void *context, struct sender *sender, const struct message *message, struct span body)
{
	if (message->type == MESSAGE_ALLOCATION)
		take_allocation(context, sender, message, body);
	else if (message->type == MESSAGE_FREE)
		release(context, sender, message->block.address, message->block.serial);
}

static void begin(void *context, struct sender *sender, uint64_t time_ns)
{
	struct ledger *ledger = context;
	sender->account = NEW(struct account);
	emit_process(ledger, sender, PC_CHANGE_START);
	if (sender_is_apart(sender))
		emit_process(ledger, sender, PC_CHANGE_NAME);
	if (!sender->is_forked && ledger->greet)
		ledger->greet(ledger->greet_context, sender->pid, time_ns);
}

static void end(void *context, struct sender *sender, bool is_replaced)
{
	struct ledger *ledger = context;
	if (ledger->receiver.channel.memory->lost_frees != ledger->seen_lost_frees && !is_replaced)
		emit_release(ledger, sender, 0); // forget_all_blocks will come too late for this one
	forget_blocks(ledger, sender->account);
	free(sender->account);
	emit_process(ledger, sender, PC_CHANGE_END);
}

void ledger_examine_program(struct ledger *ledger, const char *path, const char *name)
{
	size_t count = ledger->examined_programs.texts.count;
	if (count == MOST_EXAMINED || text_table_add(&ledger->examined_programs, name) < count)
		return;
	struct program_traits traits = program_examine(path, true);
	const char *allocator = traits.is_go            ? "Go's allocator"
	                        : traits.defines_malloc ? "a malloc"
	                                                : traits.other_allocator;
	if (allocator)
		ledger_note(ledger,
		            "%s has %s linked into it, whose blocks are missing here; use that allocator's own heap "
		            "profiler, or build the program with the system's",
		            name, allocator);
}

// Files and shared memory are left out, as no allocator accounts for them.
static int64_t private_resident_bytes(uint64_t pid)
{
	SCOPED(buffer) text = {0};
	uint64_t pages[3]; // mapped, resident, and of those shared
	const char *at = proc_read(&text, "/proc/%" PRIu64 "/statm", pid) ? buffer_text(&text) : "";
	for (size_t i = 0; i < COUNT_OF(pages); i++, at += *at == ' ')
		if (!text_read_number(&at, 10, &pages[i]))
			return 0;
	return (int64_t)(pages[1] - pages[2]) * sysconf(_SC_PAGESIZE);
}

static void chart(struct ledger *ledger, const struct sender *sender)
{
	struct account *account = sender->account;
	uint64_t now_ns = ledger->receiver.time_ns;
	if (account->live == account->charted && (!account->live || now_ns - account->charted_ns < NS_PER_SECOND))
		return;
	account->charted = account->live;
	account->charted_ns = now_ns;
	emit(ledger, &(pc_counter_event){PC_EVENT(pc_counter_event, PC_EVENT_COUNTER, now_ns), sender->pid,
	                                 "Live heap", "bytes", account->live}
	                  .header);
}

// A few processes take their turn, so that the cost does not grow with their number.
static void choose_measured(struct ledger *ledger, struct measurement *chosen)
{
	size_t index = 0, count = 0, stride = ledger->receiver.senders.count / MOST_MEASURED + 1;
	ledger->measure_turn++;
	map_each (slot, &ledger->receiver.senders) {
		const struct sender *sender = slot->pointer;
		if ((index++ + ledger->measure_turn) % stride == 0 && count < MOST_MEASURED &&
		    !sender_is_apart(sender))
			chosen[count++] = (struct measurement){sender->number, private_resident_bytes(sender->pid)};
	}
}

// Against the peak, since an allocator keeps much of what was freed.
static void compare_with_heap(struct ledger *ledger, struct measurement measurement)
{
	const struct sender *sender = map_pointer(&ledger->receiver.senders, measurement.sender);
	if (!sender || !measurement.resident)
		return;
	AUTO_FREE char *program = text_format("/proc/%" PRIu64 "/exe", sender->pid);
	ledger_examine_program(ledger, program, sender->name);
	chart(ledger, sender);
	// A forked child counts its parent's pages too.
	if (measurement.resident <= ledger->most_resident || sender->is_forked)
		return;
	ledger->most_resident = measurement.resident;
	emit_bytes(ledger, HEAP_META_RESIDENT, measurement.resident);
	emit_bytes(ledger, HEAP_META_UNEXPLAINED,
	           MAX(measurement.resident - ((struct account *)sender->account)->peak, 0));
	emit_metadata(ledger, HEAP_META_RESIDENT_PROCESS, sender->name);
}

// Which blocks were freed unseen is unknown, so none may be shown as live.
static void forget_all_blocks(struct ledger *ledger)
{
	map_each (slot, &ledger->receiver.senders) {
		struct sender *sender = slot->pointer;
		forget_blocks(ledger, sender->account);
		emit_release(ledger, sender, 0);
	}
	ledger_note(ledger,
	            "some frees were lost while profcore stood still, so the live heap leaves out all that "
	            "was allocated before then; a higher --heap-interval leaves more room");
}

static void report_losses(struct ledger *ledger)
{
	uint64_t lost_count = ledger->receiver.channel.memory->lost_samples;
	if (lost_count > ledger->seen_lost_samples)
		emit(ledger, &(pc_lost_event){PC_EVENT(pc_lost_event, PC_EVENT_LOST, ledger->receiver.time_ns),
		                              MIN(lost_count - ledger->seen_lost_samples, INT32_MAX),
		                              "profcore fell behind the allocations; raise --heap-interval"}
		                  .header);
	ledger->seen_lost_samples = lost_count;
	if (ledger->stackless_count)
		ledger_note(
			ledger,
			"profcore fell behind, so some allocations count under [no stack]; raise --heap-interval");
	if (ledger->thinned_count)
		ledger_note(ledger,
		            "profcore fell behind, and took fewer samples of the heap for a time. The sums are "
		            "still unbiased, but less precise than they say; raise --heap-interval");
	ledger->stackless_count = ledger->thinned_count = 0;
}

size_t ledger_read(struct ledger *ledger)
{
	struct receiver *receiver = &ledger->receiver;
	// Both come before the read, which then has every allocation that they concern.
	struct measurement measurements[MOST_MEASURED] = {0};
	if (receiver->time_ns - ledger->measured_ns >= measure_interval_ns) {
		ledger->measured_ns = receiver->time_ns;
		choose_measured(ledger, measurements);
	}
	uint64_t lost_frees = receiver->channel.memory->lost_frees;

	size_t count = receiver_read(receiver);
	for (size_t i = 0; i < MOST_MEASURED; i++)
		compare_with_heap(ledger, measurements[i]);
	if (lost_frees != ledger->seen_lost_frees)
		forget_all_blocks(ledger);
	ledger->seen_lost_frees = lost_frees;
	if (ledger->peak > ledger->reported_peak)
		emit_bytes(ledger, HEAP_META_PEAK, ledger->reported_peak = ledger->peak);
	report_losses(ledger);
	receiver->sink->advance(receiver->sink, receiver->time_ns);
	return count;
}

void ledger_init(struct ledger *ledger, const pc_host *host, pc_sink *sink)
{
	static const struct receiver_listener listener = {begin, take, end};
	ledger->receiver.sink = sink;
	ledger->receiver.listener = &listener;
	ledger->receiver.context = ledger;
	ledger->receiver.hides_library = true;
	receiver_init(&ledger->receiver, host);
	heap_describe_values(sink, 0, (int64_t)ledger->interval);
}

void ledger_deinit(struct ledger *ledger)
{
	receiver_deinit(&ledger->receiver);
	text_table_deinit(&ledger->examined_programs);
}
