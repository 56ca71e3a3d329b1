#include "base/text.h"
#include "plugins/track-markers/line.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = text_copy_n((const char *)data, size);
	struct line line = {0};
	if ((line_parse_samply(text, &line) || line_parse_own(text, &line)) &&
	    (line.start_ns > line.end_ns || strlen(line.name) > size))
		abort();
	return 0;
}
