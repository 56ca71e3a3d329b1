// Embeds source files. An imported profile may name any path, so a file is read only if the debug
// information of one of the profile's modules, as found on this machine, names it too. As
// the module may be a stranger's as well, the file must also be the source of a compiled language.
#include "gecko.h"
#include "listing/source.h"
#include "os/file.h"

enum {
	MAX_FILE_SIZE = 8 << 20,
	MAX_TOTAL_SIZE = 128 << 20
};

static void add_named_files(void *context, size_t index, const pc_location *location)
{
	for (uint32_t i = 0; i < location->symbol_count; i++)
		if (location->symbols[i].file)
			text_table_add(context, location->symbols[i].file);
}

static void collect_named_files(const struct gecko *gecko, struct text_table *named)
{
	const pc_profile *profile = gecko->profile;
	VEC(uint64_t) rel_addrs = {0};
	for (uint32_t module = 0; module < profile->module_count; module++) {
		rel_addrs.count = 0;
		for (uint32_t i = 0; i < profile->frame_count; i++)
			if (profile->frames[i].module == module && (profile->frames[i].flags & PC_FRAME_HAS_ADDRESS))
				vec_push(&rel_addrs, profile->frames[i].address);
		if (rel_addrs.count)
			gecko->host->symbolize(gecko->host, profile->modules[module], rel_addrs.items, rel_addrs.count,
			                       add_named_files, named);
	}
	vec_deinit(&rel_addrs);
}

static bool read_source(const char *name, size_t limit, struct buffer *text)
{
	AUTO_FREE char *path = path_resolve(name);
	struct file_info info;
	pc_error ignored;
	return path && path_looks_like_source(path) && file_info_get(path, &info) &&
	       info.kind == FILE_KIND_REGULAR && info.size && info.size <= limit &&
	       file_read_all(path, text, &ignored) && strlen(buffer_text(text)) == text->size;
}

void write_source_contents(struct gecko *gecko, const struct text_table *files)
{
	const pc_host *host = gecko->host;
	bool is_wanted = host->option_number(host, "embed_sources");
	SCOPED(text_table) named = {0};
	if (is_wanted)
		collect_named_files(gecko, &named);
	size_t named_count = named.texts.count, embedded_count = 0, room = MAX_TOTAL_SIZE;
	vec_each (path, &files->texts) {
		SCOPED(buffer) text = {0};
		if (named_count && text_table_add(&named, *path) < named_count &&
		    read_source(*path, MIN(room, MAX_FILE_SIZE), &text)) {
			json_text(&gecko->json, buffer_text(&text));
			room -= MIN(room, text.size);
			embedded_count++;
		} else {
			json_null(&gecko->json);
		}
	}
	if (is_wanted)
		host->log(host, PC_LOG_INFO, "embedded %zu of the %zu source files that the profile names",
		          embedded_count, files->texts.count);
}
