// V8's .cpuprofile, from Chrome's DevTools and `node --cpu-prof`.
#include "cpuprofile/cpuprofile.h"
#include "lines/banner.h"

enum {
	PID = 1
};

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	const char *text = banner_end((const char *)head, '{');
	// A Chrome trace holds such nodes too, but inside its events.
	if (!text || json_head_has_key(text, "\"traceEvents\"") || json_head_has_key(text, "\"ph\"") ||
	    json_head_has_key(text, "\"selfSize\""))
		return PC_CONFIDENCE_NONE;
	if ((json_head_has_key(text, "\"nodes\"") || json_head_has_key(text, "\"head\"")) &&
	    json_head_has_key(text, "\"functionName\""))
		return PC_CONFIDENCE_LIKELY + 1;
	bool starts_with_samples =
		json_head_has_key(text, "\"timeDeltas\"") ||
		(json_head_has_key(text, "\"startTime\"") && json_head_has_key(text, "\"endTime\"") &&
	     json_head_has_key(text, "\"samples\""));
	// Firefox's profiles have those keys too.
	return starts_with_samples && !json_head_has_key(text, "\"meta\"") ? PC_CONFIDENCE_WEAK + 1
	                                                                   : PC_CONFIDENCE_NONE;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(bannerless) text = bannerless_of(input, '{');
	SCOPED(json_reader) json = json_reader_of(&text.input);
	SCOPED(text_table) texts = {0};
	SCOPED(cpuprofile) profile = {&json, &texts};
	cpuprofile_read(&profile);
	if (json.failed && !json.is_cut)
		return json_finish(&json, error);
	if (json.failed)
		emit_note(sink, "the file is cut short; what comes before was imported, and may lack its times");
	emit_process_name(sink, PID, "JavaScript");
	return cpuprofile_emit(&profile, sink, PID, PID, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-cpuprofile",
                .summary = "Reads the .cpuprofile files of Chrome, Node.js and Deno")
