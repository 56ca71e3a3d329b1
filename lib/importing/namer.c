#include "importing/namer.h"

#include "demangle/demangle.h"
#include "lines/scan.h"

enum {
	UUID_DIGITS = 32,
	RUST_HASH_DIGITS = 16,
};

void namer_deinit(struct namer *namer)
{
	buffer_deinit(&namer->readable);
	buffer_deinit(&namer->mangled);
	text_table_deinit(&namer->texts);
	vec_deinit(&namer->frames);
}

// Where the hash starts in "a::b::h0123456789abcdef", which " (.llvm.123)" may follow; or NULL.
static const char *find_rust_hash(const char *name)
{
	const char *hash = scan_last(name, "::h");
	if (!hash || strspn(hash + 3, SCAN_HEX_DIGITS) != RUST_HASH_DIGITS)
		return NULL;
	const char *after = hash + 3 + RUST_HASH_DIGITS;
	return !*after || text_starts_with(after, " (.") ? hash : NULL;
}

// Tools that know only C++ leave Rust's escapes and hash in a name. Mangling it again lets the
// demangler finish the job.
static const char *finish_rust_name(struct namer *namer, const char *name, const char *hash)
{
	buffer_cut(&namer->mangled, 0);
	buffer_add_text(&namer->mangled, "_ZN");
	for (const char *part = name; part <= hash;) {
		const char *end = strstr(part, "::");
		buffer_format(&namer->mangled, "%d%.*s", (int)(end - part), (int)(end - part), part);
		part = end + 2;
	}
	buffer_format(&namer->mangled, "%d%.*sE", RUST_HASH_DIGITS + 1, RUST_HASH_DIGITS + 1, hash + 2);
	const char *mangled = buffer_text(&namer->mangled);
	const char *readable =
		memchr(name, '$', (size_t)(hash - name)) ? demangle(mangled, &namer->readable) : mangled;
	if (readable != mangled && !find_rust_hash(readable))
		return readable;
	buffer_cut(&namer->readable, 0);
	buffer_add(&namer->readable, name, (size_t)(hash - name));
	return buffer_text(&namer->readable);
}

const char *namer_readable(struct namer *namer, const char *name)
{
	const char *hash = find_rust_hash(name);
	if (hash && hash != name)
		return finish_rust_name(namer, name, hash);
	const char *linked = name + (text_starts_with(name, "__Z") || text_starts_with(name, "__R"));
	const char *readable = demangle(linked, &namer->readable);
	return readable == linked ? name : readable;
}

// Writes the 32 digits in upper case.
static bool read_uuid(const char *text, char digits[UUID_DIGITS + 1])
{
	size_t count = 0;
	for (; text && *text; text++) {
		if (*text == '-')
			continue;
		if (count == UUID_DIGITS || !strchr(SCAN_HEX_DIGITS, *text))
			return false;
		digits[count++] = *text >= 'a' ? (char)(*text - 'a' + 'A') : *text;
	}
	digits[count] = 0;
	return count == UUID_DIGITS;
}

static pc_frame frame_of_chain(struct namer *namer, pc_location location, const struct printed_frame *printed)
{
	AUTO_FREE char *names = text_copy(printed->name);
	VEC(pc_symbol) symbols = {0};
	for (size_t end = strlen(names); end-- > 1;) {
		if (text_starts_with(names + end, "->") && names[end + 2]) {
			vec_push(&symbols, (pc_symbol){names + end + 2});
			names[end] = 0;
		}
	}
	vec_push(&symbols, (pc_symbol){names});
	symbols.items[0].file = printed->file;
	symbols.items[0].line = printed->line;
	location.symbols = symbols.items;
	location.symbol_count = (uint32_t)symbols.count;
	pc_frame frame = {PC_FRAME_LOCATION, .location = namer->sink->intern_location(namer->sink, &location)};
	vec_deinit(&symbols);
	return frame;
}

pc_frame namer_frame(struct namer *namer, const struct printed_frame *printed)
{
	pc_module module = {sizeof module, .path = printed->module};
	pc_location location = {sizeof location, .module = printed->module ? &module : NULL,
	                        .category = printed->category, .language = printed->language};
	char code_id[UUID_DIGITS + 1], debug_id[UUID_DIGITS + 2];
	bool is_identified = printed->module && read_uuid(printed->uuid, code_id);
	if (is_identified) {
		snprintf(debug_id, sizeof debug_id, "%s0", code_id);
		module.format = "macho";
		module.arch = text_equal(printed->arch, "arm64e") ? "arm64" : printed->arch;
		module.code_id = code_id;
		module.debug_id = debug_id;
	}
	if (printed->has_address && (is_identified || (!printed->module && !printed->name))) {
		location.flags = PC_LOCATION_HAS_ADDRESS;
		location.rel_addr = printed->address;
	}

	if (printed->name && printed->is_inline_chain)
		return frame_of_chain(namer, location, printed);

	AUTO_FREE char *made_name = NULL;
	pc_symbol symbol = {.file = printed->file, .line = printed->line};
	if (printed->name && *printed->name) {
		symbol.name = namer_readable(namer, printed->name);
		symbol.linkage_name =
			symbol.name != printed->name && !strstr(printed->name, "::") ? printed->name : NULL;
	} else if (!location.flags) {
		const char *place = printed->module ? text_file_name(printed->module) : "unknown";
		made_name = printed->has_address ? text_format("%s+0x%" PRIx64, place, printed->address)
		                                 : text_format(*place == '[' ? "%s" : "[%s]", place);
		symbol.name = made_name;
	}
	location.symbols = &symbol;
	location.symbol_count = symbol.name ? 1 : 0;
	return (pc_frame){PC_FRAME_LOCATION, .location = namer->sink->intern_location(namer->sink, &location)};
}

pc_frame *namer_remembered(struct namer *namer, const char *text)
{
	uint32_t row = text_table_add(&namer->texts, text);
	if (row == namer->frames.count)
		vec_push(&namer->frames, (pc_frame){0});
	return &namer->frames.items[row];
}
