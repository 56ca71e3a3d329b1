// Three stages, each pulling from the one before: the file's bytes, unpacked bytes, decoded bytes.
#include "input.h"

#include "os/file.h"
#include "unpack_limit.h"
#include <zlib.h>

enum {
	CHUNK_SIZE = 64 * 1024,
	HEAD_SIZE = 256 * 1024,
	LONGEST_UTF16 = 4,
	GZIP_WINDOW = 16 + MAX_WBITS
};

enum encoding {
	ENCODING_BYTES,
	ENCODING_UTF16_LITTLE,
	ENCODING_UTF16_BIG
};

struct input {
	pc_input table;
	const char *path;
	struct file_reader file;
	pc_error problem;
	bool file_ended, is_gzip, member_ended, is_transformed, is_refused;
	uint64_t unpack_limit, packed_size, unpacked_size;
	z_stream stream; // its input side holds the file's unread bytes, gzip or not
	uint8_t raw[CHUNK_SIZE];
	enum encoding encoding;
	struct buffer unpacked, decoded, head;
	size_t decoded_offset;
	struct mapped_file mapped;
};

// Tops up `raw` until it holds `wanted` bytes or the file ends.
static void fill_raw(struct input *input, size_t wanted)
{
	z_stream *stream = &input->stream;
	if (stream->avail_in >= wanted)
		return;
	stream->next_in = memmove(input->raw, stream->next_in, stream->avail_in);
	while (stream->avail_in < wanted && !input->file_ended) {
		size_t count = 0;
		file_reader_read(&input->file, input->raw + stream->avail_in, CHUNK_SIZE - stream->avail_in, &count,
		                 &input->problem);
		stream->avail_in += (uInt)count;
		input->file_ended = count == 0;
	}
}

static bool gzip_follows(struct input *input)
{
	fill_raw(input, 2);
	return input->stream.avail_in >= 2 && input->stream.next_in[0] == 0x1f &&
	       input->stream.next_in[1] == 0x8b;
}

// False at the end.
static bool inflate_chunk(struct input *input)
{
	z_stream *stream = &input->stream;
	stream->next_out = (Bytef *)buffer_extend(&input->unpacked, CHUNK_SIZE);
	stream->avail_out = CHUNK_SIZE;
	while (stream->avail_out == CHUNK_SIZE && !input->problem.message[0]) {
		if (input->member_ended && (!gzip_follows(input) || inflateReset(stream) != Z_OK))
			break;
		fill_raw(input, 1);
		uInt available = stream->avail_in;
		int status = inflate(stream, Z_NO_FLUSH);
		input->packed_size += available - stream->avail_in;
		input->member_ended = status == Z_STREAM_END;
		if (status == Z_MEM_ERROR)
			mem_exhausted();
		if (status != Z_OK && status != Z_STREAM_END)
			error_set(&input->problem, "its gzip data is %s",
			          status == Z_BUF_ERROR ? "cut short" : "damaged");
	}
	buffer_cut(&input->unpacked, input->unpacked.size - stream->avail_out);
	input->unpacked_size += CHUNK_SIZE - stream->avail_out;
	return stream->avail_out < CHUNK_SIZE;
}

// Data that swells very fast is held back until it is known to keep within the default limit, since an
// importer may need many times the memory for it.
static void inflate_within_limit(struct input *input)
{
	while (inflate_chunk(input) && input->unpacked_size <= UNPACK_DEFAULT_LIMIT &&
	       unpack_ratio_is_high(input->packed_size, input->unpacked_size))
		continue;
	input->is_refused =
		!unpack_limit_check(input->unpack_limit, input->packed_size, input->unpacked_size, &input->problem);
	if (input->is_refused)
		buffer_cut(&input->unpacked, 0);
}

// Adds to `unpacked`. False at the end.
static bool unpack_chunk(struct input *input)
{
	size_t before = input->unpacked.size;
	if (input->is_gzip) {
		inflate_within_limit(input);
	} else {
		fill_raw(input, 1);
		buffer_add(&input->unpacked, input->stream.next_in, input->stream.avail_in);
		input->stream.avail_in = 0;
	}
	return input->unpacked.size > before;
}

static void drop_front(struct buffer *buffer, size_t count)
{
	if (count)
		memmove(buffer->data, buffer->data + count, buffer->size - count);
	buffer_cut(buffer, buffer->size - count);
}

// Adds to `decoded`. False at the end.
static bool decode_chunk(struct input *input)
{
	size_t before = input->decoded.size;
	do {
		size_t used = input->unpacked.size;
		if (input->encoding == ENCODING_BYTES)
			buffer_add(&input->decoded, input->unpacked.data, used);
		else
			used = text_add_utf16(&input->decoded, buffer_span(&input->unpacked),
			                      input->encoding == ENCODING_UTF16_BIG);
		drop_front(&input->unpacked, used);
		if (input->unpacked.size >= LONGEST_UTF16) {
			error_set(&input->problem, "this system's iconv cannot read UTF-16; save the file as UTF-8");
			break;
		}
	} while (input->decoded.size == before && unpack_chunk(input));
	return input->decoded.size > before;
}

// Whether the bytes from `first` on, taken in steps of two, are plain text with zeros between.
static bool is_spaced_text(struct span bytes, size_t first)
{
	enum {
		CHECKED = 16
	};
	for (size_t i = 0; i < CHECKED; i += 2) {
		if (bytes.size < CHECKED || bytes.data[i + !first] != 0)
			return false;
		uint8_t letter = bytes.data[i + first];
		if (letter > '~' || (letter < ' ' && letter != '\t' && letter != '\r' && letter != '\n'))
			return false;
	}
	return true;
}

static void detect_encoding(struct input *input)
{
	const char *text = buffer_text(&input->unpacked);
	bool little = text_starts_with(text, "\xff\xfe"), big = text_starts_with(text, "\xfe\xff");
	size_t mark = little || big ? 2 : text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
	if (little || is_spaced_text(buffer_span(&input->unpacked), 0))
		input->encoding = ENCODING_UTF16_LITTLE;
	else if (big || is_spaced_text(buffer_span(&input->unpacked), 1))
		input->encoding = ENCODING_UTF16_BIG;
	drop_front(&input->unpacked, mark);
	input->is_transformed = input->is_gzip || mark || input->encoding != ENCODING_BYTES;
}

static size_t read_decoded(pc_input *table, void *bytes, size_t capacity)
{
	struct input *input = CONTAINER_OF(table, struct input, table);
	size_t done = 0;
	while (done < capacity) {
		if (input->decoded_offset == input->decoded.size) {
			buffer_cut(&input->decoded, input->decoded_offset = 0);
			if (!decode_chunk(input))
				break;
		}
		size_t count = MIN(capacity - done, input->decoded.size - input->decoded_offset);
		memcpy((char *)bytes + done, input->decoded.data + input->decoded_offset, count);
		input->decoded_offset += count;
		done += count;
	}
	return done;
}

static bool map_copy(struct input *input, pc_error *error)
{
	SCOPED(new_file) copy = {0};
	if (!new_file_init_scratch(&copy, error))
		return false;
	AUTO_FREE char *chunk = mem_alloc(1, CHUNK_SIZE);
	for (size_t count; (count = read_decoded(&input->table, chunk, CHUNK_SIZE));)
		if (!new_file_write(&copy, chunk, count, error))
			return fail(error, "%s; set TMPDIR to a folder with room for the unpacked file", error->message);
	if (input->is_refused)
		return fail(error, "%s", input->problem.message);
	return new_file_map(&copy, &input->mapped, error);
}

static bool map_decoded(pc_input *table, const uint8_t **bytes, size_t *length, pc_error *error)
{
	struct input *input = CONTAINER_OF(table, struct input, table);
	bool is_direct = !input->is_transformed && !text_equal(input->path, "-") && file_is_regular(input->path);
	if (!input->mapped.bytes.data &&
	    !(is_direct ? mapped_file_init(&input->mapped, input->path, error) : map_copy(input, error)))
		return false;
	*bytes = input->mapped.bytes.data;
	*length = input->mapped.bytes.size;
	return true;
}

struct input *input_open(const char *path, pc_error *error)
{
	return input_open_limited(path, UINT64_MAX, error);
}

struct input *input_open_limited(const char *path, uint64_t unpack_limit, pc_error *error)
{
	struct input *input = NEW(struct input);
	input->table = (pc_input){.size = sizeof(pc_input),
	                          .name = text_equal(path, "-") ? "standard input" : path,
	                          .read = read_decoded,
	                          .map = map_decoded};
	input->path = path;
	input->unpack_limit = unpack_limit;
	input->stream.next_in = input->raw;
	if (!file_reader_init(&input->file, path, error)) {
		input_close(input);
		return NULL;
	}
	input->is_gzip = gzip_follows(input);
	if (input->is_gzip && inflateInit2(&input->stream, GZIP_WINDOW) != Z_OK)
		mem_exhausted();
	while (input->unpacked.size < HEAD_SIZE && unpack_chunk(input))
		continue;
	detect_encoding(input);
	while (input->decoded.size < HEAD_SIZE && decode_chunk(input))
		continue;
	buffer_add(&input->head, input->decoded.data, MIN(input->decoded.size, HEAD_SIZE));
	if (input->decoded.size || !input->problem.message[0])
		return input;
	error_set(error, "cannot read %s: %s", input->table.name, input->problem.message);
	input_close(input);
	return NULL;
}

void input_close(struct input *input)
{
	if (input->is_gzip)
		inflateEnd(&input->stream);
	mapped_file_deinit(&input->mapped);
	file_reader_deinit(&input->file);
	buffer_deinit(&input->unpacked);
	buffer_deinit(&input->decoded);
	buffer_deinit(&input->head);
	free(input);
}

pc_input *input_table(struct input *input)
{
	return &input->table;
}

struct span input_head(const struct input *input)
{
	return buffer_span(&input->head);
}

const char *input_problem(const struct input *input)
{
	return input->problem.message[0] ? input->problem.message : NULL;
}

bool input_is_refused(const struct input *input)
{
	return input->is_refused;
}

bool input_read_all(const char *path, size_t largest, struct buffer *out, pc_error *error)
{
	struct input *input = input_open(path, error);
	if (!input)
		return false;
	while (input->decoded.size <= largest && decode_chunk(input))
		continue;
	if (input->decoded.size > largest)
		error_set(&input->problem, "it is larger than %zu MB", largest >> 20);
	bool whole = !input_problem(input) || fail(error, "cannot read %s: %s", path, input->problem.message);
	buffer_add(out, input->decoded.data, input->decoded.size);
	input_close(input);
	return whole;
}
