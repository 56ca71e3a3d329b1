// Reads a wait's stack from its leaf: first the system's frames, then the functions that wait on behalf of
// others, and then the program's.
#include "calltree/wait_names.h"

#include "base/text.h"

enum {
	MOST_FRAMES_READ = 200
};

struct function_traits {
	bool is_known, is_about_waiting;
	enum function_role role;
	enum wait_kind kind;
};

void wait_finder_init(struct wait_finder *finder, const struct functions *functions)
{
	const pc_profile *profile = functions->profile;
	*finder = (struct wait_finder){functions, NEW_ARRAY(struct function_traits, functions->count),
	                               NEW_ARRAY(bool, profile->stack_count)};
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		pc_stack_row stack = profile->stacks[i];
		finder->has_script[i] = pc_frame_language(profile, stack.frame) ||
		                        (stack.parent != PC_NO_ROW && finder->has_script[stack.parent]);
	}
}

void wait_finder_deinit(struct wait_finder *finder)
{
	free(finder->traits);
	free(finder->has_script);
}

static const struct function_traits *traits_of(struct wait_finder *finder, uint32_t row)
{
	struct function_traits *traits = &finder->traits[row];
	const struct function *function = &finder->functions->items[row];
	if (traits->is_known)
		return traits;
	*traits = (struct function_traits){true, .role = function_role(function)};
	if (function->is_unnamed)
		return traits;
	traits->is_about_waiting = name_is_about_waiting(function->name, &traits->kind);
	if (traits->role == ROLE_RUNTIME)
		traits->kind = wait_kind_of_name(function->name);
	return traits;
}

struct path {
	struct step {
		uint32_t row;
		const struct function *function;
		struct function_traits traits;
	} steps[MOST_FRAMES_READ];
	size_t count;
};

// The first step from `start` on that has at most this role, or path->count.
static size_t find_role(const struct path *path, size_t start, enum function_role role)
{
	while (start < path->count && path->steps[start].traits.role > role)
		start++;
	return start;
}

// The interpreter's frames are left out of Python's stacks. But where a program's line leads straight to a
// semaphore or a condition variable, that is a Lock or the GIL.
static void mark_python_lock(struct path *path)
{
	size_t first = find_role(path, 0, ROLE_LIBRARY);
	if (first == path->count || !text_equal(path->steps[first].function->language, PC_LANGUAGE_PYTHON) ||
	    (first && path->steps[first - 1].function->language))
		return;
	for (size_t i = 0; i < first; i++)
		if (path->steps[i].traits.kind == WAIT_CONDITION)
			path->steps[i].traits.kind = WAIT_LOCK;
}

static void read_path(struct path *path, struct wait_finder *finder, uint32_t stack)
{
	path->count = 0;
	struct stack_walk walk = {finder->functions, stack};
	stack_walk_next(&walk); // no stack is empty
	do {
		struct step *step = &path->steps[path->count++];
		*step = (struct step){walk.function, &finder->functions->items[walk.function],
		                      *traits_of(finder, walk.function)};
	} while (path->count < MOST_FRAMES_READ && stack_walk_next(&walk));
	mark_python_lock(path);
	// To a script, all native code is the system's.
	for (size_t i = 0; finder->has_script[stack] && i < path->count; i++)
		if (!path->steps[i].function->language)
			path->steps[i].traits.role = ROLE_RUNTIME;
}

// The outermost of a run of functions that wait for each other, since that one says what for. A stripped
// program has no names for the static functions among them.
static size_t skip_waiters(const struct path *path, size_t first)
{
	size_t last = first;
	for (size_t i = first; i < path->count; i++) {
		if (path->steps[i].traits.is_about_waiting)
			last = i;
		else if (!path->steps[i].function->is_unnamed || i > last + 1)
			break;
	}
	return last;
}

// The function by which the program entered a library, unless the library does all its work.
static size_t skip_library(const struct path *path, size_t first)
{
	size_t own = find_role(path, first, ROLE_PROGRAM);
	if (own == first || own == path->count || text_equal(path->steps[own].function->name, "main"))
		return first;
	while (path->steps[--own].traits.role != ROLE_LIBRARY)
		continue;
	return own;
}

// For a thread with no code of the program's: the first function that does more than wait.
static size_t find_stand_in(const struct path *path)
{
	size_t first = 0;
	while (first < path->count && (path->steps[first].function->category == PC_CATEGORY_KERNEL ||
	                               path->steps[first].function->category == PC_CATEGORY_OTHER))
		first++;
	first = first < path->count ? first : 0;
	for (size_t i = first; i < path->count; i++) {
		const struct step *step = &path->steps[i];
		if (!step->traits.kind && !step->traits.is_about_waiting && !step->function->is_unnamed &&
		    !strstr(step->function->name, "schedule") && !function_is_wrapper(step->function))
			return i;
	}
	return first;
}

static enum wait_kind first_kind(const struct path *path, size_t end, bool in_kernel)
{
	for (const struct step *step = path->steps; step < path->steps + end; step++)
		if (step->traits.kind && (step->function->category == PC_CATEGORY_KERNEL) == in_kernel)
			return step->traits.kind;
	return WAIT_OTHER;
}

// The innermost call tells how the thread waits. Locks, joins and sleeps are built on the more general
// calls, so for those the outermost caller that tells anything is right.
static enum wait_kind find_kind(const struct path *path, size_t system_end, size_t end)
{
	enum wait_kind means = first_kind(path, system_end, false);
	means = means ? means : first_kind(path, system_end, true);
	if (means == WAIT_IO || means == WAIT_SLEEP || means == WAIT_CHILD)
		return means;
	for (const struct step *step = path->steps + end; step-- > path->steps;) {
		enum wait_kind purpose = step->traits.kind;
		bool is_trusted = step->traits.role == ROLE_RUNTIME || means != WAIT_LOCK;
		if (purpose && purpose != WAIT_IO && purpose != WAIT_POLL && is_trusted &&
		    step->function->category != PC_CATEGORY_KERNEL)
			return purpose;
	}
	return means;
}

struct wait_site wait_find(struct wait_finder *finder, uint32_t stack)
{
	struct path path;
	read_path(&path, finder, stack);
	size_t first = find_role(&path, 0, ROLE_LIBRARY);
	if (first == path.count) {
		const struct step *stand_in = &path.steps[find_stand_in(&path)];
		// Many brief waits are a sign of work, wherever they were.
		bool is_runtimes = !text_equal(stand_in->function->name, "[too short to catch]");
		return (struct wait_site){stand_in->row, NO_ROW, find_kind(&path, first, first), is_runtimes};
	}
	size_t last_waiter = skip_waiters(&path, first), site = MAX(last_waiter, skip_library(&path, first));
	const struct step *step = &path.steps[site];
	struct wait_site wait = {step->row, NO_ROW, find_kind(&path, first, last_waiter + 1)};
	if (!step->traits.is_about_waiting && !step->function->is_unnamed && step->traits.role == ROLE_PROGRAM)
		return wait;
	for (size_t i = site + 1; i < path.count && wait.caller == NO_ROW; i++)
		if (path.steps[i].traits.role != ROLE_RUNTIME && !path.steps[i].function->is_unnamed)
			wait.caller = path.steps[i].row;
	return wait;
}
