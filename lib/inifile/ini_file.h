// Reads an INI as people save it: with indents, comments after values, quotes, and any line ending or
// encoding.
#pragma once

#include "base/error.h"
#include "base/mem.h"
#include "base/vec.h"

struct ini_entry {
	const char *section;
	const char *key; // NULL for a section's heading
	const char *value;
	const char *place; // "profile.ini:12", for messages
};

typedef VEC(struct ini_entry) ini_entries;

// Appends the file's entries, whose texts are in `arena`, without judging them.
bool ini_read(const char *path, struct arena *arena, ini_entries *list, pc_error *error);
