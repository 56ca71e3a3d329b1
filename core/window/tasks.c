#include "tasks.h"

#include "base/text.h"

static struct task *add_task(struct tasks *tasks, struct task *process, uint64_t id, uint64_t time_ns)
{
	struct task *task = NEW(struct task);
	*task = (struct task){tasks->next_serial++, id,
	                      .start_ns = time_ns,  .end_ns = PC_NO_TIME,
	                      .process = process,   .origin_ns = PC_NO_TIME};
	vec_push(&tasks->all, task);
	map_insert(process ? &process->threads : &tasks->processes, id)->pointer = task;
	return task;
}

static void end_task(struct task *task, uint64_t time_ns)
{
	if (!task || task->end_ns != PC_NO_TIME)
		return;
	task->end_ns = MAX(MAX(time_ns, task->start_ns), task->last_sample_ns);
	map_each (slot, &task->threads)
		end_task(slot->pointer, time_ns);
}

static void replace_text(char **text, const char *fresh)
{
	if (fresh && *fresh) {
		free(*text);
		*text = text_copy(fresh);
	}
}

struct task *tasks_process(struct tasks *tasks, uint64_t pid)
{
	struct task *process = map_pointer(&tasks->processes, pid);
	return process ? process : add_task(tasks, NULL, pid, 0);
}

struct task *tasks_thread(struct tasks *tasks, uint64_t pid, uint64_t tid)
{
	return tasks_thread_of(tasks, tasks_process(tasks, pid), tid);
}

struct task *tasks_thread_of(struct tasks *tasks, struct task *process, uint64_t tid)
{
	struct task *thread = map_pointer(&process->threads, tid);
	if (!thread) {
		thread = add_task(tasks, process, tid, process->start_ns);
		thread->end_ns = process->end_ns;
	}
	return thread;
}

void tasks_follow_process(struct tasks *tasks, const pc_process_event *event)
{
	struct task *process = map_pointer(&tasks->processes, event->pid);
	if (event->change != PC_CHANGE_NAME)
		end_task(process, event->header.time_ns);
	if (event->change == PC_CHANGE_END)
		return;
	if (process && event->change == PC_CHANGE_EXEC)
		process->was_replaced = true;
	const struct task *parent = event->change == PC_CHANGE_EXEC ? process
	                            : event->change == PC_CHANGE_FORK
	                                ? map_pointer(&tasks->processes, event->parent_pid)
	                                : NULL;
	process = event->change == PC_CHANGE_NAME ? tasks_process(tasks, event->pid)
	                                          : add_task(tasks, NULL, event->pid, event->header.time_ns);
	if (parent && parent->labels)
		process->labels = event_copy(parent->labels);
	if (parent && event->change == PC_CHANGE_FORK) {
		replace_text(&process->name, parent->name);
		replace_text(&process->arguments, parent->arguments);
	}
	replace_text(&process->name, event->name);
	replace_text(&process->arguments, event->arguments);
}

void tasks_follow_thread(struct tasks *tasks, const pc_thread_event *event)
{
	const struct task *process = map_pointer(&tasks->processes, event->pid);
	if (process && event->change != PC_CHANGE_NAME)
		end_task(map_pointer(&process->threads, event->tid), event->header.time_ns);
	if (event->change == PC_CHANGE_END)
		return;
	struct task *thread = event->change == PC_CHANGE_NAME ? tasks_thread(tasks, event->pid, event->tid)
	                                                      : add_task(tasks, tasks_process(tasks, event->pid),
	                                                                 event->tid, event->header.time_ns);
	replace_text(&thread->name, event->name);
}

void tasks_follow_labels(struct tasks *tasks, const union event *event)
{
	uint64_t pid = event->labels.pid, time_ns = event->header.time_ns;
	struct task *process = tasks_process(tasks, pid);
	for (size_t i = tasks->all.count; time_ns && process->start_ns > time_ns && i--;)
		if (!tasks->all.items[i]->process && tasks->all.items[i]->id == pid)
			process = tasks->all.items[i];
	event_destroy(process->labels);
	process->labels = event_copy(event);
}

void tasks_end_file(struct tasks *tasks, uint64_t origin_ns)
{
	vec_each (task, &tasks->all)
		if ((*task)->origin_ns == PC_NO_TIME)
			(*task)->origin_ns = origin_ns;
	map_deinit(&tasks->processes);
}

void holding_destroy(struct holding *holding)
{
	if (holding)
		event_destroy(holding->sample);
	free(holding);
}

static void destroy_task(struct task *task)
{
	map_each (slot, &task->holdings)
		holding_destroy(slot->pointer);
	map_deinit(&task->holdings);
	map_each (slot, &task->totals)
		event_destroy(slot->pointer);
	map_deinit(&task->totals);
	event_destroy(task->labels);
	map_deinit(&task->threads);
	free(task->name);
	free(task->arguments);
	free(task);
}

void tasks_forget_ended(struct tasks *tasks, uint64_t before_ns)
{
	// From the end, so that threads go before their process, and the ones that stay can keep it.
	size_t first_kept = tasks->all.count;
	for (size_t i = tasks->all.count; i--;) {
		struct task *task = tasks->all.items[i];
		if (task->end_ns >= before_ns) {
			if (task->process && task->process->end_ns < before_ns)
				task->process->end_ns = before_ns;
			tasks->all.items[--first_kept] = task;
			continue;
		}
		struct map *by_id = task->process ? &task->process->threads : &tasks->processes;
		if (map_pointer(by_id, task->id) == task)
			map_remove(by_id, task->id);
		destroy_task(task);
	}
	tasks->all.count -= first_kept;
	if (first_kept)
		memmove(tasks->all.items, tasks->all.items + first_kept, tasks->all.count * sizeof *tasks->all.items);
}

void tasks_deinit(struct tasks *tasks)
{
	vec_each (task, &tasks->all)
		destroy_task(*task);
	vec_deinit(&tasks->all);
	map_deinit(&tasks->processes);
}
