#include "views.h"

#include "os/thread.h"
#include "stream/writer.h"

static void select_values(pc_profile *view, const pc_profile *profile, const bool *keeps_value,
                          struct arena *arena)
{
	pc_value_column *values = arena_alloc(arena, profile->value_count, sizeof *values);
	pc_value_info *infos = arena_alloc(arena, profile->value_count, sizeof *infos);
	view->values = values;
	view->value_infos = infos;
	view->value_count = view->default_value = 0;
	for (uint32_t i = 0; i < profile->value_count; i++) {
		if (keeps_value && !keeps_value[i])
			continue;
		view->default_value = i == profile->default_value ? view->value_count : view->default_value;
		infos[view->value_count] = pc_value_info_of(profile, i);
		values[view->value_count++] = profile->values[i];
	}
}

pc_profile view_select(const pc_profile *profile, const bool *keeps_value, const bool *keeps_process,
                       struct arena *arena)
{
	pc_profile view = *profile;
	view.sample_held_addresses = view.sample_held_ns = NULL;
	select_values(&view, profile, keeps_value, arena);
	AUTO_FREE uint32_t *kept = NEW_ARRAY(uint32_t, profile->sample_count);
	view.sample_count = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		bool has_weight = false;
		for (uint32_t value = 0; value < view.value_count; value++)
			has_weight |= view.values[value].amounts[i] != 0;
		if (has_weight &&
		    (!keeps_process || keeps_process[profile->threads[profile->samples[i].thread].process]))
			kept[view.sample_count++] = i;
	}
	pc_sample_row *samples = arena_alloc(arena, view.sample_count, sizeof *samples);
	view.samples = samples;
	for (uint32_t i = 0; i < view.sample_count; i++)
		samples[i] = profile->samples[kept[i]];
	for (uint32_t value = 0; value < view.value_count; value++) {
		pc_value_column *column = (pc_value_column *)&view.values[value]; // the arena's
		int64_t *amounts = arena_alloc(arena, view.sample_count, sizeof *amounts);
		column->total = 0;
		for (uint32_t i = 0; i < view.sample_count; i++)
			column->total = add_saturating(column->total, amounts[i] = column->amounts[kept[i]]);
		column->amounts = amounts;
	}
	return view;
}

static void collect(void *buffer, const void *bytes, size_t length)
{
	buffer_add(buffer, bytes, length);
}

bool view_render(const pc_host *host, const pc_profile *view, const char *extension, struct buffer *out,
                 pc_error *error)
{
	const pc_run_service *run = pc_service(host, PC_RUN_SERVICE);
	return run->render(host, view, sizeof *view, extension, collect, out, error);
}

bool value_is_of_heap(const pc_value_column *value)
{
	return text_starts_with(value->name, "alloc_") || text_starts_with(value->name, "inuse_");
}

static pc_profile slice(const pc_profile *profile, uint32_t first, uint32_t count, struct arena *arena)
{
	pc_profile part = *profile;
	pc_value_column *values = arena_copy(arena, profile->values, profile->value_count * sizeof *values);
	for (uint32_t i = 0; i < profile->value_count; i++)
		values[i].amounts += first;
	part.values = values;
	part.samples += first;
	part.sample_count = count;
	return part;
}

static struct buffer gzipped(const struct buffer *bytes)
{
	struct buffer out = {0};
	SCOPED(writer) writer = {0};
	writer_init_buffer(&writer, ".gz", &out);
	writer.table.write(&writer.table, bytes->data, bytes->size);
	pc_error ignored; // a buffer takes everything
	writer_finish(&writer, &ignored);
	return out;
}

static bool render_halving(struct view_cutter *cutter, const pc_profile *view, pc_error *error)
{
	if (view->sample_count <= cutter->most_samples) {
		pc_profile part = *view;
		part.unix_time_ns += cutter->part_count * cutter->step_ns;
		SCOPED(buffer) bytes = {0};
		if (!view_render(cutter->host, &part, cutter->extension, &bytes, error))
			return false;
		if (bytes.size <= cutter->most_bytes || part.sample_count == 1) {
			cutter->part_count++;
			cutter->take(cutter->context, &part, gzipped(&bytes));
			return true;
		}
	}
	SCOPED(arena) arena = {0};
	uint32_t half = view->sample_count / 2;
	pc_profile first = slice(view, 0, half, &arena),
			   second = slice(view, half, view->sample_count - half, &arena);
	return render_halving(cutter, &first, error) && render_halving(cutter, &second, error);
}

bool view_cut(struct view_cutter cutter, pc_profile view, pc_error *error)
{
	if (!view.unix_time_ns)
		view.unix_time_ns = clock_unix_ns() - view.duration_ns;
	return !view.sample_count || render_halving(&cutter, &view, error);
}
