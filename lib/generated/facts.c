#include "generated/facts.h"

#define LONGEST_TRUST_NS (100 * NS_PER_MS)

enum {
	TRUSTED_PART_OF_AGE = 8,
	GENERATION_SIZE = 6 << 20,
	LARGEST_PART = 4 << 20,
	LONGEST_WITNESS = 256,
};

struct witness {
	uint64_t abs_addr, hash;
	size_t size;
};

static uint64_t key_of(unsigned kind, uint64_t abs_addr)
{
	return abs_addr << 3 | kind;
}

static void fact_destroy(struct fact *fact)
{
	vec_each (part, &fact->parts)
		free(*part);
	vec_deinit(&fact->parts);
	vec_deinit(&fact->witnesses);
	free(fact);
}

static void destroy_all(struct map *facts)
{
	map_each (slot, facts)
		fact_destroy(slot->pointer);
	map_deinit(facts);
}

static bool is_trusted(const struct facts *facts, const struct fact *fact, uint64_t time_ns)
{
	uint64_t trust_ns = MIN((fact->used_ns - fact->epoch_ns) / TRUSTED_PART_OF_AGE, LONGEST_TRUST_NS);
	return time_ns <= fact->checked_ns + (fact->epoch == facts->epoch ? trust_ns : 0);
}

static bool witnesses_agree(const pc_runtime_process *process, const struct fact *fact)
{
	uint8_t bytes[LONGEST_WITNESS];
	vec_each (witness, &fact->witnesses) {
		if (!process->read(process, witness->abs_addr, bytes, witness->size))
			return !process->read(process, process->module_start, bytes, 1); // the process has ended
		if (hash_bytes(0, bytes, witness->size) != witness->hash)
			return false;
	}
	return true;
}

static struct fact *look_up(struct facts *facts, uint64_t key)
{
	struct fact *fact = map_pointer(&facts->recent, key);
	if (fact || !(fact = map_pointer(&facts->older, key)))
		return fact;
	map_remove(&facts->older, key);
	facts->recent_size += fact->size;
	return map_insert(&facts->recent, key)->pointer = fact;
}

void *facts_find(struct facts *facts, unsigned kind, uint64_t abs_addr, uint64_t time_ns)
{
	struct fact *fact = look_up(facts, key_of(kind, abs_addr));
	if (!fact || is_trusted(facts, fact, time_ns))
		return fact;
	uint64_t now_ns = facts->host->now_ns(facts->host);
	if (!witnesses_agree(facts->process, fact))
		return NULL;
	fact->checked_ns = now_ns;
	// Memory that was freed may look the same for a while. Only a later sample shows that it is still in use.
	if (fact->epoch != facts->epoch)
		fact->used_ns = fact->epoch_ns = now_ns;
	else if (time_ns != FACTS_NOW)
		fact->used_ns = MAX(fact->used_ns, time_ns);
	fact->epoch = facts->epoch;
	return fact;
}

void *facts_begin(struct facts *facts, size_t size, uint64_t abs_addr)
{
	struct fact *fact = mem_alloc(1, size);
	uint64_t now_ns = facts->host->now_ns(facts->host);
	*fact = (struct fact){abs_addr, ++facts->last_serial, now_ns, now_ns, facts->epoch, now_ns,
	                      now_ns,   .size = size};
	vec_push(&facts->dropped, fact);
	return fact;
}

void facts_add(struct facts *facts, unsigned kind, struct fact *fact)
{
	uint64_t key = key_of(kind, fact->abs_addr);
	struct fact *former = look_up(facts, key);
	for (size_t i = facts->dropped.count; i--;) {
		if (facts->dropped.items[i] == fact) {
			facts->dropped.items[i] = facts->dropped.items[--facts->dropped.count];
			break;
		}
	}
	if (former) {
		if (fact->identity && fact->identity == former->identity)
			fact->doubted_until_ns = former->doubted_until_ns;
		else if (fact->first_ns - former->checked_ns < LONGEST_TRUST_NS)
			fact->doubted_until_ns = fact->first_ns;
		vec_push(&facts->dropped, former);
	}
	map_insert(&facts->recent, key)->pointer = fact;
	facts->recent_size += fact->size;
}

void facts_tidy(struct facts *facts)
{
	while (facts->dropped.count)
		fact_destroy(facts->dropped.items[--facts->dropped.count]);
	if (facts->recent_size < GENERATION_SIZE)
		return;
	destroy_all(&facts->older);
	facts->older = facts->recent;
	facts->recent = (struct map){0};
	facts->recent_size = 0;
}

void facts_deinit(struct facts *facts)
{
	facts_tidy(facts);
	vec_deinit(&facts->dropped);
	destroy_all(&facts->recent);
	destroy_all(&facts->older);
}

void fact_witness(struct fact *fact, uint64_t abs_addr, struct span bytes)
{
	size_t size = MIN(bytes.size, LONGEST_WITNESS);
	if (size)
		vec_push(&fact->witnesses, (struct witness){abs_addr, hash_bytes(0, bytes.data, size), size});
	fact->size += 2 * sizeof(struct witness);
}

void fact_witness_word(struct fact *fact, uint64_t abs_addr, uint64_t word)
{
	fact_witness(fact, abs_addr, (struct span){(const uint8_t *)&word, sizeof word});
}

void fact_depend_on(struct fact *fact, const struct fact *other)
{
	vec_each (witness, &other->witnesses)
		vec_push(&fact->witnesses, *witness);
	fact->size += other->witnesses.count * sizeof(struct witness);
}

static uint8_t *add_part(struct fact *fact, size_t size)
{
	uint8_t *part = mem_resize(NULL, MAX(size, 1), 1);
	vec_push(&fact->parts, part);
	fact->size += size + 4 * sizeof part;
	return part;
}

struct span fact_keep(struct fact *fact, const void *bytes, size_t size)
{
	uint8_t *part = add_part(fact, size);
	copy_bytes(part, bytes, size);
	return (struct span){part, size};
}

const char *fact_keep_text(struct fact *fact, const char *text)
{
	return text ? (const char *)fact_keep(fact, text, strlen(text) + 1).data : NULL;
}

struct span fact_read(struct fact *fact, const pc_runtime_process *process, uint64_t abs_addr, uint64_t size)
{
	if (!size || size > LARGEST_PART)
		return (struct span){0};
	uint8_t *part = add_part(fact, (size_t)size);
	bool was_read = process->read(process, abs_addr, part, (size_t)size);
	return was_read ? (struct span){part, (size_t)size} : (struct span){0};
}
