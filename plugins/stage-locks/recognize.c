#include "recognize.h"

#include "base/text.h"
#include "demangle/demangle.h"
#include <linux/futex.h>
#include <pthread.h>

enum {
	// No lock's function is further than this from its system call.
	MOST_FRAMES_READ = 5,
	// What glibc's own locks hold while someone waits.
	LOCKED_WITH_WAITERS = 2,
};

// A module's variables follow its code.
static const pc_mapping *mapping_before(const struct code_view *view, uint64_t abs_addr)
{
	uint64_t nearest = 0;
	vec_each (start, &view->mapping_starts)
		nearest = *start <= abs_addr ? MAX(nearest, *start) : nearest;
	return view->sink->find_mapping(view->sink, view->pid, nearest);
}

struct lock_identity lock_identify(const struct code_view *view, uint64_t futex_addr)
{
	const pc_mapping *mapping = mapping_before(view, futex_addr);
	const struct named_range *variable = module_names_find(view->names, mapping, futex_addr);
	if (!variable)
		return (struct lock_identity){futex_addr};
	uint64_t offset = futex_addr - mapping->start + mapping->rel_addr - variable->rel_addr;
	// The only futexes in Python's global state are the GIL's. A read-write lock has two, for readers and
	// writers.
	bool is_gil = text_equal(variable->name, "_PyRuntime");
	bool is_rwlock = variable->size == sizeof(pthread_rwlock_t) && (offset == 8 || offset == 12);
	return is_gil || is_rwlock ? (struct lock_identity){futex_addr - offset, variable, 0, is_gil}
	                           : (struct lock_identity){futex_addr, variable, offset};
}

void lock_add_name(struct buffer *out, const struct lock_identity *lock)
{
	SCOPED(buffer) scratch = {0};
	if (!lock->variable)
		buffer_format(out, "0x%" PRIx64, lock->abs_addr);
	else
		buffer_add_text(out, lock->is_gil ? "GIL" : demangle(lock->variable->name, &scratch));
	if (lock->offset)
		buffer_format(out, "+0x%" PRIx64, lock->offset);
}

static bool is_in_glibc(const struct code_view *view, uint64_t abs_addr)
{
	const pc_mapping *mapping = view->sink->find_mapping(view->sink, view->pid, abs_addr);
	const char *name = mapping && mapping->module ? mapping->module->name : NULL;
	return name && (text_starts_with(name, "libc.so.6") || text_starts_with(name, "libc-2.") ||
	                text_starts_with(name, "libpthread"));
}

enum lock_code lock_classify(const struct code_view *view, const struct futex_call *call,
                             const pc_frame *frames, size_t frame_count)
{
	int command = (int)call->operation & FUTEX_CMD_MASK;
	enum lock_code found = CODE_OTHER;
	bool is_condition = false, is_bare_call = false;
	for (size_t i = 0; i < MIN(frame_count, MOST_FRAMES_READ) && frames[i].kind != PC_FRAME_LOCATION; i++) {
		uint64_t abs_addr = frames[i].abs_addr - 1;
		const struct named_range *function = module_names_find(
			view->names, view->sink->find_mapping(view->sink, view->pid, abs_addr), abs_addr);
		enum lock_code code = function ? function->code : CODE_OTHER;
		is_condition |= code == CODE_CONDITION;
		is_bare_call |= code == CODE_CONDITION && i == 0;
		found = code == CODE_MUTEX || (code == CODE_LOCK && !found) ? code : found;
	}
	if (found || command == FUTEX_LOCK_PI)
		return found ? found : CODE_LOCK;
	// A stripped glibc has no names for some of its ways to a lock: with a timeout, inside malloc, and at the
	// end of a wait for a condition.
	bool is_glibcs_lock = frame_count && frames->kind != PC_FRAME_LOCATION && !is_bare_call &&
	                      (uint32_t)call->expected == LOCKED_WITH_WAITERS &&
	                      (call->operation & FUTEX_PRIVATE_FLAG) &&
	                      (command == FUTEX_WAIT || !is_condition) && is_in_glibc(view, frames->abs_addr);
	return is_glibcs_lock ? CODE_LOCK : CODE_OTHER;
}
