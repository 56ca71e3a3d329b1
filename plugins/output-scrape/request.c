#include "request.h"

#include "base/text.h"

#define DEFAULT_SECONDS 30

// Takes as long wherever the two differ.
static bool is_secret(const char *offered, const char *secret)
{
	if (!offered)
		return false;
	size_t length = strlen(secret), offered_length = strlen(offered);
	volatile uint8_t difference = length != offered_length;
	for (size_t i = 0; i < length; i++)
		difference |= (uint8_t)(secret[i] ^ offered[MIN(i, offered_length)]);
	return !difference;
}

static bool has_token(const struct request *request, const char *token)
{
	const char *bearer = request->authorization ? text_after(request->authorization, "Bearer ") : NULL;
	return is_secret(bearer, token) || is_secret(request->token, token);
}

// A web page can point a name of its own at 127.0.0.1, but cannot make Host an address or localhost.
static bool is_local_name(const char *host)
{
	size_t length = strcspn(host, ":");
	return host[0] == '[' || strspn(host, "0123456789.") == length ||
	       (length == strlen("localhost") && text_starts_with(host, "localhost"));
}

// As with Go's server, what is no positive number means the default.
static uint64_t seconds_of(const char *text, uint64_t max_seconds)
{
	uint64_t seconds = 0;
	if (text && *text && !text[strspn(text, "0123456789")] && !text_to_number(text, 10, &seconds))
		return UINT64_MAX;
	return seconds ? seconds : MIN(DEFAULT_SECONDS, max_seconds);
}

struct verdict request_judge(const struct policy *policy, const struct request *request)
{
	if (policy->token && !has_token(request, policy->token))
		return (struct verdict){
			401, "Send the token as `Authorization: Bearer TOKEN`, or as token=TOKEN in the query.\n"};
	if (!policy->token && policy->is_loopback && request->host && !is_local_name(request->host))
		return (struct verdict){403,
		                        "Ask for localhost or an IP address, or set a token in [output-scrape].\n"};
	if (!text_equal(request->path, SCRAPE_PATH))
		return (struct verdict){404, "profcore serves only " SCRAPE_PATH "?seconds=N\n"};
	if (!text_equal(request->method, "GET"))
		return (struct verdict){405, "Use GET.\n"};
	uint64_t seconds = seconds_of(request->seconds, policy->max_seconds);
	if (seconds > policy->max_seconds)
		return (struct verdict){400, "Ask for fewer seconds, or raise max_seconds in [output-scrape].\n"};
	return (struct verdict){200, NULL, seconds};
}
