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
		for (size_t length = strlen(path); length && path[length - 1] == '/';)
			path[--length] = '\0';
		AUTO_FREE char *ingest = text_format("%s%s", path, text_ends_with(path, "/ingest") ? "" : "/ingest");
		curl_url_set(url, CURLUPART_PATH, ingest, 0);
		curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
		client->url = url_part(url, CURLUPART_URL);
		client->host = url_part(url, CURLUPART_HOST);
	}
	curl_url_cleanup(url);
	return (client->url && client->host) ||
	       fail(error,
	            "the url is missing or is not an http or https URL; give one such as http://localhost:4040");
}

static bool add_header(struct client *client, const char *prefix, const char *text, pc_error *error)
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
		if (!add_header(client, "", header, error))
			return false;
	return add_header(client, "Authorization: Bearer ", host->option_text(host, "token", 0), error) &&
	       add_header(client, "X-Scope-OrgID: ", host->option_text(host, "tenant", 0), error) &&
	       add_header(client, "Content-Type: ", "application/octet-stream", error) &&
	       add_header(client, "Expect:", "", error);
}

// An answer may echo the request's secrets, so only its status is used.
static size_t discard(char *bytes, size_t size, size_t count, void *context)
{
	return size * count;
}

static int check_cancelled(void *context, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                           curl_off_t up)
{
	return ((struct client *)context)->is_cancelled;
}

bool client_init(struct client *client, const pc_host *host, pc_error *error)
{
	if (!read_url(client, host->option_text(host, "url", 0), error) || !read_headers(client, host, error))
		return false;
	CURL *curl = client->curl = curl_easy_init();
	if (!curl)
		return fail(error, "libcurl did not start; check its installation");
	AUTO_FREE char *agent = text_format("profcore/%s", host->version);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
	                 (long)(host->option_number(host, "timeout") / (int64_t)NS_PER_MS));
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
	static const struct {
		const char *name;
		CURLoption option;
	} files[] = {{"ca_file", CURLOPT_CAINFO}, {"cert_file", CURLOPT_SSLCERT}, {"key_file", CURLOPT_SSLKEY}};
	for (size_t i = 0; i < COUNT_OF(files); i++) {
		const char *path = host->option_text(host, files[i].name, 0);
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
}

static const char *remedy_for(long status)
{
	if (status == 401 || status == 403)
		return "check the token, the tenant and the headers";
	if (status == 400 || status == 413 || status == 422)
		return "see its log, and note that it refuses a profile that began over an hour ago";
	return status == 429 || status >= 500 ? "check its load and its log" : "check the url";
}

enum delivery client_send(struct client *client, const struct upload *upload, uint64_t *retry_after_ns,
                          pc_error *error)
{
	CURL *curl = client->curl;
	AUTO_FREE char *url =
		text_format("%s%c%s", client->url, strchr(client->url, '?') ? '&' : '?', buffer_text(&upload->query));
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)upload->body.size);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, upload->body.data);
	CURLcode code = curl_easy_perform(curl);
	long status = 0;
	curl_off_t seconds = 0;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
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
	if (status / 100 == 2)
		return DELIVERY_DONE;
	error_set(error, "%s answered %ld; %s", client->host, status, remedy_for(status));
	return status == 408 || status == 429 || status >= 500 ? DELIVERY_RETRY : DELIVERY_REFUSED;
}
