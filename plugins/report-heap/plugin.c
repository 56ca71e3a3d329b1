// The summary of a heap profile: who allocated, and what was live at the end and at the peak.
#include "base/text.h"
#include "calltree/functions.h"
#include "calltree/measure.h"
#include "heap/values.h"
#include "sites.h"
#include <profcore/profcore.h>

enum {
	MOST_ROWS = 5,
	FIGURES_WIDTH = 36,
	PLAIN_WIDTH = 160,
	// Stacks, libraries' data and the allocator's own tables take about this much in any program.
	USUAL_UNEXPLAINED = 16 << 20,
};

static const char *const titles[MOMENT_COUNT] = {"allocated", "live at the end", "live at the peak"};

static const char *find_metadata(const pc_profile *profile, const char *key)
{
	for (size_t i = 0; i < profile->metadata_count; i++)
		if (text_equal(profile->metadata[i].key, key))
			return profile->metadata[i].value;
	return NULL;
}

static bool find_bytes(const pc_profile *profile, const char *key, double *bytes)
{
	const char *text = find_metadata(profile, key);
	uint64_t number = 0;
	bool is_found = text && text_to_number(text, 10, &number);
	*bytes = (double)number;
	return is_found;
}

// Empty where nothing was left to chance, or the interval is unknown.
static struct amount_text format_error(const struct sites *sites, struct estimate estimate)
{
	struct amount_text error = {""};
	if (sites->interval > 1 && estimate.bytes > 0)
		snprintf(error.text, sizeof error.text, " +-%.1f%%",
		         MIN(percent_of(sqrt(estimate.variance), estimate.bytes), 999));
	return error;
}

static void add_headline(struct buffer *out, const struct sites *sites, const pc_profile *profile)
{
	const char *separator = "heap: ";
	for (size_t moment = 0; moment < MOMENT_COUNT; moment++) {
		struct estimate total = sites->totals[moment];
		// Without a timeline only the size of the peak is known.
		if (!sites->has[moment] &&
		    !(moment == LIVE_AT_PEAK && find_bytes(profile, HEAP_META_PEAK, &total.bytes)))
			continue;
		buffer_format(out, "%s%s%s %s", separator, amount_format("bytes", total.bytes).text,
		              sites->has[moment] ? format_error(sites, total).text : "", titles[moment]);
		if (moment == ALLOCATED && total.objects)
			buffer_format(out, " in %s blocks", amount_format("count", total.objects).text);
		if (moment == LIVE_AT_END && profile->process_count > 1)
			buffer_add_text(out, " of each process");
		separator = ", ";
	}
	if (sites->interval > 1)
		buffer_format(out, " (one sample in %s; +- is one standard error)",
		              amount_format("bytes", (double)sites->interval).text);
	buffer_add_text(out, sites->interval == 1 ? " (exact)\n" : "\n");
}

// Callers give way before the function itself does.
static void add_names(struct buffer *out, const struct site *site, size_t width)
{
	SCOPED(buffer) names = {0};
	for (size_t i = 0; i < SITE_DEPTH && site->names[i]; i++) {
		const char *parameters = text_parameters(site->names[i]);
		AUTO_FREE char *name = text_copy_n(site->names[i], parameters ? (size_t)(parameters - site->names[i])
		                                                              : strlen(site->names[i]));
		buffer_format(&names, "%s%s", i ? " < " : "", name);
	}
	text_add_shortened(out, buffer_text(&names), width);
}

struct ranked_site {
	const struct site *site;
	double bytes;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked_site *a = left, *b = right;
	return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->site, b->site);
}

static void add_table(struct buffer *out, const struct sites *sites, enum moment moment, size_t width)
{
	double total = sites->totals[moment].bytes;
	if (!sites->has[moment] || total <= 0)
		return;
	VEC(struct ranked_site) ranking = {0};
	vec_each (site, &sites->list)
		vec_push(&ranking, (struct ranked_site){site, site->estimates[moment].bytes});
	vec_sort(&ranking, compare_ranked);
	buffer_format(out, "\n  %-19s %12s  function < callers\n", titles[moment], "blocks");
	for (size_t i = 0; i < MIN(ranking.count, MOST_ROWS) && (!i || ranking.items[i].bytes >= total / 200);
	     i++) {
		struct estimate estimate = ranking.items[i].site->estimates[moment];
		buffer_format(out, "  %10s%-9s %12s  ", amount_format("bytes", estimate.bytes).text,
		              format_error(sites, estimate).text, amount_format("count", estimate.objects).text);
		add_names(out, ranking.items[i].site, width - FIGURES_WIDTH - 1);
		buffer_add_char(out, '\n');
	}
	vec_deinit(&ranking);
}

static void add_resident(struct buffer *out, const pc_profile *profile)
{
	double resident, unexplained;
	const char *process = find_metadata(profile, HEAP_META_RESIDENT_PROCESS);
	if (!process || !find_bytes(profile, HEAP_META_RESIDENT, &resident) ||
	    !find_bytes(profile, HEAP_META_UNEXPLAINED, &unexplained))
		return;
	buffer_add_text(out, "\n  ");
	text_add_printable(out, process);
	buffer_format(out, " had up to %s of private resident memory, of which the heap leaves %s unexplained\n",
	              amount_format("bytes", resident).text,
	              unexplained ? amount_format("bytes", unexplained).text : "none");
	if (unexplained > MAX(USUAL_UNEXPLAINED, resident / 4))
		buffer_add_text(out, "  That is mmap, a runtime's own heap, stacks or fragmentation; -e page-faults "
		                     "shows who touches it\n");
}

static void write_summary(void *host, const pc_profile *profile, pc_writer *writer, uint32_t terminal_width)
{
	SCOPED(sites) sites = {0};
	if (!sites_init(&sites, profile))
		return;
	SCOPED(buffer) out = {0};
	add_headline(&out, &sites, profile);
	for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
		add_table(&out, &sites, moment, terminal_width ? MAX(terminal_width, 60) : PLAIN_WIDTH);
	add_resident(&out, profile);
	buffer_add_char(&out, '\n');
	writer->write(writer, out.data, out.size);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_summary summary = {sizeof summary, .write = write_summary};
	static const pc_interface interfaces[] = {{PC_SUMMARY, &summary}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "report-heap",
		.summary = "Prints who allocated most, and what was live at the end and at the peak",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 90,
	};
	return &plugin;
}
