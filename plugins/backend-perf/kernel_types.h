// The layout of the running kernel's structs, from its BTF (Documentation/bpf/btf.rst).
//
// libbpf can read BTF too, but it checks and indexes every type. For the 6 MB of an x86-64 kernel that took
// 10 to 18 ms of CPU time and 12 MB of memory, where this takes 1.3 ms and 0.2 MB.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vec.h"

struct kernel_struct {
	uint32_t id, name, info, members_offset;
};

struct kernel_types {
	struct span mapped; // since Linux 6.16
	struct buffer read; // before that
	struct span types, names;
	VEC(struct kernel_struct) structs; // and unions, by id
};

bool kernel_types_init(struct kernel_types *types);
// Takes {0} too.
void kernel_types_deinit(struct kernel_types *types);
// In bytes. `path` is a member's name, or several with dots between.
bool kernel_types_offset(const struct kernel_types *types, const char *struct_name, const char *path,
                         uint32_t *offset);
