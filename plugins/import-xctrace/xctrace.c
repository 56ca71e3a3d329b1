// The XML that `xctrace export` makes of an Instruments trace's time-profile or cpu-profile table.
#include "lines/banner.h"
#include "table.h"
#include <expat.h>

#define REMEDY \
	"export the samples with: xctrace export --input FILE.trace --xpath " \
	"'/trace-toc/run[@number=\"1\"]/data/table[@schema=\"time-profile\"]'"

enum {
	BLOCK_SIZE = 256 * 1024,
	MAX_TAG_SIZE = 16 << 20,
};

struct reader {
	XML_Parser parser;
	struct table table;
	pc_error *error;
	size_t unparsed_size; // since expat last reported anything
	bool failed, is_done;
};

static void reader_deinit(struct reader *reader)
{
	XML_ParserFree(reader->parser);
	table_deinit(&reader->table);
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	const char *text = banner_end((const char *)head, '<');
	return text && (strstr(text, "<trace-query-result") || strstr(text, "<trace-toc")) ? PC_CONFIDENCE_CERTAIN
	                                                                                   : PC_CONFIDENCE_NONE;
}

static void go_on_if(struct reader *reader, bool is_fine)
{
	reader->unparsed_size = 0;
	reader->failed = !is_fine;
	if (reader->failed || reader->is_done)
		XML_StopParser(reader->parser, XML_FALSE);
}

// expat may still report a little after it was stopped.
static bool is_stopped(const struct reader *reader)
{
	return reader->failed || reader->is_done;
}

static void on_start(void *context, const char *name, const char **attributes)
{
	struct reader *reader = context;
	if (!is_stopped(reader))
		go_on_if(reader, table_open_element(&reader->table, name, attributes, reader->error));
}

static void on_text(void *context, const char *text, int length)
{
	struct reader *reader = context;
	if (!is_stopped(reader))
		go_on_if(reader, table_add_text(&reader->table, text, (size_t)length, reader->error));
}

static void on_end(void *context, const char *name)
{
	struct reader *reader = context;
	if (is_stopped(reader))
		return;
	bool is_fine = table_close_element(&reader->table, reader->error);
	reader->is_done = reader->table.open.count == 0;
	go_on_if(reader, is_fine);
}

static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
	struct reader *reader = context;
	go_on_if(reader, fail(reader->error, "it has a DOCTYPE, which xctrace never writes"));
}

// Damage after some samples only ends the file early.
static bool parse(struct reader *reader, pc_input *input, pc_sink *sink, pc_error *error)
{
	AUTO_FREE char *block = mem_alloc(BLOCK_SIZE, 1);
	size_t count;
	enum XML_Status status;
	do {
		count = input->read(input, block, BLOCK_SIZE);
		reader->unparsed_size += count;
		if (reader->unparsed_size > MAX_TAG_SIZE)
			return fail(error, "a tag is longer than the limit of %d MB; the file is probably damaged",
			            MAX_TAG_SIZE >> 20);
		status = XML_Parse(reader->parser, block, (int)count, XML_FALSE);
	} while (status == XML_STATUS_OK && count == BLOCK_SIZE);
	// Newer versions of expat hold back the end of the input until they know that it is the end.
	if (status == XML_STATUS_OK)
		XML_Parse(reader->parser, "", 0, XML_TRUE);

	uint64_t line = XML_GetCurrentLineNumber(reader->parser);
	if (is_stopped(reader))
		return !reader->failed || fail_within(error, "line %" PRIu64, line);
	const char *cause =
		status == XML_STATUS_OK ? "it is cut short" : XML_ErrorString(XML_GetErrorCode(reader->parser));
	if (!reader->table.sample_count)
		return fail(error, "the XML ends at line %" PRIu64 ", before any sample: %s", line, cause);
	emit_note(sink, "the XML ends at line %" PRIu64 ": %s; what comes before was imported", line, cause);
	return true;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(bannerless) text = bannerless_of(input, '<');
	// The core has made it UTF-8, whatever its declaration says.
	SCOPED(reader) reader = {XML_ParserCreate("UTF-8"), {.namer.sink = sink}, error};
	if (!reader.parser)
		mem_exhausted();
	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, on_start, on_end);
	XML_SetCharacterDataHandler(reader.parser, on_text);
	XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
	if (!parse(&reader, &text.input, sink, error))
		return false;
	const struct table *table = &reader.table;
	if (!table->sample_count)
		return fail(error, "this export has no samples with backtraces; " REMEDY);
	if (table->stackless_count)
		emit_note(sink, "%" PRIu64 " rows are not samples and were left out", table->stackless_count);
	if (table->dangling_count)
		emit_note(sink,
		          "%" PRIu64 " elements refer to one that the file lacks, so some stacks may be incomplete",
		          table->dangling_count);
	return true;
}

DEFINE_IMPORTER(probe, import, .name = "import-xctrace",
                .summary = "Reads the XML of Instruments' xctrace export")
