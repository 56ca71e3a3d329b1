#include "memory.h"

#include "base/mem.h"
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
	CACHED_PAGE_SIZE = 4096,
	CACHED_PAGE_COUNT = 31,
};

struct cached_page {
	uint64_t abs_addr, walk_count;
	uint8_t bytes[CACHED_PAGE_SIZE];
};

bool memory_read_now(uint64_t tid, uint64_t abs_addr, void *bytes, size_t length)
{
	struct iovec ours = {bytes, length}, theirs = {(void *)(uintptr_t)abs_addr, length}; // NOLINT: not ours
	return process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0) == (ssize_t)length;
}

static uint64_t robust_list_of(uint64_t tid)
{
	uint64_t head = 0;
	size_t size;
	return syscall(SYS_get_robust_list, (pid_t)tid, &head, &size) == 0 ? head : 0;
}

// glibc gives the kernel a list of mutexes for each thread, whose head is in the thread's control block.
uint64_t memory_thread_pointer(uint64_t tid)
{
	uint64_t head = robust_list_of(tid), own_head = robust_list_of(0);
	if (!head)
		return 0;
	uint64_t pointer = head + ((uintptr_t)__builtin_thread_pointer() - own_head);
#ifdef __x86_64__
	// The ABI makes the block start with its own address.
	uint64_t first_word;
	return memory_read_now(tid, pointer, &first_word, sizeof first_word) && first_word == pointer ? pointer
	                                                                                              : 0;
#else
	return own_head ? pointer : 0;
#endif
}

void sampled_memory_begin(struct sampled_memory *memory, const pc_walk *walk)
{
	memory->walk = walk;
	memory->last_piece = 0;
	memory->walk_count++;
}

static inline bool read_piece(const pc_memory *piece, uint64_t abs_addr, void *bytes, size_t length)
{
	struct span part =
		span_slice((struct span){piece->bytes, piece->length}, abs_addr - piece->abs_addr, length);
	copy_bytes(bytes, part.data, part.size);
	return part.data;
}

// A reader asks in about the order in which its plan copied.
static bool read_captured(struct sampled_memory *memory, uint64_t abs_addr, void *bytes, size_t length)
{
	const pc_walk *walk = memory->walk;
	size_t index = memory->last_piece;
	for (size_t tries = 0; tries < walk->captured_count; tries++) {
		if (read_piece(&walk->captured[index], abs_addr, bytes, length)) {
			memory->last_piece = index;
			return true;
		}
		index = index + 1 < walk->captured_count ? index + 1 : 0;
	}
	return false;
}

static bool read_still(struct sampled_memory *memory, uint64_t abs_addr, uint8_t *bytes, size_t length)
{
	const pc_walk *walk = memory->walk;
	if (!memory->pages)
		memory->pages = NEW_ARRAY(struct cached_page, CACHED_PAGE_COUNT);
	while (length) {
		size_t offset = abs_addr % CACHED_PAGE_SIZE, part = MIN(length, CACHED_PAGE_SIZE - offset);
		struct cached_page *page = &memory->pages[abs_addr / CACHED_PAGE_SIZE % CACHED_PAGE_COUNT];
		if (page->walk_count != memory->walk_count || page->abs_addr != abs_addr - offset) {
			page->walk_count = 0;
			page->abs_addr = abs_addr - offset;
			if (!memory_read_now(walk->tid ? walk->tid : walk->pid, page->abs_addr, page->bytes,
			                     CACHED_PAGE_SIZE))
				return false;
			page->walk_count = memory->walk_count;
		}
		memcpy(bytes, page->bytes + offset, part);
		abs_addr += part;
		bytes += part;
		length -= part;
	}
	return true;
}

// Apart, so that the usual case saves no registers.
__attribute__((noinline)) static bool search_and_read(struct sampled_memory *memory, uint64_t abs_addr,
                                                      void *bytes, size_t length)
{
	const pc_walk *walk = memory->walk;
	for (size_t i = 0; i < walk->memory_count; i++)
		if (read_piece(&walk->memory[i], abs_addr, bytes, length))
			return true;
	if (read_captured(memory, abs_addr, bytes, length))
		return true;
	if (walk->flags & PC_WALK_THREAD_STILL)
		return read_still(memory, abs_addr, bytes, length);
	return walk->read && walk->read(walk->read_context, abs_addr, bytes, length);
}

bool sampled_memory_read(struct sampled_memory *memory, uint64_t abs_addr, void *bytes, size_t length)
{
	const pc_walk *walk = memory->walk;
	if (!walk)
		return false;
	// Nearly always it is the next piece, whole.
	size_t next = memory->last_piece + 1;
	if (next >= walk->captured_count || walk->captured[next].abs_addr != abs_addr ||
	    walk->captured[next].length != length)
		return search_and_read(memory, abs_addr, bytes, length);
	memory->last_piece = next;
	copy_bytes(bytes, walk->captured[next].bytes, length);
	return true;
}

void sampled_memory_deinit(struct sampled_memory *memory)
{
	free(memory->pages);
}
