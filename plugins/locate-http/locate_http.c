// Fetches binaries and debug files from debuginfod, Windows symbol servers and Breakpad servers.
#include "base/cursor.h"
#include "cabinet.h"
#include "http/http.h"
#include "ledger.h"
#include "os/system.h"
#include "os/thread.h"
#include "sources.h"
#include "symstore/symstore.h"
#include "transfer.h"
#include <profcore/profcore.h>
#include <stdatomic.h>

// A dead server costs one wait, not one for each module. A long run tries it again.
#define DOWN_TIME_NS (300 * NS_PER_SECOND)
#define RETRY_PAUSE_NS (200 * NS_PER_MS)

// The defaults of debuginfod's own clients.
enum {
	USUAL_TIMEOUT_SECONDS = 90,
	USUAL_RETRIES = 2
};

struct patience {
	uint64_t timeout_ns, retries;
};

struct plugin {
	const pc_host *host;
	struct sources sources;
	struct ledger ledger;
	struct patience usual, debuginfod;
};

// One query at one source.
struct request {
	struct plugin *plugin;
	struct source *source;
	const pc_file_query *query;
	pc_accept_fn *accept;
	void *context;
	const char *key;
};

static int64_t number_in_variable(const char *name, int64_t otherwise)
{
	const char *text = system_variable(name);
	return text && *text ? strtol(text, NULL, 10) : otherwise;
}

static void choose_patience(struct plugin *plugin)
{
	uint64_t given_ns = (uint64_t)plugin->host->option_number(plugin->host, "timeout");
	int64_t seconds = number_in_variable("DEBUGINFOD_TIMEOUT", USUAL_TIMEOUT_SECONDS);
	int64_t retries = number_in_variable("DEBUGINFOD_RETRY_LIMIT", USUAL_RETRIES);
	uint64_t asked_ns = seconds > 0 && seconds < INT32_MAX ? (uint64_t)seconds * NS_PER_SECOND : UINT64_MAX;
	plugin->usual =
		(struct patience){given_ns ? given_ns : USUAL_TIMEOUT_SECONDS * NS_PER_SECOND, USUAL_RETRIES};
	plugin->debuginfod = (struct patience){given_ns ? given_ns : asked_ns, (uint64_t)MAX(retries, 0)};
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	if (!transfers_init(error))
		return false;
	struct plugin *plugin = *self = NEW(struct plugin);
	plugin->host = host;
	choose_patience(plugin);
	sources_init(&plugin->sources, host);
	ledger_init(&plugin->ledger, (uint64_t)host->option_number(host, "cache_size"),
	            (uint64_t)host->option_number(host, "remember_misses"));
	return true;
}

static void destroy(void *self)
{
	struct plugin *plugin = self;
	sources_deinit(&plugin->sources);
	ledger_deinit(&plugin->ledger);
	free(plugin);
	transfers_deinit();
}

static char *key_for(enum protocol protocol, const pc_file_query *query)
{
	return protocol == PROTOCOL_DEBUGINFOD ? symstore_debuginfod_key(query)
	       : protocol == PROTOCOL_WINDOWS  ? symstore_windows_key(query)
	                                       : symstore_breakpad_key(query);
}

static void add_url_path(struct buffer *url, enum protocol protocol, const char *key)
{
	buffer_add_text(url, protocol == PROTOCOL_DEBUGINFOD ? "/buildid/" : "/");
	http_add_encoded(url, key, "/");
}

static bool offer(const struct request *request, const char *path, pc_error *refusal)
{
	struct file_info info;
	return file_info_get(path, &info) && info.kind == FILE_KIND_REGULAR && info.size &&
	       request->accept(request->context, path, refusal);
}

static bool find_in_folder(const struct request *request)
{
	const char *folder = request->source->folder, *key = request->key;
	pc_error refusal;
	AUTO_FREE char *path = path_join(folder, key);
	if (offer(request, path, &refusal)) {
		ledger_touch(&request->plugin->ledger, path);
		return true;
	}
	AUTO_FREE char *flat = path_join(folder, text_file_name(key));
	AUTO_FREE char *two_tiers = text_format("%s/%.2s/%s", folder, key, key);
	return !request->source->url && (offer(request, flat, &refusal) || offer(request, two_tiers, &refusal));
}

// An ELF file ends with its section table.
static bool is_whole_elf(struct span bytes)
{
	struct cursor header = cursor_at(bytes, 4);
	bool is_64_bit = cursor_u8(&header) == 2;
	header.big_endian = cursor_u8(&header) == 2;
	cursor_seek(&header, is_64_bit ? 40 : 32);
	uint64_t table_offset = cursor_uint(&header, is_64_bit ? 8 : 4);
	cursor_skip(&header, 10);
	uint64_t entry_size = cursor_u16(&header), count = cursor_u16(&header);
	return !header.failed && span_slice(bytes, table_offset, entry_size * count).data;
}

// A server that gives no length can stop short without any sign of it. A PDB's reader checks its size.
static bool check_whole(enum protocol protocol, struct span bytes, pc_error *error)
{
	bool is_whole = protocol == PROTOCOL_DEBUGINFOD
	                    ? is_whole_elf(bytes)
	                    : protocol == PROTOCOL_WINDOWS || (bytes.size && bytes.data[bytes.size - 1] == '\n');
	return is_whole || fail(error, "what came is cut short, or is not the kind of file that was asked for");
}

static bool write_unpacked(void *file, const void *bytes, size_t size, pc_error *error)
{
	return new_file_write(file, bytes, size, error);
}

static bool publish(const struct request *request, struct transfer *transfer, pc_error *error)
{
	SCOPED(mapped_file) received = {0};
	if (!new_file_map(&transfer->file, &received, error))
		return false;
	if (request->source->protocol == PROTOCOL_WINDOWS && is_cabinet(received.bytes)) {
		SCOPED(new_file) unpacked = {0};
		return new_file_init(&unpacked, transfer->path, 0, error) &&
		       cabinet_extract(received.bytes, transfer->size_limit, write_unpacked, &unpacked, error) &&
		       new_file_sync(&unpacked, error) && new_file_publish(&unpacked, error);
	}
	return check_whole(request->source->protocol, received.bytes, error) &&
	       new_file_sync(&transfer->file, error) && new_file_publish(&transfer->file, error);
}

static enum transfer_result fetch_once(const struct request *request, const char *url, const char *path,
                                       uint64_t timeout_ns, pc_error *error)
{
	const struct plugin *plugin = request->plugin;
	const char *name = request->query->module->name;
	AUTO_FREE char *title = text_format("symbols of %s", name ? name : request->key);
	SCOPED(transfer) transfer = {plugin->host, url, path, title, timeout_ns, plugin->ledger.size_limit};
	enum transfer_result result = transfer_run(&transfer, error);
	return result == TRANSFER_DONE && !publish(request, &transfer, error) ? TRANSFER_FAILED : result;
}

static enum transfer_result fetch(const struct request *request, const char *url, const char *path,
                                  pc_error *error)
{
	const struct plugin *plugin = request->plugin;
	struct source *source = request->source;
	struct patience patience = source->protocol == PROTOCOL_DEBUGINFOD ? plugin->debuginfod : plugin->usual;
	for (uint64_t retries = 0;; retries++) {
		enum transfer_result result = fetch_once(request, url, path, patience.timeout_ns, error);
		if (result != TRANSFER_UNLUCKY && result != TRANSFER_STALLED) {
			source->failures_in_a_row = 0;
			return result;
		}
		// While a server keeps failing, each file gets one try.
		if (retries == patience.retries || source->failures_in_a_row) {
			source->failures_in_a_row++;
			return result;
		}
		clock_sleep(RETRY_PAUSE_NS);
		if (plugin->host->interrupted(plugin->host))
			return TRANSFER_INTERRUPTED;
	}
}

// The first failure of each server is a warning, and the rest are details.
static void report_failure(const struct request *request, const char *reason)
{
	const pc_host *host = request->plugin->host;
	bool has_warned = atomic_exchange(&request->source->has_warned, true);
	host->log(host, has_warned ? PC_LOG_DETAIL : PC_LOG_WARNING, "cannot get %s from %s: %s", request->key,
	          request->source->title, reason);
}

static bool accept_download(const struct request *request, const char *url, const char *path)
{
	const struct plugin *plugin = request->plugin;
	plugin->host->log(plugin->host, PC_LOG_DETAIL, "downloaded %s from %s", request->key,
	                  request->source->title);
	pc_error refusal = {"it is empty"};
	if (offer(request, path, &refusal)) {
		ledger_add_download(&plugin->ledger, path);
		return true;
	}
	remove_download(path);
	ledger_add_miss(&plugin->ledger, url);
	report_failure(request, refusal.message);
	return false;
}

static bool find_on_server(const struct request *request)
{
	struct source *source = request->source;
	const struct plugin *plugin = request->plugin;
	const pc_host *host = plugin->host;
	SCOPED(buffer) url = {0};
	buffer_add_text(&url, source->url);
	add_url_path(&url, source->protocol, request->key);
	const char *obstacle = ledger_has_miss(&plugin->ledger, url.data)
	                           ? "it did not have that a short while ago"
	                       : host->now_ns(host) < source->down_until_ns ? "it is down"
	                       : host->interrupted(host)                    ? "interrupted"
	                                                                    : NULL;
	if (obstacle) {
		host->log(host, PC_LOG_DETAIL, "not asking %s for %s: %s", source->title, request->key, obstacle);
		return false;
	}
	AUTO_FREE char *path = path_join(source->folder, request->key);
	pc_error error;
	enum transfer_result result = fetch(request, url.data, path, &error);
	if (result == TRANSFER_MISSING && source->protocol == PROTOCOL_WINDOWS) {
		AUTO_FREE char *compressed = text_format("%.*s_", (int)url.size - 1, url.data);
		result = fetch(request, compressed, path, &error);
	}
	if (result == TRANSFER_DONE)
		return accept_download(request, url.data, path);
	if (result == TRANSFER_MISSING) {
		host->log(host, PC_LOG_DETAIL, "%s does not have %s", source->title, request->key);
		ledger_add_miss(&plugin->ledger, url.data);
	} else if (result != TRANSFER_INTERRUPTED) {
		// One file may be slow to unpack. Silence over two is the server's.
		if (result == TRANSFER_SERVER_DOWN || (result == TRANSFER_STALLED && source->failures_in_a_row > 1))
			source->down_until_ns = host->now_ns(host) + DOWN_TIME_NS;
		report_failure(request, error.message);
	}
	return false;
}

static bool ask_sources(struct request request, bool (*find_at)(const struct request *request))
{
	vec_each (source, &request.plugin->sources.list) {
		AUTO_FREE char *key = key_for(source->protocol, request.query);
		request.source = source;
		request.key = key;
		if (key && !source->folder)
			report_failure(&request, "there is no folder for a cache; set HOME or XDG_CACHE_HOME");
		else if (key && (source->url || find_at == find_in_folder) && find_at(&request))
			return true;
	}
	return false;
}

static bool find(void *self, const pc_file_query *query, pc_accept_fn *accept, void *context)
{
	struct request request = {self, .query = query, .accept = accept, .context = context};
	bool may_download = !(PC_HAS(pc_file_query, query, flags) && (query->flags & PC_QUERY_LOCAL));
	return ask_sources(request, find_in_folder) || (may_download && ask_sources(request, find_on_server));
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{"debuginfod", "The URLs of debuginfod servers, separated by spaces", PC_OPTION_TEXT, PC_OPTION_LIST,
	     .flag = "--debuginfod", .environment = "DEBUGINFOD_URLS"},
		{"symbol_path", "Windows symbol stores and servers, as in srv*CACHE*URL;FOLDER", PC_OPTION_TEXT,
	     .environment = "_NT_SYMBOL_PATH"},
		{"windows_server", "The URL of a server of PDB, DLL and EXE files", PC_OPTION_TEXT, PC_OPTION_LIST,
	     .flag = "--windows-symbol-server"},
		{"windows_cache", "Where files from Windows symbol servers are kept", PC_OPTION_PATH,
	     .flag = "--windows-symbol-cache"},
		{"breakpad_server", "The URL of a server of Breakpad's .sym files", PC_OPTION_TEXT, PC_OPTION_LIST,
	     .flag = "--breakpad-symbol-server"},
		{"breakpad_cache", "Where files from Breakpad servers are kept", PC_OPTION_PATH,
	     .flag = "--breakpad-symbol-cache"},
		{"cache_size", "How much that profcore downloaded may stay on disk", PC_OPTION_SIZE,
	     .default_value = "10G", .minimum = 1, .maximum = INT64_MAX, .flag = "--symbol-cache-size"},
		{"timeout", "How long a server may stay silent; by default DEBUGINFOD_TIMEOUT, or 90s",
	     PC_OPTION_DURATION, .minimum = NS_PER_MS, .maximum = INT64_MAX, .flag = "--symbol-timeout"},
		{"remember_misses", "How long a server is not asked again for a file that it lacked",
	     PC_OPTION_DURATION, .default_value = "60m"},
	};
	static const pc_locator locator = {sizeof locator, .find = find};
	static const pc_interface interfaces[] = {{PC_LOCATOR, &locator}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "locate-http",
		.summary = "Downloads symbols from debuginfod, Windows symbol servers and Breakpad servers",
		.interfaces = interfaces,
		.priority = 10,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
