// Serves pprof's routes during a recording. Each connection has a thread, which waits out its own
// window, so a slow scraper holds up nobody else.
#include "base/error.h"
#include "base/text.h"
#include "http/address.h"
#include "os/thread.h"
#include "request.h"
#include "views/views.h"
#include <errno.h>
#include <microhttpd.h>
#include <profcore/profcore.h>

enum {
	MAX_CONNECTIONS = 32,
	MAX_CAPTURES = 4,
	MAX_REQUEST_SIZE = 16 * 1024,
	IDLE_SECONDS = 10
};

struct server {
	const pc_host *host;
	struct address address;
	struct policy policy;
	struct MHD_Daemon *daemon;
	int start_errno;

	struct mutex mutex; // for the rest
	struct condition changed;
	unsigned capture_count; // each counts until its answer is sent
	bool is_stopping;
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, struct span body)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Cache-Control", "no-store");
	MHD_add_response_header(response, "Content-Type",
	                        status == MHD_HTTP_OK ? "application/octet-stream" : "text/plain; charset=utf-8");
	// With this, pprof shows the message.
	if (status != MHD_HTTP_OK)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
	enum MHD_Result result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *message)
{
	return reply(connection, status, (struct span){(const uint8_t *)message, strlen(message)});
}

static bool begin_capture(struct server *server)
{
	LOCKED(&server->mutex);
	bool has_room = server->capture_count < MAX_CAPTURES && !server->is_stopping;
	server->capture_count += has_room;
	return has_room;
}

static void end_request(void *context, struct MHD_Connection *connection, void **capture,
                        enum MHD_RequestTerminationCode why)
{
	struct server *server = context;
	LOCKED(&server->mutex);
	server->capture_count -= *capture != NULL;
	*capture = NULL;
	condition_wake_all(&server->changed);
}

static bool is_client_there(void *connection)
{
	const union MHD_ConnectionInfo *info =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
	return !info || !socket_is_closed(info->connect_fd);
}

// The heap's values alone, or all but them. It has no value at all where the heap is not being recorded.
static pc_profile view_for(const pc_profile *profile, const char *heap_value, struct arena *arena)
{
	bool *keeps_value = arena_alloc(arena, profile->value_count, sizeof *keeps_value);
	pc_profile whole = *profile;
	for (uint32_t i = 0; i < profile->value_count; i++) {
		keeps_value[i] = value_is_of_heap(&profile->values[i]) == (heap_value != NULL);
		whole.default_value = text_equal(profile->values[i].name, heap_value) ? i : whole.default_value;
	}
	return view_select(&whole, keeps_value, NULL, arena);
}

static enum MHD_Result send_profile(const pc_host *host, struct MHD_Connection *connection,
                                    struct verdict verdict)
{
	// The wait is ours, and must not count as the client's silence.
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
	const pc_run_service *run = pc_service(host, PC_RUN_SERVICE);
	pc_error error = {0};
	const pc_profile *profile =
		run->capture(host, verdict.seconds * NS_PER_SECOND, is_client_there, connection, &error);
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_SECONDS);
	if (!profile)
		return refuse(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, error.message);
	SCOPED(arena) arena = {0};
	SCOPED(buffer) body = {0};
	pc_profile view = view_for(profile, verdict.heap_value, &arena);
	bool is_made = view.value_count && view_render(host, &view, ".pb.gz", &body, &error);
	host->release_profile(host, profile);
	if (!view.value_count)
		return refuse(connection, MHD_HTTP_NOT_FOUND,
		              "The heap is not being recorded; start profcore with --heap.\n");
	return is_made ? reply(connection, MHD_HTTP_OK, buffer_span(&body))
	               : refuse(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, error.message);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **capture)
{
	struct server *server = context;
	struct request request = {
		.method = method,
		.path = path,
		.host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
		.authorization = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization"),
		.seconds = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds"),
		.token = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token"),
	};
	struct verdict verdict = request_judge(&server->policy, &request);
	if (verdict.status != MHD_HTTP_OK)
		return refuse(connection, verdict.status, verdict.message);
	if (!begin_capture(server))
		return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
		              "Too many profiles are being taken, or the recording is over.\n");
	*capture = server;
	return send_profile(server->host, connection, verdict);
}

static void start_daemon(void *context)
{
	struct server *server = context;
	unsigned flags =
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_AUTO | MHD_USE_ITC;
	if (server->address.socket.any.sa_family == AF_INET6)
		flags |= MHD_USE_IPv6;
	// clang-format off
	server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, answer, server,
	                                  MHD_OPTION_SOCK_ADDR, &server->address.socket.any,
	                                  MHD_OPTION_NOTIFY_COMPLETED, end_request, server,
	                                  MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
	                                  MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_SIZE,
	                                  MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
	                                  MHD_OPTION_END);
	// clang-format on
	server->start_errno = errno;
}

static bool start(void *self, pc_writer *writer, pc_error *error)
{
	struct server *server = self;
	const pc_host *host = server->host;
	// The daemon's threads take after the one that starts it, and must leave signals to the main one.
	struct thread starter;
	if (!thread_start(&starter, "scrape", start_daemon, server, error))
		return false;
	thread_join(&starter);
	if (!server->daemon)
		return fail(error, "cannot listen on %s: %s; choose another port or address",
		            host->option_text(host, "listen", 0), strerror(server->start_errno));
	const union MHD_DaemonInfo *info = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT);
	host->log(host, PC_LOG_INFO, "serving http://%s:%u" SCRAPE_PATH, server->address.host,
	          info ? info->port : 0U);
	if (!server->address.is_loopback && !server->policy.token)
		host->log(host, PC_LOG_WARNING,
		          "anyone who can reach %s can take profiles; set a token in [output-scrape]",
		          server->address.host);
	return true;
}

// Lets those who were waiting have what was recorded for them.
static void await_captures(struct server *server)
{
	LOCKED(&server->mutex);
	server->is_stopping = true;
	uint64_t deadline_ns = clock_now_ns() + IDLE_SECONDS * NS_PER_SECOND;
	while (server->capture_count && clock_now_ns() < deadline_ns)
		condition_wait_for(&server->changed, &server->mutex, 100 * NS_PER_MS);
}

static bool stop(void *self, pc_error *error)
{
	struct server *server = self;
	await_captures(server);
	MHD_stop_daemon(server->daemon);
	server->daemon = NULL;
	return true;
}

// "PORT", ":PORT", "localhost:PORT", "IPV4:PORT" or "[IPV6]:PORT".
static bool read_listen(const char *text, struct address *address, pc_error *error)
{
	const char *colon = strrchr(text, ':');
	AUTO_FREE char *host = text_copy_n(text, colon ? (size_t)(colon - text) : 0);
	uint64_t port;
	if (!text_to_number(colon ? colon + 1 : text, 10, &port) || port > UINT16_MAX ||
	    (strchr(host, ':') && *host != '[') || !address_parse(*host ? host : "localhost", address))
		return fail(error,
		            "cannot listen on \"%s\"; give a port, or an IP address and a port, as in 0.0.0.0:6060",
		            text);
	*address_port(address) = htons((uint16_t)port);
	return true;
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct address address;
	const char *token = host->option_text(host, "token", 0);
	if (!read_listen(host->option_text(host, "listen", 0), &address, error))
		return false;
	if (token && !*token)
		return fail(error, "the token is empty; give one, or leave the setting out");
	struct server *server = *self = NEW(struct server);
	*server = (struct server){
		host, address, {token, address.is_loopback, (uint64_t)host->option_number(host, "max_seconds")}};
	mutex_init(&server->mutex);
	condition_init(&server->changed);
	return true;
}

static void destroy(void *self)
{
	struct server *server = self;
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	condition_deinit(&server->changed);
	mutex_deinit(&server->mutex);
	free(server);
}

static const pc_option options[] = {
	{.name = "listen",
     .help = "Serve /debug/pprof/profile at [ADDRESS:]PORT. The address defaults to loopback, and port 0 "
             "takes a free one",
     .default_value = "127.0.0.1:6060",
     .flag = "--listen"},
	{.name = "token",
     .help = "Answer only those who send this, as a bearer token or as token= in the query",
     .flags = PC_OPTION_SECRET},
	{.name = "max_seconds",
     .help = "The longest profile that may be asked for",
     .type = PC_OPTION_INTEGER,
     .default_value = "120",
     .minimum = 1,
     .maximum = 86400},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_listener listener = {sizeof listener, .start = start, .stop = stop,
	                                     .flags = PC_LISTENER_WANTS_TOTALS};
	static const pc_interface interfaces[] = {{PC_LISTENER, &listener}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-scrape",
		.summary = "Serves a running recording to `go tool pprof` and Parca",
		.interfaces = interfaces,
		.priority = 50,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
