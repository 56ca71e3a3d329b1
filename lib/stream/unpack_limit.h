// How far compressed data may swell, so that a small file cannot fill the memory or the disk.
#pragma once

#include "base/error.h"

// The setting that raises the limit, for pc_host.option_number.
#define UNPACK_LIMIT_OPTION "profcore.unpack_limit"

enum {
	UNPACK_DEFAULT_LIMIT = 16 << 20,
	// profcore's own files always pass: zlib's level 2, which writes them, cannot exceed 230 to 1.
	UNPACK_MAX_RATIO = 250,
};

static inline bool unpack_ratio_is_high(uint64_t packed_size, uint64_t unpacked_size)
{
	return unpacked_size / UNPACK_MAX_RATIO > packed_size;
}

// The sizes are those so far. A `limit` of 0 stands for the default.
static inline bool unpack_limit_check(uint64_t limit, uint64_t packed_size, uint64_t unpacked_size,
                                      pc_error *error)
{
	limit = limit ? limit : UNPACK_DEFAULT_LIMIT;
	if (unpacked_size <= limit || !unpack_ratio_is_high(packed_size, unpacked_size))
		return true;
	return fail(error,
	            "its compressed data swells more than %d times, and past the limit of %" PRIu64
	            " MB; if you trust the file, raise the limit, as with --unpack-limit %" PRIu64 "G",
	            UNPACK_MAX_RATIO, limit >> 20, MAX(limit >> 28, 4));
}
