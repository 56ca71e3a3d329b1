// Each line of the input is a part of the request. None may pass without the token, or ask for too long.
#include "base/text.h"
#include "plugins/output-scrape/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = text_copy_n((const char *)data, size);
	struct request request = {"", ""};
	const char **parts[] = {&request.method,  &request.path,  &request.host,
	                        &request.seconds, &request.token, &request.authorization};
	char *line = text;
	for (size_t i = 0; line && i < COUNT_OF(parts); i++) {
		*parts[i] = line;
		if ((line = strchr(line, '\n')))
			*line++ = '\0';
	}
	struct verdict open = request_judge(&(struct policy){NULL, true, 60}, &request);
	struct verdict guarded = request_judge(&(struct policy){"secret", false, 60}, &request);
	bool has_token =
		text_equal(request.token, "secret") || text_equal(request.authorization, "Bearer secret");
	if ((open.status == 200 && ((open.seconds < 1 && !open.heap_value) || open.seconds > 60)) ||
	    (guarded.status == 401) == has_token)
		abort();
	return 0;
}
