// Names the code of Windows programs from their PDBs.
#include "base/cursor.h"
#include "objfile/objfile.h"
#include "os/file.h"
#include "pdb.h"

enum {
	RUNTIME_FUNCTION_SIZE = 12,
	UNWIND_INFO_IS_CHAINED = 0x20
};

struct pdb_module {
	const pc_host *host;
	const pc_module *module;
	struct objfile *binary; // NULL when it was not needed, or not found
	bool has_sought_binary;
	const char *debug_id;
	struct mapped_file file;
	struct pdb *pdb;
	pc_error refusal;
};

static struct objfile *binary_of(struct pdb_module *self)
{
	pc_error ignored;
	if (!self->has_sought_binary)
		self->binary = objfile_open_module(self->host, self->module, &ignored);
	self->has_sought_binary = true;
	return self->binary;
}

static void close_pdb(struct pdb_module *self)
{
	pdb_close(self->pdb);
	self->pdb = NULL;
	mapped_file_deinit(&self->file);
}

static bool accept_pdb(void *context, const char *path, pc_error *refusal)
{
	struct pdb_module *self = context;
	if (mapped_file_init(&self->file, path, refusal) && (self->pdb = pdb_open(self->file.bytes, refusal))) {
		if (text_equal(pdb_debug_id(self->pdb), self->debug_id))
			return true;
		error_set(refusal, "it is from another build: its GUID and age are %s, not %s",
		          pdb_debug_id(self->pdb), self->debug_id);
	}
	error_set(&self->refusal, "%s was refused: %s; give the right PDB's folder with --symbol-dir", path,
	          refusal->message);
	close_pdb(self);
	return false;
}

static void close_module(void *handle)
{
	struct pdb_module *self = handle;
	close_pdb(self);
	objfile_close(self->binary);
	free(self);
}

static bool may_have_pdb(const pc_module *module)
{
	if (module->debug_path || module->format)
		return module->debug_path || text_equal(module->format, "pe");
	// A pprof file keeps only a module's path and its code id.
	return module->code_id && module->path && strchr(module->path, '\\');
}

static void *open_module(void *host, const pc_module *module, pc_error *error)
{
	if (module->kind == PC_MODULE_JIT || !may_have_pdb(module))
		return NULL;
	struct pdb_module *self = NEW(struct pdb_module);
	*self = (struct pdb_module){host, module};
	pc_module wanted = *module;
	// A recording may know a program only by its time stamp and size. The program itself names its PDB.
	if (!(wanted.debug_id && wanted.debug_path) && binary_of(self)) {
		wanted.debug_id = objfile_identity(self->binary)->debug_id;
		wanted.debug_path = objfile_identity(self->binary)->debug_path;
	}
	self->debug_id = wanted.debug_id;
	pc_file_query query = {sizeof query, PC_FILE_DEBUG, &wanted};
	if (wanted.debug_id && wanted.debug_path && self->host->locate(self->host, &query, accept_pdb, self))
		return self;
	*error = self->refusal;
	close_module(self);
	return NULL;
}

// A stripped PDB has no symbols for static functions, but on x86-64 the unwind tables show where they start.
static bool function_starts_between(struct pdb_module *self, uint64_t symbol_rel_addr, uint64_t rel_addr)
{
	struct objfile_section table;
	if (!binary_of(self) || !text_equal(objfile_identity(self->binary)->arch, "x86_64") ||
	    !objfile_section(self->binary, ".pdata", &table))
		return false;
	size_t count = 0; // of the entries that start at or before rel_addr
	for (size_t high = table.bytes.size / RUNTIME_FUNCTION_SIZE; count < high;) {
		size_t middle = count + (high - count) / 2;
		struct cursor entry = cursor_at(table.bytes, middle * RUNTIME_FUNCTION_SIZE);
		if (cursor_u32(&entry) <= rel_addr)
			count = middle + 1;
		else
			high = middle;
	}
	while (count--) {
		struct cursor entry = cursor_at(table.bytes, count * RUNTIME_FUNCTION_SIZE);
		uint32_t start = cursor_u32(&entry), end = cursor_u32(&entry), info_rel_addr = cursor_u32(&entry);
		if (start <= symbol_rel_addr)
			return false;
		struct cursor info = cursor_of(objfile_bytes_at(self->binary, info_rel_addr));
		if (!(info_rel_addr & 1) && !(cursor_u8(&info) & UNWIND_INFO_IS_CHAINED) && end > start)
			return true;
	}
	return false;
}

static void lookup(void *handle, const uint64_t *rel_addrs, size_t count, pc_answer_fn *answer, void *context)
{
	struct pdb_module *self = handle;
	for (size_t i = 0; i < count; i++) {
		pc_location location;
		enum pdb_finding finding = pdb_find(self->pdb, rel_addrs[i], &location);
		if (finding == PDB_PUBLIC && location.function_size &&
		    function_starts_between(self, location.function_start, rel_addrs[i]))
			continue;
		if (finding != PDB_NOTHING)
			answer(context, i, &location);
	}
}

static void examine_binary(void *host, const char *path, pc_finding_fn *report, void *context)
{
	pc_error error = {0};
	struct objfile *binary = objfile_open_path(path, NULL, &error);
	if (binary && objfile_identity(binary)->debug_path) {
		pc_module module = *objfile_identity(binary);
		module.path = path;
		struct pdb_module *self = open_module(host, &module, &error);
		AUTO_FREE char *finding = text_format("its PDB, %s, was %s", text_file_name(module.debug_path),
		                                      self ? "found" : "not found, or is from another build");
		report(context, self ? PC_VERDICT_GOOD : PC_VERDICT_MISSING, finding,
		       self ? NULL : "--symbol-dir FOLDER, or --windows-symbol-server URL");
		if (self)
			close_module(self);
	}
	objfile_close(binary);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_symbolizer symbolizer = {sizeof symbolizer, .open = open_module, .lookup = lookup,
	                                         .close = close_module};
	static const pc_doctor doctor = {sizeof doctor, .examine_binary = examine_binary};
	static const pc_interface interfaces[] = {{PC_SYMBOLIZER, &symbolizer}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "symbol-pdb",       .summary = "Names Windows code from PDB files",
		.interfaces = interfaces, .flags = PC_PLUGIN_DEFAULT, .priority = 60,
	};
	return &plugin;
}
