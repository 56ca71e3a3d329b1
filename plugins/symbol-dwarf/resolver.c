#include "resolver.h"
#include "base/text.h"
#include "demangle/demangle.h"

void resolver_init(struct resolver *resolver, const pc_host *host)
{
	struct module_files *files = &resolver->files;
	struct dwarf_search search = {host, &files->module};
	symbol_table_init(&resolver->symbols, files);
	resolver->dwarf = dwarf_open(module_files_dwarf(files), search);
	if (!resolver->dwarf)
		resolver->debug_map = debug_map_open(module_files_dwarf(files), search);
	if (files->binary)
		resolver->go.table = go_table_find(files->binary);
}

void resolver_deinit(struct resolver *resolver)
{
	vec_deinit(&resolver->go.list);
	debug_map_close(resolver->debug_map);
	dwarf_close(resolver->dwarf);
	symbol_table_deinit(&resolver->symbols);
	module_files_deinit(&resolver->files);
	map_deinit(&resolver->readable_names);
	arena_deinit(&resolver->texts);
	buffer_deinit(&resolver->scratch);
	vec_deinit(&resolver->answer);
}

const char *resolver_problem(const struct resolver *resolver)
{
	if (resolver->dwarf)
		return dwarf_problem(resolver->dwarf);
	return resolver->debug_map ? debug_map_problem(resolver->debug_map) : NULL;
}

// Without its version, and without the marks of the parts and copies that compilers make, so that
// parse.cold and parse.constprop.0 both count towards parse.
static size_t stem_length(const char *name)
{
	static const char *const marks[] = {"cold",   "part",       "isra",   "constprop",   "lto_priv", "llvm",
	                                    "__uniq", "localalias", "__part", "specialized", "argprom"};
	// MSVC's names use "@" for other things.
	size_t length = name[0] == '?' || name[0] == '@' ? strlen(name) : strcspn(name, "@");
	for (size_t at = 1; at < length; at++) {
		// In Rust's legacy names, two dots go before a module, which may be called "part" or "llvm".
		for (size_t i = 0; name[at] == '.' && name[at - 1] != '.' && i < COUNT_OF(marks); i++) {
			const char *rest = text_after(name + at + 1, marks[i]);
			if (rest && (!*rest || *rest == '.'))
				return at;
		}
	}
	return length;
}

// `name` must last as long as the resolver.
static const char *readable_name(struct resolver *resolver, const char *name, bool is_ada)
{
	struct map_slot *slot = map_insert(&resolver->readable_names, (uintptr_t)name);
	if (!slot->pointer) {
		AUTO_FREE char *stem = text_copy_n(name, stem_length(name));
		const char *readable = demangle(stem, &resolver->scratch);
		if (readable == stem && is_ada)
			readable = demangle_ada(stem, &resolver->scratch);
		slot->pointer = arena_text(&resolver->texts, readable);
	}
	return slot->pointer;
}

static pc_symbol symbol_named(struct resolver *resolver, const char *linkage_name, bool is_ada)
{
	const char *name = readable_name(resolver, linkage_name, is_ada);
	return (pc_symbol){name, text_equal(name, linkage_name) ? NULL : linkage_name};
}

// For a function without debug information, which would tell its language.
static bool is_likely_ada(struct resolver *resolver, const char *name)
{
	static const char *const library_roots[] = {"ada__", "gnat__", "interfaces__", "system__", "_ada_"};
	for (size_t i = 0; i < COUNT_OF(library_roots); i++)
		if (text_starts_with(name, library_roots[i]))
			return true;
	return name[0] != '_' && strstr(name, "__") && symbol_table_is_ada_program(&resolver->symbols);
}

// Ada's and OCaml's compilers, and assemblers, give a function's linkage name as its only one.
static bool has_mangled_source_name(const struct dwarf_frame *frame)
{
	return frame->name && !frame->linkage_name && (frame->is_ada || text_starts_with(frame->name, "caml"));
}

static pc_symbol symbol_of_frame(struct resolver *resolver, const struct dwarf_frame *frame)
{
	const char *linked = has_mangled_source_name(frame) ? frame->name : frame->linkage_name;
	pc_symbol symbol = linked ? symbol_named(resolver, linked, frame->is_ada) : (pc_symbol){0};
	// A linkage name that is not mangled is an assembler's alias, such as glibc's __GI_read.
	if (!symbol.linkage_name && frame->name)
		symbol.name = frame->name;
	symbol.file = frame->file;
	symbol.line = frame->file ? frame->line : 0;
	symbol.function_line = frame->function_line;
	return symbol;
}

static void set_bounds(pc_location *location, uint64_t start, uint64_t size)
{
	location->function_start = start;
	location->function_size = size;
}

// Go adds a suffix to the names of its assembly code, and glibc a prefix to its internal aliases. GNU Fortran
// calls every main program MAIN__, and GCC numbers nested functions, as in inner.0.
static bool is_better_than_source(const char *linked_name, const char *source_name)
{
	const char *last_scope = strrchr(source_name, ':');
	const char *suffix = text_after(linked_name, last_scope ? last_scope + 1 : source_name);
	bool is_nested = suffix && suffix[0] == '.' && suffix[1] >= '0' && suffix[1] <= '9';
	return !text_starts_with(linked_name, "__GI_") && !text_equal(linked_name, "MAIN__") && !is_nested &&
	       !(strchr(source_name, '.') && text_starts_with(linked_name, source_name));
}

// The symbol table has the name that callers use, and a mangled one where the DWARF may have none.
static void name_outermost(struct resolver *resolver, const struct dwarf_place *place, uint64_t image_base,
                           pc_location *location)
{
	const struct dwarf_frame *frame = &place->frames[place->frame_count - 1];
	const char *hint = frame->linkage_name ? frame->linkage_name : frame->name;
	pc_symbol *outermost = vec_last(&resolver->answer);
	struct linked_function function;
	if (!place->part_size) {
		if (symbol_table_find(&resolver->symbols, location->rel_addr, hint, &function))
			set_bounds(location, function.rel_addr, function.size);
	} else if (!symbol_table_find(&resolver->symbols, place->entry - image_base, hint, &function) ||
	           function.rel_addr != place->entry - image_base) {
		return;
	}
	if (!function.name || (hint && !is_better_than_source(function.name, hint)))
		return;
	pc_symbol linked =
		symbol_named(resolver, function.name, hint ? frame->is_ada : is_likely_ada(resolver, function.name));
	outermost->name = linked.name;
	outermost->linkage_name = linked.linkage_name;
}

static bool find_in_debug_info(struct resolver *resolver, pc_location *location)
{
	uint64_t image_base = objfile_identity(module_files_main(&resolver->files))->image_base;
	uint64_t address = location->rel_addr + image_base;
	struct dwarf_place place;
	bool is_go = (!resolver->dwarf || resolver->go.table.funcdata.size) &&
	             go_frames_lookup(&resolver->go, image_base, location->rel_addr, &place);
	if (!is_go && !(resolver->dwarf && dwarf_lookup(resolver->dwarf, address, &place)) &&
	    !(resolver->debug_map && debug_map_lookup(resolver->debug_map, address, &place)))
		return false;
	for (size_t i = 0; i < place.frame_count; i++)
		vec_push(&resolver->answer, symbol_of_frame(resolver, &place.frames[i]));
	if (place.part_size)
		set_bounds(location, place.part_start - image_base, place.part_size);
	if (!is_go)
		name_outermost(resolver, &place, image_base, location);
	// An inlined function's name can be in a file that is missing. Its callers' lines are still right.
	size_t first = 0;
	for (size_t i = 0; i < resolver->answer.count; i++)
		if (!resolver->answer.items[i].name)
			first = i + 1;
	location->symbols = resolver->answer.items + first;
	location->symbol_count = (uint32_t)(resolver->answer.count - first);
	return location->symbol_count > 0;
}

bool resolver_find(struct resolver *resolver, uint64_t rel_addr, pc_location *location)
{
	*location = (pc_location){sizeof *location, PC_LOCATION_HAS_ADDRESS, .rel_addr = rel_addr};
	resolver->answer.count = 0;
	struct linked_function function;
	if (!symbol_table_find_stub(&resolver->symbols, rel_addr, &function)) {
		if (find_in_debug_info(resolver, location))
			return true;
		if (!symbol_table_find(&resolver->symbols, rel_addr, NULL, &function))
			return false;
	}
	set_bounds(location, function.rel_addr, function.size);
	if (!function.name)
		return true;
	pc_symbol symbol = symbol_named(resolver, function.name, is_likely_ada(resolver, function.name));
	if (function.is_stub) {
		bool is_elf = objfile_format(resolver->files.binary) == OBJFILE_ELF;
		buffer_cut(&resolver->scratch, 0);
		buffer_format(&resolver->scratch, "%s@%s", symbol.name, is_elf ? "plt" : "stub");
		symbol = (pc_symbol){buffer_text(&resolver->scratch)};
	}
	vec_push(&resolver->answer, symbol);
	location->symbols = vec_last(&resolver->answer);
	location->symbol_count = 1;
	return true;
}
