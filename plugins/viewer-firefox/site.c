#include "site.h"

#include "http/http.h"
#include "listing/source.h"
#include "os/file.h"

static bool is_our_host(const struct site *site, const char *header)
{
	enum http_host host = http_judge_host(header);
	return host == HTTP_HOST_LOOPBACK || (host == HTTP_HOST_ADDRESS && !site->is_loopback);
}

// What follows "/TOKEN/", or NULL.
static const char *after_token(const struct site *site, const char *path)
{
	const char *end = *path == '/' ? strchr(path + 1, '/') : NULL;
	AUTO_FREE char *offered = end ? text_copy_n(path + 1, (size_t)(end - path - 1)) : NULL;
	return end && http_is_secret(offered, site->token) ? end + 1 : NULL;
}

static bool is_read(const struct request *request)
{
	return text_equal(request->method, "GET") || text_equal(request->method, "HEAD");
}

bool site_wants_body(const struct site *site, const struct request *request)
{
	return is_our_host(site, request->host) && after_token(site, request->path) &&
	       text_equal(request->method, "POST");
}

static const char *content_type_of(const char *path)
{
	static const char *const types[][2] = {
		{".html", "text/html; charset=utf-8"},
		{".js", "text/javascript"},
		{".mjs", "text/javascript"},
		{".css", "text/css"},
		{".json", "application/json"},
		{".wasm", "application/wasm"},
		{".svg", "image/svg+xml"},
		{".png", "image/png"},
		{".jpg", "image/jpeg"},
		{".ftl", "text/plain; charset=utf-8"},
		{".md", "text/plain; charset=utf-8"},
	};
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (text_ends_with(path, types[i][0]))
			return types[i][1];
	return "application/octet-stream";
}

// The viewer keeps its state in the URL's path, so whatever is not a file is index.html.
static struct reply answer_from_folder(const char *folder, const char *path)
{
	bool is_plain = path[0] == '/' && !strstr(path, "/.") && !strstr(path, "//") && !strpbrk(path, "\\:");
	AUTO_FREE char *asked = is_plain ? path_resolve_within(folder, path + 1) : NULL;
	AUTO_FREE char *index = path_join(folder, "index.html");
	const char *file = asked ? asked : index;
	struct reply reply = {HTTP_OK, content_type_of(file)};
	pc_error ignored;
	if (!file_read_all(file, &reply.body, &ignored))
		reply.status = HTTP_NOT_FOUND;
	return reply;
}

static struct reply answer_under_token(const struct site *site, const struct request *request,
                                       const char *name)
{
	struct reply reply = {HTTP_OK, "application/json", .is_under_token = true};
	if (text_equal(request->method, "OPTIONS"))
		reply.status = HTTP_NO_CONTENT;
	else if (is_read(request) && text_equal(name, "profile.json"))
		reply.fixed_body = site->profile_bytes;
	else if (!is_read(request) && !text_equal(request->method, "POST"))
		reply.status = HTTP_METHOD_NOT_ALLOWED;
	else if (is_read(request) || !api_answer(site, name, request->body, &reply.body))
		reply.status = HTTP_NOT_FOUND;
	return reply;
}

static struct reply refusal(enum http_status status, const char *text)
{
	return (struct reply){status, "text/plain", .fixed_body = {(const uint8_t *)text, strlen(text)}};
}

struct reply site_answer(const struct site *site, const struct request *request)
{
	if (!is_our_host(site, request->host))
		return refusal(HTTP_FORBIDDEN, "Use localhost or an IP address in the URL, not a host name.\n");
	const char *name = after_token(site, request->path);
	if (name)
		return answer_under_token(site, request, name);
	if (site->viewer_folder && is_read(request))
		return answer_from_folder(site->viewer_folder, request->path);
	return refusal(HTTP_NOT_FOUND, "Not found. Open the whole URL that was printed in the terminal.\n");
}
