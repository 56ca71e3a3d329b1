// A profile needs a few scattered parts of a debug section: of the C library's 6 MB, often 100 KB. So a
// section has room for all its pieces, which costs nothing until it is written, and only those that are read
// are kept. The way back to one that was passed over starts at a checkpoint, a copy of zlib's state. zstd has
// no such copies, so there every piece on the way is kept.
#include "objfile/internal.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif

enum {
	PIECE_SIZE = 16 * 1024,
	PIECES_PER_CHECKPOINT = 32, // each takes 40 KB
	MAX_STREAMED_SIZE = 2 * 1024 * 1024,
	// Deflate cannot do better than 1032 to 1, and no real debug section comes near that with zstd.
	MAX_RATIO = 1100,
};

struct unpacker {
	size_t next_piece;
	z_stream zlib;
	VEC(z_stream *) checkpoints;
	ZSTD_DStream *zstd;
	ZSTD_inBuffer zstd_input;
	uint8_t passed_over[PIECE_SIZE];
	size_t kept_size;
	bool is_kept[];
};

static void unpacker_destroy(struct unpacker *unpacker)
{
	if (!unpacker)
		return;
	vec_each (checkpoint, &unpacker->checkpoints) {
		inflateEnd(*checkpoint);
		free(*checkpoint);
	}
	vec_deinit(&unpacker->checkpoints);
	inflateEnd(&unpacker->zlib);
	ZSTD_freeDStream(unpacker->zstd);
	free(unpacker);
}

static bool start_unpacking(struct lazy_section *section)
{
	if (section->size / MAX_RATIO > section->stored.size || section->size > SIZE_MAX / 2)
		return false;
	// The size is only the file's claim, so a refusal is not fatal.
	section->unpacked = malloc((size_t)section->size);
	if (!section->unpacked)
		return false;
	struct unpacker *unpacker = section->unpacker =
		mem_alloc(1, sizeof *unpacker + (size_t)section->size / PIECE_SIZE + 1);
	unpacker->zstd_input = (ZSTD_inBuffer){section->stored.data, section->stored.size};
	unpacker->zlib.next_in = section->stored.data;
	if (section->compression == COMPRESSION_ZSTD)
		return (unpacker->zstd = ZSTD_createDStream());
	return section->compression == COMPRESSION_ZLIB && inflateInit(&unpacker->zlib) == Z_OK;
}

static void release_stored(const struct lazy_section *section)
{
	if (section->is_mapped)
		mapped_file_evict(section->stored);
}

static z_stream *copy_state(z_stream *to, z_stream *from)
{
	if (inflateCopy(to, from) != Z_OK)
		mem_exhausted();
	return to;
}

// Moves to the last checkpoint at or before the piece, unless the stream is nearer already.
static void approach(struct unpacker *unpacker, size_t piece)
{
	if (!unpacker->checkpoints.count)
		return;
	size_t index = MIN(piece / PIECES_PER_CHECKPOINT, unpacker->checkpoints.count - 1);
	if (unpacker->next_piece <= piece && unpacker->next_piece >= index * PIECES_PER_CHECKPOINT)
		return;
	inflateEnd(&unpacker->zlib);
	copy_state(&unpacker->zlib, unpacker->checkpoints.items[index]);
	unpacker->next_piece = index * PIECES_PER_CHECKPOINT;
}

// Each of these two unpacks the next piece, and returns whether it is whole and sound.
static bool step_zlib(struct lazy_section *section, uint8_t *piece, size_t size)
{
	struct unpacker *unpacker = section->unpacker;
	z_stream *stream = &unpacker->zlib;
	if (unpacker->next_piece == unpacker->checkpoints.count * PIECES_PER_CHECKPOINT) {
		vec_push(&unpacker->checkpoints, copy_state(NEW(z_stream), stream));
		release_stored(section);
	}
	size_t consumed = (size_t)(stream->next_in - section->stored.data);
	stream->avail_in = (uInt)MIN(section->stored.size - consumed, UINT32_MAX);
	stream->next_out = piece;
	stream->avail_out = (uInt)size;
	int result = inflate(stream, Z_SYNC_FLUSH);
	return (result == Z_OK || result == Z_STREAM_END) && !stream->avail_out;
}

static bool step_zstd(struct unpacker *unpacker, ZSTD_outBuffer output)
{
	ZSTD_inBuffer *input = &unpacker->zstd_input;
	while (output.pos < output.size) {
		size_t before = input->pos + output.pos;
		if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &output, input)) ||
		    input->pos + output.pos == before)
			return false;
	}
	return true;
}

// Damage lowers sound_size.
static void unpack_piece(struct lazy_section *section, size_t piece)
{
	struct unpacker *unpacker = section->unpacker;
	for (approach(unpacker, piece); unpacker->next_piece <= piece; unpacker->next_piece++) {
		size_t start = unpacker->next_piece * PIECE_SIZE, size = MIN(section->sound_size - start, PIECE_SIZE);
		bool keeps = unpacker->zstd || unpacker->next_piece == piece;
		uint8_t *bytes = keeps ? section->unpacked + start : unpacker->passed_over;
		if (!(unpacker->zstd ? step_zstd(unpacker, (ZSTD_outBuffer){bytes, size})
		                     : step_zlib(section, bytes, size))) {
			section->sound_size = start;
			return;
		}
		unpacker->is_kept[unpacker->next_piece] |= keeps;
	}
	unpacker->kept_size += PIECE_SIZE;
}

// libdeflate is about three times as fast as zlib, but cannot stop partway. Returns whether it took over.
static bool inflate_whole(struct lazy_section *section, size_t wanted_size)
{
#ifdef HAVE_LIBDEFLATE
	if (section->compression != COMPRESSION_ZLIB || section->sound_size < section->size ||
	    section->unpacker->kept_size + wanted_size < MIN(section->size / 2, MAX_STREAMED_SIZE))
		return false;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	if (!inflater)
		mem_exhausted();
	if (libdeflate_zlib_decompress(inflater, section->stored.data, section->stored.size, section->unpacked,
	                               section->sound_size, NULL) != LIBDEFLATE_SUCCESS)
		section->sound_size = 0;
	libdeflate_free_decompressor(inflater);
	unpacker_destroy(section->unpacker);
	section->unpacker = NULL;
	return true;
#else
	return false;
#endif
}

static void unpack(struct lazy_section *section, size_t start, size_t end)
{
	bool was_read = false;
	for (size_t at = start - start % PIECE_SIZE; section->unpacker && at < MIN(end, section->sound_size);
	     at += PIECE_SIZE) {
		if (section->unpacker->is_kept[at / PIECE_SIZE])
			continue;
		was_read = true;
		if (!inflate_whole(section, end - at))
			unpack_piece(section, at / PIECE_SIZE);
	}
	if (was_read)
		release_stored(section);
}

struct span lazy_section_read(struct lazy_section *section, uint64_t offset, uint64_t size)
{
	if (!section)
		return (struct span){0};
	if (section->compression == COMPRESSION_NONE)
		return span_clip(section->stored, offset, size);
	if (!section->is_started && start_unpacking(section))
		section->sound_size = (size_t)section->size;
	section->is_started = true;
	if (offset < section->sound_size)
		unpack(section, (size_t)offset, (size_t)(offset + MIN(size, section->sound_size - offset)));
	return span_clip((struct span){section->unpacked, section->sound_size}, offset, size);
}

uint64_t lazy_section_size(const struct lazy_section *section)
{
	return section ? section->size : 0;
}

bool lazy_section_is_compressed(const struct lazy_section *section)
{
	return section && section->compression != COMPRESSION_NONE;
}

void lazy_section_deinit(struct lazy_section *section)
{
	unpacker_destroy(section->unpacker);
	free(section->unpacked);
}
