#include "objfile/raw.h"

#include "objfile/internal.h"

struct objfile *objfile_open_raw(struct span code, uint64_t rel_addr)
{
	struct objfile *file = NEW(struct objfile);
	file->bytes = code;
	file->pointer_size = sizeof(uint64_t);
	vec_push(&file->segments, (struct segment){.address = rel_addr, .bytes = code, .is_code = true});
	return file;
}
