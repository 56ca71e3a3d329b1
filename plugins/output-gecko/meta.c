// The member "meta": how to read the tables, and what the Profile Info panel shows.
#include "base/text.h"
#include "gecko.h"

static const struct {
	const char *name, *color;
} categories[CATEGORY_COUNT] = {
	[PC_CATEGORY_USER] = {"User", "yellow"},       [PC_CATEGORY_KERNEL] = {"Kernel", "orange"},
	[PC_CATEGORY_JIT] = {"JIT", "green"},          [PC_CATEGORY_OTHER] = {"Other", "grey"},
	[CATEGORY_BLOCKED] = {"Blocked", "blue"},      [CATEGORY_PREEMPTED] = {"Preempted", "purple"},
	[CATEGORY_WAITING] = {"Waiting", "lightblue"},
};

#define MAX_VISIBLE_THREADS 32
#define MIN_VISIBLE_SHARE 0.02 // of the heaviest thread

#define MARKER_DISPLAY "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"]"

static const char marker_schema[] =
	"[{\"name\":\"Plain\"," MARKER_DISPLAY ",\"chartLabel\":\"{marker.name}\",\"fields\":[]},"
	"{\"name\":\"Detailed\"," MARKER_DISPLAY ",\"chartLabel\":\"{marker.data.text}\","
	"\"tableLabel\":\"{marker.data.text}\","
	"\"fields\":[{\"key\":\"text\",\"label\":\"Details\",\"format\":\"string\"}]}]";

static void write_categories(struct json_writer *json)
{
	json_begin_array(json_key(json, "categories"));
	for (size_t i = 0; i < CATEGORY_COUNT; i++) {
		json_begin_object(json);
		json_text(json_key(json, "name"), categories[i].name);
		json_text(json_key(json, "color"), categories[i].color);
		json_raw(json_key(json, "subcategories"), "[\"Other\"]");
		json_end_object(json);
	}
	json_end_array(json);
}

static void begin_section(struct json_writer *json, const char *label)
{
	json_begin_object(json);
	json_text(json_key(json, "label"), label);
	json_begin_array(json_key(json, "entries"));
}

static void end_section(struct json_writer *json)
{
	json_end_array(json);
	json_end_object(json);
}

static void write_entry(struct json_writer *json, const char *label, const char *value)
{
	json_begin_object(json);
	json_text(json_key(json, "label"), label);
	json_text(json_key(json, "format"), "string");
	json_text(json_key(json, "value"), value);
	json_end_object(json);
}

static void write_reading_help(struct gecko *gecko)
{
	const struct weighting *weighting = &gecko->weighting;
	const char *waits = !weighting->off_cpu || !weighting->shown ? ""
	                    : weighting->type == WEIGHT_OTHER        ? "; waits weigh nothing"
	                                                             : ", and time off the CPU";
	AUTO_FREE char *weights =
		text_format("%s%s", weighting->shown ? weighting->shown->name : PC_VALUE_OFF_CPU, waits);
	begin_section(&gecko->json, "How to read it");
	write_entry(&gecko->json, "Weights", weights);
	if (!gecko->has_timeline)
		write_entry(&gecko->json, "Timeline", "None: the samples have no times, so all stand at zero");
	end_section(&gecko->json);
}

static void write_extra(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	json_begin_array(json_key(json, "extra"));
	if (profile->note_count || gecko->thinning_note) {
		begin_section(json, "Notes");
		for (uint32_t i = 0; i < profile->note_count; i++)
			write_entry(json, "Note", profile->notes[i]);
		if (gecko->thinning_note)
			write_entry(json, "Note", gecko->thinning_note);
		end_section(json);
	}
	if (profile->metadata_count) {
		begin_section(json, "Recording");
		for (uint32_t i = 0; i < profile->metadata_count; i++)
			write_entry(json, profile->metadata[i].key, profile->metadata[i].value);
		end_section(json);
	}
	write_reading_help(gecko);
	json_end_array(json);
}

static void write_known_metadata(struct json_writer *json, const pc_metadata_row *row)
{
	uint64_t count;
	if (text_equal(row->key, PC_META_COMMAND))
		json_text(json_key(json, "arguments"), row->value);
	else if (text_equal(row->key, PC_META_OS))
		json_text(json_key(json, "oscpu"), row->value);
	else if (text_equal(row->key, PC_META_CPU))
		json_text(json_key(json, "CPUName"), row->value);
	else if (text_equal(row->key, PC_META_CPU_COUNT) && text_to_number(row->value, 10, &count))
		json_integer(json_key(json, "logicalCPUs"), (int64_t)count);
}

struct thread_weight {
	double weight;
	uint32_t thread;
	bool has_markers;
};

static int compare_heaviest_first(const void *a, const void *b)
{
	const struct thread_weight *first = a, *second = b;
	return first->weight != second->weight ? COMPARE(second->weight, first->weight)
	                                       : COMPARE(first->thread, second->thread);
}

// Left to itself the viewer goes by CPU use, and would hide a thread that only waits or only has markers.
static void write_initial_threads(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	const struct weighting *weighting = &gecko->weighting;
	AUTO_FREE struct thread_weight *threads = NEW_ARRAY(struct thread_weight, profile->thread_count);
	for (uint32_t i = 0; i < profile->thread_count; i++)
		threads[i].thread = i;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		threads[profile->samples[i].thread].weight +=
			(double)weight_of_sample(weighting, i) +
			(double)weight_of_wait(weighting, amount_of(weighting->off_cpu, i));
	for (uint32_t i = 0; i < profile->marker_count; i++)
		threads[profile->markers[i].thread].has_markers = true;
	qsort(threads, profile->thread_count, sizeof *threads, compare_heaviest_first);

	json_begin_array(json_key(&gecko->json, "initialVisibleThreads"));
	for (uint32_t i = 0, count = 0; i < profile->thread_count && count < MAX_VISIBLE_THREADS; i++) {
		if (i == 0 || threads[i].has_markers || threads[i].weight > threads[0].weight * MIN_VISIBLE_SHARE) {
			json_integer(&gecko->json, threads[i].thread);
			count++;
		}
	}
	json_end_array(&gecko->json);
}

// What import-gecko needs to get every value back. Viewers ignore it.
static void write_own_facts(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	json_begin_object(json_key(json, "profcore"));
	json_text(json_key(json, "version"), gecko->host->version);
	json_bool(json_key(json, "timeline"), gecko->has_timeline);
	json_integer(json_key(json, "intervalNs"), (int64_t)profile->interval_ns);
	json_integer(json_key(json, "durationNs"), (int64_t)profile->duration_ns);
	json_integer(json_key(json, "firstAddedFrame"), gecko->frame_row_count);
	json_integer(json_key(json, "defaultValue"), profile->default_value);
	json_integer(json_key(json, "weightValue"),
	             gecko->weighting.shown ? gecko->weighting.shown - profile->values : -1);
	WRITE_COLUMN(json, "valueNames", profile->value_count, json_text(json, profile->values[row].name));
	WRITE_COLUMN(json, "valueUnits", profile->value_count, json_text(json, profile->values[row].unit));
	json_end_object(json);
}

void write_meta(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	json_begin_object(json_key(json, "meta"));
	json_raw(json, "\"preprocessedProfileVersion\":70,\"version\":36,\"processType\":0,\"stackwalk\":1,"
	               "\"symbolicated\":true,\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true");
	json_fixed(json_key(json, "interval"), (int64_t)gecko->weighting.interval_ns, MS_DECIMALS);
	json_fixed(json_key(json, "startTime"), (int64_t)profile->unix_time_ns, MS_DECIMALS);
	json_text(json_key(json, "product"), profile->title);
	if (gecko->has_timeline && gecko->weighting.cpu)
		json_raw(json_key(json, "sampleUnits"),
		         "{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"\xc2\xb5s\"}");
	// The viewer leaves out samples from the end of the axis on, so that lies one period further.
	if (gecko->has_timeline && profile->duration_ns) {
		json_integer(json_key(json, "profilingStartTime"), 0);
		json_fixed(json_key(json, "profilingEndTime"),
		           (int64_t)(profile->duration_ns + gecko->weighting.interval_ns), MS_DECIMALS);
	}
	for (uint32_t i = 0; i < profile->metadata_count; i++)
		write_known_metadata(json, &profile->metadata[i]);
	if (profile->thread_count && !gecko->has_cpu_tracks)
		write_initial_threads(gecko);
	write_categories(json);
	json_raw(json_key(json, "markerSchema"), marker_schema);
	write_extra(gecko);
	write_own_facts(gecko);
	json_end_object(json);
}
