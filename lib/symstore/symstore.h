// Where stores of symbols keep a file, on disk and on servers alike.
//
// Names and ids come from profiles and binaries that anyone may have written. Each key here is a relative
// path made of checked parts, so it cannot lead out of the folder that it is joined to.
#pragma once

#include "os/file.h"
#include <profcore/symbolizer.h>

// Whether the module is of this format, going by its ids where it does not say.
bool symstore_is_format(const pc_module *module, const char *format);
// The name of the module's PDB, or else of its own file. NULL when that is unknown or unfit for a path.
const char *symstore_debug_name(const pc_module *module);

// The caller frees these. Each is NULL when such a store cannot hold what the query asks for.
// The module's Breakpad id, which for ELF follows from the build id.
char *symstore_debug_id(const pc_module *module);
// The ELF build id of the wanted file, in lower case.
char *symstore_build_id(const pc_file_query *query);
// BUILDID/debuginfo or BUILDID/executable.
char *symstore_debuginfod_key(const pc_file_query *query);
// app.pdb/GUIDAGE/app.pdb or app.exe/TIMESIZE/app.exe.
char *symstore_windows_key(const pc_file_query *query);
// app.pdb/DEBUGID/app.sym.
char *symstore_breakpad_key(const pc_file_query *query);
// The cache that debuginfod's clients share. NULL when there is no home.
char *symstore_debuginfod_cache(void);
