#include "calltree/owners.h"

#include "base/text.h"
#include "calltree/functions.h"
#include "calltree/measure.h"

enum {
	SHORT_ID_LENGTH = 12 // as docker ps shows one
};

struct owner {
	const char *name;
	double amount, waiting;
	uint32_t process_count;
	double rank;
};

typedef VEC(struct owner) owners;

static void add_service_name(struct buffer *out, pc_label_set_row labels)
{
	const char *pod = label_text(labels, "k8s.pod.name"),
			   *container = label_text(labels, "k8s.container.name");
	const char *id = label_text(labels, "container.id"), *service = label_text(labels, "service.name");
	const char *unit = label_text(labels, "systemd.unit");
	if (pod)
		buffer_format(out, "%s%s%s", pod, container ? "/" : "", container ? container : "");
	else if (id)
		buffer_format(out, "%s %.*s",
		              container ? container
		              : service ? service
		                        : "container",
		              SHORT_ID_LENGTH, id);
	else
		buffer_add_text(out, container ? container : unit ? unit : service ? service : "[none]");
}

// A title such as "postgres: checkpointer" changes with what the process does, and only the last is known.
void owners_add_program_name(struct buffer *out, const char *name)
{
	const char *title = strstr(name, ": ");
	buffer_add(out, name, title ? (size_t)(title - name) : strlen(name));
}

static int compare_owners(const void *left, const void *right)
{
	const struct owner *a = left, *b = right;
	return a->rank != b->rank ? COMPARE(b->rank, a->rank) : strcmp(a->name, b->name);
}

static void sum_owners(owners *list, struct text_table *names, const struct owner_table *table,
                       enum owner_kind kind)
{
	const pc_profile *profile = table->profile;
	AUTO_FREE uint32_t *rows = NEW_ARRAY(uint32_t, profile->process_count);
	SCOPED(buffer) name = {0};
	for (uint32_t i = 0; i < profile->process_count; i++) {
		buffer_cut(&name, 0);
		if (kind == OWNER_SERVICE)
			add_service_name(&name, pc_process_labels(profile, i));
		else
			owners_add_program_name(&name, profile->processes[i].name);
		rows[i] = text_table_add(names, buffer_text(&name));
		vec_resize(list, names->texts.count);
		list->items[rows[i]].name = names->texts.items[rows[i]];
		list->items[rows[i]].process_count++;
	}
	for (uint32_t i = 0; i < profile->sample_count && list->count > 1; i++) {
		uint32_t thread = profile->samples[i].thread;
		struct owner *owner = &list->items[rows[profile->threads[thread].process]];
		owner->amount += (double)table->measure->amounts[i];
		owner->waiting += table->waits && !table->is_idle[thread] ? (double)table->waits[i] : 0;
	}
}

// Leaves the heaviest first, and only those that have a part in either column.
static void rank_owners(owners *list, double whole)
{
	double all_waiting = 0;
	vec_each (owner, list)
		all_waiting += owner->waiting;
	vec_each (owner, list)
		owner->rank = MAX(percent_of(owner->amount, whole), percent_of(owner->waiting, all_waiting) / 2);
	vec_sort(list, compare_owners);
	while (list->count && vec_last(list)->rank < 0.5)
		list->count--;
}

static void add_row(struct buffer *out, const struct owner_table *table, const struct owner *owner)
{
	size_t start = out->size;
	buffer_format(out, "%7.1f%% %9s  ", percent_of(owner->amount, (double)table->measure->total),
	              amount_format(table->measure->unit, owner->amount).text);
	if (table->waits)
		buffer_format(out, "%9s  ", amount_format("nanoseconds", owner->waiting).text);
	AUTO_FREE char *count = owner->process_count > 1
	                            ? text_format("  (%" PRIu32 " processes)", owner->process_count)
	                            : text_copy("");
	size_t used = out->size - start + strlen(count);
	text_add_shortened(out, owner->name, MAX(table->width, used + 10) - used);
	buffer_format(out, "%s\n", count);
}

void owners_add_table(struct buffer *out, const struct owner_table *table, enum owner_kind kind)
{
	SCOPED(text_table) names = {0};
	owners list = {0};
	sum_owners(&list, &names, table, kind);
	rank_owners(&list, (double)table->measure->total);
	if (list.count && names.texts.count > 1) {
		SCOPED(buffer) column = {0};
		text_add_printable(&column, measure_label(table->measure));
		buffer_format(out, "\n%8s %9s  %s%s\n", "share", buffer_text(&column),
		              table->waits ? "  waiting  " : "",
		              kind == OWNER_SERVICE ? "container or unit" : "program");
		for (size_t i = 0; i < MIN(list.count, table->most_rows); i++)
			add_row(out, table, &list.items[i]);
	}
	vec_deinit(&list);
}
