// What profcore's preloaded libraries share. This code runs inside the profiled program, in its allocator
// and in signal handlers. So it takes no lock, allocates nothing, keeps no descriptor and leaves errno
// alone. It makes its own system calls, and one build serves glibc and musl.
#pragma once

#include "base/common.h"
#include "channel/layout.h"

#define EXPORTED __attribute__((visibility("default")))
// The other models may allocate on first use.
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

// Each library defines this: the variable that leads to its channel.
extern const char preload_variable[];

// And this: the signal that it samples by, or 0.
extern const int preload_signal;
// And this, which runs just before preload_is_confined is set.
void preload_before_confinement(void);

// NULL until preload_attach succeeds.
extern struct channel_memory *preload_channel;

// The process. On the main thread, at the start.
bool preload_attach(void);
// Introduces this process, unless that is done; a forked child starts afresh. False if it cannot take part
// now: there is no channel, profcore has stopped, or another thread is still saying hello.
bool preload_join(void);
// This process's number in the channel, or 0 before it has joined.
uint32_t preload_sender(void);
// False in a child of vfork, which shares this memory, and in one of fork until it joins.
bool preload_is_own_process(void);
uint32_t preload_tid(void);
// Zeroed memory that a forked child finds zeroed again. NULL on failure.
void *preload_unshared_memory(size_t size);
void preload_on_fork(void (*in_child)(void));

uint64_t preload_clock_ns(int clock);
// For preload_attach.
void preload_find_clock(void);

// The definition that a hook stands in front of, or NULL.
void *preload_find_next(const char *name);
// The same, kept in `*cache`.
static inline void *preload_next(void *_Atomic *cache, const char *name)
{
	void *next = *cache;
	if (!next)
		*cache = next = preload_find_next(name);
	return next;
}

// Spoils the variable, so that the programs which this process starts leave the channel alone.
void preload_hide_channel(void);
// Whether the program has installed a seccomp filter, which may kill it for any system call of ours.
extern _Atomic bool preload_is_confined;

// A message being written. Starts as {.message = {.type = ...}}.
struct letter {
	struct message message;
	uint32_t last_block;
	bool lacks_room;
};

// Room at the end of the body, of which letter_advance then takes some. NULL when there is none.
uint8_t *letter_room(struct letter *letter, size_t *size);
static inline void letter_advance(struct letter *letter, size_t size)
{
	letter->message.body_size += (uint32_t)size;
}
void letter_add(struct letter *letter, const void *bytes, size_t size);
void letter_drop_body(struct letter *letter);
// Fills in the sender, thread and time. A body that lacked room is left out. False if nothing was sent.
bool letter_send(struct letter *letter);
// Waits while the channel is crowded, if profcore asked for that and shows signs of life.
void preload_await_room(void);

// Sends this process's mappings, if profcore may not know them all. Call it before each stack.
void preload_update_maps(void);
// For preload_attach, before the program can have loaded any.
void preload_note_libraries(void);

// `head` has the registers; this adds the rest.
void letter_add_stack(struct letter *letter, struct stack_head *head);
// Where this thread's stack ends, for callers who know.
void preload_set_stack_top(const void *top, bool is_first_thread);
// Copies what is readable from the start of the range, and returns how much that was.
size_t preload_read(void *bytes, uint64_t abs_addr, size_t size);
