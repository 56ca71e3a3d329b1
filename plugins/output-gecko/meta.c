// The member "meta": how to read the tables, and what the Profile Info panel shows.
#include "base/text.h"
#include "gecko.h"
#include "roundtrip/firefox.h"

#define MARKER_DISPLAY "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"]"

static const char marker_schema[] =
	"[{\"name\":\"Plain\"," MARKER_DISPLAY ",\"chartLabel\":\"{marker.name}\",\"fields\":[]},"
	"{\"name\":\"Detailed\"," MARKER_DISPLAY ",\"chartLabel\":\"{marker.data.text}\","
	"\"tableLabel\":\"{marker.data.text}\","
	"\"fields\":[{\"key\":\"text\",\"label\":\"Details\",\"format\":\"string\"}]}]";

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

void write_entry(struct json_writer *json, const char *label, const char *value)
{
	json_begin_object(json);
	json_text(json_key(json, "label"), label);
	json_text(json_key(json, "format"), "string");
	json_text(json_key(json, "value"), value);
	json_end_object(json);
}

static void write_wait_help(struct gecko *gecko)
{
	SCOPED(buffer) text = {0};
	buffer_add_text(&text, "A track with waits shows what its thread did, and not its CPU use. A selection "
	                       "cuts a wait to within ");
	text_add_duration(&text, (double)gecko->wait_piece_ns);
	write_entry(&gecko->json, "Waits", buffer_text(&text));
}

static void write_heap_help(struct gecko *gecko)
{
	const struct weighting *weighting = &gecko->weighting;
	bool has_blocks = false, has_older_blocks = false;
	for (uint32_t i = 0; weighting->live && i < gecko->profile->sample_count; i++) {
		if (is_block(gecko->profile, weighting, i)) {
			has_blocks = true;
			has_older_blocks |= amount_of(weighting->allocated, i) < block_size(weighting, i);
		}
	}
	if (has_blocks)
		write_entry(&gecko->json, "Heap",
		            "Select a process's main thread, and choose the call tree's data source. It has the "
		            "allocations of all the process's threads.");
	if (has_older_blocks)
		write_entry(&gecko->json, "Older blocks",
		            "Those that were live before the profile began count as allocated at its start.");
}

static void write_other_values(struct gecko *gecko)
{
	const struct weighting *weighting = &gecko->weighting;
	const pc_profile *profile = gecko->profile;
	SCOPED(buffer) names = {0};
	for (const pc_value_column *column = profile->values; column < profile->values + profile->value_count;
	     column++)
		if (column != weighting->shown && column != weighting->counts && column != weighting->cpu &&
		    column != weighting->off_cpu)
			buffer_format(&names, "%s%s", names.size ? ", " : "", column->name);
	if (!names.size)
		return;
	buffer_add_text(&names, ". To weigh by one: profcore import FILE --value NAME -o OTHER.json.gz");
	write_entry(&gecko->json, "Other values", buffer_text(&names));
}

static void write_reading_help(struct gecko *gecko)
{
	const struct weighting *weighting = &gecko->weighting;
	const char *waits = !weighting->off_cpu || !weighting->shown ? ""
	                    : weighting->weighs_waits                ? ", and time off the CPU"
	                                                             : " alone";
	AUTO_FREE char *weights =
		text_format("%s%s", weighting->shown ? weighting->shown->name : PC_VALUE_OFF_CPU, waits);
	begin_section(&gecko->json, FIREFOX_HELP_SECTION);
	write_entry(&gecko->json, "Weights", weights);
	write_other_values(gecko);
	if (!gecko->has_timeline)
		write_entry(&gecko->json, "Timeline", "None: the samples have no times, so all stand at zero");
	else if (weighting->off_cpu)
		write_wait_help(gecko);
	write_heap_help(gecko);
	end_section(&gecko->json);
}

static void write_extra(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	json_begin_array(json_key(json, "extra"));
	if (profile->note_count || gecko->thinning_note) {
		begin_section(json, FIREFOX_NOTES_SECTION);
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
	if (gecko->label_sets.process_set_count) {
		begin_section(json, FIREFOX_LABELS_SECTION);
		write_label_entries(gecko);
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

static void write_value_info(struct json_writer *json, pc_value_info info)
{
	json_begin_object(json);
	json_bool(json_key(json, "isLevel"), info.flags & PC_VALUE_LEVEL);
	if (info.period) {
		json_integer(json_key(json, "period"), info.period);
		json_text(json_key(json, "periodName"), info.period_name);
		json_text(json_key(json, "periodUnit"), info.period_unit);
	}
	json_end_object(json);
}

// What import-gecko needs to get every value back. Viewers ignore it, and keep it when they save
// a part of the profile, so it must not refer to the rows of their tables.
static void write_own_facts(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	json_begin_object(json_key(json, "profcore"));
	json_text(json_key(json, "version"), gecko->host->version);
	json_bool(json_key(json, "timeline"), gecko->has_timeline);
	json_integer(json_key(json, "intervalNs"), (int64_t)profile->interval_ns);
	json_integer(json_key(json, "durationNs"), (int64_t)profile->duration_ns);
	json_integer(json_key(json, "defaultValue"), profile->default_value);
	json_integer(json_key(json, "weightValue"),
	             gecko->weighting.shown ? gecko->weighting.shown - profile->values : -1);
	WRITE_COLUMN(json, "valueNames", profile->value_count, json_text(json, profile->values[row].name));
	WRITE_COLUMN(json, "valueUnits", profile->value_count, json_text(json, profile->values[row].unit));
	WRITE_COLUMN(json, "valueInfos", profile->value_count,
	             write_value_info(json, pc_value_info_of(profile, (uint32_t)row)));
	WRITE_COLUMN(json, "noteKinds", profile->note_count,
	             json_text(json, pc_note_kind(profile, (uint32_t)row)));
	const struct text_table *sets = &gecko->label_sets.as_json;
	WRITE_COLUMN(json, "labelSets", sets->texts.count, json_raw(json, sets->texts.items[row]));
	json_end_object(json);
}

void write_meta(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	struct json_writer *json = &gecko->json;
	json_begin_object(json_key(json, "meta"));
	json_raw(json, "\"preprocessedProfileVersion\":70,\"version\":36,\"processType\":0,\"stackwalk\":1,"
	               "\"symbolicated\":true,\"sourceCodeIsNotOnSearchfox\":true");
	json_bool(json_key(json, "usesOnlyOneStackType"), !gecko->has_scripts);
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
		write_first_view(gecko);
	write_categories(gecko);
	json_raw(json_key(json, "markerSchema"), marker_schema);
	write_extra(gecko);
	write_own_facts(gecko);
	json_end_object(json);
}
