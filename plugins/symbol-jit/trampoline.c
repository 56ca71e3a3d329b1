// Unwinds through CPython's trampolines on x86-64.
//
// CPython gives each Python function a name by calling it through a few bytes of generated code. Those have
// no unwind tables and, before 3.14, often no frame pointer, so switching them on would cut every stack
// short. But each one moves the stack by one word and makes one call, so its caller is known exactly.
#include "base/cursor.h"
#include "plugin.h"

enum {
	WORD_SIZE = 8,
	MAX_VERDICTS = 4096
};

struct walker {
	struct processes *processes;
	struct map verdicts; // by a hash of the module and the region: whether it holds trampolines
};

// A region holds only trampolines or none, so the first line that falls inside decides.
static bool find_verdict(struct span perf_map, const pc_mapping *region, bool *verdict)
{
	struct perf_map_line line;
	for (bool is_sound; perf_map_next_line(&perf_map, &line, &is_sound);) {
		if (!is_sound || line.start < region->start || line.start >= region->end)
			continue;
		*verdict = line.name.size > strlen("py::") && !memcmp(line.name.data, "py::", strlen("py::"));
		return true;
	}
	return false;
}

static bool holds_trampolines(struct processes *processes, uint64_t pid, const pc_mapping *region)
{
	LOCKED(&processes->mutex);
	bool verdict = false;
	for (struct jit_process *process = processes_find(processes, pid, UINT64_MAX); process;
	     process = process->parent) {
		processes_look(processes, process);
		vec_each (file, &process->files) {
			SCOPED(mapped_file) holder = {0};
			if (!(*file)->is_jitdump && find_verdict(jit_file_contents(*file, &holder), region, &verdict))
				return verdict;
		}
	}
	return false;
}

static bool is_in_trampoline(struct walker *walker, const pc_address_space *space, const pc_walk *walk)
{
	const pc_mapping *region = space->find(space, walk->pc - 1);
	if (!region || !region->module || region->module->kind != PC_MODULE_JIT)
		return false;
	if (walker->verdicts.count > MAX_VERDICTS) {
		map_deinit(&walker->verdicts);
		walker->verdicts = (struct map){0};
	}
	uint64_t key = hash_mix(hash_mix(hash_mix(walk->pid, region->module->id), region->start), region->end);
	if (!map_find(&walker->verdicts, key))
		map_insert(&walker->verdicts, key)->number = holds_trampolines(walker->processes, walk->pid, region);
	return map_find(&walker->verdicts, key)->number;
}

static bool read_word(const pc_walk *walk, uint64_t abs_addr, uint64_t *word)
{
	for (const pc_memory *copy = walk->memory; copy && copy < walk->memory + walk->memory_count; copy++) {
		struct cursor cursor =
			cursor_at((struct span){copy->bytes, (size_t)copy->length}, abs_addr - copy->abs_addr);
		*word = cursor_u64(&cursor);
		if (!cursor.failed)
			return true;
	}
	return walk->read && walk->read(walk->read_context, abs_addr, word, sizeof *word);
}

static uint32_t walk_stack(void *walker, const pc_address_space *space, pc_walk *walk)
{
	// Only at its call is it known how far a trampoline has moved the stack.
	if (walk->arch != PC_ARCH_X86_64 || !(walk->known & UINT64_C(1) << PC_X86_64_RSP) || !walk->frame_count ||
	    walk->frames[walk->frame_count - 1].kind != PC_FRAME_RETURN || !is_in_trampoline(walker, space, walk))
		return PC_WALK_STUCK;
	if (walk->frame_count == walk->frame_capacity)
		return PC_WALK_FULL;
	uint64_t sp = walk->registers[PC_X86_64_RSP], pushed, return_address;
	if (!read_word(walk, sp, &pushed) || !read_word(walk, sp + WORD_SIZE, &return_address))
		return PC_WALK_NO_MEMORY;
	if (!space->find(space, return_address))
		return PC_WALK_STUCK;
	if (walk->registers[PC_X86_64_RBP] == sp) // the kind that keeps a frame pointer
		walk->registers[PC_X86_64_RBP] = pushed;
	walk->registers[PC_X86_64_RSP] = sp + 2 * WORD_SIZE;
	walk->pc = return_address;
	walk->frames[walk->frame_count++] = (pc_frame){PC_FRAME_RETURN, .abs_addr = return_address};
	return PC_WALK_STUCK; // the caller is ordinary code, for the other unwinders
}

static void *open_walker(void *self)
{
	struct walker *walker = NEW(struct walker);
	walker->processes = &((struct plugin *)self)->processes;
	return walker;
}

static void close_walker(void *walker)
{
	map_deinit(&((struct walker *)walker)->verdicts);
	free(walker);
}

const pc_unwinder trampoline_unwinder = {sizeof(pc_unwinder), .open = open_walker, .walk = walk_stack,
                                         .close = close_walker};
