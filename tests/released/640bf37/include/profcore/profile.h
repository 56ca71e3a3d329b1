/* A finished profile: symbolized, filtered and immutable.
 *
 * Tables refer to each other by row, and hold only what some sample uses. Every text is valid UTF-8
 * and never NULL unless marked optional, but it may hold any character, so escape it for your
 * format. Times are nanoseconds after the profile's start. Rows never change shape: what is new
 * comes as a new table at the end of pc_profile. */
#ifndef PROFCORE_PROFILE_H
#define PROFCORE_PROFILE_H

#include "events.h"

#define PC_NO_ROW UINT32_MAX  /* no row */
#define PC_NO_TIME UINT64_MAX /* had not ended when the profile did */

#define PC_TRUNCATED "[truncated]" /* the root of every stack that was cut */

/* One row for each name, module and file. */
typedef struct pc_function_row {
	const char *name;         /* MODULE+0xADDRESS or 0xADDRESS where there is no symbol */
	const char *linkage_name; /* optional */
	const char *file;         /* optional */
	uint32_t line;            /* where it starts, or 0 */
	uint32_t module;          /* or PC_NO_ROW */
} pc_function_row;

typedef struct pc_line_row {
	uint32_t function;
	uint32_t line; /* or 0 */
} pc_line_row;

enum pc_frame_row_flags {
	PC_FRAME_HAS_ADDRESS = 1 << 0,
	PC_FRAME_UNNAMED = 1 << 1, /* its function's name is made from the address */
};

/* One address, or one named place, with the functions that are active there. */
typedef struct pc_frame_row {
	uint64_t address;        /* a rel_addr; an abs_addr with no module, or in unnamed JIT code */
	uint64_t function_start; /* rel_addr of the machine-code function, if function_size is not 0 */
	uint64_t function_size;
	uint32_t module;     /* or PC_NO_ROW */
	uint32_t first_line; /* rows of `lines`: the real function first, then each inlined callee */
	uint32_t line_count; /* at least 1 */
	uint16_t category;   /* pc_category */
	uint16_t flags;      /* pc_frame_row_flags */
} pc_frame_row;

/* A node of the tree of stacks. Parents come before their children. */
typedef struct pc_stack_row {
	uint32_t parent; /* PC_NO_ROW at a root */
	uint32_t frame;
} pc_stack_row;

/* A reused pid, and each program that a process ran, has a row of its own. */
typedef struct pc_process_row {
	uint64_t pid;
	const char *name;
	uint64_t start_ns, end_ns;
} pc_process_row;

typedef struct pc_thread_row {
	uint64_t tid;
	const char *name;
	uint64_t start_ns, end_ns;
	uint32_t process;
	uint32_t is_main; /* 1 for exactly one thread of each process */
} pc_thread_row;

typedef struct pc_label_set_row {
	const pc_label *labels;
	uint64_t label_count;
} pc_label_set_row;

/* Each thread's samples are in time order. Without a timeline, equal ones may have been summed. */
typedef struct pc_sample_row {
	uint64_t time_ns;
	uint32_t thread;
	uint32_t stack;     /* the leaf */
	uint32_t label_set; /* or PC_NO_ROW */
	uint32_t cpu;       /* or PC_NO_ROW */
} pc_sample_row;

/* One weight of every sample. Of PC_VALUE_SAMPLES, _CPU and _OFF_CPU, those that the source had
 * come first, in that order. */
typedef struct pc_value_column {
	const char *name;
	const char *unit;
	const int64_t *amounts; /* one for each sample */
	int64_t total;
} pc_value_column;

typedef struct pc_marker_row {
	const char *name;
	const char *text; /* optional */
	uint64_t start_ns, end_ns;
	uint64_t thread;
} pc_marker_row;

typedef struct pc_counter_point {
	uint64_t time_ns;
	int64_t level;
} pc_counter_point;

typedef struct pc_counter_row {
	const char *name;
	const char *unit;
	const pc_counter_point *points;
	uint32_t point_count;
	uint32_t process;
} pc_counter_row;

typedef struct pc_metadata_row {
	const char *key;
	const char *value;
} pc_metadata_row;

enum pc_profile_flags {
	PC_PROFILE_TIMELINE = 1 << 0, /* the samples' times are real */
};

typedef struct pc_profile {
	uint32_t size;
	uint32_t flags; /* pc_profile_flags */
	const char *title;
	uint64_t unix_time_ns; /* of the start, or 0 if unknown */
	uint64_t duration_ns;  /* or 0 */
	uint64_t interval_ns;  /* or 0 */
	uint64_t lost_count;   /* samples that are missing; the notes say why */

	const pc_module *const *modules; /* the main program first, if it was sampled */
	const pc_function_row *functions;
	const pc_line_row *lines;
	const pc_frame_row *frames;
	const pc_stack_row *stacks;
	const pc_process_row *processes;
	const pc_thread_row *threads; /* idle ones too; may be empty when there is no sample */
	const pc_label_set_row *label_sets;
	const pc_sample_row *samples;
	const pc_value_column *values; /* at least one */
	const pc_marker_row *markers;
	const pc_counter_row *counters;
	const pc_metadata_row *metadata;
	const char *const *notes; /* whatever lowers trust in this profile */

	uint32_t module_count, function_count, line_count, frame_count, stack_count;
	uint32_t process_count, thread_count, label_set_count, sample_count, value_count;
	uint32_t marker_count, counter_count, metadata_count, note_count;
	uint32_t default_value; /* the column to show: the user's choice, else CPU time if there is any */
	uint32_t reserved;
} pc_profile;

#endif
