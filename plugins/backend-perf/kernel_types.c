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

static uint32_t kind_of(uint32_t info)
{
	return info >> 24 & 0x7f;
}

static uint32_t member_count_of(uint32_t info)
{
	return info & 0xffffff;
}

// A type is its name, its info and its size, then a tail that depends on its kind. Indexing ends at a kind
// that is newer than this reader.
static void index_types(struct kernel_types *types)
{
	static const struct {
		uint8_t fixed, each;
	} tails[20] = {[1] = {4, 0},  [3] = {12, 0}, [4] = {0, 12},  [5] = {0, 12}, [6] = {0, 8},
	               [13] = {0, 8}, [14] = {4, 0}, [15] = {0, 12}, [17] = {4, 0}, [19] = {0, 12}};
	struct cursor cursor = cursor_of(types->types);
	for (uint32_t id = 1; cursor_left(&cursor); id++) {
		uint32_t name = cursor_u32(&cursor), info = cursor_u32(&cursor), kind = kind_of(info);
		cursor_u32(&cursor);
		if (kind >= COUNT_OF(tails))
			return;
		if (kind == KIND_STRUCT || kind == KIND_UNION)
			vec_push(&types->structs, (struct kernel_struct){id, name, info, (uint32_t)cursor.offset});
		cursor_skip(&cursor, tails[kind].fixed + (uint64_t)tails[kind].each * member_count_of(info));
	}
}

bool kernel_types_init(struct kernel_types *types)
{
	struct span bytes = load(types);
	struct cursor header = cursor_of(bytes);
	if (cursor_u16(&header) != BTF_MAGIC)
		return false;
	cursor_u16(&header); // version and flags
	uint64_t header_size = cursor_u32(&header);
	uint32_t types_offset = cursor_u32(&header), types_size = cursor_u32(&header);
	uint32_t names_offset = cursor_u32(&header), names_size = cursor_u32(&header);
	types->types = span_slice(bytes, header_size + types_offset, types_size);
	types->names = span_slice(bytes, header_size + names_offset, names_size);
	index_types(types);
	return types->structs.count;
}

void kernel_types_deinit(struct kernel_types *types)
{
	if (types->mapped.size)
		munmap((void *)types->mapped.data, types->mapped.size);
	buffer_deinit(&types->read);
	vec_deinit(&types->structs);
}

static int compare_ids(const void *id, const void *type)
{
	return COMPARE(*(const uint32_t *)id, ((const struct kernel_struct *)type)->id);
}

static bool find_member(const struct kernel_types *types, uint32_t id, const char *path, int depth,
                        uint32_t *offset)
{
	const struct kernel_struct *type =
		bsearch(&id, types->structs.items, types->structs.count, sizeof *type, compare_ids);
	if (!type || depth > MAX_NESTING)
		return false;
	size_t length = strcspn(path, ".");
	bool has_bit_fields = type->info >> 31;
	struct cursor members = cursor_at(types->types, type->members_offset);
	for (uint32_t i = 0; i < member_count_of(type->info) && !members.failed; i++) {
		const char *name = span_text(types->names, cursor_u32(&members));
		uint32_t member_id = cursor_u32(&members), bits = cursor_u32(&members), inner = 0;
		if (!name || (*name && (strncmp(name, path, length) != 0 || name[length])))
			continue;
		const char *rest = *name ? path + length + (path[length] == '.') : path;
		if (!*rest || find_member(types, member_id, rest, depth + 1, &inner)) {
			*offset = (has_bit_fields ? bits & 0xffffff : bits) / 8 + inner;
			return true;
		}
	}
	return false;
}

bool kernel_types_offset(const struct kernel_types *types, const char *struct_name, const char *path,
                         uint32_t *offset)
{
	size_t size = strlen(struct_name) + 1;
	vec_each (type, &types->structs) {
		struct span name = span_slice(types->names, type->name, size);
		if (name.data && name.data[0] == (uint8_t)struct_name[0] && memcmp(name.data, struct_name, size) == 0)
			return find_member(types, type->id, path, 0, offset);
	}
	return false;
}
