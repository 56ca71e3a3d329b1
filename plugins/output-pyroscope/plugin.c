#include "base/text.h"
#include "http/http.h"
#include "parts.h"
#include "upload/queue.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"
#define NAME_CHARACTERS LETTERS DIGITS ".-"
#define MOST_TRIES_AT_422 8

struct pusher {
	const pc_host *host;
	struct buffer labels; // "key=value,key=value"
	struct client client;
	struct queue queue;
};

static void push_part(void *context, const char *labelled, const pc_profile *part, struct buffer body)
{
	struct pusher *pusher = context;
	const char *chosen = pusher->host->option_text(pusher->host, "service", 0);
	AUTO_FREE char *service = text_copy(chosen           ? chosen
	                                    : labelled       ? labelled
	                                    : part->title[0] ? part->title
	                                                     : "profcore");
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
	return profile_render_parts(pusher->host, profile, push_part, pusher, error) &&
	       queue_end_profile(&pusher->queue, error);
}

// Pyroscope answers 422 both to a bad profile and when its own ingesters are down. Only its message tells
// which.
static bool may_be_outage(const char *answer)
{
	return (!*answer || strstr(answer, "\"message\"")) && !strstr(answer, "invalid_argument") &&
	       !strstr(answer, "parsing");
}

static enum delivery judge(void *context, const struct upload *upload, const struct answer *answer,
                           pc_error *remedy)
{
	long status = answer->status;
	error_set(remedy, "%s",
	          status == 401 || status == 403 ? "check the token, the tenant and the headers"
	          : status == 400 || status == 413 || status == 422
	              ? "see its log, and note that it refuses a profile that began over an hour ago"
	          : status == 429 ? "check its ingestion limits, and that part_size is below its burst size"
	          : status >= 500 ? "check its load and its log"
	                          : "check the url");
	if (status / 100 == 2)
		return DELIVERY_DONE;
	if (status == 429 ||
	    (status == 422 && upload->try_count < MOST_TRIES_AT_422 && may_be_outage(buffer_text(&answer->body))))
		return DELIVERY_RETRY_LAST;
	return status == 408 || status >= 500 ? DELIVERY_RETRY : DELIVERY_REFUSED;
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
	queue_deinit(&pusher->queue);
	client_deinit(&pusher->client);
	buffer_deinit(&pusher->labels);
	free(pusher);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct pusher *pusher = *self = NEW(struct pusher);
	*pusher = (struct pusher){host, .queue = {host, &pusher->client}};
	struct endpoint endpoint = endpoint_of_options(host);
	endpoint.path = "/ingest";
	endpoint.example_url = "http://localhost:4040";
	endpoint.judge = judge;
	if (client_init(&pusher->client, host, endpoint, error) && read_labels(host, &pusher->labels, error) &&
	    client_add_header(&pusher->client, "X-Scope-OrgID: ", host->option_text(host, "tenant", 0), error) &&
	    client_add_header(&pusher->client, "Content-Type: ", "application/octet-stream", error))
		return true;
	destroy(pusher);
	return false;
}

static const pc_option options[] = {
	{.name = "url",
     .help = "Push each profile to the Pyroscope at this URL, which may hold USER:PASSWORD@",
     .flags = PC_OPTION_SECRET,
     .flag = "--push"},
	{.name = "service",
     .help = "The service_name to file profiles under; by default each process's service.name, or else the "
             "profile's title",
     .flag = "--push-service"},
	{.name = "label",
     .help = "KEY=VALUE, put on every profile pushed",
     .flags = PC_OPTION_LIST,
     .flag = "--push-label"},
	{.name = "tenant", .help = "Sent as X-Scope-OrgID"},
	{.name = "part_size",
     .help = "The most that one upload holds before gzip; keep it below the server's burst size",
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
