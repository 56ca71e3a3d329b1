// From an address in the code cache to the blob that holds it.
#include "jvm.h"

#include "base/text.h"

enum {
	FREE_SEGMENT = 0xff,
	MAP_BLOCK = 256,
	MOST_MAP_BLOCKS = 1024,
	LARGEST_HEADER = 1024,
	LONGEST_NAME = 128,
};

// A heap has a byte for each of its segments, which says how many to go back towards the start of the block.
static uint64_t find_block(const struct jvm *jvm, const struct code_heap *heap, uint64_t pc)
{
	uint64_t segment = (pc - heap->start) >> heap->segment_shift;
	for (unsigned i = 0; i < MOST_MAP_BLOCKS; i++) {
		uint8_t hops[MAP_BLOCK];
		uint64_t first = segment - MIN(segment, MAP_BLOCK - 1);
		if (!jvm->process->read(jvm->process, heap->segment_map + first, hops, (size_t)(segment - first + 1)))
			return 0;
		while (segment >= first) {
			uint8_t hop = hops[segment - first];
			if (hop == FREE_SEGMENT || hop > segment)
				return 0;
			if (!hop)
				return heap->start + (segment << heap->segment_shift);
			segment -= hop;
		}
	}
	return 0;
}

static uint64_t find_blob(const struct jvm *jvm, uint64_t pc)
{
	vec_each (heap, &jvm->heaps) {
		uint64_t block = pc >= heap->start && pc < heap->end ? find_block(jvm, heap, pc) : 0;
		if (block)
			return block + jvm->layout.block.offset;
	}
	return 0;
}

static unsigned kind_named(const char *name)
{
	static const struct {
		const char *prefix;
		unsigned kind;
	} kinds[] = {
		{"nmethod", BLOB_COMPILED},
		{"native nmethod", BLOB_NATIVE_WRAPPER},
		{"I2C/C2I", BLOB_ADAPTER},
		{"vtable", BLOB_DISPATCH},
		{"InlineCacheBuffer", BLOB_DISPATCH},
		{"Safepoint", BLOB_SAFEPOINT},
		{"StubRoutines", BLOB_ROUTINES},
		{"Deoptimization", BLOB_DEOPTIMIZER},
		{"UncommonTrap", BLOB_DEOPTIMIZER},
	};
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (text_starts_with(name, kinds[i].prefix))
			return kinds[i].kind;
	return BLOB_STUB;
}

// Java 23 replaced many pointers by offsets.
static uint64_t address_in(struct span header, struct field field, uint64_t base)
{
	return field_in(header, field) + (field.size == WORD_SIZE ? 0 : base);
}

static struct span read_between(const struct jvm *jvm, struct blob *blob, uint64_t start, uint64_t end)
{
	return fact_read(&blob->fact, jvm->process, start, end - start);
}

// The three tables that tell which methods are active where. They left the blob in Java 23 and 25.
static void read_scope_tables(const struct jvm *jvm, struct blob *blob, struct span header)
{
	const struct layout *layout = &jvm->layout;
	uint64_t start = blob->fact.abs_addr, metadata = field_in(header, layout->nmethod_metadata);
	uint64_t base =
		layout->nmethod_immutable_data.size ? field_in(header, layout->nmethod_immutable_data) : start;
	uint64_t points = address_in(header, layout->nmethod_points, base);
	uint64_t scopes = address_in(header, layout->nmethod_scopes, base);
	if (!layout->nmethod_immutable_data.size) {
		blob->metadata = read_between(jvm, blob, start + metadata, scopes);
		blob->scopes = read_between(jvm, blob, scopes, points);
		blob->points =
			read_between(jvm, blob, points, address_in(header, layout->nmethod_dependencies, start));
		return;
	}
	blob->points = read_between(jvm, blob, points, scopes);
	blob->scopes = read_between(jvm, blob, scopes, address_in(header, layout->nmethod_immutable_size, base));
	uint64_t data = field_in(header, layout->blob_mutable_data);
	blob->metadata = data ? read_between(jvm, blob, address_in(header, layout->blob_relocation_size, data),
	                                     address_in(header, layout->blob_mutable_size, data))
	                      : read_between(jvm, blob, blob->code_end + metadata,
	                                     address_in(header, layout->blob_size, start));
}

static void witness_field(struct blob *blob, struct span header, struct field field)
{
	fact_witness(&blob->fact, blob->fact.abs_addr + field.offset,
	             span_slice(header, field.offset, field.size));
}

static void read_nmethod(const struct jvm *jvm, struct blob *blob, struct span header)
{
	const struct layout *layout = &jvm->layout;
	uint64_t start = blob->fact.abs_addr;
	witness_field(blob, header, layout->nmethod_id);
	blob->method = field_in(header, layout->nmethod_method);
	blob->entry = address_in(header, layout->nmethod_entry, blob->code_start);
	blob->loop_entry = field_in(header, layout->nmethod_loop_entry);
	if (blob->kind != BLOB_COMPILED)
		return;
	blob->deopt_handlers[0] = address_in(header, layout->nmethod_deopt, start);
	blob->deopt_handlers[1] = address_in(header, layout->nmethod_handle_deopt, start);
	blob->original_pc_offset = field_in(header, layout->nmethod_original_pc);
	read_scope_tables(jvm, blob, header);
}

static const struct blob *read_blob(struct jvm *jvm, uint64_t abs_addr)
{
	const struct layout *layout = &jvm->layout;
	uint64_t block = abs_addr - layout->block.offset;
	SCOPED(buffer) copy = {0};
	SCOPED(buffer) name = {0};
	if (!field_read(jvm->process, block, layout->block_is_used) ||
	    !target_bytes(jvm->process, abs_addr, layout->nmethod.offset, LARGEST_HEADER, &copy) ||
	    !target_text(jvm->process, field_in(buffer_span(&copy), layout->blob_name), LONGEST_NAME, &name))
		return NULL;
	struct span header = buffer_span(&copy);
	struct blob *blob = facts_begin(&jvm->facts, sizeof *blob, abs_addr);
	fact_witness(&blob->fact, block + layout->block_is_used.offset, (struct span){&(uint8_t){true}, 1});
	blob->name = fact_keep_text(&blob->fact, buffer_text(&name));
	blob->kind = kind_named(blob->name);
	blob->code_start = address_in(header, layout->blob_code, abs_addr);
	blob->code_end = address_in(header, layout->blob_data, abs_addr);
	blob->frame_size = field_in(header, layout->blob_frame_words) * WORD_SIZE;
	blob->frame_complete = address_in(header, layout->blob_frame_complete, blob->code_start);
	if (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER)
		read_nmethod(jvm, blob, header);
	else
		witness_field(blob, header, layout->blob_name);
	facts_add(&jvm->facts, FACT_BLOB, &blob->fact);
	return blob;
}

static bool blob_holds(const struct blob *blob, uint64_t pc)
{
	return blob && pc >= blob->code_start && pc <= blob->code_end;
}

const struct blob *blob_at(struct jvm *jvm, uint64_t pc, struct code_site **found)
{
	if (pc < jvm->code_start || pc >= jvm->code_end)
		return NULL;
	struct code_site *site = *found = code_sites_at(&jvm->sites, pc);
	const struct blob *blob = facts_find(&jvm->facts, FACT_BLOB, site->code_addr, jvm->sample_ns);
	if (!blob || blob->fact.serial != site->code_serial) {
		uint64_t abs_addr = find_blob(jvm, pc);
		blob = facts_find(&jvm->facts, FACT_BLOB, abs_addr, FACTS_NOW);
		if (abs_addr && !blob_holds(blob, pc))
			blob = read_blob(jvm, abs_addr);
		if (!blob_holds(blob, pc))
			return NULL;
		*site = (struct code_site){abs_addr, blob->fact.serial, code_follows_call(jvm->process, pc)};
	}
	return blob->fact.doubted_until_ns <= jvm->sample_ns ? blob : NULL;
}
