/* What backends and importers tell the core, and what listeners hear.
 *
 * Every event leads with a pc_event. The core copies it, with all that it points to, before
 * pc_sink.emit returns. Process and thread ids are the system's own and may be reused; one that was
 * never announced comes into being, without a name, on first use. */
#ifndef PROFCORE_EVENTS_H
#define PROFCORE_EVENTS_H

#include "module.h"

enum pc_event_type {
	PC_EVENT_RUN = 1,
	PC_EVENT_METADATA,
	PC_EVENT_NOTE,
	PC_EVENT_PROCESS,
	PC_EVENT_THREAD,
	PC_EVENT_MAPPING,
	PC_EVENT_SAMPLE,
	PC_EVENT_MARKER,
	PC_EVENT_COUNTER,
	PC_EVENT_LOST,
};

typedef struct pc_event {
	uint32_t size;    /* of the whole struct that this leads */
	uint32_t type;    /* pc_event_type; the core skips and counts those it does not know */
	uint64_t time_ns; /* pc_host.now_ns in a live backend; any one clock in a file; 0 if unknown */
} pc_event;

/* `pc_lost_event lost = {PC_EVENT(pc_lost_event, PC_EVENT_LOST, now), .count = 3};` */
#define PC_EVENT(event_struct, event_type, time) .header = {sizeof(event_struct), (event_type), (time)}

/* The pid of mappings that every process has, such as the kernel's. */
#define PC_ALL_PROCESSES UINT64_MAX

enum pc_run_flags {
	PC_RUN_NO_TIMELINE = 1 << 0, /* the samples have no times; send this before the first */
};

/* Facts about the recording. May come again: zero fields leave earlier values standing. A live
 * recording gets one from the core. */
typedef struct pc_run_event {
	pc_event header;
	uint64_t flags;            /* pc_run_flags */
	uint64_t unix_time_ns;     /* the date at header.time_ns, which is then the recording's start */
	uint64_t duration_ns;      /* defaults to the span of the events */
	uint64_t interval_ns;      /* the nominal time between samples */
	const char *title;         /* defaults to the first process's name */
	const char *default_value; /* the name of the value to show first */
} pc_run_event;

/* Keys that outputs know. Others are shown as they are. */
#define PC_META_COMMAND "command"
#define PC_META_METHOD "method" /* how stacks were taken; the summary shows it */
#define PC_META_OS "os"
#define PC_META_CPU "cpu"
#define PC_META_CPU_COUNT "cpu_count"

/* A later value replaces an earlier one of the same key. */
typedef struct pc_metadata_event {
	pc_event header;
	const char *key;
	const char *value;
} pc_metadata_event;

/* Something that lowers trust in the result, with its remedy. The summary shows it and the profile
 * keeps it. */
typedef struct pc_note_event {
	pc_event header;
	const char *text;
} pc_note_event;

enum pc_change {
	PC_CHANGE_NAME,  /* describes one that exists already */
	PC_CHANGE_START, /* a new one; whatever had this id has ended */
	PC_CHANGE_END,
	PC_CHANGE_FORK, /* processes only: START, with the parent's name and a copy of its mappings */
	PC_CHANGE_EXEC, /* processes only: a new program, with no mappings and no threads yet */
};

typedef struct pc_process_event {
	pc_event header;
	uint64_t change; /* pc_change */
	uint64_t pid;
	uint64_t parent_pid;   /* for FORK */
	const char *name;      /* optional */
	const char *arguments; /* optional: those after the program's name, joined by spaces */
} pc_process_event;

/* A process's main thread is the one whose tid equals the pid, or else its first. A thread without
 * a name takes its process's. */
typedef struct pc_thread_event {
	pc_event header;
	uint64_t change; /* pc_change */
	uint64_t pid;
	uint64_t tid;
	const char *name; /* optional */
} pc_thread_event;

enum pc_mapping_flags {
	PC_MAPPING_JIT = 1 << 0, /* generated code; `module` and `rel_addr` are ignored */
};

/* Executable memory. Replaces whatever it overlaps; with no module and no flag it only unmaps. */
typedef struct pc_mapping_event {
	pc_event header;
	uint64_t flags; /* pc_mapping_flags */
	uint64_t pid;
	uint64_t start, end; /* abs_addr; `end` is one past the last */
	uint64_t rel_addr;   /* of `start` */
	const pc_module *module;
} pc_mapping_event;

enum pc_frame_kind {
	PC_FRAME_INSTRUCTION, /* abs_addr is the instruction that was running or was interrupted */
	PC_FRAME_RETURN,      /* abs_addr is a return address; the core steps back into the call */
	PC_FRAME_LOCATION,    /* `location` came from pc_sink.intern_location */
};

typedef struct pc_frame {
	uint64_t kind; /* pc_frame_kind */
	union {
		uint64_t abs_addr;
		const pc_location *location;
	};
} pc_frame;

/* A label holds `text`, or, when that is NULL, `number` with an optional `unit`. */
typedef struct pc_label {
	const char *key;
	const char *text;
	const char *unit;
	int64_t number;
} pc_label;

/* The label that tells why a thread was off the CPU: "blocked" or "preempted". */
#define PC_LABEL_STATE "state"

/* The names of the three common values. Their units are "count", "nanoseconds", "nanoseconds". */
#define PC_VALUE_SAMPLES "samples"
#define PC_VALUE_CPU "cpu"
#define PC_VALUE_OFF_CPU "off_cpu"

typedef struct pc_value {
	const char *name; /* "cycles" */
	const char *unit; /* "count", "nanoseconds", "bytes" */
	int64_t amount;
} pc_value;

enum pc_sample_flags {
	PC_SAMPLE_TRUNCATED = 1 << 0, /* stops before the thread's entry point: gets the root [truncated] */
	PC_SAMPLE_HAS_CPU = 1 << 1,   /* `cpu` is meaningful */
};

#define PC_MAX_FRAMES 65536

/* A stack and what it weighs. Each thread's samples come in time order. A wait is one sample at the
 * time that it ended, with off_cpu_ns and no count; a long one may come in pieces. */
typedef struct pc_sample_event {
	pc_event header;
	uint32_t flags; /* pc_sample_flags */
	uint32_t cpu;
	uint64_t pid;
	uint64_t tid;
	int64_t count;          /* how many samples this stands for, usually 1 */
	int64_t cpu_ns;         /* CPU time */
	int64_t off_cpu_ns;     /* time spent waiting */
	const pc_frame *frames; /* leaf first; none gives the one frame [no stack] */
	const pc_value *values; /* any other weights */
	const pc_label *labels;
	uint32_t frame_count;
	uint16_t value_count;
	uint16_t label_count;
} pc_sample_event;

/* A span on a thread's timeline, or an instant when start and end are equal. May come late. */
typedef struct pc_marker_event {
	pc_event header;
	uint64_t pid;
	uint64_t tid;
	uint64_t start_ns, end_ns;
	const char *name;
	const char *text; /* optional detail */
} pc_marker_event;

/* The level of a quantity in a process at header.time_ns, such as its resident memory. */
typedef struct pc_counter_event {
	pc_event header;
	uint64_t pid;
	const char *name;
	const char *unit; /* "bytes" or "count" */
	int64_t level;
} pc_counter_event;

/* Samples that were taken, or were due, and will never arrive. Counts add up by reason. */
typedef struct pc_lost_event {
	pc_event header;
	uint64_t count;
	const char *reason; /* the cause and the remedy */
} pc_lost_event;

#endif
