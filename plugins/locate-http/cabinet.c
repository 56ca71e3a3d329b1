// As in Microsoft's [MS-CAB] and [MS-MCI].
#include "cabinet.h"
#include "base/cursor.h"
#include "base/mem.h"
#define ZLIB_CONST
#include <zlib.h>

enum {
	FLAGS_PART_OF_SET = 3,
	FLAG_HAS_RESERVES = 4,
	METHOD_MSZIP = 1,
	BLOCK_SIZE = 32768
};

struct contents {
	struct cursor blocks;
	uint32_t size;
	uint8_t block_reserve, method;
};

bool is_cabinet(struct span bytes)
{
	return bytes.size >= 4 && !memcmp(bytes.data, "MSCF", 4);
}

static bool read_header(struct span bytes, struct contents *contents, pc_error *error)
{
	struct cursor header = cursor_at(bytes, 16);
	struct cursor file = cursor_at(bytes, cursor_u32(&header));
	cursor_skip(&header, 10); // versions and counts
	uint16_t flags = cursor_u16(&header);
	cursor_skip(&header, 4); // its place in a set
	if (flags & FLAG_HAS_RESERVES) {
		uint16_t header_reserve = cursor_u16(&header);
		cursor_skip(&header, 1); // each folder's
		contents->block_reserve = cursor_u8(&header);
		cursor_skip(&header, header_reserve);
	}
	contents->blocks = cursor_at(bytes, cursor_u32(&header));
	cursor_skip(&header, 2); // the count of blocks
	contents->method = cursor_u16(&header) & 0xf;
	contents->size = cursor_u32(&file);
	bool starts_first_folder = !cursor_u32(&file) && !cursor_u16(&file);
	if (header.failed || file.failed || !starts_first_folder || (flags & FLAGS_PART_OF_SET))
		return fail(error, "its cabinet is damaged");
	return contents->method <= METHOD_MSZIP ||
	       fail(error, "its cabinet uses LZX or Quantum; unpack it with cabextract and give --symbol-dir");
}

// Each block is "CK" and a deflate stream that may refer to the block before, which `block` holds on entry.
static bool inflate_block(z_stream *stream, struct span packed, uint8_t *block, size_t *size)
{
	if (packed.size < 2 || inflateReset(stream) != Z_OK ||
	    inflateSetDictionary(stream, block, (uInt)*size) != Z_OK)
		return false;
	stream->next_in = packed.data + 2;
	stream->avail_in = (uInt)packed.size - 2;
	stream->next_out = block;
	stream->avail_out = BLOCK_SIZE;
	int status = inflate(stream, Z_FINISH);
	*size = BLOCK_SIZE - stream->avail_out;
	return status == Z_STREAM_END;
}

static bool extract_blocks(struct contents *contents, z_stream *stream, cabinet_take_fn *take, void *context,
                           pc_error *error)
{
	AUTO_FREE uint8_t *block = mem_alloc(BLOCK_SIZE, 1);
	size_t size = 0;
	for (size_t left = contents->size; left;) {
		cursor_skip(&contents->blocks, 4); // checksum
		uint16_t packed_size = cursor_u16(&contents->blocks), expected_size = cursor_u16(&contents->blocks);
		cursor_skip(&contents->blocks, contents->block_reserve);
		struct span piece = cursor_span(&contents->blocks, packed_size);
		if (contents->method == METHOD_MSZIP)
			piece =
				inflate_block(stream, piece, block, &size) ? (struct span){block, size} : (struct span){0};
		if (!piece.size || piece.size != expected_size)
			return fail(error, "its cabinet is damaged or cut short");
		if (!take(context, piece.data, MIN(piece.size, left), error))
			return false;
		left -= MIN(piece.size, left);
	}
	return true;
}

bool cabinet_extract(struct span bytes, uint64_t size_limit, cabinet_take_fn *take, void *context,
                     pc_error *error)
{
	struct contents contents = {0};
	if (!read_header(bytes, &contents, error))
		return false;
	if (contents.size > size_limit)
		return fail(error, "it is larger than the whole cache; raise --symbol-cache-size");
	z_stream stream = {0};
	if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		mem_exhausted();
	bool extracted = extract_blocks(&contents, &stream, take, context, error);
	inflateEnd(&stream);
	return extracted;
}
