// JSON and XML that were copied from a terminal start after a prompt and a tool's messages.
#pragma once

#include "base/buffer.h"
#include <profcore/importer.h>

// Where the first line that begins with `opening` has that character, or NULL. With '[' it is JSON that
// begins: an array of objects, or an object.
const char *banner_end(const char *head, char opening);

// An input that starts there. It can only be read, not mapped.
struct bannerless {
	pc_input input;
	pc_input *source;
	struct buffer head;
	size_t offset;
};

struct bannerless bannerless_of(pc_input *source, char opening);
void bannerless_deinit(struct bannerless *bannerless);
