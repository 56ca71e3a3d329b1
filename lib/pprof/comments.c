#include "comments.h"

#include "roundtrip/roundtrip.h"

#define WRITER "profcore: "
#define TITLE "title: "
#define NOTE "note: "
#define NOTE_KIND "# kind of the next note: "
#define PROCESS_KEY "# process label: "
#define LEVEL "# level: "
#define PERIOD "# period: " // then the amount, its name, its unit and the value's name, between spaces

static void add(struct comments *comments, const char *key, const char *value)
{
	vec_push(&comments->texts, arena_format(&comments->arena, "%s%s", key, value));
}

static void add_process_keys(struct comments *comments, const pc_profile *profile)
{
	SCOPED(text_table) keys = {0};
	for (uint32_t process = 0; process < profile->process_count; process++) {
		pc_label_set_row set = pc_process_labels(profile, process);
		for (uint64_t i = 0; i < set.label_count; i++)
			text_table_add(&keys, set.labels[i].key);
	}
	vec_each (key, &keys.texts)
		add(comments, PROCESS_KEY, *key);
}

void comments_init(struct comments *comments, const pc_host *host, const pc_profile *profile)
{
	*comments = (struct comments){0};
	struct arena *arena = &comments->arena;
	add(comments, WRITER, host->version);
	add(comments, TITLE, profile->title);
	for (uint32_t i = 0; i < profile->metadata_count; i++)
		add(comments, arena_format(arena, "%s: ", profile->metadata[i].key), profile->metadata[i].value);
	for (uint32_t i = 0; i < profile->note_count; i++) {
		if (pc_note_kind(profile, i))
			add(comments, NOTE_KIND, pc_note_kind(profile, i));
		add(comments, NOTE, profile->notes[i]);
	}
	for (uint32_t i = 0; i < profile->value_count; i++) {
		pc_value_info info = pc_value_info_of(profile, i);
		if (info.flags & PC_VALUE_LEVEL)
			add(comments, LEVEL, profile->values[i].name);
		if (info.period > 0 && info.period_name && info.period_unit)
			add(comments,
			    arena_format(arena, PERIOD "%" PRId64 " %s %s ", info.period, info.period_name,
			                 info.period_unit),
			    profile->values[i].name);
	}
	add_process_keys(comments, profile);
}

void comments_deinit(struct comments *comments)
{
	vec_deinit(&comments->texts);
	arena_deinit(&comments->arena);
}

static bool take_own(struct comment_reader *reader, const char *comment)
{
	const char *value;
	if ((value = text_after(comment, TITLE))) {
		reader->title = value;
	} else if ((value = text_after(comment, NOTE))) {
		emit_stored_note(reader->sink, reader->note_kind, value);
		reader->note_kind = NULL;
	} else if ((value = text_after(comment, NOTE_KIND))) {
		reader->note_kind = value;
	} else if ((value = text_after(comment, PROCESS_KEY))) {
		text_table_add(&reader->process_keys, value);
	} else if ((value = text_after(comment, LEVEL))) {
		vec_push(&reader->levels, value);
	} else if ((value = text_after(comment, PERIOD))) {
		vec_push(&reader->periods, value);
	}
	return value;
}

void comment_reader_take(struct comment_reader *reader, const char *comment)
{
	if (text_starts_with(comment, WRITER)) {
		reader->is_own = true;
		return;
	}
	if (reader->is_own && take_own(reader, comment))
		return;
	const char *colon = reader->is_own ? strstr(comment, ": ") : NULL;
	AUTO_FREE char *key = colon ? text_copy_n(comment, (size_t)(colon - comment))
	                            : text_format("comment %zu", ++reader->plain_count);
	pc_metadata_event event = {PC_EVENT(pc_metadata_event, PC_EVENT_METADATA, 0), key,
	                           colon ? colon + 2 : comment};
	reader->sink->emit(reader->sink, &event.header);
}

static const char *take_word(const char **text, struct arena *arena)
{
	const char *word = arena_text_n(arena, *text, strcspn(*text, " "));
	*text += strlen(word);
	*text += **text == ' ';
	return word;
}

static pc_value_info own_info(const struct comment_reader *reader, const char *name, struct arena *arena)
{
	pc_value_info info = {0};
	vec_each (entry, &reader->periods) {
		const char *rest = *entry, *amount = take_word(&rest, arena), *period_name = take_word(&rest, arena);
		const char *period_unit = take_word(&rest, arena);
		uint64_t period;
		if (text_equal(rest, name) && text_to_number(amount, 10, &period) && period <= INT64_MAX)
			info = (pc_value_info){0, (int64_t)period, period_name, period_unit};
	}
	vec_each (level, &reader->levels)
		info.flags |= text_equal(*level, name) ? PC_VALUE_LEVEL : 0;
	return info;
}

void comment_reader_describe(struct comment_reader *reader, const char *name, const char *unit,
                             pc_value_info period)
{
	SCOPED(arena) arena = {0};
	pc_value_event event = {PC_EVENT(pc_value_event, PC_EVENT_VALUE, 0), name, unit};
	if (reader->is_own)
		event.info = own_info(reader, name, &arena);
	else if (period.period > 0 && text_equal(period.period_unit, "bytes"))
		event.info = period;
	// By Go's custom.
	if (text_starts_with(name, "inuse_"))
		event.info.flags |= PC_VALUE_LEVEL;
	if (event.info.flags || event.info.period)
		reader->sink->emit(reader->sink, &event.header);
}

void comment_reader_deinit(struct comment_reader *reader)
{
	text_table_deinit(&reader->process_keys);
	vec_deinit(&reader->levels);
	vec_deinit(&reader->periods);
}
