// Samples, waits, and the stacks that are logged for them afterwards.
#include "base/text.h"
#include "etl/internal.h"

enum {
	SAMPLE_IN_DPC_OR_ISR = 3,
	TIMER_SOURCE = 0,
	LONGEST_SEARCH = 16384, // among a thread's samples, for the one that a stack belongs to
};

// KTHREAD_STATE
enum {
	THREAD_TERMINATED = 4,
	THREAD_WAITING = 5,
	THREAD_IN_TRANSITION = 6,
};

static struct stack *stack_share(struct stack *stack)
{
	stack->references++;
	return stack;
}

void etl_stack_release(struct stack *stack)
{
	if (stack && !--stack->references) {
		vec_deinit(&stack->addresses);
		free(stack);
	}
}

static void add_sample(struct etl_decoder *decoder, uint32_t tid, uint64_t ticks, struct sample sample)
{
	struct thread_state *thread = etl_thread(decoder, tid);
	if (thread->pid != UNKNOWN_PID && !etl_is_followed(decoder, thread->pid))
		return;
	sample.is_followed = thread->pid != UNKNOWN_PID;
	sample.process_start_ticks = etl_process(decoder, thread->pid)->start_ticks;
	sample.previous = thread->last_sample;
	thread->last_sample = decoder->first_item + decoder->items.count;
	vec_push(&decoder->items, (struct item){PC_EVENT_SAMPLE, .ticks = ticks, .pid = thread->pid, .tid = tid,
	                                        .sample = sample});
}

static bool decode_interval(struct etl_decoder *decoder, const struct etl_record *record)
{
	struct cursor fields = cursor_of(record->payload);
	uint32_t source = cursor_u32(&fields), interval = cursor_u32(&fields);
	if (source == TIMER_SOURCE && interval)
		etl_decoder_set_interval(decoder, interval * UINT64_C(100));
	return !fields.failed;
}

bool etl_decode_profile(struct etl_decoder *decoder, const struct etl_record *record)
{
	if (record->opcode != ETL_PROFILE_SAMPLE)
		return decode_interval(decoder, record);
	struct cursor fields = cursor_of(record->payload);
	uint64_t abs_addr = etl_read_pointer(&fields, record);
	uint32_t tid = cursor_u32(&fields);
	uint16_t count = cursor_u16(&fields);
	uint8_t flags = cursor_u8(&fields);
	if (fields.failed)
		return false;
	// An interrupt that finds the CPU idle still does real work.
	if (tid != IDLE_ID || (flags & SAMPLE_IN_DPC_OR_ISR) || decoder->settings.keeps_idle)
		add_sample(decoder, tid, record->ticks,
		           (struct sample){.abs_addr = abs_addr,
		                           .interval_ns = decoder->interval_ns,
		                           .cpu = record->cpu,
		                           .count = MAX(count, 1),
		                           .is_in_kernel = etl_is_kernel_address(abs_addr, record)});
	return true;
}

void etl_wait_end(struct etl_decoder *decoder, uint32_t tid, uint64_t ticks, uint16_t cpu)
{
	struct thread_state *thread = map_pointer(&decoder->threads, tid);
	if (!thread || !thread->wait_state)
		return;
	if (ticks > thread->wait_start_ticks)
		add_sample(decoder, tid, ticks,
		           (struct sample){.wait_ticks = ticks - thread->wait_start_ticks,
		                           .wait_state = thread->wait_state,
		                           .cpu = cpu,
		                           .is_in_kernel = true});
	thread->wait_state = NULL;
}

// The stack that is logged with a switch is that of the thread that comes in, and so shows where it waited.
bool etl_decode_switch(struct etl_decoder *decoder, const struct etl_record *record)
{
	struct cursor fields = cursor_of(record->payload);
	uint32_t incoming = cursor_u32(&fields), outgoing = cursor_u32(&fields);
	cursor_seek(&fields, 14);
	uint8_t state = cursor_u8(&fields);
	if (fields.failed)
		return false;
	etl_wait_end(decoder, incoming, record->ticks, record->cpu);
	if (outgoing != IDLE_ID && state != THREAD_TERMINATED) {
		struct thread_state *thread = etl_thread(decoder, outgoing);
		thread->wait_start_ticks = record->ticks;
		thread->wait_state =
			state == THREAD_WAITING || state == THREAD_IN_TRANSITION ? "blocked" : "preempted";
	}
	return true;
}

// NULL when it has been emitted.
static struct item *item_numbered(struct etl_decoder *decoder, uint64_t number)
{
	return number >= decoder->first_item ? &decoder->items.items[number - decoder->first_item] : NULL;
}

void etl_samples_claim(struct etl_decoder *decoder, const struct thread_state *thread, bool is_followed)
{
	for (struct item *item = item_numbered(decoder, thread->last_sample); item;
	     item = item_numbered(decoder, item->sample.previous)) {
		item->pid = thread->pid;
		item->sample.is_followed = is_followed;
	}
}

// The thread's last sample that is not after `ticks`.
static struct item *find_sample(struct etl_decoder *decoder, uint32_t tid, uint64_t ticks)
{
	const struct thread_state *thread = map_pointer(&decoder->threads, tid);
	struct item *item = thread ? item_numbered(decoder, thread->last_sample) : NULL;
	for (size_t steps = 0; item && item->ticks > ticks; steps++)
		item = steps < LONGEST_SEARCH ? item_numbered(decoder, item->sample.previous) : NULL;
	return item;
}

// The user's stack cannot change while a thread is in the kernel, so Windows walks it once, on the way
// out, for every event since the thread went in.
static void attach_user_stack(struct etl_decoder *decoder, struct item *item, uint64_t ticks,
                              struct stack *stack)
{
	for (; item && !item->sample.user; item = item_numbered(decoder, item->sample.previous)) {
		if (item->ticks != ticks && !(item->sample.is_in_kernel && item->sample.kernel))
			break;
		item->sample.user = stack_share(stack);
		if (!item->sample.is_in_kernel)
			break;
	}
}

static void attach_stack(struct etl_decoder *decoder, struct item *item, uint64_t ticks, struct stack *stack,
                         bool is_kernel)
{
	if (!is_kernel)
		attach_user_stack(decoder, item, ticks, stack);
	else if (item->ticks == ticks && !item->sample.kernel)
		item->sample.kernel = stack_share(stack);
}

// A key stands for one stack from its first use until it is defined, and may then be used for another.
static bool define_stack(struct etl_decoder *decoder, const struct etl_record *record)
{
	struct cursor fields = cursor_of(record->payload);
	uint64_t key = etl_read_pointer(&fields, record);
	struct stack *stack = map_pointer(&decoder->undefined_stacks, key);
	if (!stack || fields.failed)
		return !fields.failed;
	while (cursor_left(&fields) >= record->pointer_size)
		vec_push(&stack->addresses, etl_read_pointer(&fields, record));
	map_remove(&decoder->undefined_stacks, key);
	etl_stack_release(stack);
	return true;
}

static struct stack *stack_of_key(struct etl_decoder *decoder, uint64_t key)
{
	struct map_slot *slot = map_insert(&decoder->undefined_stacks, key);
	if (!slot->pointer)
		slot->pointer = stack_share(NEW(struct stack));
	return slot->pointer;
}

bool etl_decode_stack(struct etl_decoder *decoder, const struct etl_record *record)
{
	if (record->opcode == ETL_STACK_KEY_EVICTED || record->opcode == ETL_STACK_KEY_RUNDOWN)
		return define_stack(decoder, record);
	struct cursor fields = cursor_of(record->payload);
	uint64_t ticks = cursor_u64(&fields);
	uint32_t pid = cursor_u32(&fields), tid = cursor_u32(&fields);
	uint64_t key = record->opcode == ETL_STACK_WALK ? 0 : etl_read_pointer(&fields, record);
	struct item *item = fields.failed ? NULL : find_sample(decoder, tid, ticks);
	if (!item)
		return !fields.failed;
	if (item->pid == UNKNOWN_PID)
		item->pid = pid;
	if (record->opcode != ETL_STACK_WALK) {
		attach_stack(decoder, item, ticks, stack_of_key(decoder, key),
		             record->opcode == ETL_STACK_KERNEL_KEY);
		return true;
	}
	// One walk may hold both parts, the kernel's first.
	struct stack *kernel = stack_share(NEW(struct stack)), *user = stack_share(NEW(struct stack));
	while (cursor_left(&fields) >= record->pointer_size) {
		uint64_t abs_addr = etl_read_pointer(&fields, record);
		struct stack *part =
			!user->addresses.count && etl_is_kernel_address(abs_addr, record) ? kernel : user;
		vec_push(&part->addresses, abs_addr);
	}
	if (kernel->addresses.count)
		attach_stack(decoder, item, ticks, kernel, true);
	if (user->addresses.count)
		attach_stack(decoder, item, ticks, user, false);
	etl_stack_release(kernel);
	etl_stack_release(user);
	return true;
}

static size_t stack_depth(const struct stack *stack)
{
	return stack ? stack->addresses.count : 0;
}

static void add_frames(struct etl_decoder *decoder, const struct stack *stack, enum pc_frame_kind first_kind)
{
	for (size_t i = 0; i < stack_depth(stack); i++)
		if (stack->addresses.items[i])
			vec_push(&decoder->frames,
			         (pc_frame){i ? PC_FRAME_RETURN : first_kind, {stack->addresses.items[i]}});
}

// Windows does not say when it gave up on a walk, but every user thread begins in ntdll.dll.
static bool reaches_root(struct etl_decoder *decoder, uint32_t pid, const struct sample *sample)
{
	if (!stack_depth(sample->user))
		return stack_depth(sample->kernel) && (pid == IDLE_ID || pid == SYSTEM_PID);
	if (!decoder->frames.count)
		return false;
	pc_sink *sink = decoder->settings.sink;
	const pc_mapping *root = sink->find_mapping(sink, pid, vec_last(&decoder->frames)->abs_addr);
	return root && root->module && root->module->path &&
	       text_equal(text_file_name(root->module->path), "ntdll.dll");
}

static void name_methods(struct etl_decoder *decoder, const struct item *item)
{
	vec_each (frame, &decoder->frames) {
		const char *name = etl_method_name(decoder, item, frame->abs_addr - (frame->kind == PC_FRAME_RETURN));
		if (name)
			*frame = pc_named_frame(decoder->settings.sink, name, PC_CATEGORY_JIT);
	}
}

void etl_sample_emit(struct etl_decoder *decoder, const struct item *item)
{
	const struct sample *sample = &item->sample;
	struct thread_state *thread = etl_thread(decoder, item->tid);
	uint32_t pid = item->pid;
	if (!sample->is_followed && !etl_is_followed(decoder, pid))
		return;

	decoder->frames.count = 0;
	if (sample->count && !stack_depth(sample->is_in_kernel ? sample->kernel : sample->user))
		vec_push(&decoder->frames, (pc_frame){PC_FRAME_INSTRUCTION, {sample->abs_addr}});
	// Under a sample of user code, the kernel's part would be only the timer's interrupt.
	if (sample->is_in_kernel)
		add_frames(decoder, sample->kernel, sample->count ? PC_FRAME_INSTRUCTION : PC_FRAME_RETURN);
	add_frames(decoder, sample->user, PC_FRAME_INSTRUCTION);

	uint64_t rate = decoder->settings.ticks_per_second;
	uint64_t interval_ns = sample->interval_ns    ? sample->interval_ns
	                       : decoder->interval_ns ? decoder->interval_ns
	                                              : DEFAULT_INTERVAL_NS;
	// A record that came too late to be sorted must not turn a thread's time back.
	thread->last_emitted_ticks = MAX(thread->last_emitted_ticks, item->ticks);
	pc_label state = {.key = PC_LABEL_STATE, .text = sample->wait_state};
	pc_sample_event event = {
		PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, etl_ticks_to_ns(thread->last_emitted_ticks, rate)),
		.flags = sample->count ? PC_SAMPLE_HAS_CPU : 0,
		.cpu = sample->cpu,
		.pid = pid,
		.tid = item->tid,
		.count = sample->count,
		.cpu_ns = (int64_t)(sample->count * interval_ns),
		.off_cpu_ns = (int64_t)(etl_ticks_to_ns(sample->wait_ticks, rate) & INT64_MAX),
		.frames = decoder->frames.items,
		.frame_count = (uint32_t)decoder->frames.count,
		.labels = &state,
		.label_count = sample->wait_state != NULL};
	if (decoder->frames.count && !reaches_root(decoder, pid, sample))
		event.flags |= PC_SAMPLE_TRUNCATED;
	name_methods(decoder, item);
	decoder->settings.sink->emit(decoder->settings.sink, &event.header);

	decoder->sample_count += sample->count > 0;
	decoder->stackless_count += sample->count && !sample->kernel && !sample->user;
	decoder->unresolved_count +=
		(sample->kernel && !stack_depth(sample->kernel)) || (sample->user && !stack_depth(sample->user));
}
