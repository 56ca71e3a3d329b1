// Hands events to the core, in time order.
//
// Unwinding is most of the reader's work. Where one thread could not keep up, samples queue for several,
// each with a sink of its own, while the main thread keeps the order and all other state. The queues are
// worked off before the rings are released, and before any change to a process that has samples in them.
#pragma once

#include "os/thread.h"
#include "stacks.h"

struct queued_sample {
	struct raw_stack stack;
	uint64_t time_ns;
};

struct shard {
	struct emitter *emitter;
	struct stack_builder builder;
	struct thread thread;
	bool has_thread, has_work;
	VEC(struct queued_sample) queue;
};

struct emitter {
	const struct plan *plan;
	pc_sink *sink;
	uint64_t time_ns;             // of the record at hand; never goes back
	struct stack_builder builder; // the main thread's
	struct shard *shards;
	size_t shard_count;
	size_t queued_count, emitted_count; // since the last flush
	uint64_t queued_pids[4];            // a bit for each, modulo the size
	struct mutex mutex;
	struct condition changed;
	size_t busy_count;
	bool is_stopping;
};

// With one reader there are no shards. Must come before any event.
void emitter_init(struct emitter *emitter, pc_sink *sink, const struct plan *plan,
                  const struct live_stacks *bpf, size_t reader_count);
// Takes {0} too.
void emitter_deinit(struct emitter *emitter);

// A proc_event_fn.
void emitter_emit(void *emitter, const pc_event *event);
// `kind` may be NULL; see pc_note_event.
PRINTF_LIKE(3, 4)
void emitter_note_of_kind(struct emitter *emitter, const char *kind, const char *format, ...);
#define emitter_note(emitter, ...) emitter_note_of_kind(emitter, NULL, __VA_ARGS__)
void emitter_lost(struct emitter *emitter, uint64_t count, const char *reason);
// One sample of the plan's event.
void emitter_sample(struct emitter *emitter, const struct raw_stack *stack);
// Finishes the queued samples, and promises that none before time_ns follows.
void emitter_flush(struct emitter *emitter);

// After a flush: the sum over all builders, and the name of the code that stopped most walks, or NULL.
struct walk_counts emitter_counts(const struct emitter *emitter);
const char *emitter_worst_code(const struct emitter *emitter);
