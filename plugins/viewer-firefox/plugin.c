// Serves a profile to the Firefox Profiler, and sends the user there.
#include "http/http.h"
#include "listing/source.h"
#include "os/file.h"
#include "os/system.h"
#include "server.h"
#include "system.h"
#include <profcore/profcore.h>

#define TOKEN_BYTES 24

static char *viewer_url(const struct site *site, const struct endpoint *endpoint)
{
	AUTO_FREE char *origin = text_format("http://%s:%u", endpoint->host, endpoint->port);
	AUTO_FREE char *base = text_format("%s/%s", origin, site->token);
	struct buffer url = {0};
	text_add_printable(&url, site->viewer_folder ? origin : site->host->option_text(site->host, "url", 0));
	while (text_ends_with(buffer_text(&url), "/"))
		buffer_cut(&url, url.size - 1);
	buffer_add_text(&url, "/from-url/");
	http_add_encoded(&url, base, "");
	buffer_add_text(&url, "%2Fprofile.json/?symbolServer=");
	http_add_encoded(&url, base, "");
	return buffer_take(&url);
}

// One command of BROWSER: a program's path, or words split at spaces, where %s stands for the URL. No
// shell ever sees it.
static bool start_browser(const char *command, const char *url, pc_error *error)
{
	SCOPED(arena) arena = {0};
	const char **words = arena_alloc(&arena, strlen(command) + 2, sizeof *words);
	size_t count = 0;
	const char *separators = file_is_regular(command) ? "" : " ";
	for (const char *at = command; *(at += strspn(at, separators)); at += strcspn(at, separators)) {
		char *word = arena_text_n(&arena, at, strcspn(at, separators)), *slot = strstr(word, "%s");
		words[count++] =
			slot ? arena_format(&arena, "%.*s%s%s", (int)(slot - word), word, url, slot + 2) : word;
	}
	if (!count)
		return fail(error, "BROWSER names no program");
	if (!strstr(command, "%s"))
		words[count] = url;
	return desktop_start(words, error);
}

static bool open_browser(const pc_host *host, const char *url)
{
	const char *commands = host->option_text(host, "browser", 0);
	if (host->option_number(host, "no_open") || (!commands && !desktop_is_present()))
		return false;
	if (desktop_is_off_limits()) {
		host->log(host, PC_LOG_INFO,
		          "No browser is started with an administrator's rights: open the URL yourself.");
		return false;
	}
	pc_error error;
	if (!commands && desktop_open(url, &error))
		return true;
	for (const char *at = commands; at;) {
		const char *end = strchr(at, PATH_LIST_SEPARATOR);
		AUTO_FREE char *command = text_copy_n(at, end ? (size_t)(end - at) : strlen(at));
		if (start_browser(command, url, &error))
			return true;
		at = end ? end + 1 : NULL;
	}
	host->log(host, PC_LOG_WARNING, "%s; open the URL yourself, or set BROWSER", error.message);
	return false;
}

// SSH_CONNECTION is "CLIENT PORT SERVER PORT".
static void explain_forwarding(const pc_host *host, const struct endpoint *endpoint)
{
	char server[64] = "THIS-MACHINE", port[8] = "22";
	const char *connection = system_variable("SSH_CONNECTION");
	if (connection)
		sscanf(connection, "%*s %*s %63s %7s", server, port);
	const char *user = system_variable("SUDO_USER") ? system_variable("SUDO_USER") : system_variable("USER");
	bool is_usual = text_equal(port, "22");
	host->log(host, PC_LOG_INFO, "From another machine, first run there: ssh -N -L %u:%s:%u %s%s%s%s%s%s",
	          endpoint->port, endpoint->host, endpoint->port, is_usual ? "" : "-p ", is_usual ? "" : port,
	          is_usual ? "" : " ", user ? user : "", user ? "@" : "", server);
}

static void announce(const struct site *site, const struct endpoint *endpoint)
{
	const pc_host *host = site->host;
	AUTO_FREE char *url = viewer_url(site, endpoint);
	if (!endpoint->is_loopback)
		host->log(host, PC_LOG_WARNING,
		          "other machines can reach this server, and nothing is encrypted; ssh forwarding is safer");
	host->log(host, PC_LOG_INFO, "Serving the profile until Ctrl+C. Open:");
	// Not a message but the result: it stays with -q, bare on its line for scripts and terminals.
	fprintf(stderr, "%s\n", url);
	fflush(stderr);
	bool is_remote = !desktop_is_present() || system_variable("SSH_CONNECTION");
	if (!open_browser(host, url) && endpoint->is_loopback && is_remote)
		explain_forwarding(host, endpoint);
}

static void take_bytes(void *context, const void *bytes, size_t length)
{
	buffer_add(context, bytes, length);
}

static bool serve(void *self, const pc_profile *profile, const char *path, pc_error *error)
{
	const pc_host *host = self;
	SCOPED(mapped_file) file = {0};
	SCOPED(buffer) rendered = {0};
	bool has_file = path && file_is_regular(path);
	if (has_file ? !mapped_file_init(&file, path, error)
	             : !((const pc_run_service *)pc_service(host, PC_RUN_SERVICE))
	                    ->render(host, profile, sizeof *profile, ".json.gz", take_bytes, &rendered, error))
		return false;

	uint8_t secret[TOKEN_BYTES];
	if (!system_random(secret, sizeof secret))
		return fail(error, "the system gave no random bytes for the server's token; use --save-only");
	SCOPED(buffer) token = {0};
	text_add_hex(&token, (struct span){secret, sizeof secret}, false);

	struct site site = {host, profile, has_file ? file.bytes : buffer_span(&rendered), token.data,
	                    host->option_text(host, "folder", 0)};
	SCOPED(server) server = {&site, (uint64_t)host->option_number(host, "request_timeout")};
	if (!server_listen(&server, host->option_text(host, "address", 0), host->option_text(host, "port", 0),
	                   error))
		return false;
	site.is_loopback = server.endpoint.is_loopback;
	announce(&site, &server.endpoint);
	return server_run(&server, error);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	*self = (void *)host;
	const char *url = host->option_text(host, "url", 0), *folder = host->option_text(host, "folder", 0);
	if (!text_starts_with(url, "https://") && !text_starts_with(url, "http://"))
		return fail(error, "the viewer's URL \"%s\" must start with https:// or http://; check PROFILER_URL",
		            url);
	AUTO_FREE char *index = folder ? path_join(folder, "index.html") : NULL;
	if (index && !file_is_regular(index))
		return fail(error, "there is no %s; name the dist folder of a Firefox Profiler build", index);
	return server_check(host->option_text(host, "address", 0), host->option_text(host, "port", 0), error);
}

static const pc_option options[] = {
	{.name = "no_open",
     .help = "Print the URL without starting a browser",
     .type = PC_OPTION_BOOL,
     .default_value = "no",
     .flag = "-n --no-open"},
	{.name = "port",
     .help = "The server's port; N+ takes the first free one from N, and 0 any",
     .default_value = "3000+",
     .flag = "-P --port"},
	{.name = "address",
     .help = "The IP address that the server listens on",
     .default_value = "127.0.0.1",
     .flag = "--address"},
	{.name = "url",
     .help = "Where the Firefox Profiler is",
     .default_value = "https://profiler.firefox.com",
     .environment = "PROFILER_URL"},
	{.name = "folder",
     .help = "A build of the Firefox Profiler to serve and use instead, with no network",
     .type = PC_OPTION_PATH,
     .flag = "--viewer-dir"},
	{.name = "browser",
     .help = "The command that opens the URL, in place of the system's opener",
     .environment = "BROWSER"},
	SOURCE_DIR_OPTION,
	{.name = "request_timeout",
     .help = "How long a request may take to arrive",
     .type = PC_OPTION_DURATION,
     .default_value = "10s",
     .minimum = NS_PER_MS,
     .maximum = 3600 * NS_PER_SECOND},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_viewer viewer = {.size = sizeof viewer, .serve = serve};
	static const pc_interface interfaces[] = {{PC_VIEWER, &viewer}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "viewer-firefox",
		.summary = "Serves a profile, with its source and assembly, to the Firefox Profiler",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 50,
		.extensions = ".json .json.gz",
		PC_OPTIONS(options),
		.create = create,
	};
	return &plugin;
}
