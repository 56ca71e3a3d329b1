// Reads the traces that wpr, xperf and PerfView record on Windows.
#include "etl/file.h"
#include "importing/importing.h"
#include "trace.h"

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	struct etl_header header;
	pc_error ignored;
	return etl_header_read((struct span){head, length}, &header, &ignored) ? PC_CONFIDENCE_CERTAIN
	                                                                       : PC_CONFIDENCE_NONE;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	struct span file;
	return input->map(input, &file.data, &file.size, error) && trace_import(self, file, sink, error);
}

static const pc_option options[] = {
	{"idle", "Keep the samples of CPUs that had nothing to do", PC_OPTION_BOOL, .default_value = "no"},
	{"waits", "Turn the trace's context switches into off-CPU time", PC_OPTION_BOOL, .default_value = "no"},
};

DEFINE_IMPORTER(probe, import, .name = "import-etl",
                .summary = "Reads Windows traces from wpr, xperf and PerfView", PC_OPTIONS(options))
