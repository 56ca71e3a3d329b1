#include "calltree/measure.h"

#include "base/text.h"
#include <errno.h>
#include <math.h>

const pc_value_column *measure_find(const pc_profile *profile, const char *name)
{
	for (uint32_t i = 0; i < profile->value_count; i++)
		if (text_equal(profile->values[i].name, name))
			return &profile->values[i];
	return NULL;
}

const pc_value_column *measure_choose(const pc_host *host, const pc_profile *profile, pc_error *error)
{
	const char *name = host->option_text(host, "value", 0);
	if (!name)
		return &profile->values[profile->default_value];
	const pc_value_column *measure = measure_find(profile, name);
	if (!measure) {
		SCOPED(buffer) names = {0};
		for (uint32_t i = 0; i < profile->value_count; i++)
			buffer_format(&names, "%s%s", i ? ", " : "", profile->values[i].name);
		error_set(error, "the profile has no value named %s; choose among %s", name, buffer_text(&names));
	}
	return measure;
}

bool measure_is_proportional(const pc_profile *profile, const pc_value_column *a, const pc_value_column *b)
{
	double ratio = (double)a->total / (double)b->total;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		double expected = ratio * (double)b->amounts[i];
		if (fabs((double)a->amounts[i] - expected) > 0.001 * fabs(expected))
			return false;
	}
	return true;
}

bool measure_is_level(const pc_profile *profile, const pc_value_column *measure)
{
	return pc_value_info_of(profile, (uint32_t)(measure - profile->values)).flags & PC_VALUE_LEVEL;
}

const char *measure_label(const pc_value_column *measure)
{
	if (text_equal(measure->name, PC_VALUE_CPU))
		return "CPU time";
	if (text_equal(measure->name, PC_VALUE_OFF_CPU))
		return "Off-CPU time";
	return text_equal(measure->name, PC_VALUE_SAMPLES) ? "Samples" : measure->name;
}

void thread_add_label(struct buffer *out, const pc_profile *profile, uint32_t thread)
{
	const pc_thread_row *row = &profile->threads[thread];
	const pc_process_row *process = &profile->processes[row->process];
	if (profile->process_count > 1 && (row->tid != process->pid || !text_equal(row->name, process->name)))
		buffer_format(out, "%s (%" PRIu64 ") / ", process->name, process->pid);
	buffer_format(out, "%s (%" PRIu64 ")", row->name, row->tid);
}

const char *label_text(pc_label_set_row labels, const char *key)
{
	for (uint64_t i = 0; i < labels.label_count; i++)
		if (text_equal(labels.labels[i].key, key))
			return labels.labels[i].text;
	return NULL;
}

const char *sample_label(const pc_profile *profile, const pc_sample_row *sample, const char *key)
{
	return sample->label_set == PC_NO_ROW ? NULL : label_text(profile->label_sets[sample->label_set], key);
}

char *folded_name(struct arena *arena, const char *name)
{
	SCOPED(buffer) text = {0};
	text_add_printable(&text, name);
	char *copy = arena_text(arena, buffer_text(&text));
	for (char *at = copy; (at = strchr(at, ';'));)
		*at = ':';
	return copy;
}

bool report_print(const struct buffer *text, pc_error *error)
{
	if (fwrite(buffer_text(text), 1, text->size, stdout) == text->size && fflush(stdout) == 0)
		return true;
	return errno == EPIPE || fail(error, "cannot write to standard output: %s", strerror(errno));
}

static void add_size(struct buffer *out, double bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	size_t unit = 0;
	for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1024;
	buffer_format(out, "%.*f %s", !unit || bytes >= 100 ? 0 : bytes >= 10 ? 1 : 2, bytes, units[unit]);
}

static void add_count(struct buffer *out, double count)
{
	char digits[32];
	snprintf(digits, sizeof digits, "%.0f", count);
	for (size_t i = 0, length = strlen(digits); i < length; i++) {
		if (i && (length - i) % 3 == 0)
			buffer_add_char(out, ',');
		buffer_add_char(out, digits[i]);
	}
}

struct amount_text amount_format(const char *unit, double amount)
{
	SCOPED(buffer) out = {0};
	if (amount < 0)
		buffer_add_char(&out, '-');
	if (amount != 0 && text_equal(unit, "nanoseconds"))
		text_add_duration(&out, fabs(amount));
	else if (text_equal(unit, "bytes"))
		add_size(&out, fabs(amount));
	else
		add_count(&out, fabs(amount));
	struct amount_text result;
	snprintf(result.text, sizeof result.text, "%s", buffer_text(&out));
	return result;
}

bool percent_option(const pc_host *host, const char *name, double *percent, pc_error *error)
{
	const char *text = host->option_text(host, name, 0);
	if (!text)
		return true;
	char *end;
	*percent = strtod(text, &end);
	if (end == text || (*end && !text_equal(end, "%")) || !isfinite(*percent) || *percent < 0)
		return fail(error, "%s is \"%s\", which is not a percentage; write one such as 5 or 0.5", name, text);
	return true;
}
