#include "family.h"

enum {
	NAME_SIZE = 16,
	MOST_STRANGERS = 64,
	MOST_BORROWED_PERCENT = 3,
};

// A thread in a long system call sends its tick only afterwards.
static const uint64_t longest_call_ns = 250 * NS_PER_MS;
// A program that has used this much without a hello will not send one.
static const uint64_t longest_start_ns = 30 * NS_PER_MS;
// More than any thread can have used. It keeps sums of outside numbers from overflowing.
static const uint64_t longest_life_ns = UINT64_C(1) << 58;

static const char *const gap_names[GAP_COUNT] = {"[not sampled]", "[not followed]",
                                                 "[children, not sampled]"};

struct timed_thread {
	uint64_t cpu_ns; // its clock, as far as that is in the profile
	char name[NAME_SIZE];
	bool has_ticked;
};

static void emit(struct family *family, const pc_event *event)
{
	family->receiver.sink->emit(family->receiver.sink, event);
}

static uint64_t excess(uint64_t amount, uint64_t limit)
{
	return amount > limit ? amount - limit : 0;
}

static uint64_t latest_time(const struct family *family, const struct member *member)
{
	return member->end_ns ? member->end_ns : family->receiver.time_ns;
}

struct member *family_add(struct family *family, uint64_t pid, struct member *parent)
{
	struct member *member = NEW(struct member);
	*member = (struct member){pid, parent, text_copy("")};
	vec_push(&family->members, member);
	map_insert(&family->by_pid, pid)->pointer = member;
	return member;
}

void family_rename(struct member *member, const char *name)
{
	free(member->name);
	member->name = text_copy(name);
	snprintf(member->checked_name, sizeof member->checked_name, "%s", name);
}

static void forget_threads(struct member *member)
{
	map_each (slot, &member->threads)
		free(slot->pointer);
	map_deinit(&member->threads);
}

void family_announce(struct family *family, struct member *member, uint32_t change)
{
	forget_threads(member);
	member->is_announced = true;
	emit(family,
	     &(pc_process_event){PC_EVENT(pc_process_event, PC_EVENT_PROCESS, family->receiver.time_ns), change,
	                         member->pid, member->parent ? member->parent->pid : 0, member->name}
	          .header);
}

void family_emit_gap(struct family *family, struct member *member, uint64_t tid, enum gap gap,
                     uint64_t cpu_ns)
{
	*(gap == GAP_IN_CHILDREN ? &member->children_emitted_ns : &member->own_emitted_ns) += cpu_ns;
	uint64_t repaid_ns = gap == GAP_BETWEEN_TICKS ? MIN(cpu_ns, family->borrowed_ns) : 0;
	family->borrowed_ns -= repaid_ns;
	cpu_ns -= repaid_ns;
	if (!cpu_ns)
		return;
	if (!member->is_announced)
		family_announce(family, member, PC_CHANGE_EXEC);
	family->gap_ns[gap] += cpu_ns;
	if (gap == GAP_NOT_FOLLOWED) {
		uint32_t row = text_table_add(&family->strangers,
		                              family->stranger_ns.count < MOST_STRANGERS ? member->name : "others");
		vec_resize(&family->stranger_ns, family->strangers.texts.count);
		family->stranger_ns.items[row] += cpu_ns;
	}
	pc_frame frame = pc_named_frame(family->receiver.sink, gap_names[gap], PC_CATEGORY_OTHER);
	emit(family,
	     &(pc_sample_event){PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, latest_time(family, member)),
	                        .pid = member->pid, .tid = tid, .cpu_ns = (int64_t)MIN(cpu_ns, longest_life_ns),
	                        .frames = &frame, .frame_count = 1}
	          .header);
}

void family_settle(struct family *family, struct member *member, bool is_final)
{
	uint64_t pending_ns = is_final ? 0
	                      : member->is_followed
	                          ? longest_call_ns + 2 * family->interval_ns * member->threads.count
	                      : member->is_announced && member != family->launched ? 0
	                                                                           : longest_start_ns;
	uint64_t missed_ns = excess(member->own_ns, member->own_emitted_ns);
	if (missed_ns > pending_ns) {
		missed_ns -= member->is_followed ? pending_ns : 0;
		member->advance_ns += member->is_followed ? missed_ns : 0;
		family_emit_gap(family, member, member->pid,
		                member->is_followed ? GAP_BETWEEN_TICKS : GAP_NOT_FOLLOWED, missed_ns);
	}
	if (is_final || member->is_announced)
		family_emit_gap(family, member, member->pid, GAP_IN_CHILDREN,
		                excess(member->children_ns, member->children_emitted_ns));
}

static void destroy_member(struct member *member)
{
	forget_threads(member);
	free(member->name);
	free(member);
}

// Its parent's count of children will come to hold all of its time, some of which is in the profile by now.
static void bury(struct family *family, struct member *member)
{
	family_settle(family, member, true);
	if (member->parent)
		member->parent->children_emitted_ns += member->own_emitted_ns + member->children_emitted_ns;
	if (member->is_announced)
		emit(family,
		     &(pc_process_event){PC_EVENT(pc_process_event, PC_EVENT_PROCESS, latest_time(family, member)),
		                         PC_CHANGE_END, member->pid}
		          .header);
	map_remove(&family->by_pid, member->pid);
	if (member == family->launched)
		family->launched = NULL;
}

void family_bury(struct family *family)
{
	for (size_t i = family->members.count; i--;)
		if (family->members.items[i]->is_gone)
			bury(family, family->members.items[i]);
	vec_each (member, &family->members)
		if ((*member)->parent && (*member)->parent->is_gone)
			(*member)->parent = NULL;
	size_t kept = 0;
	vec_each (member, &family->members) {
		if ((*member)->is_gone)
			destroy_member(*member);
		else
			family->members.items[kept++] = *member;
	}
	family->members.count = kept;
}

// A process in another PID namespace is left to be found as a child, under the pid that it has here.
static void begin(void *context, struct sender *sender, uint64_t time_ns)
{
	struct family *family = context;
	if (sender_is_apart(sender))
		return;
	struct member *member = map_pointer(&family->by_pid, sender->pid);
	if (member && (member->end_ns || (sender->is_forked && member->is_followed))) { // the pid is used again
		member->is_gone = true;
		family_bury(family);
		member = NULL;
	}
	struct member *parent = map_pointer(&family->by_pid, sender->parent_pid);
	if (!member)
		member = family_add(family, sender->pid, parent ? parent : family->launched);
	family_rename(member, sender->name);
	member->is_followed = member->has_changed = true;
	member->is_described = false;
	family_announce(family, member,
	                !sender->is_forked ? PC_CHANGE_EXEC
	                : parent           ? PC_CHANGE_FORK
	                                   : PC_CHANGE_START);
}

static void emit_thread(struct family *family, const struct member *member, uint64_t tid, uint32_t change,
                        const char *name)
{
	emit(family, &(pc_thread_event){PC_EVENT(pc_thread_event, PC_EVENT_THREAD, family->receiver.time_ns),
	                                change, member->pid, tid, name}
	                  .header);
}

// The main thread takes the process's name, which is not cut short.
static void name_thread(struct family *family, const struct member *member, uint64_t tid,
                        struct timed_thread *thread, struct span bytes)
{
	char name[NAME_SIZE] = "";
	copy_bytes(name, bytes.data, MIN(bytes.size, sizeof name - 1));
	if (!*name || text_equal(name, thread->name))
		return;
	memcpy(thread->name, name, sizeof name);
	emit_thread(family, member, tid, PC_CHANGE_NAME,
	            text_equal(name, member->checked_name) ? member->name : name);
}

// A tick hits few of many brief threads, and so must stand for those that it missed too. What it borrows is
// taken from their gaps as they end, and is never enough to upset the total.
static uint64_t borrow(struct family *family, uint64_t cpu_ns)
{
	uint64_t limit_ns =
		(family->sampled_ns + family->gap_ns[GAP_BETWEEN_TICKS]) / 100 * MOST_BORROWED_PERCENT;
	uint64_t loan_ns = MIN(excess(family->tick_ns, cpu_ns), excess(limit_ns, family->borrowed_ns));
	family->borrowed_ns += loan_ns;
	return loan_ns;
}

static void take_tick(struct family *family, struct member *member, struct timed_thread *thread,
                      pc_sample_event sample, uint64_t cpu_ns)
{
	thread->cpu_ns += cpu_ns;
	// Part of a very late tick's time may be in the profile already.
	uint64_t repaid_ns = MIN(member->advance_ns, excess(cpu_ns, longest_call_ns));
	member->advance_ns -= repaid_ns;
	cpu_ns -= repaid_ns;
	member->own_emitted_ns += cpu_ns;
	cpu_ns += thread->has_ticked ? 0 : borrow(family, cpu_ns);
	thread->has_ticked = true;
	family->sampled_ns += cpu_ns;
	sample.count = 1;
	sample.cpu_ns = (int64_t)cpu_ns;
	emit(family, &sample.header);
}

static void take(void *context, struct sender *sender, const struct message *message, struct span body)
{
	struct family *family = context;
	struct member *member = map_pointer(&family->by_pid, sender->pid);
	if (!member || message->cpu_ns > longest_life_ns)
		return;
	struct timed_thread *thread = map_pointer(&member->threads, message->tid);
	uint64_t used_ns = thread ? excess(message->cpu_ns, thread->cpu_ns) : 0;
	if (message->type == MESSAGE_GOODBYE) {
		member->end_ns = message->time_ns;
		member->own_ns = MAX(member->own_ns, message->cpu_ns);
	} else if (message->type == MESSAGE_THREAD_START) {
		free(thread);
		map_insert(&member->threads, message->tid)->pointer =
			mem_copy(&(struct timed_thread){message->cpu_ns}, sizeof *thread);
		emit_thread(family, member, message->tid, PC_CHANGE_START, NULL);
	} else if (thread && message->type == MESSAGE_TICK) {
		name_thread(family, member, message->tid, thread,
		            span_slice(body, offsetof(struct stack_head, thread_name), NAME_SIZE));
		take_tick(family, member, thread, receiver_sample(&family->receiver, sender, message, body), used_ns);
	} else if (thread && message->type == MESSAGE_THREAD_END) {
		name_thread(family, member, message->tid, thread, body);
		family_emit_gap(family, member, message->tid, GAP_BETWEEN_TICKS, used_ns);
		emit_thread(family, member, message->tid, PC_CHANGE_END, NULL);
		map_remove(&member->threads, message->tid);
		free(thread);
	}
}

// A member outlives its programs, and the census finds its end.
static void end(void *context, struct sender *sender, bool is_replaced)
{
}

void family_init(struct family *family, const pc_host *host, pc_sink *sink)
{
	static const struct receiver_listener listener = {begin, take, end};
	family->receiver.sink = sink;
	family->receiver.listener = &listener;
	family->receiver.context = family;
	receiver_init(&family->receiver, host);
}

void family_deinit(struct family *family)
{
	receiver_deinit(&family->receiver);
	vec_each (member, &family->members)
		destroy_member(*member);
	vec_deinit(&family->members);
	map_deinit(&family->by_pid);
	text_table_deinit(&family->strangers);
	vec_deinit(&family->stranger_ns);
	*family = (struct family){0};
}
