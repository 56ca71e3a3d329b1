// The input is the lines METHOD, PATH and HOST, then the body. It is also the module's machine code.
#include "base/text.h"
#include "site.h"
#include <cjson/cJSON.h>

#define TOKEN "t0ken"

struct fake_host {
	pc_host host;
	struct span code;
};

static const char *option_text(const pc_host *host, const char *name, size_t index)
{
	return NULL;
}

static void symbolize(const pc_host *host, const pc_module *module, const uint64_t *rel_addrs, size_t count,
                      pc_answer_fn *answer, void *context)
{
	static const pc_symbol symbols[] = {{"inner\"", .file = __FILE__, .line = 3}, {"outer"}};
	for (size_t i = 0; i < count; i++)
		answer(context, i,
		       &(pc_location){sizeof(pc_location), .function_start = rel_addrs[i] & ~UINT64_C(63),
		                      .function_size = rel_addrs[i] & 64, .symbols = symbols,
		                      .symbol_count = rel_addrs[i] % 3});
}

static size_t read_code(const pc_host *host, const pc_module *module, uint64_t rel_addr, void *bytes,
                        size_t capacity)
{
	struct span code = CONTAINER_OF(host, struct fake_host, host)->code;
	code = span_slice(code, rel_addr, MIN(capacity, code.size - rel_addr));
	copy_bytes(bytes, code.data, code.size);
	return code.size;
}

static char *take_line(char **text)
{
	char *line = *text;
	*text += strcspn(line, "\n");
	if (**text)
		*(*text)++ = '\0';
	return line;
}

static void check(const struct request *request, const struct reply *reply)
{
	if (reply->is_under_token && !text_starts_with(request->path, "/" TOKEN "/"))
		abort();
	if (!reply->is_under_token && (reply->status == HTTP_OK || reply->body.size))
		abort();
	cJSON *parsed = cJSON_Parse(buffer_text(&reply->body));
	if (reply->body.size && (!parsed || !utf8_is_valid(reply->body.data)))
		abort();
	cJSON_Delete(parsed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const pc_module intel = {sizeof intel, .name = "a", .arch = "x86_64", .debug_id = "A0"};
	static const pc_module arm = {sizeof arm, .name = "b", .arch = "arm64", .debug_id = "B0"};
	static const pc_module *const modules[] = {&intel, &arm};
	static const pc_profile profile = {sizeof profile, .modules = modules, .module_count = COUNT_OF(modules)};
	struct fake_host fake = {
		{sizeof(pc_host), .option_text = option_text, .symbolize = symbolize, .read_code = read_code},
		{data, size}};
	struct site site = {&fake.host, &profile, {data, size}, TOKEN, .is_loopback = size % 2};

	AUTO_FREE char *text = text_copy_n((const char *)data, size);
	char *rest = text;
	struct request request;
	request.method = take_line(&rest);
	request.path = take_line(&rest);
	request.host = take_line(&rest);
	request.body = span_slice(fake.code, (size_t)(rest - text), size - (size_t)(rest - text));
	struct reply reply = site_answer(&site, &request);
	check(&request, &reply);
	buffer_deinit(&reply.body);
	return 0;
}
