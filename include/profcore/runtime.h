/* Runtimes name the frames of a language by reading the running process. The plugin stage-runtimes finds
 * them through pc_host.find_interface, and does for them all that touches the system.
 *
 * There are two kinds. One keeps its frames on the native stack, as a JVM does, and has `step`. The other
 * keeps them on the heap, as CPython does, and has `plan_capture`, `read_frames` and `role`.
 *
 * The process's memory changes as it is read, and may be hostile. Bound every read and every loop, and
 * put a mark where a frame cannot be trusted. */
#ifndef PROFCORE_RUNTIME_H
#define PROFCORE_RUNTIME_H

#include "capture.h"
#include "sink.h"

#define PC_RUNTIME "profcore.runtime/1"
#define PC_RUNTIME_NEEDS "profcore.runtime-needs/1"

/* The kind of the notes that say why a language's frames are missing. */
#define PC_NOTE_RUNTIME "runtime"

typedef struct pc_runtime_process pc_runtime_process;

/* One runtime in one process. Lasts until pc_runtime.close returns. */
struct pc_runtime_process {
	uint32_t size;
	uint32_t arch; /* pc_arch: X86_64 or ARM64 */
	uint64_t pid;
	const pc_module *module; /* the one that exports the runtime's symbol */
	uint64_t module_start;   /* the abs_addr of its rel_addr 0 */
	/* Memory as it is now, which may be milliseconds after the sample. All or nothing; a system call. */
	bool (*read)(const pc_runtime_process *process, uint64_t abs_addr, void *bytes, size_t length);
	/* During a walk: memory as it was at the sample. That is the stack and what a plan captured, or
	 * anything while the thread stands still. */
	bool (*read_sampled)(const pc_runtime_process *process, uint64_t abs_addr, void *bytes, size_t length);
	/* The abs_addr of a function or variable of `module`, or 0. `size` is optional. Slow for a name that
	 * is not exported. */
	uint64_t (*find_symbol)(const pc_runtime_process *process, const char *name, uint64_t *size);
	/* See pc_sink. */
	const pc_mapping *(*find_mapping)(const pc_runtime_process *process, uint64_t abs_addr);
	/* A location that is released still serves the walk under way. Release all of them by close. */
	const pc_location *(*hold_location)(const pc_runtime_process *process, const pc_location *location);
	void (*release_location)(const pc_runtime_process *process, const pc_location *location);
	/* During a walk: names its thread. Cheap when the name has not changed. */
	void (*name_thread)(const pc_runtime_process *process, const char *name);
	/* Tells the user why frames are missing, and the remedy. Each text is shown once. */
	void (*note)(const pc_runtime_process *process, const char *text);
	/* Has plan_capture asked anew. Samples that the old plan captured may still follow. */
	void (*plan_again)(const pc_runtime_process *process);
};

/* What pc_runtime.step gives, unless it ends the walk with a pc_walk_result. */
enum pc_step_result {
	PC_STEP_NOT_MINE = 0x100, /* nothing was changed, and the unwinders take this frame */
	PC_STEP_TAKEN,
};

enum pc_script_frame_flags {
	PC_SCRIPT_ENTRY = 1 << 0, /* the outermost frame that one call of the interpreter's loop runs */
	/* For the first frame: it says what the interpreter's innermost native frame is doing, and goes there. */
	PC_SCRIPT_ACTIVITY = 1 << 1,
};

typedef struct pc_script_frame {
	const pc_location *location; /* held; NULL for an entry mark that is not shown */
	uint64_t flags;              /* pc_script_frame_flags */
	uint64_t stack_addr;         /* of an entry, if known: any address in the loop's native frame */
} pc_script_frame;

typedef struct pc_script_stack {
	pc_script_frame *frames; /* innermost first */
	uint32_t frame_count;
	uint32_t frame_capacity;
} pc_script_stack;

/* What native code is to a runtime. */
enum pc_code_role {
	PC_CODE_FOREIGN,  /* is shown */
	PC_CODE_INTERNAL, /* gives way to the script's frames */
	PC_CODE_LOOP,     /* the same, and each of its frames matches one PC_SCRIPT_ENTRY */
};

/* A process has a reader for each sink, which one thread at a time uses. A fork gets new readers. */
typedef struct pc_runtime {
	uint32_t size;
	uint32_t reserved;
	const char *name;           /* for messages: "Python" */
	const char *const *symbols; /* a module that exports one of these has the runtime; ends with NULL */
	/* The module is mapped, but the runtime may not have started, nor even be relocated. NULL to stay out. */
	void *(*open)(void *self, const pc_runtime_process *process);
	void (*close)(void *reader);

	/* Is offered each frame before the unwinders are; the last frame is that of walk->pc. To take it,
	 * replace it by any number of locations, innermost first, set pc, registers and known to the caller's,
	 * and append the caller's frame. `depth` is 0 for a walk's first frame. */
	uint32_t (*step)(void *reader, pc_walk *walk, uint32_t depth);

	/* Appends the steps that copy all that read_frames will ask of read_sampled. Is asked, with the thread
	 * pointer of one thread or another, or 0, until it gives true. */
	bool (*plan_capture)(void *reader, uint64_t thread_pointer, pc_capture_plan *plan);
	/* Appends the thread's frames, if it has any. `walk` is as it began. Gives a pc_walk_result. */
	uint32_t (*read_frames)(void *reader, const pc_walk *walk, pc_script_stack *stack);
	/* Gives a pc_code_role. The address of a caller lies inside its call. */
	uint32_t (*role)(void *reader, uint64_t abs_addr);
} pc_runtime;

/* What a process with a runtime needs of a backend. */
typedef struct pc_runtime_need {
	uint32_t size;
	uint32_t has_ended; /* 1 when the process has no runtime any more */
	uint64_t pid;
	const pc_capture_plan *plan; /* optional: its pieces belong in pc_walk.captured, in their order */
	uint64_t is_urgent; /* 1 while its samples need names from memory, and so a walk within 8 ms or so */
} pc_runtime_need;

typedef void pc_runtime_need_fn(void *context, const pc_runtime_need *need);

/* What stage-runtimes offers to backends and sources. Any thread may call. */
typedef struct pc_runtime_needs {
	uint32_t size;
	uint32_t reserved;
	/* Reports each process that has changed since *seen, which starts as 0. Cheap when none has. */
	void (*changes)(void *self, uint64_t *seen, pc_runtime_need_fn *report, void *context);
} pc_runtime_needs;

#endif
