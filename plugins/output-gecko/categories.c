// The colours of frames: what kind of code they are, which language, or which kind of wait.
#include "base/text.h"
#include "calltree/functions.h"
#include "gecko.h"

#define MAX_LANGUAGES 200 // the viewer keeps a category in a byte

static const struct {
	const char *name, *color;
} categories[CATEGORY_FIRST_LANGUAGE] = {
	[PC_CATEGORY_USER] = {"User", "yellow"},       [PC_CATEGORY_KERNEL] = {"Kernel", "orange"},
	[PC_CATEGORY_JIT] = {"JIT", "green"},          [PC_CATEGORY_OTHER] = {"Other", "grey"},
	[CATEGORY_BLOCKED] = {"Blocked", "blue"},      [CATEGORY_PREEMPTED] = {"Preempted", "purple"},
	[CATEGORY_WAITING] = {"Waiting", "lightblue"}, [CATEGORY_BLANK] = {"No samples", "transparent"},
};

static const char *const language_colors[] = {"magenta", "brown", "lightred", "red"};

void languages_collect(struct gecko *gecko)
{
	const pc_profile *profile = gecko->profile;
	for (uint32_t i = 0; i < profile->frame_count; i++) {
		if (pc_frame_language(profile, i))
			text_table_add(&gecko->languages, pc_frame_language(profile, i));
		gecko->has_scripts |= is_script(gecko, i);
	}
}

// Where no frame has a language, generated code is the nearest thing to a script.
bool is_script(const struct gecko *gecko, uint32_t frame)
{
	const pc_frame_row *row = &gecko->profile->frames[frame];
	if (gecko->languages.texts.count)
		return pc_frame_language(gecko->profile, frame);
	return row->category == PC_CATEGORY_JIT && !(row->flags & PC_FRAME_UNNAMED);
}

uint32_t frame_category(struct gecko *gecko, uint32_t frame)
{
	const pc_profile *profile = gecko->profile;
	const pc_frame_row *row = &profile->frames[frame];
	const char *language = pc_frame_language(profile, frame);
	if (language && text_table_add(&gecko->languages, language) < MAX_LANGUAGES)
		return CATEGORY_FIRST_LANGUAGE + text_table_add(&gecko->languages, language);
	if (row->category < PC_CATEGORY_OTHER)
		return row->category;
	const char *name = profile->functions[profile->lines[row->first_line].function].name;
	return text_equal(name, "[preempted]") ? CATEGORY_PREEMPTED : PC_CATEGORY_OTHER;
}

static void begin_category(struct json_writer *json, const char *name, const char *color)
{
	json_begin_object(json);
	json_text(json_key(json, "name"), name);
	json_text(json_key(json, "color"), color);
}

void write_categories(struct gecko *gecko)
{
	struct json_writer *json = &gecko->json;
	json_begin_array(json_key(json, "categories"));
	for (size_t i = 0; i < COUNT_OF(categories); i++) {
		begin_category(json, categories[i].name, categories[i].color);
		json_raw(json_key(json, "subcategories"), "[\"Other\"]");
		json_end_object(json);
	}
	for (size_t i = 0; i < MIN(gecko->languages.texts.count, MAX_LANGUAGES); i++) {
		const char *language = gecko->languages.texts.items[i];
		begin_category(json, language_label(language), language_colors[i % COUNT_OF(language_colors)]);
		// One for each pc_category.
		json_raw(json_key(json, "subcategories"), "[\"Other\",\"Kernel\",\"JIT\",\"Label\"]");
		json_text(json_key(json, "profcoreLanguage"), language);
		json_end_object(json);
	}
	json_end_array(json);
}
