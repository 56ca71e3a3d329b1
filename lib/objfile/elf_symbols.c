// ELF symbol tables, and the stubs of the procedure linkage table.
#include "base/hash.h"
#include "objfile/elf.h"
#include "objfile/internal.h"

struct elf_symbol {
	const char *name;
	uint64_t address, size;
	uint8_t type, binding;
	uint16_t section;
};

static size_t symbol_size(const struct objfile *file)
{
	return file->pointer_size == 8 ? 24 : 16;
}

static struct symbol_table table_of_section(const struct objfile *file, uint64_t index)
{
	if (index >= file->sections.count || file->sections.items[index].link >= file->sections.count)
		return (struct symbol_table){0};
	struct section *section = &file->sections.items[index];
	struct span names = lazy_section_read(&file->sections.items[section->link].contents, 0, UINT64_MAX);
	return symbol_table_of(lazy_section_read(&section->contents, 0, UINT64_MAX), names);
}

static bool read_symbol(const struct objfile *file, const struct symbol_table *table, uint64_t index,
                        struct elf_symbol *symbol)
{
	struct cursor cursor = file_cursor(file, table->entries, index * symbol_size(file));
	symbol->name = symbol_table_name(table, cursor_u32(&cursor));
	if (file->pointer_size == 4) {
		symbol->address = cursor_u32(&cursor);
		symbol->size = cursor_u32(&cursor);
	}
	uint8_t info = cursor_u8(&cursor);
	symbol->type = info & 0xf;
	symbol->binding = info >> 4;
	cursor_u8(&cursor); // st_other
	symbol->section = cursor_u16(&cursor);
	if (file->pointer_size == 8) {
		symbol->address = cursor_u64(&cursor);
		symbol->size = cursor_u64(&cursor);
	}
	return !cursor.failed;
}

// The GNU hash table does not say how many symbols there are, but its last chain ends at the last one.
static uint64_t count_by_gnu_hash(const struct objfile *file, struct span table)
{
	struct cursor cursor = file_cursor(file, table, 0);
	uint32_t bucket_count = cursor_u32(&cursor), first = cursor_u32(&cursor), last = 0;
	cursor_skip(&cursor, 4 + (uint64_t)cursor_u32(&cursor) * file->pointer_size); // the Bloom filter
	for (uint32_t i = 0; i < bucket_count && !cursor.failed; i++) {
		uint32_t chain = cursor_u32(&cursor);
		last = MAX(last, chain);
	}
	if (last < first)
		return 0;
	cursor_skip(&cursor, (uint64_t)(last - first) * 4);
	while (!(cursor_u32(&cursor) & 1) && !cursor.failed)
		last++;
	return cursor.failed ? 0 : (uint64_t)last + 1;
}

// What the loader uses, for a file without a section table.
static struct symbol_table table_of_dynamic_segment(struct objfile *file)
{
	struct objfile_section dynamic;
	objfile_section(file, ".dynamic", &dynamic);
	struct span entries = {0}, names = {0};
	uint64_t count = 0, names_size = 0;
	struct cursor cursor = file_cursor(file, dynamic.bytes, 0);
	for (uint64_t tag; (tag = file_word(file, &cursor));) {
		uint64_t value = file_word(file, &cursor);
		struct cursor target = file_cursor(file, file_bytes_at(file, value), 4);
		if (tag == DT_SYMTAB)
			entries = file_bytes_at(file, value);
		else if (tag == DT_STRTAB)
			names = file_bytes_at(file, value);
		else if (tag == DT_STRSZ)
			names_size = value;
		else if (tag == DT_HASH && !count)
			count = cursor_u32(&target);
		else if (tag == DT_GNU_HASH && !count)
			count = count_by_gnu_hash(file, file_bytes_at(file, value));
	}
	return symbol_table_of(span_clip(entries, 0, count * symbol_size(file)), span_clip(names, 0, names_size));
}

// Arm's mapping symbols, assemblers' own labels, and the marks of annobin and of linkers.
static bool is_mark(const char *name)
{
	return name[0] == '$' || name[0] == '.' || text_starts_with(name, "__start_") ||
	       text_starts_with(name, "__stop_");
}

static void visit_table(struct objfile *file, struct symbol_table table, bool has_sections,
                        const struct symbol_visitor *visitor)
{
	bool may_be_thumb = text_equal(file->identity.arch, "arm");
	struct elf_symbol entry;
	for (uint64_t i = 0; read_symbol(file, &table, i, &entry); i++) {
		bool is_function = entry.type == STT_FUNC || entry.type == STT_GNU_IFUNC;
		bool is_data = visitor->wants_data && (entry.type == STT_OBJECT || entry.type == STT_NOTYPE) &&
		               (entry.section < SHN_LORESERVE || entry.section == SHN_XINDEX);
		if (!entry.name || !entry.section || (!is_function && !is_data && entry.type != STT_NOTYPE))
			continue;
		if (is_function && may_be_thumb)
			entry.address &= ~UINT64_C(1);
		struct objfile_symbol symbol = {entry.name, entry.address - file->identity.image_base, entry.size,
		                                .binding = OBJFILE_GLOBAL, .is_label = !is_function};
		symbol.is_ifunc = entry.type == STT_GNU_IFUNC;
		if (entry.binding == STB_LOCAL || entry.binding == STB_WEAK)
			symbol.binding = entry.binding == STB_LOCAL ? OBJFILE_LOCAL : OBJFILE_WEAK;
		bool is_code = has_sections && entry.section != SHN_XINDEX
		                   ? file_place_symbol(file, entry.section, entry.address, &symbol)
		                   : is_function;
		if (is_data || (is_code && (is_function || !is_mark(entry.name))))
			visitor->visit(visitor->context, &symbol);
	}
}

void elf_symbols(struct objfile *file, const struct symbol_visitor *visitor)
{
	bool has_table = false;
	for (size_t i = 0; i < file->sections.count; i++) {
		uint32_t type = file->sections.items[i].type;
		if (type == SHT_SYMTAB || type == SHT_DYNSYM) {
			has_table = true;
			visit_table(file, table_of_section(file, i), true, visitor);
		}
	}
	if (!has_table)
		visit_table(file, table_of_dynamic_segment(file), false, visitor);
}

// Linkers order their stubs in many ways, but each jumps through a slot that a relocation names.
struct stub_search {
	struct objfile *file;
	VEC(struct objfile_stub) targets;
	struct map target_of_slot;
	VEC(uint64_t) lazy_slots; // in the order of .rela.plt
	uint64_t got_address;
};

static void read_relocations(struct stub_search *search, const struct section *section, uint32_t ifunc_type)
{
	struct objfile *file = search->file;
	struct symbol_table symbols = table_of_section(file, section->link);
	unsigned type_bits = file->pointer_size == 8 ? 32 : 8;
	bool is_lazy = text_ends_with(section->name, ".plt");
	for (struct cursor cursor = file_cursor(file, section->contents.stored, 0); cursor_left(&cursor);) {
		uint64_t slot = file_word(file, &cursor), info = file_word(file, &cursor);
		struct objfile_stub target = {.resolver = section->type == SHT_RELA ? file_word(file, &cursor) : 0};
		struct elf_symbol symbol;
		if (is_lazy)
			vec_push(&search->lazy_slots, slot);
		if (info == ifunc_type) {
			struct cursor contents = file_cursor(file, file_bytes_at(file, slot), 0);
			if (section->type == SHT_REL)
				target.resolver = file_word(file, &contents);
			target.resolver -= file->identity.image_base;
		} else if (info >> type_bits && read_symbol(file, &symbols, info >> type_bits, &symbol) &&
		           symbol.name) {
			target.target = symbol.name;
		} else {
			continue;
		}
		map_insert(&search->target_of_slot, slot)->number = search->targets.count;
		vec_push(&search->targets, target);
	}
}

static bool skip_code(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);
	if (cursor_left(code) < size || memcmp(code->data + code->offset, bytes, size) != 0)
		return false;
	cursor_skip(code, size);
	return true;
}

// Each decoder gives the size of the stub that starts `code`, or 0, and its slot.
static uint64_t decode_x86(const struct stub_search *search, struct cursor code, uint64_t address,
                           uint64_t *slot)
{
	bool is_64 = text_equal(search->file->identity.arch, "x86_64");
	bool has_endbr = skip_code(&code, is_64 ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb");
	if (has_endbr && skip_code(&code, "\x68")) { // push: the half of a stub that only the first call runs
		uint32_t index = cursor_u32(&code) / (is_64 ? 1 : 8);
		*slot = index < search->lazy_slots.count ? search->lazy_slots.items[index] : 0;
		return 16;
	}
	if (skip_code(&code, is_64 ? "\x41\xbb" : "\xb9")) // mold's index
		cursor_u32(&code);
	skip_code(&code, "\xf2"); // bnd
	bool is_retpoline = is_64 && skip_code(&code, "\x4c\x8b\x1d");
	bool is_from_got = !is_64 && skip_code(&code, "\xff\xa3");
	if (!is_retpoline && !is_from_got && !skip_code(&code, "\xff\x25"))
		return 0;
	int32_t operand = (int32_t)cursor_u32(&code);
	if (is_64)
		*slot = address + code.offset + (uint64_t)operand;
	else
		*slot = (uint32_t)((is_from_got ? search->got_address : 0) + (uint64_t)operand);
	if (code.offset == 6 && (skip_code(&code, "\x66\x90") || skip_code(&code, "\xcc\xcc")))
		return 8;
	return is_retpoline ? 32 : 16;
}

static uint64_t decode_arm64(struct cursor code, uint64_t address, uint64_t *slot)
{
	skip_code(&code, "\x5f\x24\x03\xd5"); // bti c
	uint64_t page = (address + code.offset) & ~UINT64_C(0xfff);
	uint32_t adrp = cursor_u32(&code), ldr = cursor_u32(&code);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) // adrp x16; ldr x17, [x16]
		return 0;
	uint64_t pages = (adrp >> 29 & 3) | (adrp >> 5 & 0x7ffff) << 2;
	*slot = page + (((pages ^ 0x100000) - 0x100000) << 12) + (ldr >> 10 & 0xfff) * 8;
	for (int i = 0; i < 3; i++)
		if (cursor_u32(&code) == 0xd61f0220) // br x17
			return code.offset;
	return 0;
}

static void visit_stubs(const struct stub_search *search, const struct section *section, bool is_arm64,
                        objfile_stub_fn *visit, void *context)
{
	struct span code = section->contents.stored;
	for (uint64_t offset = 0; offset < code.size;) {
		struct cursor cursor = cursor_of(span_clip(code, offset, UINT64_MAX));
		uint64_t address = section->address + offset, slot = 0;
		uint64_t size =
			is_arm64 ? decode_arm64(cursor, address, &slot) : decode_x86(search, cursor, address, &slot);
		const struct map_slot *found = size ? map_find(&search->target_of_slot, slot) : NULL;
		if (found) {
			struct objfile_stub stub = search->targets.items[found->number];
			stub.rel_addr = address - search->file->identity.image_base;
			stub.size = MIN(size, cursor.size);
			visit(context, &stub);
		}
		offset += found ? size : is_arm64 ? 4 : 8;
	}
}

void elf_stubs(struct objfile *file, objfile_stub_fn *visit, void *context)
{
	const char *arch = file->identity.arch;
	bool is_arm64 = text_equal(arch, "arm64"), is_x86 = text_equal(arch, "x86");
	if (!is_arm64 && !is_x86 && !text_equal(arch, "x86_64"))
		return;
	uint32_t ifunc_type = is_arm64 ? R_AARCH64_IRELATIVE : is_x86 ? R_386_IRELATIVE : R_X86_64_IRELATIVE;
	const struct section *got = file_find_section(file, ".got.plt");
	got = got ? got : file_find_section(file, ".got");
	struct stub_search search = {file, .got_address = got ? got->address : 0};
	vec_each (section, &file->sections)
		if ((section->type == SHT_RELA || section->type == SHT_REL) && section->address)
			read_relocations(&search, section, ifunc_type);
	vec_each (section, &file->sections)
		if (section->holds_stubs && search.targets.count)
			visit_stubs(&search, section, is_arm64, visit, context);
	vec_deinit(&search.targets);
	vec_deinit(&search.lazy_slots);
	map_deinit(&search.target_of_slot);
}
