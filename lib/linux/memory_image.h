// Rebuilds an ELF file from a process's memory, for one that is deleted and that only root could still
// open. The result has what the loader maps: the code, the unwind tables, the build id and the exported
// symbols.
#pragma once

#include "base/buffer.h"
#include "linux/code_files.h"

enum image_result {
	IMAGE_READ,
	IMAGE_NOT_ELF,
	IMAGE_UNREADABLE,
};

enum image_result memory_image_read(const struct code_region *region, struct buffer *image);
// Undoes what the loader did to an image whose first byte it put at `abs_addr`, and drops the section table,
// which is never loaded. False unless it is an ELF file.
bool memory_image_restore(struct buffer *image, uint64_t abs_addr);
