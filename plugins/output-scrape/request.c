#include "request.h"

#include "base/text.h"
#include "http/http.h"

#define DEFAULT_SECONDS 30

static bool has_token(const struct request *request, const char *token)
{
	const char *bearer = request->authorization ? text_after(request->authorization, "Bearer ") : NULL;
	return http_is_secret(bearer, token) || http_is_secret(request->token, token);
}

// As with Go's server, what is no positive number means the default.
static uint64_t seconds_of(const char *text, uint64_t usual)
{
	uint64_t seconds = 0;
	if (text && *text && !text[strspn(text, "0123456789")] && !text_to_number(text, 10, &seconds))
		return UINT64_MAX;
	return seconds ? seconds : usual;
}

struct verdict request_judge(const struct policy *policy, const struct request *request)
{
	if (policy->token && !has_token(request, policy->token))
		return (struct verdict){
			401, "Send the token as `Authorization: Bearer TOKEN`, or as token=TOKEN in the query.\n"};
	if (!policy->token && policy->is_loopback && request->host &&
	    http_judge_host(request->host) == HTTP_HOST_OTHER)
		return (struct verdict){403,
		                        "Ask for localhost or an IP address, or set a token in [output-scrape].\n"};
	const char *heap_value = text_equal(request->path, HEAP_PATH)     ? "inuse_space"
	                         : text_equal(request->path, ALLOCS_PATH) ? "alloc_space"
	                                                                  : NULL;
	if (!heap_value && !text_equal(request->path, SCRAPE_PATH))
		return (struct verdict){404, "profcore serves only " SCRAPE_PATH "?seconds=N, " HEAP_PATH
		                             " and " ALLOCS_PATH "\n"};
	if (!text_equal(request->method, "GET"))
		return (struct verdict){405, "Use GET.\n"};
	uint64_t seconds =
		seconds_of(request->seconds, heap_value ? 0 : MIN(DEFAULT_SECONDS, policy->max_seconds));
	if (seconds > policy->max_seconds)
		return (struct verdict){400, "Ask for fewer seconds, or raise max_seconds in [output-scrape].\n"};
	return (struct verdict){200, NULL, seconds, heap_value};
}
