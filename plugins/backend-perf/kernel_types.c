#include "kernel_types.h"

#include "os/file.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"

enum {
	BTF_MAGIC = 0xeb9f,
	KIND_STRUCT = 4,
	KIND_UNION = 5,
	MAX_NESTING = 8,
};

struct type {
	uint32_t name, kind, member_count;
	bool has_bit_fields;
	struct cursor members;
};

static struct span load(struct kernel_types *types)
{
	int descriptor = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return (struct span){0};
	struct stat status;
	void *memory = MAP_FAILED;
	if (fstat(descriptor, &status) == 0)
		memory = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	close(descriptor);
	if (memory != MAP_FAILED)
		return types->mapped = (struct span){memory, (size_t)status.st_size};
	pc_error ignored;
	file_read_all(BTF_PATH, &types->read, &ignored);
	return buffer_span(&types->read);
}

bool kernel_types_init(struct kernel_types *types)
{
	struct span bytes = load(types);
	struct cursor header = cursor_of(bytes);
	bool has_magic = cursor_u16(&header) == BTF_MAGIC;
	cursor_u16(&header); // version and flags
	uint64_t header_size = cursor_u32(&header);
	uint32_t types_offset = cursor_u32(&header), types_size = cursor_u32(&header);
	uint32_t names_offset = cursor_u32(&header), names_size = cursor_u32(&header);
	types->unindexed = cursor_of(span_slice(bytes, header_size + types_offset, types_size));
	types->names = span_slice(bytes, header_size + names_offset, names_size);
	return has_magic && types->unindexed.size && types->names.size;
}

void kernel_types_deinit(struct kernel_types *types)
{
	if (types->mapped.size)
		munmap((void *)types->mapped.data, types->mapped.size);
	buffer_deinit(&types->read);
	vec_deinit(&types->offsets);
}

static bool read_type(struct cursor *cursor, struct type *type)
{
	// What follows a type of each kind: so many bytes, and so many for each member.
	static const struct {
		uint8_t fixed, each;
	} tails[20] = {[1] = {4, 0},  [3] = {12, 0}, [4] = {0, 12},  [5] = {0, 12}, [6] = {0, 8},
	               [13] = {0, 8}, [14] = {4, 0}, [15] = {0, 12}, [17] = {4, 0}, [19] = {0, 12}};
	type->name = cursor_u32(cursor);
	uint32_t info = cursor_u32(cursor);
	cursor_u32(cursor); // its size
	type->kind = info >> 24 & 0x7f;
	type->member_count = info & 0xffffff;
	type->has_bit_fields = info >> 31;
	if (type->kind >= COUNT_OF(tails))
		cursor_fail(cursor);
	else
		type->members = cursor_sub(cursor, tails[type->kind].fixed +
		                                       (uint64_t)tails[type->kind].each * type->member_count);
	return !cursor->failed;
}

// Indexes no further than it must: the structs that matter come early.
static bool find_type(struct kernel_types *types, uint32_t id, struct type *type)
{
	while (types->offsets.count < id) {
		size_t offset = types->unindexed.offset;
		if (!read_type(&types->unindexed, type))
			return false;
		vec_push(&types->offsets, (uint32_t)offset);
	}
	if (!id)
		return false;
	struct cursor cursor =
		cursor_at((struct span){types->unindexed.data, types->unindexed.size}, types->offsets.items[id - 1]);
	return read_type(&cursor, type);
}

static bool find_member(struct kernel_types *types, uint32_t id, const char *path, int depth,
                        uint32_t *offset)
{
	struct type type;
	if (depth > MAX_NESTING || !find_type(types, id, &type) ||
	    (type.kind != KIND_STRUCT && type.kind != KIND_UNION))
		return false;
	size_t length = strcspn(path, ".");
	for (uint32_t i = 0; i < type.member_count; i++) {
		const char *name = span_text(types->names, cursor_u32(&type.members));
		uint32_t member_id = cursor_u32(&type.members), bits = cursor_u32(&type.members), inner = 0;
		if (!name || (*name && (strncmp(name, path, length) != 0 || name[length])))
			continue;
		const char *rest = *name ? path + length + (path[length] == '.') : path;
		if (!*rest || find_member(types, member_id, rest, depth + 1, &inner)) {
			*offset = (type.has_bit_fields ? bits & 0xffffff : bits) / 8 + inner;
			return true;
		}
	}
	return false;
}

bool kernel_types_offset(struct kernel_types *types, const char *struct_name, const char *path,
                         uint32_t *offset)
{
	struct type type;
	for (uint32_t id = 1; find_type(types, id, &type); id++)
		if (type.kind == KIND_STRUCT && text_equal(span_text(types->names, type.name), struct_name))
			return find_member(types, id, path, 0, offset);
	return false;
}
