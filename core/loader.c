#include "loader.h"

#include <ltdl.h>

#if defined(_WIN32)
#define LIST_NEEDS "objdump -p"
#elif defined(__APPLE__)
#define LIST_NEEDS "otool -L"
#else
#define LIST_NEEDS "ldd"
#endif

const pc_plugin *loader_open(const char *path, pc_error *error)
{
	lt_dladvise advice;
	if (lt_dlinit() != 0 || lt_dladvise_init(&advice) != 0) {
		error_set(error, "libltdl failed to start: %s", lt_dlerror());
		return NULL;
	}
	lt_dladvise_local(&advice);
	lt_dlhandle library = lt_dlopenadvise(path, advice);
	lt_dladvise_destroy(&advice);
	if (!library) {
		// libltdl reports every such failure as "file not found".
		error_set(error, "it is not a library for this system, or it needs one that is missing (try %s)",
		          LIST_NEEDS);
		return NULL;
	}
	const pc_plugin *(*entry)(void) = (const pc_plugin *(*)(void))lt_dlsym(library, "pc_plugin_entry");
	const pc_plugin *descriptor = entry ? entry() : NULL;
	if (!descriptor)
		error_set(error, "it is not a profcore plugin: %s",
		          entry ? "pc_plugin_entry returned NULL" : "it does not export pc_plugin_entry");
	return descriptor;
}
