#include "symstore/symstore.h"
#include "os/system.h"

enum {
	MAX_NAME_LENGTH = 240,
	MAX_ID_LENGTH = 128,
	PE_TIME_STAMP_DIGITS = 8
};

static bool is_id(const char *text)
{
	size_t length = text ? strlen(text) : 0;
	return length > 2 && length <= MAX_ID_LENGTH && strspn(text, "0123456789abcdefABCDEF") == length;
}

// The last part of a path, if it is one ordinary name on every system.
static const char *plain_name(const char *path)
{
	const char *name = path ? text_file_name(path) : "";
	for (const char *at = name; *at; at++)
		if ((uint8_t)*at < ' ' || strchr("/\\:", *at))
			return NULL;
	return name[strspn(name, ". ")] && strlen(name) <= MAX_NAME_LENGTH ? name : NULL;
}

static const char *binary_name(const pc_module *module)
{
	return plain_name(module->path ? module->path : module->name);
}

// A copy of a hex id whose first `upper_count` digits are in upper case, and the rest in lower.
static char *id_in_case(const char *id, size_t upper_count)
{
	char *copy = text_copy(id);
	for (size_t i = 0; copy[i]; i++)
		if (copy[i] > '9')
			copy[i] = (char)(i < upper_count ? copy[i] & ~0x20 : copy[i] | 0x20);
	return copy;
}

bool symstore_is_format(const pc_module *module, const char *format)
{
	return text_equal(format, module->format ? module->format : module->debug_path ? "pe" : "elf");
}

const char *symstore_debug_name(const pc_module *module)
{
	return module->debug_path ? plain_name(module->debug_path) : binary_name(module);
}

char *symstore_debug_id(const pc_module *module)
{
	if (is_id(module->debug_id))
		return text_copy(module->debug_id);
	if (!symstore_is_format(module, "elf") || !is_id(module->code_id))
		return NULL;
	// The first 16 bytes, read as a little-endian GUID, and an age of 0.
	AUTO_FREE char *id = text_format("%s%032d", module->code_id, 0);
	AUTO_FREE char *guid = text_format("%.2s%.2s%.2s%.2s%.2s%.2s%.2s%.2s%.16s0", id + 6, id + 4, id + 2, id,
	                                   id + 10, id + 8, id + 14, id + 12, id + 16);
	return id_in_case(guid, MAX_ID_LENGTH);
}

char *symstore_build_id(const pc_file_query *query)
{
	const char *id = query->kind == PC_FILE_RELATED ? query->code_id : query->module->code_id;
	if (query->kind == PC_FILE_BREAKPAD || !symstore_is_format(query->module, "elf") || !is_id(id))
		return NULL;
	return id_in_case(id, 0);
}

char *symstore_debuginfod_key(const pc_file_query *query)
{
	AUTO_FREE char *id = symstore_build_id(query);
	return id ? text_format("%s/%s", id, query->kind == PC_FILE_BINARY ? "executable" : "debuginfo") : NULL;
}

char *symstore_windows_key(const pc_file_query *query)
{
	const pc_module *module = query->module;
	bool is_pdb = query->kind == PC_FILE_DEBUG && module->debug_path;
	const char *name = is_pdb ? symstore_debug_name(module) : binary_name(module);
	const char *id = is_pdb ? module->debug_id : module->code_id;
	if (!(is_pdb || query->kind == PC_FILE_BINARY) || !symstore_is_format(module, "pe") || !name ||
	    !is_id(id))
		return NULL;
	// Servers on file systems that mind case expect the spelling of Microsoft's symstore.
	AUTO_FREE char *spelled = id_in_case(id, is_pdb ? MAX_ID_LENGTH : PE_TIME_STAMP_DIGITS);
	return text_format("%s/%s/%s", name, spelled, name);
}

char *symstore_breakpad_key(const pc_file_query *query)
{
	const char *name = symstore_debug_name(query->module);
	AUTO_FREE char *id = symstore_debug_id(query->module);
	if (query->kind != PC_FILE_BREAKPAD || !name || !id)
		return NULL;
	size_t stem = strlen(name);
	if (text_ends_with(name, ".pdb") || text_ends_with(name, ".PDB"))
		stem -= strlen(".pdb");
	return text_format("%s/%s/%.*s.sym", name, id, (int)stem, name);
}

char *symstore_debuginfod_cache(void)
{
	const char *chosen = system_variable("DEBUGINFOD_CACHE_PATH"), *home = system_variable("HOME");
	if (chosen)
		return text_copy(chosen);
	// elfutils goes on using its old folder where that exists.
	AUTO_FREE char *old = home ? path_join(home, ".debuginfod_client_cache") : NULL;
	struct file_info info;
	if (old && file_info_get(old, &info))
		return text_copy(old);
	AUTO_FREE char *ours = path_of_cache();
	AUTO_FREE char *caches = ours ? path_folder(ours) : NULL;
	return caches ? path_join(caches, "debuginfod_client") : NULL;
}
