// What the decoder's files share.
#pragma once

#include "base/hash.h"
#include "etl/decoder.h"

#define UNKNOWN_PID UINT32_MAX
#define DEFAULT_INTERVAL_NS NS_PER_MS

enum {
	IDLE_ID = 0, // of the process, and of its threads on all CPUs
	SYSTEM_PID = 4
};

// The kernel's or the user's part of a stack, leaf first. Empty while its key is undefined.
struct stack {
	size_t references;
	VEC(uint64_t) addresses;
};

struct sample {
	uint64_t abs_addr; // 0 for a wait
	uint64_t interval_ns, wait_ticks;
	uint64_t process_start_ticks;
	uint64_t previous; // the number of the same thread's last sample
	struct stack *kernel, *user;
	const char *wait_state;
	uint16_t cpu, count;
	bool is_in_kernel;
	bool is_followed; // false while its thread's process is unknown
};

struct image {
	uint64_t base, size;
	char code_id[32], debug_id[48];
	char *debug_path;
	bool is_kernel, is_known;
};

// One event about a .NET method.
struct method {
	uint32_t pid, size;
	uint64_t start, ticks, process_start_ticks;
	const char *name;
	bool names_earlier, names_later; // the samples on either side of it
};

// An event that waits for its turn.
struct item {
	enum pc_event_type type;
	enum pc_change change;
	uint64_t ticks;
	uint32_t pid, tid;
	char *name, *arguments; // a mapping's name is its path, and without one it unmaps
	union {
		struct sample sample;
		struct image *image;
	};
};

// These two stay after they end, until their id is used again: a thread runs on for a moment.
struct process {
	uint64_t start_ticks;
	struct map images; // by base
	bool is_known, is_followed, has_ended;
};

struct thread_state {
	uint32_t pid;
	uint64_t start_ticks, last_emitted_ticks;
	uint64_t last_sample; // its number, or 0
	uint64_t wait_start_ticks;
	const char *wait_state; // NULL while it runs
	bool is_known;
};

struct queued_record {
	uint64_t due_ticks, order;
	struct etl_record record;
};

struct etl_decoder {
	struct etl_settings settings;
	VEC(struct queued_record) records;
	VEC(struct item) items;
	uint64_t first_item;           // the number of items[0]; they count from 1
	struct map requested;          // pids to follow
	struct map processes, threads; // by id
	struct map undefined_stacks;   // by key
	VEC(pc_frame) frames;
	VEC(struct method) methods;
	struct arena method_names;
	uint32_t largest_method;
	bool methods_are_sorted;
	uint64_t interval_ns; // 0 until it is known
	uint64_t record_count, sample_count, stackless_count, unresolved_count, malformed_count, last_ticks;
};

// decoder.c. Also frees what the item owns.
void etl_item_emit(struct etl_decoder *decoder, struct item *item);

// tasks.c. Each decoding function returns false for a malformed record.
struct process *etl_process(struct etl_decoder *decoder, uint32_t pid);
struct thread_state *etl_thread(struct etl_decoder *decoder, uint32_t tid);
bool etl_is_followed(struct etl_decoder *decoder, uint32_t pid);
bool etl_decode_process(struct etl_decoder *decoder, const struct etl_record *record);
bool etl_decode_thread(struct etl_decoder *decoder, const struct etl_record *record);
bool etl_decode_image(struct etl_decoder *decoder, const struct etl_record *record);
bool etl_decode_image_id(struct etl_decoder *decoder, const struct etl_record *record);
void etl_mapping_emit(struct etl_decoder *decoder, const struct item *item, uint64_t time_ns);
// NULL when it is empty. The caller frees it.
char *etl_read_wide_text(struct cursor *cursor);
void etl_image_destroy(struct image *image);
void etl_tasks_deinit(struct etl_decoder *decoder);

// methods.c
bool etl_decode_method(struct etl_decoder *decoder, const struct etl_record *record);
// The method that was at an address when this sample was taken, or NULL.
const char *etl_method_name(struct etl_decoder *decoder, const struct item *item, uint64_t abs_addr);

// samples.c
bool etl_decode_profile(struct etl_decoder *decoder, const struct etl_record *record);
bool etl_decode_switch(struct etl_decoder *decoder, const struct etl_record *record);
bool etl_decode_stack(struct etl_decoder *decoder, const struct etl_record *record);
// Gives a thread's process to the samples that came before it was known.
void etl_samples_claim(struct etl_decoder *decoder, const struct thread_state *thread, bool is_followed);
void etl_wait_end(struct etl_decoder *decoder, uint32_t tid, uint64_t ticks, uint16_t cpu);
void etl_sample_emit(struct etl_decoder *decoder, const struct item *item);
void etl_stack_release(struct stack *stack);
