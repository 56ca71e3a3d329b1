#include "base/text.h"
#include "http/http.h"
#include "parts.h"
#include "queue.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"
#define NAME_CHARACTERS LETTERS DIGITS ".-"

struct pusher {
	const pc_host *host;
	struct buffer labels; // "key=value,key=value"
	struct client client;
	struct queue queue;
	bool is_open; // the queue
};

static void push_part(void *context, const pc_profile *part, struct buffer body)
{
	struct pusher *pusher = context;
	const char *chosen = pusher->host->option_text(pusher->host, "service", 0);
	AUTO_FREE char *service = text_copy(chosen ? chosen : part->title[0] ? part->title : "profcore");
	for (char *at = service; *at; at++)
		*at = strchr(NAME_CHARACTERS, *at) ? *at : '_';
	AUTO_FREE char *name = text_format("%s{%s}", service, buffer_text(&pusher->labels));

	struct upload upload = {.body = body};
	buffer_add_text(&upload.query, "name=");
	http_add_encoded(&upload.query, name, "");
	uint64_t from = part->unix_time_ns / NS_PER_SECOND,
			 until = (part->unix_time_ns + part->duration_ns) / NS_PER_SECOND;
	buffer_format(&upload.query, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=profcore", from,
	              MAX(until, from + 1));
	queue_add(&pusher->queue, upload);
}

static bool write_profile(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	struct pusher *pusher = self;
	const pc_host *host = pusher->host;
	if (!pusher->is_open && !queue_init(&pusher->queue, host, &pusher->client, error))
		return false;
	pusher->is_open = true;
	if (!profile_render_parts(host, profile, push_part, pusher, error))
		return false;
	if (host->option_number(host, "record.every"))
		return true;
	// No window follows, so there is time to wait, and the exit status can tell.
	pusher->is_open = false;
	return queue_close(&pusher->queue, error);
}

static bool read_labels(const pc_host *host, struct buffer *labels, pc_error *error)
{
	const char *label, *service = host->option_text(host, "service", 0);
	if (service && (!*service || service[strspn(service, NAME_CHARACTERS)]))
		return fail(error, "Pyroscope would refuse the service \"%s\"; use letters, digits, '_', '.' and '-'",
		            service);
	for (size_t i = 0; (label = host->option_text(host, "label", i)); i++) {
		const char *equals = label + strspn(label, LETTERS DIGITS);
		if (!strspn(label, LETTERS) || text_starts_with(label, "__") || *equals != '=' || !equals[1] ||
		    strpbrk(equals + 1, "{},=") || !utf8_is_valid(label))
			return fail(error,
			            "Pyroscope would refuse the label \"%s\"; write KEY=VALUE, with letters, digits and "
			            "'_' in the key and none of {},= in the value",
			            label);
		buffer_format(labels, "%s%s", i ? "," : "", label);
	}
	return true;
}

static void destroy(void *self)
{
	struct pusher *pusher = self;
	pc_error error;
	if (pusher->is_open && !queue_close(&pusher->queue, &error))
		pusher->host->log(pusher->host, PC_LOG_WARNING, "%s", error.message);
	client_deinit(&pusher->client);
	buffer_deinit(&pusher->labels);
	free(pusher);
	curl_global_cleanup();
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return fail(error, "libcurl did not start; check its installation");
	struct pusher *pusher = NEW(struct pusher);
	pusher->host = host;
	if (!read_labels(host, &pusher->labels, error) || !client_init(&pusher->client, host, error)) {
		destroy(pusher);
		return false;
	}
	*self = pusher;
	return true;
}

static const pc_option options[] = {
	{.name = "url",
     .help = "Push each profile to the Pyroscope at this URL, which may hold USER:PASSWORD@",
     .flags = PC_OPTION_SECRET,
     .flag = "--push"},
	{.name = "service",
     .help = "The service_name to file profiles under; by default the profile's title",
     .flag = "--push-service"},
	{.name = "label",
     .help = "KEY=VALUE, put on every profile pushed",
     .flags = PC_OPTION_LIST,
     .flag = "--push-label"},
	{.name = "tenant", .help = "Sent as X-Scope-OrgID"},
	{.name = "token", .help = "Sent as a bearer token", .flags = PC_OPTION_SECRET},
	{.name = "header",
     .help = "NAME: VALUE, sent with every request",
     .flags = PC_OPTION_LIST | PC_OPTION_SECRET},
	{.name = "ca_file", .help = "Trust the certificates in this PEM file", .type = PC_OPTION_PATH},
	{.name = "cert_file", .help = "A client certificate, as PEM", .type = PC_OPTION_PATH},
	{.name = "key_file", .help = "The client certificate's key", .type = PC_OPTION_PATH},
	{.name = "timeout",
     .help = "How long one request may take",
     .type = PC_OPTION_DURATION,
     .default_value = "10s",
     .minimum = NS_PER_MS,
     .maximum = 3600 * NS_PER_SECOND},
	{.name = "retry_delay",
     .help = "The wait after a first failure; it doubles, up to a minute",
     .type = PC_OPTION_DURATION,
     .default_value = "1s",
     .minimum = NS_PER_MS,
     .maximum = 60 * NS_PER_SECOND},
	{.name = "queue_size",
     .help = "How much may wait to be sent before the oldest is dropped",
     .type = PC_OPTION_SIZE,
     .default_value = "16M"},
	{.name = "flush_timeout",
     .help = "How long to keep trying once the recording has ended",
     .type = PC_OPTION_DURATION,
     .default_value = "10s"},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_output output = {sizeof output, 0, write_profile};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-pyroscope",
		.summary = "Pushes profiles to Pyroscope",
		.interfaces = interfaces,
		.priority = 10,
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
