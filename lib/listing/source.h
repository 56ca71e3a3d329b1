// Reads a source file that a profile names, if that is safe.
//
// A profile may come from a stranger, so its paths alone open nothing: the debug information in the
// module's own files must name the file too. The module may be the stranger's as well, so the file must
// also be, once links are followed, the source of a compiled language. Only inside a folder that the
// user has vouched for is neither asked. A script has no debug information, so it must be named like one
// of its frame's language, and may be shown only to the user: it is never for a file that gets shared.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <profcore/host.h>

#define SOURCE_MAX_SIZE (16U << 20)

// For each plugin that calls source_read.
#define SOURCE_DIR_OPTION \
	{ \
		.name = "source_dir", .type = PC_OPTION_PATH, .flags = PC_OPTION_LIST, .flag = "--source-dir", \
		.help = \
			"A folder from which any file that the profile names may be shown; relative names start there" \
	}

struct source_request {
	const char *file;
	const pc_module *module; // optional
	uint64_t rel_addr;       // where the module's debug information should name the file
	bool is_in_profile;      // one of the profile's functions names it
	const char *language;    // optional: that of a script's frame which names it
};

bool source_read(const pc_host *host, const struct source_request *request, struct buffer *text,
                 uint64_t *modified_ns, pc_error *error);

static inline bool source_is_newer(const pc_profile *profile, uint64_t modified_ns)
{
	return profile->unix_time_ns && modified_ns > profile->unix_time_ns;
}

// `name` in `folder` with links followed, or NULL unless that is a regular file inside the folder. The
// caller frees it.
char *path_resolve_within(const char *folder, const char *name);
