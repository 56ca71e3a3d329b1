// What a file says of its code without debug information: symbols, linkers' stubs and function bounds.
// Names last as long as the file, and lack the underscore that Mach-O and 32-bit PE put first.
#pragma once

#include "objfile/objfile.h"

enum objfile_binding {
	OBJFILE_LOCAL,
	OBJFILE_WEAK,
	OBJFILE_GLOBAL,
};

struct objfile_symbol {
	const char *name;
	uint64_t rel_addr;
	uint64_t size;  // 0 if the file does not say
	uint64_t reach; // without a size: how far it can go at most, as far as the file's layout shows
	enum objfile_binding binding;
	bool is_label; // not marked as a function
	bool is_ifunc; // names the function that the code at this address picks
};

typedef void objfile_symbol_fn(void *context, const struct objfile_symbol *symbol);

// Visits the symbols that are in code, in no order. One may come more than once.
void objfile_symbols(struct objfile *file, objfile_symbol_fn *visit, void *context);
// The same for all that the file defines at an address, variables too. Outside ELF, they have no size.
void objfile_definitions(struct objfile *file, objfile_symbol_fn *visit, void *context);
// False for a stripped file, which names only what it exports.
bool objfile_has_symbol_table(const struct objfile *file);

// A jump that a linker made to reach another module's function.
struct objfile_stub {
	uint64_t rel_addr, size;
	const char *target; // NULL for an ifunc, whose name is that of the symbol at `resolver`
	uint64_t resolver;
};

typedef void objfile_stub_fn(void *context, const struct objfile_stub *stub);

// Cheap, which finding the stubs is not.
bool objfile_is_among_stubs(const struct objfile *file, uint64_t rel_addr);
void objfile_stubs(struct objfile *file, objfile_stub_fn *visit, void *context);

struct objfile_function {
	uint64_t rel_addr, size;
	uint64_t entry; // rel_addr again, unless this is a part that was moved out of the function at `entry`
};

// From PE's .pdata or Mach-O's function starts. For ELF, see .eh_frame.
bool objfile_function_at(struct objfile *file, uint64_t rel_addr, struct objfile_function *function);

// Apple's linker leaves DWARF in the object files, and lists where each function came from.
struct objfile_origin {
	const char *object_path; // "libx.a(y.o)" for a member of an archive; one pointer for each object
	uint64_t modified_s;     // of the object when it was linked, or 0
	const char *name;
	uint64_t rel_addr, size;
};

typedef void objfile_origin_fn(void *context, const struct objfile_origin *origin);

void objfile_origins(struct objfile *file, objfile_origin_fn *visit, void *context);
// Finds a member of a static library by its name and, unless that is 0, its time.
bool archive_find_member(struct span archive, const char *name, uint64_t modified_s, struct span *member);
