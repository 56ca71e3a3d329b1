// An importer of a made-up format: the line "tally 1", and then lines of "COUNT FUNCTION".
#include <profcore/profcore.h>
#include <stdlib.h>
#include <string.h>

#define BANNER "tally 1\n"

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	return strncmp((const char *)head, BANNER, strlen(BANNER)) == 0 ? PC_CONFIDENCE_CERTAIN
	                                                                : PC_CONFIDENCE_NONE;
}

// False at the end of the file. A line that is too long is cut.
static bool read_line(pc_input *input, char *line, size_t capacity)
{
	size_t length = 0, count;
	for (char byte; (count = input->read(input, &byte, 1)) && byte != '\n';)
		if (length + 1 < capacity)
			line[length++] = byte;
	line[length] = '\0';
	return count || length;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	char line[1024], *name;
	read_line(input, line, sizeof line);
	sink->emit(sink, &(pc_run_event){PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), PC_RUN_NO_TIMELINE}.header);
	for (unsigned number = 2; read_line(input, line, sizeof line); number++) {
		long long count = strtoll(line, &name, 10);
		if (count <= 0 || *name != ' ')
			return PC_FAIL(error, "line %u must read COUNT FUNCTION", number);
		pc_frame frame = pc_named_frame(sink, name + 1, PC_CATEGORY_USER);
		pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, 0), .count = count,
		                          .frames = &frame, .frame_count = 1};
		sink->emit(sink, &sample.header);
	}
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_importer importer = {sizeof importer, .probe = probe, .import = import};
	static const pc_interface interfaces[] = {{PC_IMPORTER, &importer}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "import-tally",
		.summary = "Reads lists of counts and functions",
		.interfaces = interfaces,
	};
	return &plugin;
}
