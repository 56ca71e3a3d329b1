#include "objfile/internal.h"

static void visit_symbols(struct objfile *file, const struct symbol_visitor *visitor)
{
	if (file->format == OBJFILE_ELF)
		elf_symbols(file, visitor);
	else if (file->format == OBJFILE_MACHO)
		macho_symbols(file, visitor);
	else
		pe_symbols(file, visitor);
}

void objfile_symbols(struct objfile *file, objfile_symbol_fn *visit, void *context)
{
	visit_symbols(file, &(struct symbol_visitor){visit, context});
}

void objfile_definitions(struct objfile *file, objfile_symbol_fn *visit, void *context)
{
	visit_symbols(file, &(struct symbol_visitor){visit, context, .wants_data = true});
}

bool objfile_has_symbol_table(const struct objfile *file)
{
	return file->has_symbol_table;
}

bool objfile_is_among_stubs(const struct objfile *file, uint64_t rel_addr)
{
	vec_each (section, &file->sections)
		if (section->holds_stubs && rel_addr + file->identity.image_base - section->address < section->size)
			return true;
	return false;
}

void objfile_stubs(struct objfile *file, objfile_stub_fn *visit, void *context)
{
	if (file->format == OBJFILE_ELF)
		elf_stubs(file, visit, context);
	else if (file->format == OBJFILE_MACHO)
		macho_stubs(file, visit, context);
}

bool objfile_function_at(struct objfile *file, uint64_t rel_addr, struct objfile_function *function)
{
	if (file->format == OBJFILE_MACHO)
		return macho_function_at(file, rel_addr, function);
	return file->format == OBJFILE_PE && pe_function_at(file, rel_addr, function);
}

bool file_place_symbol(const struct objfile *file, uint64_t section_index, uint64_t address,
                       struct objfile_symbol *symbol)
{
	if (section_index >= file->sections.count)
		return false;
	const struct section *section = &file->sections.items[section_index];
	symbol->rel_addr = address - file->identity.image_base;
	symbol->reach = section->address + section->size - address;
	return section->is_code && address - section->address < section->size;
}
