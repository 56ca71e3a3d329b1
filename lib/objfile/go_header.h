// The header of the function table that Go 1.18 and later keep even in stripped programs.
#pragma once

#include "objfile/objfile.h"

struct go_header {
	bool is_1_20;             // or later
	uint8_t instruction_size; // the unit of addresses
	uint64_t function_count;
	uint64_t text_address; // 0 where the loader fills it in
	uint64_t names_offset;
	struct span names, unit_files, files, programs, functions; // each runs on to the end of the bytes
};

// False, leaving `header` alone, unless the bytes start with a table that fits the file's CPU.
bool go_header_read(struct go_header *header, const struct objfile *file, struct span bytes);
