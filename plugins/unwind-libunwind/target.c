#include "target.h"

#include "base/cursor.h"
#include "unwind/dwarf_codes.h"
#include "unwind/step.h"

enum {
	HEADER_SIZE = 12, // of .eh_frame_hdr, before its table
	TABLE_ENTRY_SIZE = 8,
	CACHED_ADDRESSES = 2048,
};

// Exported for remote unwinders such as this, but declared in no header.
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table, unw_proc_info_t *info,
                        int needs_unwind_info, void *argument);

static uint32_t count_entries(struct span header)
{
	struct cursor cursor = cursor_of(header);
	uint8_t version = cursor_u8(&cursor), address_form = cursor_u8(&cursor) & POINTER_FORM;
	uint8_t count_encoding = cursor_u8(&cursor), table_encoding = cursor_u8(&cursor);
	cursor_u32(&cursor);
	uint32_t count = cursor_u32(&cursor);
	bool is_usual = version == 1 && (address_form == POINTER_S32 || address_form == POINTER_U32) &&
	                count_encoding == POINTER_U32 && table_encoding == (POINTER_FROM_DATA | POINTER_S32);
	return is_usual && count <= cursor_left(&cursor) / TABLE_ENTRY_SIZE ? count : 0;
}

struct target_module *target_module(struct target *target, const pc_module *module)
{
	struct target_module *known = map_pointer(&target->modules, module->id);
	if (known)
		return known;
	known = map_insert(&target->modules, module->id)->pointer = NEW(struct target_module);
	pc_error error;
	if (module->kind == PC_MODULE_FILE)
		known->file = objfile_open_module(target->host, module, &error);
	if (known->file && objfile_section(known->file, ".eh_frame_hdr", &known->header))
		known->entry_count = count_entries(known->header.bytes);
	return known;
}

static void module_destroy(struct target_module *module)
{
	objfile_close(module->file);
	map_deinit(&module->site_kinds);
	free(module);
}

void target_forget(struct target *target, uint64_t module_id)
{
	struct target_module *module = map_pointer(&target->modules, module_id);
	if (module) {
		module_destroy(module);
		map_remove(&target->modules, module_id);
	}
}

void target_deinit(struct target *target)
{
	map_each (slot, &target->modules)
		module_destroy(slot->pointer);
	map_deinit(&target->modules);
}

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info, int needs_unwind_info,
                          void *argument)
{
	struct target *target = argument;
	const pc_mapping *mapping = target->space->find(target->space, pc & target->address_mask);
	const struct target_module *module = mapping ? target_module(target, mapping->module) : NULL;
	if (!module || !module->entry_count)
		return -UNW_ENOINFO;
	uint64_t header = mapping->start - mapping->rel_addr + module->header.address -
	                  objfile_identity(module->file)->image_base;
	unw_dyn_info_t table = {
		.start_ip = mapping->start,
		.end_ip = mapping->end,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = {.segbase = header,
	              .table_data = header + HEADER_SIZE,
	              .table_len = (uint64_t)module->entry_count * TABLE_ENTRY_SIZE / sizeof(unw_word_t)},
	};
	target->mapping = mapping;
	return search_unwind_table(space, pc & target->address_mask, &table, info, needs_unwind_info, argument);
}

static bool read_file(struct target *target, uint64_t abs_addr, unw_word_t *value)
{
	const pc_mapping *mapping = target->mapping;
	const struct objfile *file = mapping ? target_module(target, mapping->module)->file : NULL;
	struct span bytes =
		file ? objfile_bytes_at(file, abs_addr - mapping->start + mapping->rel_addr) : (struct span){0};
	// libunwind reads whole words, even at a segment's end.
	*value = 0;
	copy_bytes(value, bytes.data, MIN(bytes.size, sizeof *value));
	return bytes.size > 0;
}

static int access_memory(unw_addr_space_t space, unw_word_t abs_addr, unw_word_t *value, int is_write,
                         void *argument)
{
	struct target *target = argument;
	if (is_write)
		return -UNW_EINVAL;
	const pc_walk *walk = target->walk;
	// A thread that can be read live has the tables too, but the file is far cheaper to read.
	if (walk->read ? read_file(target, abs_addr, value) || stack_read(walk, abs_addr, sizeof *value, value)
	               : stack_read(walk, abs_addr, sizeof *value, value) || read_file(target, abs_addr, value))
		return 0;
	target->lacked_memory = true;
	return -UNW_EINVAL;
}

// libunwind numbers the general registers as DWARF does.
static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int is_write,
                           void *argument)
{
	const pc_walk *walk = ((struct target *)argument)->walk;
	if (is_write)
		return -UNW_EREADONLYREG;
	if (number >= 0 && number < HOST_REGISTER_COUNT && (walk->known >> number & 1))
		*value = walk->registers[number];
	else if (number == HOST_REGISTER_COUNT) // a new cursor takes its pc for a running instruction
		*value = walk->pc - (walk->frames[walk->frame_count - 1].kind == PC_FRAME_RETURN);
	else
		return -UNW_EBADREG;
	return 0;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
}

static int get_dynamic_info(unw_addr_space_t space, unw_word_t *address, void *argument)
{
	return -UNW_ENOINFO;
}

static int access_float(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int is_write,
                        void *argument)
{
	return -UNW_EBADREG;
}

unw_addr_space_t target_create_address_space(void)
{
	unw_accessors_t accessors = {.find_proc_info = find_proc_info,
	                             .put_unwind_info = put_unwind_info,
	                             .get_dyn_info_list_addr = get_dynamic_info,
	                             .access_mem = access_memory,
	                             .access_reg = access_register,
	                             .access_fpreg = access_float};
	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
	if (!space)
		mem_exhausted();
	unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
	unw_set_cache_size(space, CACHED_ADDRESSES, 0);
	return space;
}
