#include "parts.h"

#include "base/hash.h"
#include "base/text.h"

// Pyroscope's default limit.
#define MAX_SAMPLES 16000

struct cutter {
	const pc_host *host;
	part_fn *take;
	void *context;
	const char *service;
};

// Pyroscope files a whole upload by the names of its values, so each family of them goes alone.
static const char *family_of(const pc_value_column *value)
{
	if (value_is_of_heap(value))
		return "memory";
	if (text_equal(value->name, "contentions") || text_equal(value->name, "delay"))
		return "block";
	static const char *const alone[] = {PC_VALUE_OFF_CPU, "wall", "delay_caused", "goroutines", "peak_space"};
	for (size_t i = 0; i < COUNT_OF(alone); i++)
		if (text_equal(value->name, alone[i]))
			return alone[i];
	return "process_cpu";
}

static const char *with_underscores(const char *name, struct arena *arena)
{
	char *copy = arena_text(arena, name);
	for (char *at = copy; (at = strpbrk(at, "-."));)
		*at = '_';
	return copy;
}

static void take_part(void *context, const pc_profile *part, struct buffer body)
{
	struct cutter *cutter = context;
	cutter->take(cutter->context, cutter->service, part, body);
}

static bool render_family(struct cutter *cutter, const pc_profile *profile, const char *family,
                          const bool *keeps_process, pc_error *error)
{
	SCOPED(arena) arena = {0};
	bool *keeps_value = arena_alloc(&arena, profile->value_count, sizeof *keeps_value);
	for (uint32_t i = 0; i < profile->value_count; i++)
		keeps_value[i] = text_equal(family_of(&profile->values[i]), family);
	pc_profile view = view_select(profile, keeps_value, keeps_process, &arena);
	// A name with "cpu" in it would be filed as CPU time, and one with "-" refused.
	for (pc_value_column *value = (pc_value_column *)view.values; value < view.values + view.value_count;
	     value++)
		value->name =
			text_equal(value->name, PC_VALUE_OFF_CPU) ? "wait" : with_underscores(value->name, &arena);
	// It takes uploads with equal labels and times for copies of one, hence the step.
	size_t most_bytes = (size_t)cutter->host->option_number(cutter->host, "part_size");
	return view_cut(
		(struct view_cutter){cutter->host, ".pb", MAX_SAMPLES, most_bytes, NS_PER_MS, take_part, cutter},
		view, error);
}

// Gives each process's service, or "", and leaves `view` its other labels, under names that Pyroscope takes.
static const char **take_services(pc_profile *view, struct arena *arena)
{
	const char **services = arena_alloc(arena, view->process_count, sizeof *services);
	pc_label_set_row *sets = arena_alloc(arena, view->process_count, sizeof *sets);
	for (uint32_t process = 0; process < view->process_count; process++) {
		pc_label_set_row set = pc_process_labels(view, process);
		pc_label *labels = arena_alloc(arena, set.label_count, sizeof *labels);
		services[process] = "";
		sets[process].labels = labels;
		for (const pc_label *label = set.labels; set.label_count--; label++) {
			if (label->text && text_equal(label->key, "service.name")) {
				services[process] = label->text;
				continue;
			}
			pc_label *copy = &labels[sets[process].label_count++];
			*copy = *label;
			copy->key = with_underscores(label->key, arena);
		}
	}
	view->process_labels = sets;
	return services;
}

bool profile_render_parts(const pc_host *host, const pc_profile *profile, part_fn *take, void *context,
                          pc_error *error)
{
	SCOPED(arena) arena = {0};
	SCOPED(text_table) names = {0};
	SCOPED(text_table) families = {0};
	pc_profile view = *profile;
	const char **services = take_services(&view, &arena);
	// A service that the user names takes every process.
	bool is_one = host->option_text(host, "service", 0);
	for (uint32_t i = 0; i < view.process_count; i++)
		services[i] = text_table_intern(&names, is_one ? "" : services[i]);
	for (uint32_t i = 0; i < view.value_count; i++)
		text_table_add(&families, family_of(&view.values[i]));
	bool *keeps_process = arena_alloc(&arena, view.process_count, sizeof *keeps_process);
	vec_each (name, &names.texts) {
		struct cutter cutter = {host, take, context, **name ? *name : NULL};
		for (uint32_t i = 0; i < view.process_count; i++)
			keeps_process[i] = services[i] == *name;
		vec_each (family, &families.texts)
			if (!render_family(&cutter, &view, *family, keeps_process, error))
				return false;
	}
	return true;
}
