#include "base/cursor.h"
#include "journal/journal.h"
#include <zlib.h>

#define COMPRESSION_LEVEL 1

// Hosts are little-endian, as base/cursor.h asserts.
static void add_u32(struct buffer *out, uint32_t number)
{
	buffer_add(out, &number, sizeof number);
}

void journal_add_header(struct buffer *out)
{
	buffer_add(out, JOURNAL_MAGIC, JOURNAL_MAGIC_SIZE);
	add_u32(out, JOURNAL_VERSION);
}

static uint32_t checksum_of(const struct chunk_header *header, struct span payload)
{
	const uint32_t covered[] = {header->sequence, header->records_size, header->payload_size};
	uLong checksum = crc32(0, (const Bytef *)covered, sizeof covered);
	return (uint32_t)crc32(checksum, payload.data, (uInt)payload.size);
}

void chunk_pack(struct buffer *out, ZSTD_CCtx *compressor, uint32_t sequence, struct span records)
{
	size_t capacity = ZSTD_compressBound(records.size);
	AUTO_FREE uint8_t *payload = mem_resize(NULL, capacity, 1);
	size_t size =
		ZSTD_compressCCtx(compressor, payload, capacity, records.data, records.size, COMPRESSION_LEVEL);
	// With that much room, only a lack of memory fails.
	if (ZSTD_isError(size))
		mem_exhausted();
	struct chunk_header header = {sequence, (uint32_t)records.size, (uint32_t)size};
	add_u32(out, header.sequence);
	add_u32(out, header.records_size);
	add_u32(out, header.payload_size);
	add_u32(out, checksum_of(&header, (struct span){payload, size}));
	buffer_add(out, payload, size);
}

bool chunk_header_read(struct span bytes, struct chunk_header *header)
{
	struct cursor cursor = cursor_of(bytes);
	header->sequence = cursor_u32(&cursor);
	header->records_size = cursor_u32(&cursor);
	header->payload_size = cursor_u32(&cursor);
	header->checksum = cursor_u32(&cursor);
	return !cursor.failed && header->records_size <= CHUNK_MAX_SIZE && header->payload_size <= CHUNK_MAX_SIZE;
}

bool chunk_unpack(const struct chunk_header *header, struct span payload, ZSTD_DCtx *decompressor,
                  struct buffer *records)
{
	if (checksum_of(header, payload) != header->checksum)
		return false;
	buffer_cut(records, 0);
	char *bytes = buffer_extend(records, header->records_size);
	return ZSTD_decompressDCtx(decompressor, bytes, header->records_size, payload.data, payload.size) ==
	       header->records_size;
}
