#include "server.h"

#include "base/text.h"
#include "os/thread.h"
#include "system.h"

enum {
	PORTS_TRIED = 100,
	MAX_CLIENTS = 60, // below the 64 sockets that select takes on Windows
	POLL_MS = 100,
	IDLE_SECONDS = 120, // for a client that stops reading its reply
};

#define NO_DEADLINE UINT64_MAX

struct client {
	MHD_socket socket;
	uint64_t deadline_ns;
	struct buffer body;
};

static uint64_t idle_clock_ns(const struct server *server)
{
	return clock_now_ns() - server->busy_ns;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode change)
{
	struct server *server = context;
	struct client *client = *slot;
	if (change == MHD_CONNECTION_NOTIFY_STARTED) {
		*slot = client = NEW(struct client);
		client->socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
		client->deadline_ns = idle_clock_ns(server) + server->timeout_ns;
		vec_push(&server->clients, client);
		return;
	}
	for (size_t i = 0; i < server->clients.count; i++)
		if (server->clients.items[i] == client)
			server->clients.items[i] = server->clients.items[--server->clients.count];
	buffer_deinit(&client->body);
	free(client);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct reply reply)
{
	struct MHD_Response *response =
		reply.fixed_body.size
			? MHD_create_response_from_buffer(reply.fixed_body.size, (void *)reply.fixed_body.data,
	                                          MHD_RESPMEM_PERSISTENT)
			: MHD_create_response_from_buffer(reply.body.size, reply.body.data, MHD_RESPMEM_MUST_COPY);
	buffer_deinit(&reply.body);
	if (!response)
		return MHD_NO;
	bool is_preflight = reply.status == HTTP_NO_CONTENT;
	const char *headers[][2] = {
		{"Connection", "close"}, // one request each, so that one deadline covers a connection
		{"Content-Type", reply.content_type},
		{"X-Content-Type-Options", "nosniff"},
		{"Referrer-Policy", "no-referrer"}, // the token is in a self-hosted viewer's URL
		{"Cache-Control", reply.is_under_token ? "no-store" : NULL},
		{"Access-Control-Allow-Origin", reply.is_under_token ? "*" : NULL},
		{"Access-Control-Allow-Methods", is_preflight ? "GET, POST, OPTIONS" : NULL},
		{"Access-Control-Allow-Headers",
	     is_preflight ? header(connection, "Access-Control-Request-Headers") : NULL},
		{"Access-Control-Allow-Private-Network", is_preflight ? "true" : NULL},
	};
	for (size_t i = 0; i < COUNT_OF(headers); i++)
		if (headers[i][1])
			MHD_add_response_header(response, headers[i][0], headers[i][1]);
	enum MHD_Result result = MHD_queue_response(connection, reply.status, response);
	MHD_destroy_response(response);
	return result;
}

// Called once for the headers, once for each piece of the body, and once at its end.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_size, void **has_begun)
{
	struct server *server = context;
	struct client *client =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
	struct request request = {method, path, header(connection, "Host"), buffer_span(&client->body)};
	if (!*has_begun && site_wants_body(server->site, &request)) {
		*has_begun = client;
		const char *length = header(connection, "Content-Length");
		uint64_t size = 0;
		if (length && (!text_to_number(length, 10, &size) || size > SITE_MAX_BODY_SIZE))
			return send_reply(connection, (struct reply){HTTP_TOO_LARGE, .is_under_token = true});
		return MHD_YES;
	}
	if (*piece_size) {
		if (*piece_size > SITE_MAX_BODY_SIZE - client->body.size)
			return MHD_NO;
		buffer_add(&client->body, piece, *piece_size);
		*piece_size = 0;
		return MHD_YES;
	}
	uint64_t start_ns = clock_now_ns();
	struct reply reply = site_answer(server->site, &request);
	server->busy_ns += clock_now_ns() - start_ns;
	if (reply.is_under_token) // a large profile may take long through a tunnel
		client->deadline_ns = NO_DEADLINE;
	return send_reply(connection, reply);
}

static bool read_address(const char *text, struct address *address, pc_error *error)
{
	return address_parse(text, address) ||
	       fail(error, "the address \"%s\" is not an IP address; write one such as 127.0.0.1 or ::1", text);
}

// A browser cannot be sent to the address that stands for all.
static const char *host_to_visit(const char *host)
{
	return text_equal(host, "0.0.0.0") ? "127.0.0.1" : text_equal(host, "[::]") ? "[::1]" : host;
}

static bool read_ports(const char *text, unsigned *first, unsigned *last, pc_error *error)
{
	const char *rest = text;
	uint64_t port;
	if (!text_read_number(&rest, 10, &port) || port > UINT16_MAX || (*rest && !text_equal(rest, "+")))
		return fail(error,
		            "the port \"%s\" is not valid; write 3000, or 3000+ for the first free one from there",
		            text);
	*first = (unsigned)port;
	*last = *rest ? MIN(*first + PORTS_TRIED - 1, UINT16_MAX) : *first;
	return true;
}

bool server_check(const char *address, const char *port, pc_error *error)
{
	struct address parsed;
	unsigned first, last;
	return read_address(address, &parsed, error) && read_ports(port, &first, &last, error);
}

bool server_listen(struct server *server, const char *address_text, const char *port_text, pc_error *error)
{
	struct address address;
	unsigned port, last_port;
	if (!read_address(address_text, &address, error) || !read_ports(port_text, &port, &last_port, error))
		return false;
	struct sockaddr *local = &address.socket.any;
	socklen_t size = local->sa_family == AF_INET6 ? sizeof address.socket.v6 : sizeof address.socket.v4;
	MHD_socket listener;
	enum listen_result result;
	do {
		*address_port(&address) = htons((uint16_t)port);
		result = socket_listen(local, size, &listener, error);
	} while (result == LISTEN_BUSY && port++ < last_port);
	if (result != LISTEN_DONE) {
		pc_error cause = *error;
		return fail(error, "cannot listen on %s, port %s: %s; choose another %s", address_text, port_text,
		            cause.message, result == LISTEN_BUSY ? "with --port N+" : "--address or --port");
	}
	getsockname(listener, local, &size);
	snprintf(server->endpoint.host, sizeof server->endpoint.host, "%s", host_to_visit(address.host));
	server->endpoint.is_loopback = address.is_loopback;
	server->endpoint.port = ntohs(*address_port(&address));

	server->daemon = MHD_start_daemon(
		MHD_USE_AUTO, 0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)MAX_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
	return server->daemon || fail(error, "cannot start the web server; raise ulimit -n");
}

bool server_run(struct server *server, pc_error *error)
{
	const pc_host *host = server->site->host;
	while (!host->interrupted(host)) {
		if (MHD_run_wait(server->daemon, POLL_MS) != MHD_YES && !host->interrupted(host))
			return fail(error, "the web server has failed; serve the file again with profcore import");
		// The library's own timeout starts over with each byte, so a trickle would never meet it.
		vec_each (client, &server->clients)
			if ((*client)->deadline_ns < idle_clock_ns(server))
				socket_hang_up((*client)->socket);
	}
	return true;
}

void server_deinit(struct server *server)
{
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	vec_deinit(&server->clients);
}
