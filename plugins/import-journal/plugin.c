// Replays a journal up to its last whole chunk.
#include "base/cursor.h"
#include "decoder.h"
#include "importing/importing.h"
#include "journal/journal.h"
#include "stream/unpack_limit.h"

enum outcome {
	CHUNK_SOUND,
	CHUNK_MISSING,
	CHUNK_DAMAGED,
	CHUNK_REFUSED
};

struct reader {
	pc_input *input;
	ZSTD_DCtx *decompressor;
	struct buffer bytes, records;
	uint32_t sequence;
	uint64_t offset; // of the next chunk
	uint64_t unpack_limit;
};

static void reader_deinit(struct reader *reader)
{
	ZSTD_freeDCtx(reader->decompressor);
	buffer_deinit(&reader->bytes);
	buffer_deinit(&reader->records);
}

// In steps, so that memory follows the bytes that are there and not a damaged size.
static bool read_bytes(struct reader *reader, size_t size)
{
	buffer_cut(&reader->bytes, 0);
	while (reader->bytes.size < size) {
		size_t step = MIN(size - reader->bytes.size, 1 << 20);
		if (reader->input->read(reader->input, buffer_extend(&reader->bytes, step), step) < step)
			return false;
	}
	return true;
}

static enum outcome replay_chunk(struct reader *reader, struct decoder *decoder, pc_error *error)
{
	struct chunk_header header;
	if (!read_bytes(reader, CHUNK_HEADER_SIZE))
		return CHUNK_MISSING;
	if (!chunk_header_read(buffer_span(&reader->bytes), &header) || header.sequence != reader->sequence++)
		return CHUNK_DAMAGED;
	if (!read_bytes(reader, header.payload_size))
		return CHUNK_MISSING;
	// Each chunk by itself, as a whole journal of deep and equal stacks may rightly swell further.
	if (!unpack_limit_check(reader->unpack_limit, header.payload_size, header.records_size, error))
		return CHUNK_REFUSED;
	if (!chunk_unpack(&header, buffer_span(&reader->bytes), reader->decompressor, &reader->records) ||
	    !decoder_replay(decoder, buffer_span(&reader->records)))
		return CHUNK_DAMAGED;
	reader->offset += CHUNK_HEADER_SIZE + header.payload_size;
	return CHUNK_SOUND;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	bool has_magic = length >= JOURNAL_MAGIC_SIZE && memcmp(head, JOURNAL_MAGIC, JOURNAL_MAGIC_SIZE) == 0;
	return has_magic ? PC_CONFIDENCE_CERTAIN : PC_CONFIDENCE_NONE;
}

static bool read_header(struct reader *reader, pc_error *error)
{
	if (!read_bytes(reader, JOURNAL_HEADER_SIZE) ||
	    !probe(NULL, buffer_span(&reader->bytes).data, JOURNAL_HEADER_SIZE))
		return fail(error, "it lacks a journal's whole header, so nothing can be recovered; record it again");
	struct cursor cursor = cursor_at(buffer_span(&reader->bytes), JOURNAL_MAGIC_SIZE);
	uint32_t version = cursor_u32(&cursor);
	if (version > JOURNAL_VERSION)
		return fail(error,
		            "it is a version %" PRIu32
		            " journal, and this profcore reads up to version %d; use a newer profcore",
		            version, JOURNAL_VERSION);
	return true;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	const pc_host *host = self;
	SCOPED(reader) reader = {input, ZSTD_createDCtx(), .offset = JOURNAL_HEADER_SIZE,
	                         .unpack_limit = (uint64_t)host->option_number(host, UNPACK_LIMIT_OPTION)};
	SCOPED(decoder) decoder = {.sink = sink};
	if (!reader.decompressor)
		mem_exhausted();
	if (!read_header(&reader, error))
		return false;
	enum outcome outcome = CHUNK_SOUND;
	while (outcome == CHUNK_SOUND && !decoder.has_ended)
		outcome = replay_chunk(&reader, &decoder, error);
	if (outcome == CHUNK_REFUSED)
		return false;

	const char *fault = outcome == CHUNK_MISSING ? "cut short" : "damaged";
	if (outcome != CHUNK_SOUND && !decoder.sample_count)
		return fail(error, "the journal is %s at byte %" PRIu64 ", before its first sample; record it again",
		            fault, reader.offset);
	if (outcome != CHUNK_SOUND)
		emit_note(sink,
		          "The journal is %s at byte %" PRIu64 ". The %" PRIu64
		          " samples before that were recovered, and any later ones are missing.",
		          fault, reader.offset, decoder.sample_count);
	else if (read_bytes(&reader, 1))
		emit_note(sink,
		          "Something follows the journal's end at byte %" PRIu64
		          ", and was not read. Give import each journal as a file of its own.",
		          reader.offset);
	if (decoder.unknown_count)
		emit_note(
			sink,
			"%" PRIu64
			" records of the journal are of a newer kind and were skipped; use a newer profcore to see them.",
			decoder.unknown_count);
	return true;
}

DEFINE_IMPORTER(probe, import, .name = "import-journal", .summary = "Replays profcore's own journals")
