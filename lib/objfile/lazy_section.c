#include "objfile/internal.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif

enum {
	STEP_SIZE = 32 * 1024,
	MAX_STREAMED_SIZE = 1024 * 1024,
	// Deflate cannot do better than 1032 to 1, and no real debug section comes near that with zstd.
	MAX_RATIO = 1100,
};

static bool start_stream(struct lazy_section *section)
{
	if (section->size / MAX_RATIO > section->stored.size || section->size > SIZE_MAX / 2)
		return false;
	// The size is only the file's claim, so a refusal is not fatal. Pages cost nothing until written.
	section->unpacked = malloc((size_t)section->size);
	if (!section->unpacked)
		return false;
	if (section->compression == COMPRESSION_ZSTD)
		return (section->stream = ZSTD_createDStream());
	if (section->compression != COMPRESSION_ZLIB)
		return false;
	section->stream = NEW(z_stream);
	return inflateInit((z_stream *)section->stream) == Z_OK;
}

static void end_stream(struct lazy_section *section)
{
	if (section->compression == COMPRESSION_ZSTD) {
		ZSTD_freeDStream(section->stream);
	} else if (section->stream) {
		inflateEnd(section->stream);
		free(section->stream);
	}
	section->stream = NULL;
	section->has_ended = true;
}

// Each of these two advances towards `goal`, and returns whether the stream is sound so far.
static bool step_zlib(struct lazy_section *section, size_t goal)
{
	z_stream *stream = section->stream;
	stream->next_in = section->stored.data + section->consumed;
	stream->avail_in = (uInt)MIN(section->stored.size - section->consumed, UINT32_MAX);
	stream->next_out = section->unpacked + section->filled;
	stream->avail_out = (uInt)MIN(goal - section->filled, UINT32_MAX);
	int result = inflate(stream, Z_SYNC_FLUSH);
	if (result != Z_OK && result != Z_STREAM_END)
		return false;
	section->consumed = (size_t)(stream->next_in - section->stored.data);
	section->filled = (size_t)(stream->next_out - section->unpacked);
	return result == Z_OK;
}

static bool step_zstd(struct lazy_section *section, size_t goal)
{
	ZSTD_inBuffer input = {section->stored.data, section->stored.size, section->consumed};
	ZSTD_outBuffer output = {section->unpacked, goal, section->filled};
	if (ZSTD_isError(ZSTD_decompressStream(section->stream, &output, &input)))
		return false;
	bool advanced = input.pos > section->consumed || output.pos > section->filled;
	section->consumed = input.pos;
	section->filled = output.pos;
	return advanced;
}

// libdeflate is about three times as fast as zlib, but cannot stop partway. Returns whether it took over.
static bool inflate_whole(struct lazy_section *section, size_t goal)
{
#ifdef HAVE_LIBDEFLATE
	if (section->compression != COMPRESSION_ZLIB || goal < MIN(section->size / 3, MAX_STREAMED_SIZE))
		return false;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	if (!inflater)
		mem_exhausted();
	if (libdeflate_zlib_decompress(inflater, section->stored.data, section->stored.size, section->unpacked,
	                               (size_t)section->size, NULL) == LIBDEFLATE_SUCCESS)
		section->filled = (size_t)section->size;
	libdeflate_free_decompressor(inflater);
	return true;
#else
	return false;
#endif
}

static void unpack(struct lazy_section *section, uint64_t size)
{
	size_t goal = (size_t)MIN(size + STEP_SIZE, section->size);
	bool goes_on = (section->stream || start_stream(section)) && !inflate_whole(section, goal);
	while (goes_on && section->filled < goal)
		goes_on = (section->compression == COMPRESSION_ZLIB ? step_zlib : step_zstd)(section, goal);
	if (!goes_on || section->filled == section->size)
		end_stream(section);
}

struct span lazy_section_read(struct lazy_section *section, uint64_t size)
{
	if (!section)
		return (struct span){0};
	if (section->compression == COMPRESSION_NONE)
		return section->stored;
	size = MIN(size, section->size);
	if (size > section->filled && !section->has_ended)
		unpack(section, size);
	return (struct span){section->unpacked, section->filled};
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
	end_stream(section);
	free(section->unpacked);
}
