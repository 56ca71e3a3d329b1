#include "client.h"

#include "os/file.h"

// The caller frees the result. NULL if the URL has no such part.
static char *url_part(CURLU *url, CURLUPart which)
{
	char *part = NULL;
	curl_url_get(url, which, &part, 0);
	char *copy = text_copy(part);
	curl_free(part);
	return copy;
}

static bool read_url(struct client *client, const char *text, pc_error *error)
{
	CURLU *url = curl_url();
	bool is_valid = text && url && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
	AUTO_FREE char *scheme = is_valid ? url_part(url, CURLUPART_SCHEME) : NULL;
	AUTO_FREE char *path = is_valid ? url_part(url, CURLUPART_PATH) : NULL;
	if (path && (text_equal(scheme, "http") || text_equal(scheme, "https"))) {
		const char *end = client->endpoint.path;
		for (size_t length = strlen(path); end && length && path[length - 1] == '/';)
			path[--length] = '\0';
		AUTO_FREE char *whole = text_format("%s%s", path, !end || text_ends_with(path, end) ? "" : end);
		curl_url_set(url, CURLUPART_PATH, whole, 0);
		curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
		client->url = url_part(url, CURLUPART_URL);
		client->host = url_part(url, CURLUPART_HOST);
	}
	curl_url_cleanup(url);
	return (client->url && client->host) ||
	       fail(error, "the url is missing or is not an http or https URL; give one such as %s",
	            client->endpoint.example_url);
}

bool client_add_header(struct client *client, const char *prefix, const char *text, pc_error *error)
{
	if (!text)
		return true;
	AUTO_FREE char *line = text_format("%s%s", prefix, text);
	if (strpbrk(line, "\r\n") || !text_matches(line, "?*:*"))
		return fail(error, "a header, the token or the tenant is malformed; each takes one line, and a "
		                   "header reads NAME: VALUE");
	client->headers = curl_slist_append(client->headers, line);
	if (!client->headers)
		mem_exhausted();
	return true;
}

static bool read_headers(struct client *client, const pc_host *host, pc_error *error)
{
	const char *header;
	for (size_t i = 0; (header = host->option_text(host, "header", i)); i++)
		if (!client_add_header(client, "", header, error))
			return false;
	return client_add_header(client, "Authorization: Bearer ", host->option_text(host, "token", 0), error) &&
	       client_add_header(client, "Expect:", "", error);
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *context)
{
	enum {
		LONGEST_ANSWER = 64 * 1024
	};
	struct buffer *body = context;
	buffer_add(body, bytes, MIN(size * count, LONGEST_ANSWER - body->size));
	return size * count;
}

static int check_cancelled(void *context, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                           curl_off_t up)
{
	return ((struct client *)context)->is_cancelled;
}

struct endpoint endpoint_of_options(const pc_host *host)
{
	return (struct endpoint){.url = host->option_text(host, "url", 0),
	                         .ca_file = host->option_text(host, "ca_file", 0),
	                         .cert_file = host->option_text(host, "cert_file", 0),
	                         .key_file = host->option_text(host, "key_file", 0),
	                         .timeout_ns = (uint64_t)host->option_number(host, "timeout")};
}

bool client_init(struct client *client, const pc_host *host, struct endpoint endpoint, pc_error *error)
{
	client->endpoint = endpoint;
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return fail(error, "libcurl did not start; check its installation");
	if (!read_url(client, endpoint.url, error) || !read_headers(client, host, error))
		return false;
	CURL *curl = client->curl = curl_easy_init();
	if (!curl)
		return fail(error, "libcurl did not start; check its installation");
	AUTO_FREE char *agent = text_format("profcore/%s", host->version);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(endpoint.timeout_ns / NS_PER_MS));
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_answer);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
	const struct {
		const char *name, *path;
		CURLoption option;
	} files[] = {{"ca_file", endpoint.ca_file, CURLOPT_CAINFO},
	             {"cert_file", endpoint.cert_file, CURLOPT_SSLCERT},
	             {"key_file", endpoint.key_file, CURLOPT_SSLKEY}};
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		const char *path = files[i].path;
		if (path && !file_is_regular(path))
			return fail(error, "%s names %s, which is no file; correct the path", files[i].name, path);
		if (path)
			curl_easy_setopt(curl, files[i].option, path);
	}
	return true;
}

void client_deinit(struct client *client)
{
	curl_easy_cleanup(client->curl);
	curl_slist_free_all(client->headers);
	free(client->url);
	free(client->host);
	curl_global_cleanup();
}

enum delivery client_send(struct client *client, const struct upload *upload, uint64_t *retry_after_ns,
                          pc_error *error)
{
	CURL *curl = client->curl;
	AUTO_FREE char *url = text_format("%s%s%s", client->url,
	                                  !upload->query.size        ? ""
	                                  : strchr(client->url, '?') ? "&"
	                                                             : "?",
	                                  buffer_text(&upload->query));
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)upload->body.size);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, upload->body.data);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
	SCOPED(buffer) body = {0};
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
	CURLcode code = curl_easy_perform(curl);
	struct answer answer = {.body = body};
	curl_off_t seconds = 0;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
	*retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), INT32_MAX) * NS_PER_SECOND;

	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
	    code == CURLE_SSL_CERTPROBLEM) {
		error_set(error, "%s: %s; check the url, ca_file and cert_file", client->host,
		          curl_easy_strerror(code));
		return DELIVERY_REFUSED;
	}
	if (code != CURLE_OK) {
		error_set(error, "%s: %s; check the url, and that the server is up", client->host,
		          code == CURLE_ABORTED_BY_CALLBACK ? "No answer in time" : curl_easy_strerror(code));
		return DELIVERY_RETRY;
	}
	enum delivery delivery = client->endpoint.judge(client->endpoint.context, upload, &answer, error);
	if (delivery != DELIVERY_DONE)
		error_set(error, "%s answered %ld; %s", client->host, answer.status, error->message);
	return delivery;
}
