// Bounded reads of a process that has a runtime. Both kinds of CPU are little-endian, as is the host.
#pragma once

#include "base/buffer.h"
#include <profcore/runtime.h>

// These give 0 for memory that cannot be read. `size` is 1, 2, 4 or 8.
uint64_t target_number(const pc_runtime_process *process, uint64_t abs_addr, size_t size);
uint64_t target_word(const pc_runtime_process *process, uint64_t abs_addr);
// The same, as the memory was at the sample.
uint64_t sampled_word(const pc_runtime_process *process, uint64_t abs_addr);

// Appends `length` bytes, or fails if that is more than `limit`.
bool target_bytes(const pc_runtime_process *process, uint64_t abs_addr, uint64_t length, uint64_t limit,
                  struct buffer *out);
// Appends a text that ends in a NUL within `limit` bytes.
bool target_text(const pc_runtime_process *process, uint64_t abs_addr, size_t limit, struct buffer *out);

// A number in bytes that were read already, or 0 if it is not all inside them.
static inline uint64_t field_of(struct span bytes, uint64_t offset, size_t size)
{
	uint64_t number = 0;
	struct span field = span_slice(bytes, offset, MIN(size, sizeof number));
	if (field.data)
		memcpy(&number, field.data, MIN(size, sizeof number));
	return number;
}

PRINTF_LIKE(2, 3) void target_note(const pc_runtime_process *process, const char *format, ...);
