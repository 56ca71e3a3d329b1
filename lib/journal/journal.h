// The journal's format, which docs/journal.md specifies. Every later profcore must read what this one
// writes, so numbers here never change their meaning.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <zstd.h>

#define JOURNAL_MAGIC "\x89PROFCORE\r\n\x1a"
#define JOURNAL_VERSION 1

enum {
	JOURNAL_MAGIC_SIZE = sizeof JOURNAL_MAGIC - 1,
	JOURNAL_HEADER_SIZE = JOURNAL_MAGIC_SIZE + 4,
	CHUNK_HEADER_SIZE = 16,
	CHUNK_MAX_SIZE = 256 << 20
};

enum record_type {
	RECORD_RUN = 1,
	RECORD_METADATA,
	RECORD_NOTE,
	RECORD_PROCESS,
	RECORD_THREAD,
	RECORD_MAPPING,
	RECORD_SAMPLE,
	RECORD_MARKER,
	RECORD_COUNTER,
	RECORD_LOST,
	RECORD_VALUE,
	RECORD_RELEASE,
	RECORD_LABELS,
	RECORD_MODULE = 64,
	RECORD_LOCATION,
	RECORD_END
};

struct chunk_header {
	uint32_t sequence, records_size, payload_size, checksum;
};

void journal_add_header(struct buffer *out);
// Appends a whole chunk.
void chunk_pack(struct buffer *out, ZSTD_CCtx *compressor, uint32_t sequence, struct span records);
// False if the sizes are beyond the format's limits.
bool chunk_header_read(struct span bytes, struct chunk_header *header);
// Checks the payload, and replaces `records` with what it holds.
bool chunk_unpack(const struct chunk_header *header, struct span payload, ZSTD_DCtx *decompressor,
                  struct buffer *records);

static inline uint64_t zigzag_encode(int64_t number)
{
	return (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
}

static inline int64_t zigzag_decode(uint64_t code)
{
	return (int64_t)(code >> 1 ^ (code & 1 ? UINT64_MAX : 0));
}
