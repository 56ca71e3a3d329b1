#include "loader.h"

#include "os/system.h"
#include <ltdl.h>

const pc_plugin *loader_open(const char *path, pc_error *error)
{
	// libltdl leaves a missing symbol until its first use, which ends the process, and it reports every
	// failure as "file not found".
	if (!system_load_library(path, error)) {
		error_prefix(error, "%s",
		             system_is_short_of_files()
		                 ? "profcore is out of file descriptors; raise `ulimit -n`"
		                 : "it is not a library for this system, or it needs something that is missing");
		return NULL;
	}
	lt_dladvise advice;
	if (lt_dlinit() != 0 || lt_dladvise_init(&advice) != 0) {
		error_set(error, "libltdl failed to start: %s", lt_dlerror());
		return NULL;
	}
	lt_dladvise_local(&advice);
	lt_dlhandle library = lt_dlopenadvise(path, advice);
	lt_dladvise_destroy(&advice);
	if (!library) {
		error_set(error, "libltdl cannot open it: %s", lt_dlerror());
		return NULL;
	}
	const pc_plugin *(*entry)(void) = (const pc_plugin *(*)(void))lt_dlsym(library, "pc_plugin_entry");
	const pc_plugin *descriptor = entry ? entry() : NULL;
	if (!descriptor)
		error_set(error, "it is not a profcore plugin: %s",
		          entry ? "pc_plugin_entry returned NULL" : "it does not export pc_plugin_entry");
	return descriptor;
}
