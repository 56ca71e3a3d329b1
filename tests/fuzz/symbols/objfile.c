// Takes an ELF, Mach-O or PE file, a static library, or a shared cache with a library whose UUID is zero.
#include "objfile/internal.h"

static void read_text(void *context, const char *text)
{
	*(size_t *)context += text ? strlen(text) : 0;
}

static void read_symbol(void *context, const struct objfile_symbol *symbol)
{
	read_text(context, symbol->name);
}

static void read_stub(void *context, const struct objfile_stub *stub)
{
	read_text(context, stub->target);
}

static void read_origin(void *context, const struct objfile_origin *origin)
{
	read_text(context, origin->name);
	read_text(context, origin->object_path);
}

static void read_ends(size_t *sum, struct span bytes)
{
	*sum += bytes.size ? bytes.data[0] + bytes.data[bytes.size - 1] : 0;
}

static void read_file(struct objfile *file, size_t *sum)
{
	objfile_symbols(file, read_symbol, sum);
	objfile_stubs(file, read_stub, sum);
	objfile_origins(file, read_origin, sum);
	for (size_t i = 0; i < MIN(file->sections.count, 64); i++) {
		struct section *section = &file->sections.items[i];
		read_ends(sum, lazy_section_read(&section->contents, section->contents.size / 2, 1));
		read_ends(sum, lazy_section_read(&section->contents, 0, 1));
		read_ends(sum, lazy_section_read(&section->contents, 0, UINT64_MAX));
		uint64_t rel_addr = section->address + section->size / 2 - file->identity.image_base;
		struct objfile_function function;
		if (objfile_function_at(file, rel_addr, &function) && rel_addr - function.rel_addr >= function.size)
			abort();
		read_ends(sum, objfile_bytes_at(file, rel_addr));
		objfile_rel_addr_of_offset(file, i * 4096, &rel_addr);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span bytes = {data, size}, member;
	size_t sum = 0;
	if (archive_find_member(bytes, "second.o", 0, &member))
		read_ends(&sum, member);
	pc_error error;
	struct objfile *file =
		span_starts_with(bytes, "dyld_v1")
			? dyld_cache_open_image(bytes, "/dev/null", "00000000000000000000000000000000", &error)
			: objfile_open(bytes, size % 2 ? "arm64" : NULL, &error);
	if (file)
		read_file(file, &sum);
	objfile_close(file);
	volatile size_t used = sum;
	(void)used;
	return 0;
}
