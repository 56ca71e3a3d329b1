// The files that hold a module's names. Each has been checked against the module's identity.
#pragma once

#include "base/buffer.h"
#include "objfile/objfile.h"

// Any of the three may be NULL, but not both of the first two.
struct module_files {
	pc_module module; // with the ids that only its file knew
	struct objfile *binary;
	struct objfile *debug;
	struct objfile *mini_debug; // the symbols that Fedora and others pack into a stripped binary
	struct buffer mini_debug_bytes;
};

bool module_files_init(struct module_files *files, const pc_host *host, const pc_module *module,
                       pc_error *error);
// The same for a binary that is open already, which it takes over.
void module_files_init_with(struct module_files *files, const pc_host *host, const pc_module *module,
                            struct objfile *binary);
void module_files_deinit(struct module_files *files);

static inline struct objfile *module_files_main(const struct module_files *files)
{
	return files->binary ? files->binary : files->debug;
}

// The one to read DWARF from, if any has it.
static inline struct objfile *module_files_dwarf(const struct module_files *files)
{
	return files->debug ? files->debug : files->binary;
}
