#include "transfer.h"
#include <curl/curl.h>

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)
#define CONNECT_TIMEOUT_NS (10 * NS_PER_SECOND)
#define MEGABYTE (1024.0 * 1024.0)

enum {
	MAX_REDIRECTS = 10
};

struct progress {
	struct transfer *transfer;
	pc_error *error;
	uint64_t size, active_ns, shown_ns;
	bool has_stalled;
};

bool transfers_init(pc_error *error)
{
	CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
	return code == CURLE_OK || fail(error, "cannot start libcurl: %s", curl_easy_strerror(code));
}

void transfers_deinit(void)
{
	curl_global_cleanup();
}

static bool store(struct progress *progress, const char *bytes, size_t size)
{
	struct transfer *transfer = progress->transfer;
	progress->size += size;
	if (progress->size > transfer->size_limit)
		return fail(progress->error, "it is larger than the whole cache; raise --symbol-cache-size");
	// Only now, so that a miss leaves no folder behind.
	if (!transfer->file.is_open) {
		AUTO_FREE char *folder = path_folder(transfer->path);
		if (!folder_create(folder, progress->error) ||
		    !new_file_init(&transfer->file, transfer->path, 0, progress->error))
			return false;
	}
	return new_file_write(&transfer->file, bytes, size, progress->error);
}

static size_t take_bytes(char *bytes, size_t unit, size_t count, void *context)
{
	struct progress *progress = context;
	progress->active_ns = progress->transfer->host->now_ns(progress->transfer->host);
	return !count || store(progress, bytes, unit * count) ? unit * count : 0;
}

// libcurl calls this at least once a second, and stops when it is not 0.
static int watch(void *context, curl_off_t total, curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
	struct progress *progress = context;
	const struct transfer *transfer = progress->transfer;
	const pc_host *host = transfer->host;
	uint64_t now_ns = host->now_ns(host);
	if (now_ns - progress->shown_ns >= PROGRESS_INTERVAL_NS) {
		progress->shown_ns = now_ns;
		AUTO_FREE char *of_total = total > 0 ? text_format(" of %.1f", (double)total / MEGABYTE) : NULL;
		host->log(host, PC_LOG_PROGRESS, "downloading %s: %.1f%s MB (Ctrl+C goes on without it)",
		          transfer->title, (double)received / MEGABYTE, of_total ? of_total : "");
	}
	progress->has_stalled = now_ns - progress->active_ns > transfer->timeout_ns;
	return progress->has_stalled || host->interrupted(host);
}

static void configure(CURL *curl, struct progress *progress)
{
	const struct transfer *transfer = progress->transfer;
	AUTO_FREE char *agent = text_format("profcore/%s", transfer->host->version);
	curl_easy_setopt(curl, CURLOPT_URL, transfer->url);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
	// The user may name a folder of ours, but a server may not.
#if CURL_AT_LEAST_VERSION(7, 85, 0)
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,file");
	curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
#else
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS | CURLPROTO_FILE));
	curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
	curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
	curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, ""); // any that libcurl can undo
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
	                 (long)(MIN(transfer->timeout_ns, CONNECT_TIMEOUT_NS) / NS_PER_MS));
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, progress);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, watch);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, progress);
}

static enum transfer_result judge(CURLcode code, long status, const struct progress *progress,
                                  pc_error *error)
{
	if (code == CURLE_OK && progress->size && status < 300)
		return TRANSFER_DONE;
	if (code == CURLE_OK || code == CURLE_FILE_COULDNT_READ_FILE || status == 404 || status == 410)
		return TRANSFER_MISSING;
	if (code == CURLE_WRITE_ERROR && error->message[0])
		return TRANSFER_FAILED;
	if (progress->has_stalled) {
		error_set(error, "nothing came for %.3g s; raise --symbol-timeout if the server is only slow",
		          (double)progress->transfer->timeout_ns / NS_PER_SECOND);
		return TRANSFER_STALLED;
	}
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return TRANSFER_INTERRUPTED;
	if (code == CURLE_HTTP_RETURNED_ERROR) {
		error_set(error, "the server answered with status %ld", status);
		return status >= 500 || status == 408 || status == 429 ? TRANSFER_UNLUCKY : TRANSFER_FAILED;
	}
	error_set(error, "%s", curl_easy_strerror(code));
	if (code == CURLE_GOT_NOTHING || code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR ||
	    code == CURLE_SEND_ERROR)
		return TRANSFER_UNLUCKY;
	return status ? TRANSFER_FAILED : TRANSFER_SERVER_DOWN;
}

enum transfer_result transfer_run(struct transfer *transfer, pc_error *error)
{
	CURL *curl = curl_easy_init();
	if (!curl)
		mem_exhausted();
	uint64_t now_ns = transfer->host->now_ns(transfer->host);
	struct progress progress = {transfer, error, .active_ns = now_ns, .shown_ns = now_ns};
	error->message[0] = '\0';
	configure(curl, &progress);
	CURLcode code = curl_easy_perform(curl);
	long status = 0;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_cleanup(curl);
	return judge(code, status, &progress, error);
}

void transfer_deinit(struct transfer *transfer)
{
	new_file_deinit(&transfer->file);
}
