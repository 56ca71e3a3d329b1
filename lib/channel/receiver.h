// Makes sense of a channel's messages as far as both libraries agree: processes, their mappings, stacks.
#pragma once

#include "base/hash.h"
#include "channel/channel.h"
#include "channel/regions.h"
#include <profcore/profcore.h>
#include <profcore/runtime.h>

// A process in another PID namespace goes by this plus its number, which is above every real pid.
#define APART_PIDS (UINT64_C(1) << 22)

// One program in one process, from its hello on.
struct sender {
	uint32_t number;
	uint64_t pid, parent_pid;
	char *name;
	bool is_forked;
	bool is_gone; // its process, though messages may be left
	struct regions regions;
	uint64_t maps_due_ns, maps_patience_ns;
	void *account; // the listener's own
};

struct receiver_listener {
	// Emits the process's start or exec, which the mappings then follow.
	void (*begin)(void *context, struct sender *sender, uint64_t time_ns);
	// Any other message but the maps. Times never run backwards.
	void (*take)(void *context, struct sender *sender, const struct message *message, struct span body);
	// The process has ended, or else another program has replaced this one.
	void (*end)(void *context, struct sender *sender, bool is_replaced);
};

// One thread at a time may use it.
struct receiver {
	struct channel channel;
	pc_sink *sink;
	const struct receiver_listener *listener;
	void *context;
	bool hides_library; // leaves out the innermost frames that are the preloaded library's own
	uint64_t time_ns;   // nothing earlier is emitted
	struct map senders, senders_by_pid;
	uint64_t swept_ns;

	struct code_files *files;
	const pc_runtime_needs *needs;
	void *needs_self;
	uint64_t needs_seen;
	uint64_t round_ns;
	pc_frame *frames;
	VEC(pc_memory) stacks, captured;
};

// The caller sets the fields up to `hides_library` first. `host` may be NULL.
void receiver_init(struct receiver *receiver, const pc_host *host);
// Ends the senders that are left.
void receiver_deinit(struct receiver *receiver);
// Takes what has come, and returns how many messages that was. The caller then advances its sink to
// `time_ns`.
size_t receiver_read(struct receiver *receiver);
// A sample with the message's time, thread and stack, and no weight. The frames last until the next call.
pc_sample_event receiver_sample(struct receiver *receiver, struct sender *sender,
                                const struct message *message, struct span body);

static inline bool sender_is_apart(const struct sender *sender)
{
	return sender->pid >= APART_PIDS;
}

// Outside its namespace, a thread's own number means nothing either.
static inline uint64_t sender_tid(const struct sender *sender, const struct message *message)
{
	return sender_is_apart(sender) ? sender->pid + ((uint64_t)(message->tid - 1) << 32) : message->tid;
}
