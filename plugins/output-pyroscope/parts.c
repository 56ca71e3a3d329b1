#include "parts.h"

#include "base/text.h"
#include "os/thread.h"
#define ZLIB_CONST
#include <zlib.h>

// Pyroscope's default limits.
#define MAX_SAMPLES 16000
#define MAX_SIZE (4 << 20)

struct cutter {
	const pc_host *host;
	part_fn *take;
	void *context;
	uint64_t part_count;
	struct arena arena;
};

static void add_bytes(void *buffer, const void *bytes, size_t length)
{
	buffer_add(buffer, bytes, length);
}

static struct buffer gzipped(struct span bytes)
{
	enum {
		GZIP_WINDOW = 16 + MAX_WBITS,
		MEMORY_LEVEL = 8
	};
	z_stream stream = {.next_in = bytes.data, .avail_in = (uInt)bytes.size};
	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		mem_exhausted();
	stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
	AUTO_FREE uint8_t *room = stream.next_out = mem_resize(NULL, stream.avail_out, 1);
	deflate(&stream, Z_FINISH);
	struct buffer out = {0};
	buffer_add(&out, room, stream.total_out);
	deflateEnd(&stream);
	return out;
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

static bool render_halving(struct cutter *cutter, pc_profile part, pc_error *error)
{
	if (part.sample_count <= MAX_SAMPLES) {
		// Pyroscope takes uploads with equal labels and times for copies of one.
		part.unix_time_ns += cutter->part_count * NS_PER_MS;
		SCOPED(buffer) bytes = {0};
		if (!cutter->host->render(cutter->host, &part, ".pb", add_bytes, &bytes, error))
			return false;
		if (bytes.size <= MAX_SIZE || part.sample_count == 1) {
			cutter->part_count++;
			cutter->take(cutter->context, &part, gzipped(buffer_span(&bytes)));
			return true;
		}
		part.unix_time_ns -= cutter->part_count * NS_PER_MS;
	}
	uint32_t half = part.sample_count / 2;
	return render_halving(cutter, slice(&part, 0, half, &cutter->arena), error) &&
	       render_halving(cutter, slice(&part, half, part.sample_count - half, &cutter->arena), error);
}

// Pyroscope files a whole upload by the names of its values, so each of these goes alone.
static bool goes_alone(const pc_value_column *column)
{
	return text_equal(column->name, PC_VALUE_OFF_CPU) || text_equal(column->name, "wall");
}

// A name with "cpu" in it would be filed as CPU time, and one with "-" refused.
static const char *accepted_name(const char *name, struct arena *arena)
{
	char *copy = arena_text(arena, text_equal(name, PC_VALUE_OFF_CPU) ? "wait" : name);
	for (char *dash = strchr(copy, '-'); dash; dash = strchr(dash, '-'))
		*dash = '_';
	return copy;
}

// The view with only the column `alone`, or for NULL the rest, and the samples that weigh something there.
static pc_profile select_values(const pc_profile *profile, const pc_value_column *alone, struct arena *arena)
{
	pc_profile view = *profile;
	pc_value_column *values = arena_alloc(arena, profile->value_count, sizeof *values);
	view.values = values;
	view.value_count = view.default_value = view.sample_count = 0;
	for (uint32_t i = 0; i < profile->value_count; i++) {
		if (alone ? &profile->values[i] != alone : goes_alone(&profile->values[i]))
			continue;
		view.default_value = i == profile->default_value ? view.value_count : view.default_value;
		values[view.value_count++] = profile->values[i];
	}

	AUTO_FREE uint32_t *kept = NEW_ARRAY(uint32_t, profile->sample_count);
	pc_sample_row *samples = arena_alloc(arena, profile->sample_count, sizeof *samples);
	view.samples = samples;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		bool has_weight = false;
		for (uint32_t value = 0; value < view.value_count; value++)
			has_weight |= values[value].amounts[i] != 0;
		kept[view.sample_count] = i;
		samples[view.sample_count] = profile->samples[i];
		view.sample_count += has_weight;
	}
	for (pc_value_column *column = values; column < values + view.value_count; column++) {
		int64_t *amounts = arena_alloc(arena, view.sample_count, sizeof *amounts);
		for (uint32_t i = 0; i < view.sample_count; i++)
			amounts[i] = column->amounts[kept[i]];
		column->amounts = amounts;
		column->name = accepted_name(column->name, arena);
	}
	return view;
}

static bool render_values(struct cutter *cutter, const pc_profile *profile, const pc_value_column *alone,
                          pc_error *error)
{
	pc_profile view = select_values(profile, alone, &cutter->arena);
	if (!view.unix_time_ns)
		view.unix_time_ns = clock_unix_ns() - view.duration_ns;
	cutter->part_count = 0;
	bool is_made = !view.sample_count || render_halving(cutter, view, error);
	arena_deinit(&cutter->arena);
	return is_made;
}

bool profile_render_parts(const pc_host *host, const pc_profile *profile, part_fn *take, void *context,
                          pc_error *error)
{
	struct cutter cutter = {host, take, context};
	bool is_made = render_values(&cutter, profile, NULL, error);
	for (uint32_t i = 0; is_made && i < profile->value_count; i++)
		if (goes_alone(&profile->values[i]))
			is_made = render_values(&cutter, profile, &profile->values[i], error);
	return is_made;
}
