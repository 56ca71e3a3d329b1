#include "module_files.h"
#include "base/cursor.h"
#include "base/text.h"
#include "objfile/symbols.h"
#include <zlib.h>
#ifdef HAVE_LZMA
#include <lzma.h>
#endif

struct debug_search {
	struct module_files *files;
	const char *link;
	uint32_t link_crc;
	bool is_by_crc;
};

static void read_debug_link(struct debug_search *search, struct objfile *binary)
{
	struct objfile_section section;
	objfile_section(binary, ".gnu_debuglink", &section);
	struct cursor cursor = cursor_of(section.bytes);
	cursor.big_endian = objfile_is_big_endian(binary);
	const char *name = cursor_text(&cursor);
	cursor_seek(&cursor, ALIGN_UP(cursor.offset, 4));
	search->link_crc = cursor_u32(&cursor);
	search->link = cursor.failed || !*name ? NULL : name;
}

static struct objfile *open_by_crc(const char *path, uint32_t expected, pc_error *refusal)
{
	struct objfile *file = objfile_open_path(path, NULL, refusal);
	if (!file)
		return NULL;
	uint32_t crc = (uint32_t)crc32_z(0, objfile_bytes(file).data, objfile_bytes(file).size);
	if (crc == expected)
		return file;
	error_set(refusal, "its checksum is %08" PRIx32 ", and the debug link's is %08" PRIx32, crc, expected);
	objfile_close(file);
	return NULL;
}

static bool accept_debug_file(void *context, const char *path, pc_error *refusal)
{
	struct debug_search *search = context;
	struct module_files *files = search->files;
	struct objfile *file = search->is_by_crc ? open_by_crc(path, search->link_crc, refusal)
	                                         : objfile_open_matching(path, &files->module, refusal);
	if (!file)
		return false;
	bool has_dwarf = objfile_has_section(file, ".debug_info");
	bool has_symbols = files->debug || (files->binary && objfile_has_symbol_table(files->binary));
	if (has_dwarf || (!has_symbols && objfile_has_symbol_table(file))) {
		objfile_close(files->debug);
		files->debug = file;
	} else {
		objfile_close(file);
	}
	return has_dwarf || fail(refusal, "it has no DWARF");
}

static void find_debug_file(struct module_files *files, const pc_host *host)
{
	struct debug_search search = {files};
	if (files->binary)
		read_debug_link(&search, files->binary);
	const pc_module *module = &files->module;
	// A PE file's ids are those of its PDB, and do not reach a file of DWARF.
	bool is_pe = text_equal(module->format, "pe") || module->debug_path;
	search.is_by_crc = is_pe || (!module->code_id && (files->binary || !module->debug_id));
	pc_file_query query = {sizeof query, PC_FILE_DEBUG, module, search.link};
	query.beside = files->binary ? objfile_path(files->binary) : NULL;
	if (search.link || !search.is_by_crc)
		host->locate(host, &query, accept_debug_file, &search);
}

static bool unpack_xz(struct span packed, struct buffer *out)
{
#ifdef HAVE_LZMA
	enum {
		STEP_SIZE = 64 * 1024,
		MAX_SIZE = 256 * 1024 * 1024
	};
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_SIZE, 0);
	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	while (result == LZMA_OK && out->size < MAX_SIZE) {
		stream.next_out = (uint8_t *)buffer_extend(out, STEP_SIZE);
		stream.avail_out = STEP_SIZE;
		result = lzma_code(&stream, LZMA_FINISH);
		buffer_cut(out, out->size - stream.avail_out);
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
#else
	return false;
#endif
}

static void open_mini_debug(struct module_files *files, const pc_host *host)
{
	struct objfile_section packed;
	if (!objfile_section(files->binary, ".gnu_debugdata", &packed))
		return;
	pc_error error = {"it is damaged, or profcore was built without liblzma"};
	if (unpack_xz(packed.bytes, &files->mini_debug_bytes))
		files->mini_debug = objfile_open(buffer_span(&files->mini_debug_bytes), NULL, &error);
	if (!files->mini_debug)
		host->log(host, PC_LOG_WARNING, "%s: its MiniDebugInfo was not used: %s", files->module.name,
		          error.message);
}

void module_files_init_with(struct module_files *files, const pc_host *host, const pc_module *module,
                            struct objfile *binary)
{
	*files = (struct module_files){.binary = binary};
	memcpy(&files->module, module, MIN(module->size, sizeof files->module));
	files->module.size = sizeof files->module;
	if (binary) {
		const pc_module *identity = objfile_identity(binary);
		files->module.format = identity->format;
		files->module.arch = identity->arch;
		files->module.code_id = identity->code_id;
		files->module.debug_id = identity->debug_id;
	}
	if (!binary || !objfile_has_section(binary, ".debug_info"))
		find_debug_file(files, host);
	if (binary && !files->debug)
		open_mini_debug(files, host);
}

bool module_files_init(struct module_files *files, const pc_host *host, const pc_module *module,
                       pc_error *error)
{
	module_files_init_with(files, host, module, objfile_open_module(host, module, error));
	return module_files_main(files);
}

void module_files_deinit(struct module_files *files)
{
	objfile_close(files->binary);
	objfile_close(files->debug);
	objfile_close(files->mini_debug);
	buffer_deinit(&files->mini_debug_bytes);
}
