#include "simpleperf.h"

#include "importing/importing.h"
#include "pprof/protobuf.h"

enum {
	FILE_PATH = 1,
	FILE_TYPE = 2,
	FILE_CODE_ADDRESS = 3,
	FILE_SYMBOL = 4,
	FILE_ELF = 6,
	FILE_KERNEL_MODULE = 7,
	SYMBOL_ADDRESS = 1,
	SYMBOL_SIZE = 2,
	SYMBOL_NAME = 3,
};

void simpleperf_files_deinit(struct simpleperf_files *files)
{
	vec_each (file, &files->files)
		vec_deinit(&file->symbols);
	vec_deinit(&files->files);
	text_table_deinit(&files->paths);
}

static const char *read_plain(struct cursor entry, struct simpleperf_file *file)
{
	const char *path = cursor_text(&entry);
	file->type = cursor_u32(&entry);
	file->code_address = cursor_u64(&entry);
	for (uint32_t count = cursor_u32(&entry); count && !entry.failed; count--) {
		struct simpleperf_symbol symbol = {.address = cursor_u64(&entry)};
		symbol.size = cursor_u32(&entry);
		symbol.name = cursor_text(&entry);
		vec_push(&file->symbols, symbol);
	}
	if (file->type != SIMPLEPERF_DEX && cursor_left(&entry))
		file->code_offset = cursor_u64(&entry);
	return path;
}

static const char *field_text(const struct field *field, struct arena *arena)
{
	return field->bytes.size ? arena_text_n(arena, (const char *)field->bytes.data, field->bytes.size) : "";
}

static struct simpleperf_symbol read_symbol(struct cursor message, struct arena *arena)
{
	struct simpleperf_symbol symbol = {.name = ""};
	for (struct field field; field_next(&message, &field);) {
		if (field.id == SYMBOL_ADDRESS)
			symbol.address = field.number;
		else if (field.id == SYMBOL_SIZE)
			symbol.size = field.number;
		else if (field.id == SYMBOL_NAME)
			symbol.name = field_text(&field, arena);
	}
	return symbol;
}

static const char *read_protobuf(struct cursor message, struct simpleperf_file *file, struct arena *arena)
{
	const char *path = "";
	for (struct field field, offset; field_next(&message, &field);) {
		struct cursor inner = cursor_of(field.bytes);
		if (field.id == FILE_PATH)
			path = field_text(&field, arena);
		else if (field.id == FILE_TYPE)
			file->type = field.number;
		else if (field.id == FILE_CODE_ADDRESS)
			file->code_address = field.number;
		else if (field.id == FILE_SYMBOL)
			vec_push(&file->symbols, read_symbol(inner, arena));
		else if (field.id == FILE_ELF || field.id == FILE_KERNEL_MODULE)
			file->code_offset = field_next(&inner, &offset) ? offset.number : 0;
	}
	return path;
}

static int compare_symbols(const void *a, const void *b)
{
	return COMPARE(((const struct simpleperf_symbol *)a)->address,
	               ((const struct simpleperf_symbol *)b)->address);
}

void simpleperf_files_read(struct simpleperf_files *files, struct cursor feature, bool is_protobuf)
{
	while (cursor_left(&feature)) {
		struct cursor entry = cursor_sub(&feature, cursor_u32(&feature));
		struct simpleperf_file file = {.code_offset = UINT64_MAX};
		const char *path =
			is_protobuf ? read_protobuf(entry, &file, &files->paths.arena) : read_plain(entry, &file);
		// The files that describe generated code are ELF, but hold addresses as they were in the process.
		if (text_matches(path, "*_jit_*_cache*") || text_starts_with(text_file_name(path), "TemporaryFile"))
			file.type = SIMPLEPERF_SYMBOL_MAP;
		vec_sort(&file.symbols, compare_symbols);
		if (file.symbols.count && text_table_add(&files->paths, path) == files->files.count)
			vec_push(&files->files, file);
		else
			vec_deinit(&file.symbols);
	}
}

struct simpleperf_file *simpleperf_file_of(const struct simpleperf_files *files, const char *path)
{
	uint32_t row = files->files.count && path ? texts_find(&files->paths, path) : NO_ROW;
	return row == NO_ROW ? NULL : &files->files.items[row];
}

uint64_t simpleperf_address_of(const struct simpleperf_file *file, uint64_t abs_addr, uint64_t file_offset)
{
	bool has_offset = file->code_offset != UINT64_MAX;
	switch (file->type) {
	case SIMPLEPERF_ELF:
		return file->code_address + (has_offset ? file_offset - file->code_offset : 0);
	case SIMPLEPERF_KERNEL_MODULE:
		return file->code_address - (has_offset ? file->code_offset : 0);
	case SIMPLEPERF_DEX:
		return file_offset;
	default:
		return abs_addr;
	}
}

const struct simpleperf_symbol *simpleperf_symbol_at(const struct simpleperf_file *file, uint64_t address)
{
	size_t low = 0, high = file->symbols.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (file->symbols.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	const struct simpleperf_symbol *symbol = low ? &file->symbols.items[low - 1] : NULL;
	return symbol && address - symbol->address < symbol->size && *symbol->name ? symbol : NULL;
}
