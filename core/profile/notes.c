#include "profile.h"

#include "base/words.h"

static void drop_notes(struct window *window, const char *kinds)
{
	size_t kept_count = 0;
	for (size_t i = 0; i < window->notes.count; i++) {
		const char *kind = window->note_kinds.items[i];
		if (kind && words_contain(kinds, kind))
			continue;
		window->notes.items[kept_count] = window->notes.items[i];
		window->note_kinds.items[kept_count++] = kind;
	}
	window->notes.count = window->note_kinds.count = kept_count;
}

static void show_notes(struct profile *profile)
{
	profile->table.notes = profile->window->notes.items;
	profile->table.note_kinds = profile->window->note_kinds.items;
	profile->table.note_count = (uint32_t)profile->window->notes.count;
}

static void add_note(void *context, const char *kind, const char *text)
{
	struct profile *profile = context;
	if (text)
		window_keep_note(profile->window, kind, text);
	show_notes(profile);
}

void profile_add_notes(struct profile *profile)
{
	struct window *window = profile->window;
	// Files bring the notes that were made for them. What a live plugin says is as true as ever.
	vec_each (inspector, profile->maker->inspectors)
		if (instance_try_start(*inspector) && !profile->maker->recording)
			drop_notes(window, (*inspector)->call->inspector.kinds);
	vec_each (loss, &window->losses) {
		AUTO_FREE char *text = text_format("%" PRIu64 " sample%s lost: %s", loss->count,
		                                   loss->count == 1 ? " was" : "s were", loss->reason);
		window_keep_note(window, PC_NOTE_LOST, text);
	}
	show_notes(profile);
	vec_each (inspector, profile->maker->inspectors)
		if (instance_try_start(*inspector))
			(*inspector)->call->inspector.inspect((*inspector)->self, &profile->table, add_note, profile);
	if (profile->was_emptied)
		add_note(profile, NULL, filter_advice(profile->plan));
	if (mapped_file_shrank())
		add_note(profile, NULL,
		         "a binary shrank while it was being read, so some of its names may be missing");
}
