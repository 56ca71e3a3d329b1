// Runs the linked plugin's reader over a fake address space, through the public interface.
// `fuzz-runtime-NAME --record TID MODULE START` prints such a space, made from a real thread.
#include "base/text.h"
#include "space.h"
#include <profcore/profcore.h>
#include <profcore/runtime.h>
#include <stdio.h>
#include <unistd.h>

enum {
	MAX_FRAMES = 256
};

struct held_location {
	pc_location location;
	pc_symbol symbol;
};

static struct space_setting setting;
static struct arena arena;
static size_t held_count;
static const pc_module module = {sizeof module, .kind = PC_MODULE_FILE, .name = "python ruby php perl"};

static bool read_memory(const pc_runtime_process *process, uint64_t abs_addr, void *bytes, size_t length)
{
	return space_read(abs_addr, bytes, length);
}

static int read_for_plan(void *bytes, uint32_t length, uint64_t abs_addr)
{
	return space_read(abs_addr, bytes, length);
}

static uint64_t find_symbol(const pc_runtime_process *process, const char *name, uint64_t *size)
{
	uint64_t ignored;
	return space_find_symbol(name, size ? size : &ignored);
}

static const pc_mapping *find_mapping(const pc_runtime_process *process, uint64_t abs_addr)
{
	static const pc_module generated = {sizeof generated, .kind = PC_MODULE_JIT};
	static const pc_mapping elsewhere = {0, UINT64_MAX, 0, &generated};
	static pc_mapping own;
	own = (pc_mapping){setting.module_start, setting.module_start + setting.module_size, 0, &module};
	return abs_addr - own.start < setting.module_size ? &own : abs_addr ? &elsewhere : NULL;
}

static void take_text(const pc_runtime_process *process, const char *text)
{
	arena_text(&arena, text ? text : "");
}

static const pc_location *hold_location(const pc_runtime_process *process, const pc_location *location)
{
	struct held_location *held = arena_alloc(&arena, 1, sizeof *held);
	*held = (struct held_location){*location};
	for (uint32_t i = 0; i < location->symbol_count; i++) {
		take_text(process, location->symbols[i].file);
		held->symbol = (pc_symbol){arena_text(&arena, location->symbols[i].name)};
	}
	held->location.symbols = &held->symbol;
	held->location.symbol_count = MIN(location->symbol_count, 1);
	held_count++;
	return &held->location;
}

static void release_location(const pc_runtime_process *process, const pc_location *location)
{
	if (!held_count--)
		abort();
}

// Each sample asks for a plan anyway.
static void plan_again(const pc_runtime_process *process)
{
}

static pc_walk begin_walk(pc_frame *frames, uint32_t arch)
{
	frames[0] = (pc_frame){PC_FRAME_INSTRUCTION, {setting.pc}};
	pc_walk walk = {sizeof walk,
	                arch,
	                setting.pid,
	                setting.pc,
	                .known = setting.known,
	                .frames = frames,
	                .frame_count = 1,
	                .frame_capacity = MAX_FRAMES,
	                .tid = setting.tid,
	                .time_ns = 1,
	                .thread_pointer = setting.thread_pointer};
	memcpy(walk.registers, setting.registers, sizeof walk.registers);
	return walk;
}

static void take_sample(const pc_runtime *runtime, void *reader, uint32_t arch)
{
	pc_frame frames[MAX_FRAMES];
	pc_walk walk = begin_walk(frames, arch);
	for (uint32_t depth = 0; runtime->step && depth < MAX_FRAMES && walk.frame_count < MAX_FRAMES; depth++)
		if (runtime->step(reader, &walk, depth) != PC_STEP_TAKEN)
			break;
	pc_capture_plan plan = {0};
	if (!runtime->plan_capture || !runtime->plan_capture(reader, setting.thread_pointer, &plan))
		return;
	static uint64_t output[1024];
	pc_capture(&plan, setting.thread_pointer, (uint8_t *)output, sizeof output, read_for_plan);
	pc_script_frame script_frames[MAX_FRAMES];
	walk = begin_walk(frames, arch);
	runtime->read_frames(reader, &walk, &(pc_script_stack){script_frames, 0, MAX_FRAMES});
	runtime->role(reader, setting.pc);
}

static uint64_t now_ns(const pc_host *host)
{
	return 1;
}

static void run_reader(void)
{
	if (!space_read_setting(&setting))
		return;
	const pc_runtime *runtime = pc_plugin_entry()->interfaces[0].table;
	pc_runtime_process process = {sizeof process,
	                              setting.arch == PC_ARCH_ARM64 ? PC_ARCH_ARM64 : PC_ARCH_X86_64,
	                              setting.pid,
	                              &module,
	                              setting.module_start,
	                              read_memory,
	                              read_memory,
	                              find_symbol,
	                              find_mapping,
	                              hold_location,
	                              release_location,
	                              take_text,
	                              take_text,
	                              plan_again};
	void *reader = runtime->open(&(pc_host){sizeof(pc_host), .now_ns = now_ns}, &process);
	if (reader) {
		// The second sample meets what the first has cached.
		take_sample(runtime, reader, process.arch);
		take_sample(runtime, reader, process.arch);
		runtime->close(reader);
	}
	if (held_count)
		abort();
	arena_deinit(&arena);
}

int LLVMFuzzerInitialize(int *count, char ***words)
{
	if (*count != 5 || !text_equal((*words)[1], "--record"))
		return 0;
	space_record(strtoull((*words)[2], NULL, 10), (*words)[3], strtoull((*words)[4], NULL, 16));
	run_reader();
	_exit(fflush(stdout) != 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	space_load((struct span){bytes, size});
	run_reader();
	return 0;
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

// A long input begins with the runtime's description of itself. Changes near its end reach the frames more
// often.
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
	if (size <= UINT16_MAX)
		return LLVMFuzzerMutate(bytes, size, capacity);
	size_t distance = sizeof(uint64_t) + seed / 8 % ((size - sizeof(uint64_t)) >> seed % 8);
	LLVMFuzzerMutate(bytes + size - distance, sizeof(uint64_t), sizeof(uint64_t));
	return size;
}
