// The dump's text: each process's threads, those with equal stacks together, and then the deadlocks.
#include "threads.h"

#include "base/text.h"

enum {
	MOST_IDS_SHOWN = 200,
	// Of a very deep stack, this many frames are shown at each end.
	STACK_END = 200
};

struct member {
	const struct dumped_thread *thread;
};

struct group {
	const struct member *members;
	size_t count;
};

static int compare_sections(const struct dumped_thread *a, const struct dumped_thread *b)
{
	return a->process != b->process ? COMPARE(a->process, b->process)
	                                : COMPARE(a->is_goroutine, b->is_goroutine);
}

static int compare_looks(const struct dumped_thread *a, const struct dumped_thread *b)
{
	int order = compare_sections(a, b);
	order = order ? order : COMPARE(a->stack, b->stack);
	order = order ? order : strcmp(a->state, b->state);
	order = order ? order : COMPARE(a->mutex_addr, b->mutex_addr);
	return order ? order : COMPARE(a->awaited_id, b->awaited_id);
}

static int compare_members(const void *left, const void *right)
{
	const struct dumped_thread *a = ((const struct member *)left)->thread,
							   *b = ((const struct member *)right)->thread;
	int order = compare_looks(a, b);
	return order ? order : COMPARE(a->id, b->id);
}

// Large groups are mostly idle pools, so they come last.
static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	int order = compare_sections(a->members->thread, b->members->thread);
	order = order ? order : COMPARE(a->count, b->count);
	return order ? order : COMPARE(a->members->thread->id, b->members->thread->id);
}

static void add_thread(struct buffer *out, const struct dumped_thread *thread)
{
	text_add_printable(out, thread->name);
	buffer_format(out, " (%" PRIu64 ")", thread->id);
}

static void add_awaited(struct buffer *out, const struct dumped_thread *thread)
{
	buffer_add_text(out, "waits for ");
	if (thread->mutex_addr)
		buffer_format(out, "mutex 0x%" PRIx64 "%s", thread->mutex_addr,
		              thread->awaited_id ? ", held by " : "");
	if (thread->awaited)
		add_thread(out, thread->awaited);
	else if (thread->awaited_id)
		buffer_format(out, "thread %" PRIu64, thread->awaited_id);
	if (!thread->mutex_addr)
		buffer_add_text(out, " to end");
	else if (thread->awaited_id && !thread->awaited)
		buffer_add_text(
			out, ", which is not in this dump: it has ended, is filtered out, or is another process's");
	buffer_add_char(out, '\n');
}

// "worker (11, 12), reader (13)", or for goroutines only ids.
static void add_members(struct buffer *out, const struct group *group)
{
	const char *name = NULL;
	for (size_t i = 0; i < MIN(group->count, MOST_IDS_SHOWN) && group->members[i].thread->id; i++) {
		const struct dumped_thread *thread = group->members[i].thread;
		bool is_new_name = !text_equal(thread->name, name);
		buffer_add_text(out, !i ? ": " : is_new_name ? "), " : ", ");
		if (is_new_name) {
			text_add_printable(out, name = thread->name);
			buffer_add_text(out, " (");
		}
		buffer_format(out, "%" PRIu64, thread->id);
	}
	buffer_format(out, "%s%s\n", name ? ")" : "", group->count > MOST_IDS_SHOWN ? ", ..." : "");
}

static void add_frame(struct buffer *out, const struct functions *functions, const struct stack_walk *walk)
{
	const struct function *function = &functions->items[walk->function];
	pc_line_row line = functions->profile->lines[walk->line];
	const char *file = functions->profile->functions[line.function].file;
	const char *origin = function->category == PC_CATEGORY_KERNEL ? "kernel" : function_origin(function);
	SCOPED(buffer) text = {0};
	buffer_format(&text, "    %s", function->name);
	if (file && line.line)
		buffer_format(&text, "  %s:%" PRIu32, text_file_name(file), line.line);
	if (origin)
		buffer_format(&text, "  (%s)", origin);
	text_add_printable(out, buffer_text(&text));
	buffer_add_char(out, '\n');
}

static void add_stack(struct buffer *out, const struct functions *functions, uint32_t stack)
{
	size_t depth = 0, level = 0;
	for (struct stack_walk walk = {functions, stack}; stack_walk_next(&walk);)
		depth++;
	for (struct stack_walk walk = {functions, stack}; stack_walk_next(&walk); level++) {
		if (level < STACK_END || level + STACK_END >= depth)
			add_frame(out, functions, &walk);
		else if (level == STACK_END)
			buffer_format(out, "    ... %zu frames ...\n", depth - STACK_END - STACK_END);
	}
}

static void add_group(struct buffer *out, const struct group *group, const struct functions *functions)
{
	const struct dumped_thread *first = group->members->thread;
	int64_t count = 0;
	for (size_t i = 0; i < group->count; i++)
		count = add_saturating(count, group->members[i].thread->count);
	buffer_format(out, "\n%" PRId64 " %s%s, ", count, first->is_goroutine ? "goroutine" : "thread",
	              count == 1 ? "" : "s");
	text_add_printable(out, first->state);
	if (first->kind)
		buffer_format(out, " (%s)", wait_kind_label(first->kind));
	add_members(out, group);
	if (first->mutex_addr || first->awaited_id) {
		buffer_add_text(out, "  ");
		add_awaited(out, first);
	}
	add_stack(out, functions, first->stack);
}

static void add_deadlocks(struct buffer *out, const struct dumped_threads *threads)
{
	AUTO_FREE bool *is_told = NEW_ARRAY(bool, threads->count);
	vec_each (first, threads) {
		if (!first->is_deadlocked || is_told[first - threads->items])
			continue;
		buffer_add_text(out, "\nDeadlock:\n");
		for (const struct dumped_thread *thread = first; !is_told[thread - threads->items];
		     thread = thread->awaited) {
			is_told[thread - threads->items] = true;
			buffer_add_text(out, "  ");
			add_thread(out, thread);
			buffer_add_char(out, ' ');
			add_awaited(out, thread);
		}
	}
}

void dump_print(struct buffer *out, const struct dumped_threads *threads, const struct functions *functions)
{
	AUTO_FREE struct member *members = NEW_ARRAY(struct member, threads->count);
	for (size_t i = 0; i < threads->count; i++)
		members[i].thread = &threads->items[i];
	qsort(members, threads->count, sizeof *members, compare_members);
	VEC(struct group) groups = {0};
	for (size_t i = 0; i < threads->count; i++) {
		if (!i || compare_looks(members[i - 1].thread, members[i].thread))
			vec_push(&groups, (struct group){&members[i]});
		vec_last(&groups)->count++;
	}
	vec_sort(&groups, compare_groups);
	uint32_t process = PC_NO_ROW;
	vec_each (group, &groups) {
		if (group->members->thread->process != process) {
			process = group->members->thread->process;
			buffer_format(out, "%sProcess %" PRIu64 ": ", out->size ? "\n" : "",
			              functions->profile->processes[process].pid);
			text_add_printable(out, functions->profile->processes[process].name);
			buffer_add_char(out, '\n');
		}
		add_group(out, group, functions);
	}
	vec_deinit(&groups);
	add_deadlocks(out, threads);
}
