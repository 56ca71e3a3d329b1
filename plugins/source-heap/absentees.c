#include "absentees.h"

enum {
	MOST_NAMED = 20
};

struct sighting {
	uint64_t pid, time_ns;
	char *name; // NULL for a hello
};

void absentees_init(struct absentees *absentees)
{
	mutex_init(&absentees->mutex);
}

void absentees_deinit(struct absentees *absentees)
{
	vec_each (sighting, &absentees->sightings)
		free(sighting->name);
	vec_deinit(&absentees->sightings);
	text_table_deinit(&absentees->named);
	mutex_deinit(&absentees->mutex);
}

void absentees_see_exec(struct absentees *absentees, uint64_t pid, uint64_t time_ns, const char *name)
{
	LOCKED(&absentees->mutex);
	vec_push(&absentees->sightings, (struct sighting){pid, time_ns, text_copy(name)});
}

void absentees_see_hello(void *absentees, uint64_t pid, uint64_t time_ns)
{
	absentees_see_exec(absentees, pid, time_ns, NULL);
}

static int compare_sightings(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;
	return a->pid != b->pid           ? COMPARE(a->pid, b->pid)
	       : a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
	                                  : COMPARE(!a->name, !b->name);
}

void absentees_collect(struct absentees *absentees, uint64_t time_ns, struct buffer *names)
{
	LOCKED(&absentees->mutex);
	vec_sort(&absentees->sightings, compare_sightings);
	size_t kept = 0;
	vec_each (sighting, &absentees->sightings) {
		if (sighting->time_ns >= time_ns) {
			absentees->sightings.items[kept++] = *sighting;
			continue;
		}
		bool said_hello = sighting != vec_last(&absentees->sightings) && sighting[1].pid == sighting->pid &&
		                  !sighting[1].name;
		size_t count = absentees->named.texts.count;
		if (sighting->name && !said_hello && count < MOST_NAMED &&
		    text_table_add(&absentees->named, sighting->name) == count)
			buffer_format(names, "%s%s", names->size ? ", " : "", sighting->name);
		free(sighting->name);
	}
	absentees->sightings.count = kept;
}
