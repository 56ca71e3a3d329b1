#include "msf.h"
#include "base/cursor.h"

#define MAGIC "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0"
#define DELETED_STREAM UINT32_MAX

enum {
	MIN_BLOCK_SIZE = 512
};

struct msf_stream {
	uint32_t size;
	bool is_gathered;
	struct span block_numbers, bytes;
};

static uint64_t block_list_size(const struct msf *msf, uint64_t size)
{
	return (size + msf->block_size - 1) / msf->block_size * sizeof(uint32_t);
}

static bool is_one_run(struct span block_numbers)
{
	struct cursor blocks = cursor_of(block_numbers);
	for (uint64_t expected = (uint64_t)cursor_u32(&blocks) + 1; cursor_left(&blocks); expected++)
		if (cursor_u32(&blocks) != expected)
			return false;
	return true;
}

static struct span gather(struct msf *msf, struct span block_numbers, uint64_t size)
{
	struct cursor blocks = cursor_of(block_numbers);
	if (!block_numbers.size || size > msf->file.size)
		return (struct span){0};
	if (is_one_run(block_numbers))
		return span_slice(msf->file, (uint64_t)cursor_u32(&blocks) * msf->block_size, size);
	uint8_t *copy = arena_alloc(&msf->copies, (size_t)size, 1);
	for (uint64_t done = 0; done < size; done += msf->block_size) {
		struct span block = span_slice(msf->file, (uint64_t)cursor_u32(&blocks) * msf->block_size,
		                               MIN(size - done, msf->block_size));
		if (!block.size || blocks.failed)
			return (struct span){0};
		memcpy(copy + done, block.data, block.size);
	}
	return (struct span){copy, (size_t)size};
}

static bool read_directory(struct msf *msf, struct span bytes)
{
	struct cursor directory = cursor_of(bytes);
	struct cursor sizes = cursor_sub(&directory, (uint64_t)cursor_u32(&directory) * sizeof(uint32_t));
	uint64_t total_size = 0;
	while (cursor_left(&sizes)) {
		uint32_t size = cursor_u32(&sizes);
		if (size == DELETED_STREAM)
			size = 0;
		total_size += size;
		vec_push(&msf->streams, (struct msf_stream){size, .block_numbers = cursor_span(
															  &directory, block_list_size(msf, size))});
	}
	// No block is in two streams, which also bounds the memory that copies take.
	return !directory.failed && total_size <= msf->file.size;
}

bool msf_init(struct msf *msf, struct span file, pc_error *error)
{
	*msf = (struct msf){.file = file};
	struct cursor header = cursor_of(file);
	struct span magic = cursor_span(&header, sizeof MAGIC);
	if (!magic.data || memcmp(magic.data, MAGIC, sizeof MAGIC) != 0)
		return fail(error, "not a native PDB of version 7");
	msf->block_size = cursor_u32(&header);
	cursor_skip(&header, 4); // the map of free blocks
	uint64_t block_count = cursor_u32(&header), directory_size = cursor_u32(&header);
	cursor_skip(&header, 4);
	if (msf->block_size < MIN_BLOCK_SIZE || block_count * msf->block_size > file.size)
		return fail(error, "the PDB is cut short or damaged");
	// The header lists the blocks that list the directory's blocks.
	uint64_t list_size = block_list_size(msf, directory_size);
	struct span list = gather(msf, cursor_span(&header, block_list_size(msf, list_size)), list_size);
	return read_directory(msf, gather(msf, list, directory_size)) ||
	       fail(error, "the PDB's directory is damaged");
}

void msf_deinit(struct msf *msf)
{
	vec_deinit(&msf->streams);
	arena_deinit(&msf->copies);
}

struct span msf_stream(struct msf *msf, uint32_t index)
{
	if (index >= msf->streams.count)
		return (struct span){0};
	struct msf_stream *stream = &msf->streams.items[index];
	if (!stream->is_gathered)
		stream->bytes = gather(msf, stream->block_numbers, stream->size);
	stream->is_gathered = true;
	return stream->bytes;
}
