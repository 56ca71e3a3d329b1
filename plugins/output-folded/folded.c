// Folded stacks: one line for each, `root;...;leaf COUNT`, in the order of their names.
#include "base/text.h"
#include "calltree/calltree.h"
#include "calltree/measure.h"
#include <math.h>
#include <profcore/profcore.h>

// Turns amounts of a measure into the counts that are written.
struct counter {
	const pc_value_column *measure;
	double scale;   // 0 to write the amounts as they are
	double carried; // what rounding has left over, so that each subtree's sum is right to within one
};

// Whether the measure weighs the counted samples, as CPU time does, and not others such as allocations.
static bool is_weight_of(const pc_profile *profile, const pc_value_column *measure,
                         const pc_value_column *samples)
{
	for (uint32_t i = 0; i < profile->sample_count; i++)
		if (measure->amounts[i] && samples->amounts[i])
			return !measure_is_level(profile, measure);
	return false;
}

// Readers expect sample counts. Where periods differ, a count stands for the mean period.
static void prefer_samples(struct counter *counter, const pc_profile *profile)
{
	const pc_value_column *samples = measure_find(profile, PC_VALUE_SAMPLES);
	if (!samples || samples->total <= 0 || counter->measure->total <= 0 ||
	    !is_weight_of(profile, counter->measure, samples))
		return;
	if (measure_is_proportional(profile, counter->measure, samples))
		counter->measure = samples;
	else
		counter->scale = (double)samples->total / (double)counter->measure->total;
}

static void add_count(struct buffer *line, struct counter *counter, int64_t amount)
{
	if (counter->scale == 0) {
		buffer_format(line, " %" PRId64 "\n", amount);
		return;
	}
	counter->carried += (double)amount * counter->scale;
	double count = floor(counter->carried + 0.5);
	counter->carried -= count;
	if (count != 0)
		buffer_format(line, " %.0f\n", count);
}

struct folding {
	struct arena names;
	struct calltree tree;
	struct call_mapping mapping;
	struct counter counter;
	struct buffer line;
	uint32_t *path; // scratch: the nodes from a leaf up
	pc_writer *writer;
};

static void folding_deinit(struct folding *folding)
{
	arena_deinit(&folding->names);
	calltree_deinit(&folding->tree);
	call_mapping_deinit(&folding->mapping);
	buffer_deinit(&folding->line);
	free(folding->path);
}

static void write_line(struct folding *folding, const char *root, struct call_leaf leaf)
{
	struct buffer *line = &folding->line;
	buffer_cut(line, 0);
	if (root)
		buffer_format(line, "%s;", root);
	size_t depth = 0;
	for (uint32_t node = leaf.node; node != CALL_ROOT; node = folding->tree.nodes.items[node].parent)
		folding->path[depth++] = node;
	while (depth--) {
		buffer_add_text(line, calltree_function(&folding->tree, folding->path[depth])->name);
		if (depth)
			buffer_add_char(line, ';');
	}
	size_t bare_size = line->size;
	add_count(line, &folding->counter, leaf.amount);
	if (line->size > bare_size)
		folding->writer->write(folding->writer, line->data, line->size);
}

static void write_lines(struct folding *folding, const pc_profile *profile, bool by_thread)
{
	AUTO_FREE const char **roots = NEW_ARRAY(const char *, profile->thread_count);
	for (uint32_t i = 0; by_thread && i < profile->thread_count; i++) {
		SCOPED(buffer) label = {0};
		thread_add_label(&label, profile, i);
		roots[i] = folded_name(&folding->names, buffer_text(&label));
	}

	SCOPED(call_leaves) leaves = {0};
	call_leaves_init(&leaves, &folding->tree, &folding->mapping, folding->counter.measure->amounts,
	                 by_thread);
	vec_each (leaf, &leaves)
		write_line(folding, roots[leaf->thread], *leaf);
}

// A line has room for one number.
static void tell_what_is_left_out(const pc_host *host, const pc_profile *profile, const char *path)
{
	for (uint32_t i = 0; i < profile->value_count; i++) {
		const pc_value_column *value = &profile->values[i];
		if (i != profile->default_value && value->total && !text_equal(value->unit, "count"))
			host->log(host, PC_LOG_INFO, "%s leaves out %s; --value %s writes that instead", path,
			          text_equal(value->name, PC_VALUE_OFF_CPU) ? "off-CPU time" : value->name, value->name);
	}
}

// The endings by which flame graph tools color a frame.
static const char *annotation_of(const pc_profile *profile, uint32_t frame)
{
	static const char *const endings[][2] = {{PC_LANGUAGE_PYTHON, "_[p]"},
	                                         {PC_LANGUAGE_RUBY, "_[rb]"},
	                                         {PC_LANGUAGE_PHP, "_[php]"},
	                                         {PC_LANGUAGE_PERL, "_[pl]"}};
	const char *language = pc_frame_language(profile, frame);
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (text_equal(language, endings[i][0]))
			return endings[i][1];
	uint32_t category = profile->frames[frame].category;
	return category == PC_CATEGORY_KERNEL ? "_[k]" : language || category == PC_CATEGORY_JIT ? "_[j]" : "";
}

static void annotate(const char **names, struct arena *arena, const pc_profile *profile)
{
	AUTO_FREE const char **endings = NEW_ARRAY(const char *, profile->function_count);
	for (uint32_t i = 0; i < profile->frame_count; i++)
		for (uint32_t level = 0; level < profile->frames[i].line_count; level++)
			endings[profile->lines[profile->frames[i].first_line + level].function] =
				annotation_of(profile, i);
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (endings[i])
			names[i] = arena_format(arena, "%s%s", names[i], endings[i]);
}

static bool write_folded(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error)
{
	const pc_host *host = self;
	SCOPED(folding) folding = {.writer = writer, .counter.measure = measure_choose(host, profile, error)};
	if (!folding.counter.measure)
		return false;
	if (!host->option_text(host, "value", 0) && !host->option_text(host, "profcore.value", 0)) {
		if (!text_equal(folding.counter.measure->name, PC_VALUE_OFF_CPU))
			prefer_samples(&folding.counter, profile);
		tell_what_is_left_out(host, profile, writer->path);
	}

	AUTO_FREE const char **names = NEW_ARRAY(const char *, profile->function_count);
	for (uint32_t i = 0; i < profile->function_count; i++)
		names[i] = folded_name(&folding.names, profile->functions[i].name);
	if (host->option_number(host, "annotate"))
		annotate(names, &folding.names, profile);
	calltree_add(&folding.tree, profile, names, &folding.mapping);
	calltree_sort(&folding.tree, NULL);
	folding.path = NEW_ARRAY(uint32_t, folding.tree.nodes.count);
	write_lines(&folding, profile, host->option_number(host, "threads"));
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		MEASURE_OPTION,
		{.name = "threads",
	     .help = "Start each stack with a frame that names its thread",
	     .type = PC_OPTION_BOOL,
	     .default_value = "no"},
		{.name = "annotate",
	     .help = "End names in _[k] for the kernel, _[j] for JIT code, and _[p], _[rb], _[php] or _[pl] for "
	             "scripts",
	     .type = PC_OPTION_BOOL,
	     .default_value = "no"},
	};
	static const pc_output output = {.size = sizeof output, .write = write_folded};
	static const pc_interface interfaces[] = {{PC_OUTPUT, &output}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-folded",
		.summary = "Writes folded stacks, for flame graph tools",
		.interfaces = interfaces,
		.extensions = ".folded",
		PC_OPTIONS(options),
	};
	return &plugin;
}
