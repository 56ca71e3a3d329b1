// Names the frames of Java and the other languages of HotSpot, the JVM of OpenJDK.
#include "jvm.h"

#include <profcore/profcore.h>

enum {
	OLDEST_VERSION = 11,
	FIRST_VERSION_WITH_PERF_MAP = 17,
	MOST_HEAPS = 8,
};

static void *jvm_open(void *self, const pc_runtime_process *process)
{
	struct jvm *jvm = NEW(struct jvm);
	*jvm = (struct jvm){process, .facts = {process, self}, .locations = {process}};
	return jvm;
}

static void jvm_close(void *reader)
{
	struct jvm *jvm = reader;
	vec_deinit(&jvm->heaps);
	vec_deinit(&jvm->codelets);
	facts_deinit(&jvm->facts);
	location_cache_deinit(&jvm->locations);
	code_sites_deinit(&jvm->sites);
	map_deinit(&jvm->named_threads);
	free(jvm);
}

static void read_layout(struct jvm *jvm)
{
	const pc_runtime_process *process = jvm->process;
	bool is_whole = layout_read(process, &jvm->layout);
	jvm->version = (unsigned)field_read(process, 0, jvm->layout.version);
	// Then the library is still being loaded, or the process has ended.
	if (!jvm->version)
		return;
	jvm->state = is_whole && jvm->version >= OLDEST_VERSION ? JVM_STARTING : JVM_UNKNOWN;
	if (jvm->state != JVM_UNKNOWN)
		return;
	target_note(process,
	            "Java frames are missing unless this JVM writes a perf map, since it is not laid out like "
	            "Java 11 to 25. For a map, %s",
	            jvm->version >= FIRST_VERSION_WITH_PERF_MAP
	                ? "launch it with `profcore --perf-maps`, or start it with -XX:+PreserveFramePointer and "
	                  "run `jcmd PID Compiler.perfmap`."
	                : "start it with -XX:+PreserveFramePointer, and use perf-map-agent.");
}

static void read_code_cache(struct jvm *jvm)
{
	const pc_runtime_process *process = jvm->process;
	const struct layout *layout = &jvm->layout;
	// The heap is made before the interpreter. Java code runs only once the classes for threads are loaded.
	if (layout->thread_class.size && !field_read(process, 0, layout->thread_class))
		return;
	jvm->call_stub_return = field_read(process, 0, layout->call_stub_return);
	if (!jvm->call_stub_return || !interpreter_read(jvm))
		return;
	uint64_t list = field_read(process, 0, layout->heaps),
			 heaps = field_read(process, list, layout->list_items);
	for (uint64_t i = 0, count = field_read(process, list, layout->list_length); i < count && i < MOST_HEAPS;
	     i++) {
		uint64_t heap = target_word(process, heaps + i * WORD_SIZE),
				 memory = heap + layout->heap_memory.offset;
		vec_push(&jvm->heaps, (struct code_heap){field_read(process, memory, layout->space_start),
		                                         field_read(process, memory, layout->space_end),
		                                         field_read(process, heap + layout->heap_segment_map.offset,
		                                                    layout->space_start),
		                                         field_read(process, heap, layout->heap_segment_shift) % 32});
	}
	jvm->code_start = field_read(process, 0, layout->code_low);
	jvm->code_end = field_read(process, 0, layout->code_high);
	unloading_find(jvm);
	jvm->state = JVM_RUNNING;
}

// The JVM is first read when a sample meets generated code.
static bool try_start(struct jvm *jvm, uint64_t pc)
{
	const pc_mapping *mapping =
		jvm->state == JVM_UNKNOWN ? NULL : jvm->process->find_mapping(jvm->process, pc);
	if (!mapping || (mapping->module && mapping->module->kind != PC_MODULE_JIT))
		return false;
	if (jvm->state == JVM_UNREAD)
		read_layout(jvm);
	if (jvm->state == JVM_STARTING)
		read_code_cache(jvm);
	return jvm->state == JVM_RUNNING;
}

static uint32_t step(void *reader, pc_walk *walk, uint32_t depth)
{
	struct jvm *jvm = reader;
	if ((jvm->state != JVM_RUNNING && !try_start(jvm, walk->pc)) || walk->pc < jvm->code_start ||
	    walk->pc >= jvm->code_end)
		return PC_STEP_NOT_MINE;
	jvm->sample_ns = walk->time_ns ? walk->time_ns : jvm->facts.host->now_ns(jvm->facts.host);
	if (walk->flags & PC_WALK_THREAD_STILL) // its frames are as true now as they were
		jvm->sample_ns = MAX(jvm->sample_ns, jvm->unloading.found_ns);
	if (jvm->sample_ns > jvm->unloading.checked_ns)
		unloading_check(jvm);
	facts_tidy(&jvm->facts);
	return jvm_step(jvm, walk);
}

static const char *const symbols[] = {"gHotSpotVMStructs", NULL};
static const pc_runtime runtime = {sizeof runtime,   .name = "Java",     .symbols = symbols,
                                   .open = jvm_open, .close = jvm_close, .step = step};
static const pc_interface interfaces[] = {{PC_RUNTIME, &runtime}, {0}};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "runtime-hotspot",  .summary = "Reads the frames of a running JVM",
		.interfaces = interfaces, .flags = PC_PLUGIN_DEFAULT,
	};
	return &plugin;
}
