// Runs the steps, and copies what the remaining samples use into the ABI's tables.
#include "profile.h"

#include "base/words.h"

struct builder {
	struct profile *profile;
	struct map module_rows; // by id, plus one
	struct row_index function_index;
	uint32_t *frame_rows; // plus one
};

bool *window_used_nodes(const struct window *window)
{
	bool *used = NEW_ARRAY(bool, window->stacks.nodes.count);
	vec_each (sample, &window->samples)
		for (uint32_t node = sample->stack; node != PC_NO_ROW && !used[node];
		     node = window->stacks.nodes.items[node].parent)
			used[node] = true;
	return used;
}

static uint32_t module_row(struct builder *builder, const pc_module *about)
{
	if (!about)
		return PC_NO_ROW;
	struct map_slot *slot = map_insert(&builder->module_rows, about->id);
	if (!slot->number) {
		struct window *window = builder->profile->window;
		pc_module *copy = arena_copy(&window->arena, about, sizeof *about);
		const char **fields[] = {&copy->path,       &copy->name,     &copy->format,
		                         &copy->arch,       &copy->code_id,  &copy->debug_id,
		                         &copy->debug_path, &copy->file_key, &copy->root};
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			*fields[i] = window_text(window, *fields[i]);
		vec_push(&builder->profile->modules, copy);
		slot->number = builder->profile->modules.count;
	}
	return (uint32_t)slot->number - 1;
}

static uint32_t function_row(struct builder *builder, const pc_symbol *symbol, uint32_t module)
{
	struct profile *profile = builder->profile;
	uint64_t hash = hash_mix(hash_mix(module, (uintptr_t)symbol->name), (uintptr_t)symbol->file);
	struct row_search search = row_index_search(&builder->function_index, hash);
	uint32_t row;
	while (row_index_next(&builder->function_index, &search, &row)) {
		const pc_function_row *known = &profile->functions.items[row];
		if (known->name == symbol->name && known->file == symbol->file && known->module == module)
			return row;
	}
	row = (uint32_t)profile->functions.count;
	vec_push(&profile->functions, (pc_function_row){symbol->name, symbol->linkage_name, symbol->file,
	                                                symbol->function_line, module});
	row_index_add(&builder->function_index, hash, row);
	return row;
}

static uint32_t frame_row(struct builder *builder, uint32_t frame)
{
	struct profile *profile = builder->profile;
	if (builder->frame_rows[frame])
		return builder->frame_rows[frame] - 1;
	const struct named_frame *named = &profile->named[frame];
	const pc_location *location = &named->location;
	pc_frame_row row = {
		.address = location->rel_addr,
		.function_start = location->function_size ? location->function_start : 0,
		.function_size = location->function_size,
		.module = module_row(builder, location->module),
		.first_line = (uint32_t)profile->lines.count,
		.line_count = location->symbol_count,
		.category = (uint16_t)location->category,
		.flags = (location->flags & PC_LOCATION_HAS_ADDRESS ? PC_FRAME_HAS_ADDRESS : 0) |
	             (named->is_unnamed ? PC_FRAME_UNNAMED : 0),
	};
	for (size_t i = location->symbol_count; i--;)
		vec_push(&profile->lines, (pc_line_row){function_row(builder, &location->symbols[i], row.module),
		                                        location->symbols[i].line});
	vec_push(&profile->frames, row);
	vec_push(&profile->frame_languages, location->language);
	builder->frame_rows[frame] = (uint32_t)profile->frames.count;
	return builder->frame_rows[frame] - 1;
}

// The module that is named like a process, the first such; a thread's name may be cut short.
static const pc_module *main_module(const struct profile *profile, const bool *used)
{
	const struct stacks *stacks = &profile->window->stacks;
	for (size_t i = 0; i < MIN(profile->processes.count, 8); i++) {
		AUTO_FREE char *name =
			text_copy_n(profile->processes.items[i].name, strcspn(profile->processes.items[i].name, " "));
		for (size_t node = 0; node < stacks->nodes.count; node++) {
			const pc_module *module =
				used[node] ? profile->named[stacks->nodes.items[node].frame].location.module : NULL;
			if (module && *name && text_starts_with(module->name, name))
				return module;
		}
	}
	return NULL;
}

static void add_stacks(struct profile *profile)
{
	struct window *window = profile->window;
	const struct stacks *stacks = &window->stacks;
	struct builder builder = {profile, .frame_rows = NEW_ARRAY(uint32_t, stacks->frames.count)};
	AUTO_FREE bool *used = window_used_nodes(window);
	AUTO_FREE uint32_t *rows = NEW_ARRAY(uint32_t, stacks->nodes.count);
	module_row(&builder, main_module(profile, used));
	for (size_t node = 0; node < stacks->nodes.count; node++) {
		pc_stack_row old = stacks->nodes.items[node];
		rows[node] = (uint32_t)profile->stacks.count;
		if (used[node])
			vec_push(&profile->stacks, (pc_stack_row){old.parent == PC_NO_ROW ? PC_NO_ROW : rows[old.parent],
			                                          frame_row(&builder, old.frame)});
	}
	vec_each (sample, &window->samples)
		sample->stack = rows[sample->stack];
	map_deinit(&builder.module_rows);
	row_index_deinit(&builder.function_index);
	free(builder.frame_rows);
}

static void add_values(struct profile *profile)
{
	struct window *window = profile->window;
	struct column *columns = window->columns.items;
	const struct record_plan *recording = profile->maker->recording;
	bool is_empty = true;
	vec_each (column, &window->columns)
		is_empty &= !column->is_present;
	// A recording has the same columns whether or not its target was ever on a CPU.
	if (is_empty || (recording && !columns[COLUMN_SAMPLES].is_present))
		columns[COLUMN_SAMPLES].is_present = columns[COLUMN_CPU].is_present = true;
	columns[COLUMN_OFF_CPU].is_present |= recording && recording->has_off_cpu;
	vec_each (column, &window->columns) {
		if (!column->is_present)
			continue;
		vec_resize(&column->amounts, window->samples.count);
		if (!column->name)
			continue;
		int64_t total = 0;
		vec_each (amount, &column->amounts)
			total = add_saturating(total, *amount);
		if (total == INT64_MAX)
			window_add_note(
				window, "the total of %s is too large to be kept, so it is too low; scale the weights down",
				column->name);
		vec_push(&profile->values,
		         (pc_value_column){column->name, column->unit, column->amounts.items, total});
		vec_push(&profile->value_infos, column->info);
	}
}

static uint32_t find_value(const struct profile *profile, const char *name)
{
	for (uint32_t i = 0; name && i < profile->values.count; i++)
		if (names_match(profile->values.items[i].name, name))
			return i;
	return PC_NO_ROW;
}

static uint32_t default_value(struct profile *profile)
{
	struct window *window = profile->window;
	const char *chosen = profile->plan->value;
	const char *own =
		window->columns.count > FIRST_OWN_COLUMN ? window->columns.items[FIRST_OWN_COLUMN].name : NULL;
	uint32_t cpu = find_value(profile, PC_VALUE_CPU);
	bool has_cpu_time = cpu != PC_NO_ROW && profile->values.items[cpu].total;
	const char *preferred[] = {chosen, window->facts.default_value, has_cpu_time ? PC_VALUE_CPU : own,
	                           PC_VALUE_CPU};
	uint32_t column = PC_NO_ROW;
	for (size_t i = 0; i < COUNT_OF(preferred) && column == PC_NO_ROW; i++)
		column = find_value(profile, preferred[i]);
	column = column == PC_NO_ROW ? 0 : column;
	if (chosen && find_value(profile, chosen) == PC_NO_ROW)
		window_add_note(window, "there is no value named %s, so %s is shown", chosen,
		                profile->values.items[column].name);
	return column;
}

static const char *title_of(struct profile *profile)
{
	const char *chosen = profile->plan->title;
	if (chosen || profile->window->facts.title)
		return chosen ? window_text(profile->window, chosen) : profile->window->facts.title;
	return profile->processes.count ? profile->processes.items[0].name : "profile";
}

#define SET_TABLE(table, rows, count_field, vec) \
	((table)->rows = (vec).items, (table)->count_field = (uint32_t)(vec).count)

static void fill_table(struct profile *profile)
{
	struct window *window = profile->window;
	pc_profile *table = &profile->table;
	*table = (pc_profile){
		.size = sizeof *table,
		.flags = window->has_timeline ? PC_PROFILE_TIMELINE : 0,
		.title = title_of(profile),
		.unix_time_ns = window->facts.unix_time_ns,
		.duration_ns = window->facts.duration_ns,
		.interval_ns = window->facts.interval_ns,
		.default_value = default_value(profile),
		.frame_languages = profile->frame_languages.items,
		.value_infos = profile->value_infos.items,
		.process_labels = profile->process_labels.items,
		.sample_held_addresses = window->columns.items[COLUMN_HELD_ADDRESS].amounts.items,
		.sample_held_ns = window->columns.items[COLUMN_HELD_NS].amounts.items,
	};
	vec_each (loss, &window->losses)
		table->lost_count += loss->count;
	SET_TABLE(table, modules, module_count, profile->modules);
	SET_TABLE(table, functions, function_count, profile->functions);
	SET_TABLE(table, lines, line_count, profile->lines);
	SET_TABLE(table, frames, frame_count, profile->frames);
	SET_TABLE(table, stacks, stack_count, profile->stacks);
	SET_TABLE(table, processes, process_count, profile->processes);
	SET_TABLE(table, threads, thread_count, profile->threads);
	SET_TABLE(table, values, value_count, profile->values);
	SET_TABLE(table, counters, counter_count, profile->counters);
	SET_TABLE(table, label_sets, label_set_count, window->label_sets);
	SET_TABLE(table, samples, sample_count, window->samples);
	SET_TABLE(table, markers, marker_count, window->markers);
	SET_TABLE(table, metadata, metadata_count, window->facts.metadata);
}

struct profile *profile_create(const struct profile_maker *maker, struct window *window)
{
	struct profile *profile = NEW(struct profile);
	*profile = (struct profile){.maker = maker, .plan = maker->plan, .window = window};
	bool had_samples = window->samples.count;
	profile_place_jit(profile);
	profile_add_threads(profile);
	profile_name_frames(profile);
	profile_filter(profile);
	profile->was_emptied = had_samples && !window->samples.count;
	add_stacks(profile);
	add_values(profile);
	fill_table(profile);
	profile_add_notes(profile);
	log_clear_progress(maker->log);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	free(profile->named);
	vec_deinit(&profile->processes);
	vec_deinit(&profile->threads);
	vec_deinit(&profile->modules);
	vec_deinit(&profile->functions);
	vec_deinit(&profile->lines);
	vec_deinit(&profile->frames);
	vec_deinit(&profile->stacks);
	vec_deinit(&profile->values);
	vec_deinit(&profile->counters);
	vec_deinit(&profile->frame_languages);
	vec_deinit(&profile->value_infos);
	vec_deinit(&profile->process_labels);
	window_destroy(profile->window);
	free(profile);
}
