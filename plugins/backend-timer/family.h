// The processes of a recording. Their ticks become samples, and the kernel's clocks tell what CPU time the
// ticks have missed.
#pragma once

#include "channel/receiver.h"

// Why CPU time has no stack.
enum gap {
	GAP_BETWEEN_TICKS,
	GAP_NOT_FOLLOWED, // in a program without the library
	GAP_IN_CHILDREN,  // in processes that were gone before they were seen
	GAP_COUNT
};

// A process, through all the programs that it runs.
struct member {
	uint64_t pid;
	struct member *parent; // or NULL
	char *name;
	struct map threads; // by tid
	uint64_t end_ns;    // of its goodbye, or 0
	bool is_followed;   // its present program has said hello
	bool is_announced;  // the core knows of that program
	bool is_described, is_gone;
	bool has_changed; // its program, since the kernel was asked

	// The CPU time that the kernel counts for it, and for the children that it has waited for.
	uint64_t own_ns, children_ns;
	// How much of each is in the profile, and how much of the first is there for want of ticks.
	uint64_t own_emitted_ns, children_emitted_ns, advance_ns;
	char kernel_name[16], checked_name[16];
};

struct family {
	struct receiver receiver;
	uint64_t interval_ns, tick_ns; // between samples, and between the kernel's looks at a timer
	VEC(struct member *) members;  // parents first
	struct map by_pid;
	struct member *launched;
	uint64_t reaped_ns; // the CPU time of profcore's own children before `launched`

	uint64_t sampled_ns, gap_ns[GAP_COUNT];
	uint64_t borrowed_ns;        // by samples, from gaps to come
	struct text_table strangers; // the names of the programs that were not followed
	VEC(uint64_t) stranger_ns;
};

// The caller has set up the channel and the two intervals.
void family_init(struct family *family, const pc_host *host, pc_sink *sink);
void family_deinit(struct family *family);
struct member *family_add(struct family *family, uint64_t pid, struct member *parent);
void family_rename(struct member *member, const char *name);
// `change` is a pc_change.
void family_announce(struct family *family, struct member *member, uint32_t change);
void family_emit_gap(struct family *family, struct member *member, uint64_t tid, enum gap gap,
                     uint64_t cpu_ns);
// Emits the time that has no ticks. Unless `is_final`, it leaves what ticks may yet account for.
void family_settle(struct family *family, struct member *member, bool is_final);
// Settles and forgets those that are gone.
void family_bury(struct family *family);
