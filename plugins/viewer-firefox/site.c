#include "site.h"

#include "listing/source.h"
#include "os/file.h"
#include <ctype.h>

// A name that its owner points at 127.0.0.1 would make our replies same-origin for that owner's pages.
// Nobody can do that with an address. The port is free to differ, as it does through ssh.
static bool is_our_host(const struct site *site, const char *header)
{
	if (!header || !*header)
		return false;
	size_t length = *header == '[' ? strcspn(header, "]") : strcspn(header, ":");
	length += *header == '[' && header[length];
	uint64_t port;
	if (header[length] && !(header[length] == ':' && text_to_number(header + length + 1, 10, &port)))
		return false;
	AUTO_FREE char *name = text_copy_n(header, length);
	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	bool is_ipv4 = text_matches(name, "?*.?*.?*.?*") && !name[strspn(name, "0123456789.")];
	bool is_ipv6 = *name == '[' && text_equal(name + 1 + strspn(name + 1, "0123456789abcdef:."), "]");
	if (text_equal(name, "localhost") || text_equal(name, "[::1]") ||
	    (is_ipv4 && text_starts_with(name, "127.")))
		return true;
	return !site->is_loopback && (is_ipv4 || is_ipv6);
}

// What follows "/TOKEN/", or NULL. Takes as long however much of the token is right.
static const char *after_token(const struct site *site, const char *path)
{
	size_t length = strlen(site->token);
	if (strlen(path) < length + 2 || path[0] != '/' || path[length + 1] != '/')
		return NULL;
	volatile unsigned difference = 0;
	for (size_t i = 0; i < length; i++)
		difference |= (unsigned)(path[i + 1] ^ site->token[i]);
	return difference ? NULL : path + length + 2;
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
