// Sends what output-otlp writes over HTTP, by the rules of OTLP's specification.
#include "base/text.h"
#include "os/system.h"
#include "pprof/otlp_schema.h"
#include "pprof/protobuf.h"
#include "upload/queue.h"
#include "views/views.h"

#define VARIABLE_PREFIX "OTEL_EXPORTER_OTLP_"
#define USUAL_URL "http://localhost:4318"

struct pusher {
	const pc_host *host;
	struct client client;
	struct queue queue;
};

// The variable for profiles wins over the one for all signals.
static const char *variable(const char *ending)
{
	AUTO_FREE char *own = text_format(VARIABLE_PREFIX "PROFILES_%s", ending);
	AUTO_FREE char *general = text_format(VARIABLE_PREFIX "%s", ending);
	return system_variable(own) ? system_variable(own) : system_variable(general);
}

// Whether the server's words hold the value of one of our headers, or its last word.
static bool echoes_header(const struct client *client, const char *text)
{
	for (const struct curl_slist *header = client->headers; header; header = header->next) {
		const char *space = strrchr(header->data, ' '),
				   *value = (space ? space : strchr(header->data, ':')) + 1;
		if (*value && strstr(text, value))
			return true;
	}
	return strpbrk(client->url, "@?") || strstr(text, "Basic ");
}

// A server may take a request and still reject part of it. That must not be sent again.
static enum delivery read_success(struct pusher *pusher, struct span body, pc_error *remedy)
{
	uint64_t rejected_count = 0;
	SCOPED(buffer) words = {0};
	struct cursor response = cursor_of(body);
	for (struct field field; field_next(&response, &field);) {
		struct cursor partial =
			cursor_of(field.id == OTLP_RESPONSE_PARTIAL_SUCCESS ? field.bytes : (struct span){0});
		for (struct field part; field_next(&partial, &part);) {
			rejected_count = part.id == OTLP_PARTIAL_REJECTED ? part.number : rejected_count;
			buffer_add(&words, part.bytes.data, part.id == OTLP_PARTIAL_MESSAGE ? part.bytes.size : 0);
		}
	}
	const char *reason = !words.size || echoes_header(&pusher->client, buffer_text(&words))
	                         ? "see its log"
	                         : buffer_text(&words);
	if (rejected_count)
		error_set(remedy, "it rejected %" PRIu64 " of the upload's profiles: %.300s", rejected_count, reason);
	else if (words.size)
		pusher->host->log(pusher->host, PC_LOG_WARNING, "%s took the profile, with a warning: %.300s",
		                  pusher->client.host, reason);
	return rejected_count ? DELIVERY_REFUSED : DELIVERY_DONE;
}

static enum delivery judge(void *context, const struct upload *upload, const struct answer *answer,
                           pc_error *remedy)
{
	long status = answer->status;
	if (status / 100 == 2)
		return read_success(context, buffer_span(&answer->body), remedy);
	error_set(remedy, "%s",
	          status == 401 || status == 403 ? "check the token and the headers"
	          : status == 404 ? "check the url; a Collector needs --feature-gates=+service.profilesSupport "
	                            "and a profiles pipeline"
	          : status == 413 ? "lower part_size"
	                          : "check its load and its log");
	return status == 429                    ? DELIVERY_RETRY_LAST
	       : status >= 502 && status <= 504 ? DELIVERY_RETRY
	                                        : DELIVERY_REFUSED;
}

static void push_part(void *context, const pc_profile *part, struct buffer body)
{
	queue_add(&((struct pusher *)context)->queue, (struct upload){.body = body});
}

static bool write_profile(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	struct pusher *pusher = self;
	SCOPED(arena) arena = {0};
	// Receivers turn counts of samples into CPU time, and would have that twice, once without the kernel's.
	bool *keeps_value = arena_alloc(&arena, profile->value_count, sizeof *keeps_value), has_cpu = false;
	for (uint32_t i = profile->value_count; i--;) {
		has_cpu |= text_equal(profile->values[i].name, PC_VALUE_CPU);
		keeps_value[i] = !has_cpu || !text_equal(profile->values[i].name, PC_VALUE_SAMPLES);
	}
	size_t most_bytes = (size_t)pusher->host->option_number(pusher->host, "part_size");
	struct view_cutter cutter = {pusher->host, ".otlp", SIZE_MAX, most_bytes, NS_PER_MS, push_part, pusher};
	return view_cut(cutter, view_select(profile, keeps_value, NULL, &arena), error) &&
	       queue_end_profile(&pusher->queue, error);
}

// KEY=VALUE,KEY=VALUE, with values that are percent-encoded.
static bool add_headers_of_variable(struct client *client, pc_error *error)
{
	for (const char *at = variable("HEADERS"); at && *(at += strspn(at, ", "));) {
		AUTO_FREE char *pair = text_copy_n(at, strcspn(at, ","));
		at += strlen(pair);
		char *equals = strchr(pair, '=');
		if (!equals)
			return fail(error, VARIABLE_PREFIX "HEADERS must read KEY=VALUE,KEY=VALUE");
		AUTO_FREE char *prefix = text_format("%.*s: ", (int)strcspn(pair, " ="), pair);
		char *value = curl_easy_unescape(client->curl, equals + 1 + strspn(equals + 1, " "), 0, NULL);
		bool is_added = client_add_header(client, prefix, value, error);
		curl_free(value);
		if (!is_added)
			return false;
	}
	return true;
}

static bool read_endpoint(const pc_host *host, struct endpoint *endpoint, pc_error *error)
{
	*endpoint = endpoint_of_options(host);
	// This one is a whole URL, and the others are where the path goes on from.
	const char *whole = endpoint->url ? NULL : system_variable(VARIABLE_PREFIX "PROFILES_ENDPOINT");
	endpoint->url = endpoint->url ? endpoint->url : variable("ENDPOINT") ? variable("ENDPOINT") : USUAL_URL;
	endpoint->path = whole ? NULL : "/v1development/profiles";
	endpoint->example_url = USUAL_URL;
	endpoint->ca_file = endpoint->ca_file ? endpoint->ca_file : variable("CERTIFICATE");
	endpoint->cert_file = endpoint->cert_file ? endpoint->cert_file : variable("CLIENT_CERTIFICATE");
	endpoint->key_file = endpoint->key_file ? endpoint->key_file : variable("CLIENT_KEY");
	uint64_t milliseconds;
	if (variable("TIMEOUT") && text_to_number(variable("TIMEOUT"), 10, &milliseconds) &&
	    milliseconds <= INT32_MAX)
		endpoint->timeout_ns = milliseconds * NS_PER_MS;
	const char *protocol = host->option_text(host, "url", 0) ? NULL : variable("PROTOCOL");
	return !protocol || text_equal(protocol, "http/protobuf") ||
	       fail(error,
	            VARIABLE_PREFIX "PROTOCOL is %.40s, and profcore speaks http/protobuf; give --otlp the "
	                            "receiver's HTTP address, usually on port 4318",
	            protocol);
}

static void destroy(void *self)
{
	struct pusher *pusher = self;
	queue_deinit(&pusher->queue);
	client_deinit(&pusher->client);
	free(pusher);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct endpoint endpoint;
	if (!read_endpoint(host, &endpoint, error))
		return false;
	struct pusher *pusher = endpoint.context = *self = NEW(struct pusher);
	*pusher = (struct pusher){host, .queue = {host, &pusher->client}};
	endpoint.judge = judge;
	if (client_init(&pusher->client, host, endpoint, error) &&
	    add_headers_of_variable(&pusher->client, error) &&
	    client_add_header(&pusher->client, "Content-Type: ", "application/x-protobuf", error) &&
	    client_add_header(&pusher->client, "Content-Encoding: ", "gzip", error))
		return true;
	destroy(pusher);
	return false;
}

static const pc_option options[] = {
	{.name = "url",
     .help = "Push OTLP profiles to the receiver at this URL; if it is empty, to OTEL_EXPORTER_OTLP_ENDPOINT",
     .flags = PC_OPTION_SECRET,
     .flag = "--otlp"},
	{.name = "part_size",
     .help = "The most that one upload holds before gzip",
     .type = PC_OPTION_SIZE,
     .default_value = "1M",
     .minimum = 1024,
     .maximum = 1 << 30},
	UPLOAD_OPTIONS,
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_output output = {sizeof output, 0, write_profile};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-otlp-push",
		.summary = "Pushes profiles to an OpenTelemetry receiver, over HTTP",
		.interfaces = interfaces,
		.priority = 10,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
