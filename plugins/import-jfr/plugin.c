// Java Flight Recorder's files, as the JDK and async-profiler write them: a run of chunks, each of which
// stands alone. One is in memory at a time.
#include "events.h"
#include "importing/importing.h"

enum {
	READ_STEP = 1 << 20
};

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	bool has_magic = length >= sizeof JFR_MAGIC && memcmp(head, JFR_MAGIC, sizeof JFR_MAGIC) == 0;
	return has_magic ? PC_CONFIDENCE_CERTAIN : PC_CONFIDENCE_NONE;
}

// In steps, so that memory follows the bytes that are there and not a damaged size.
static bool read_up_to(pc_input *input, struct buffer *bytes, uint64_t size)
{
	while (bytes->size < size) {
		size_t before = bytes->size, step = (size_t)MIN(size - before, READ_STEP);
		buffer_cut(bytes, before + input->read(input, buffer_extend(bytes, step), step));
		if (bytes->size < before + step)
			return false;
	}
	return true;
}

// Gives what is wrong with the chunk, or NULL. The bytes hold its header already.
static const char *read_chunk(pc_input *input, struct buffer *bytes, struct jfr_chunk *chunk)
{
	const struct jfr_header *header = &chunk->header;
	if (!jfr_header_read(buffer_span(bytes), &chunk->header))
		return bytes->size < JFR_HEADER_SIZE ? "is cut short" : "is damaged";
	if (header->major_version != 1 && header->major_version != 2)
		return "is of another version than 1 or 2, which OpenJDK writes";
	if (!header->constants_offset || !header->metadata_offset)
		return "was never finished, as the JVM was killed or still runs";
	if (!read_up_to(input, bytes, header->size))
		return "is cut short";
	chunk->bytes = buffer_span(bytes);
	return jfr_chunk_read(chunk) ? NULL : "is damaged";
}

static void start_run(pc_sink *sink, uint64_t start_unix_ns)
{
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, start_unix_ns), .unix_time_ns = start_unix_ns};
	sink->emit(sink, &run.header);
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	struct recording recording = {sink};
	SCOPED(buffer) bytes = {0};
	const char *fault = NULL;
	uint64_t number = 0;
	while (!fault && (read_up_to(input, &bytes, JFR_HEADER_SIZE) || bytes.size)) {
		SCOPED(jfr_chunk) chunk = {0};
		number++;
		if ((fault = read_chunk(input, &bytes, &chunk)))
			break;
		if (number == 1)
			start_run(sink, chunk.header.start_unix_ns);
		if (!recording_add_chunk(&recording, &chunk, error))
			return false;
		fault = chunk.is_damaged ? "is damaged" : NULL;
		buffer_cut(&bytes, 0);
	}
	recording_finish(&recording);
	if (fault && !recording.sample_count)
		return fail(error, "chunk %" PRIu64 " of the recording %s; copy or record it again", number, fault);
	if (fault)
		emit_note(sink, "chunk %" PRIu64 " of the recording %s; what comes before was imported", number,
		          fault);
	return recording.sample_count ||
	       fail(error,
	            "the recording holds no samples; record with -XX:StartFlightRecording=settings=profile");
}

DEFINE_IMPORTER(probe, import, .name = "import-jfr",
                .summary = "Reads Java Flight Recorder's files, from the JDK and async-profiler")
