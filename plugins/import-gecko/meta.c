// The member "meta".
#include "parser.h"
#include "roundtrip/firefox.h"

#define MAX_LABELS 256 // of one set

// Two texts of an object, such as the label and the value of an entry of meta.extra.
static pc_metadata_row read_pair(struct parser *parser, const char *first, const char *second)
{
	pc_metadata_row pair = {0};
	each_key (key, parser) {
		if (text_equal(key, first))
			pair.key = read_text(parser);
		else if (text_equal(key, second))
			pair.value = read_text(parser);
		else
			json_skip(&parser->json);
	}
	return pair;
}

static void add_metadata(struct parser *parser, const char *key, const char *value)
{
	if (key && value)
		vec_push(&parser->document->metadata, (pc_metadata_row){key, value});
}

static void read_extra_section(struct parser *parser)
{
	const char *label = NULL;
	each_key (key, parser) {
		if (text_equal(key, "label")) {
			label = read_text(parser);
		} else if (text_equal(key, "entries") && !text_equal(label, FIREFOX_HELP_SECTION) &&
		           !text_equal(label, FIREFOX_LABELS_SECTION)) {
			each_item (parser) {
				pc_metadata_row entry = read_pair(parser, "label", "value");
				if (entry.value && text_equal(label, FIREFOX_NOTES_SECTION))
					vec_push(&parser->document->notes, entry.value);
				else
					add_metadata(parser, entry.key, entry.value);
			}
		} else {
			json_skip(&parser->json);
		}
	}
}

static void read_marker_schema(struct parser *parser)
{
	const char *name = NULL;
	struct texts keys = {0};
	each_key (key, parser) {
		if (text_equal(key, "name")) {
			name = read_text(parser);
		} else if (text_equal(key, "fields") || text_equal(key, "data")) {
			each_item (parser) {
				pc_metadata_row field = read_pair(parser, "key", "format");
				if (text_equal(field.value, "unique-string"))
					vec_push(&keys, field.key);
			}
		} else {
			json_skip(&parser->json);
		}
	}
	vec_each (key, &keys)
		map_insert(&parser->document->string_fields, field_key(name, *key));
	vec_deinit(&keys);
}

static pc_value_info read_value_info(struct parser *parser)
{
	pc_value_info info = {0};
	each_key (key, parser) {
		if (text_equal(key, "isLevel"))
			info.flags = read_bool(parser) ? PC_VALUE_LEVEL : 0;
		else if (text_equal(key, "period"))
			info.period = read_fixed(parser, 0);
		else if (text_equal(key, "periodName"))
			info.period_name = read_text(parser);
		else if (text_equal(key, "periodUnit"))
			info.period_unit = read_text(parser);
		else
			json_skip(&parser->json);
	}
	info.period = MAX(info.period, 0);
	return info;
}

static pc_label read_label(struct parser *parser)
{
	pc_label label = {0};
	each_key (key, parser) {
		if (text_equal(key, "key"))
			label.key = read_text(parser);
		else if (text_equal(key, "text"))
			label.text = read_text(parser);
		else if (text_equal(key, "number"))
			label.number = read_fixed(parser, 0);
		else if (text_equal(key, "unit"))
			label.unit = read_text(parser);
		else
			json_skip(&parser->json);
	}
	return label;
}

static void read_label_set(struct parser *parser, struct own_facts *own)
{
	size_t first = own->labels.count;
	each_item (parser) {
		pc_label label = read_label(parser);
		if (label.key && own->labels.count - first < MAX_LABELS)
			vec_push(&own->labels, label);
	}
	vec_push(&own->label_set_ends, own->labels.count);
}

static void read_category(struct parser *parser)
{
	pc_metadata_row category = read_pair(parser, "name", "profcoreLanguage");
	vec_push(&parser->document->categories, category.key);
	vec_push(&parser->document->category_languages, category.value);
}

static void read_own_facts(struct parser *parser, struct own_facts *own)
{
	own->is_present = true;
	own->first_added_frame = ABSENT;
	each_key (key, parser) {
		if (text_equal(key, "timeline"))
			own->has_timeline = read_bool(parser);
		else if (text_equal(key, "intervalNs"))
			own->interval_ns = read_fixed(parser, 0);
		else if (text_equal(key, "durationNs"))
			own->duration_ns = read_fixed(parser, 0);
		else if (text_equal(key, "firstAddedFrame"))
			own->first_added_frame = read_fixed(parser, 0);
		else if (text_equal(key, "defaultValue"))
			own->default_value = read_fixed(parser, 0);
		else if (text_equal(key, "weightValue"))
			own->weight_value = read_fixed(parser, 0);
		else if (text_equal(key, "valueNames"))
			read_texts(parser, &own->value_names);
		else if (text_equal(key, "valueUnits"))
			read_texts(parser, &own->value_units);
		else if (text_equal(key, "valueInfos"))
			each_item (parser)
				vec_push(&own->value_infos, read_value_info(parser));
		else if (text_equal(key, "noteKinds"))
			read_texts(parser, &own->note_kinds);
		else if (text_equal(key, "labelSets"))
			each_item (parser)
				read_label_set(parser, own);
		else
			json_skip(&parser->json);
	}
}

void read_meta(struct parser *parser)
{
	struct document *document = parser->document;
	each_key (key, parser) {
		if (text_equal(key, "preprocessedProfileVersion"))
			document->version = read_fixed(parser, 0);
		else if (text_equal(key, "interval"))
			document->interval_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "startTime"))
			document->unix_time_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "profilingStartTime"))
			document->start_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "profilingEndTime"))
			document->end_ns = read_fixed(parser, MS_DECIMALS);
		else if (text_equal(key, "product"))
			document->product = read_text(parser);
		else if (text_equal(key, "arguments"))
			add_metadata(parser, PC_META_COMMAND, read_text(parser));
		else if (text_equal(key, "oscpu"))
			add_metadata(parser, PC_META_OS, read_text(parser));
		else if (text_equal(key, "CPUName"))
			add_metadata(parser, PC_META_CPU, read_text(parser));
		else if (text_equal(key, "profcore"))
			read_own_facts(parser, &document->own);
		else if (text_equal(key, "categories"))
			each_item (parser)
				read_category(parser);
		else if (text_equal(key, "markerSchema"))
			each_item (parser)
				read_marker_schema(parser);
		else if (text_equal(key, "extra"))
			each_item (parser)
				read_extra_section(parser);
		else
			json_skip(&parser->json);
	}
}
