// Shortens a function's name for a narrow box. Types and parameters go first, then the outer scopes.
#include "flamegraph/internal.h"

#include "base/text.h"
#include "calltree/functions.h"
#include <ctype.h>

#define ELLIPSIS "\xe2\x80\xa6"

enum {
	FIRST_WIDE_CHARACTER = 0x1100, // not all that follow are wide, but it is safe to think so
	LEAST_SCOPE_COLUMNS = 8,
	MAX_NESTING = 4,
};

// A name without its types and parameters, and where its last two parts start.
struct bare_name {
	struct buffer text;
	size_t last, second_last;
	bool is_script; // so <> hold a name, as in "parse.<locals>.<lambda>", and not a type
};

static void bare_name_deinit(struct bare_name *bare)
{
	buffer_deinit(&bare->text);
}

static bool is_word(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

// Past the bracket that closes the one at `at`, or NULL.
static const char *group_end(const char *at)
{
	size_t depth = 0;
	for (const char *start = at; *at; at++) {
		bool is_arrow = *at == '>' && at > start && at[-1] == '-';
		if (strchr("<([{", *at))
			depth++;
		else if (strchr(">)]}", *at) && !is_arrow && --depth == 0)
			return at + 1;
	}
	return NULL;
}

// The first `word` outside brackets, or NULL.
static char *find_outside_groups(char *text, const char *word)
{
	for (const char *at = text; at && *at; at = strchr("<([{", *at) ? group_end(at) : at + 1)
		if (text_starts_with(at, word))
			return text + (at - text);
	return NULL;
}

// The length of "operator<<", "operator()" or "operator new[]" at `at`, or 0.
static size_t operator_length(const char *at)
{
	const char *symbol = text_after(at, "operator");
	if (!symbol || is_word(*symbol))
		return 0;
	size_t length = text_starts_with(symbol, "()") ? 2
	                : *symbol == ' '               ? strcspn(symbol, "(<")
	                                               : strspn(symbol, "<>=!+-*/%&|^~,[]");
	return (size_t)(symbol - at) + length;
}

static bool bare_name_init(struct bare_name *bare, const char *name, unsigned nesting);

static void add_last_part(struct buffer *out, const char *type, unsigned nesting)
{
	SCOPED(bare_name) bare = {0};
	const char *last = bare_name_init(&bare, type, nesting + 1) ? buffer_text(&bare.text) + bare.last : "";
	buffer_add_text(out, *last ? last : type);
}

// Rust's "<a::Type<T> as b::Trait>" and "<impl b::Trait for a::Type>" both give "<Type as Trait>".
static void add_implementation(struct buffer *out, const char *group, const char *end, unsigned nesting)
{
	AUTO_FREE char *inside = text_copy_n(group + 1, (size_t)(end - group) - 2);
	const char *implemented = text_after(inside, "impl "), *word = implemented ? " for " : " as ";
	char *middle = find_outside_groups(inside, word);
	if (!middle) {
		add_last_part(out, implemented ? implemented : inside, nesting);
		return;
	}
	*middle = '\0';
	buffer_add_char(out, '<');
	add_last_part(out, implemented ? middle + strlen(word) : inside, nesting);
	buffer_add_text(out, " as ");
	add_last_part(out, implemented ? implemented : middle + strlen(word), nesting);
	buffer_add_char(out, '>');
}

// Takes the brackets from `at` to `end`. Only those that are a part by themselves say anything.
static void take_group(struct bare_name *bare, const char *at, const char *end, unsigned nesting)
{
	if (bare->text.size != bare->last && *at != '{' && !(*at == '<' && bare->is_script))
		return;
	if (*at == '<' && !bare->is_script && text_starts_with(end, "::"))
		add_implementation(&bare->text, at, end, nesting);
	else if (text_starts_with(at, "{lambda") && memchr(at, '#', (size_t)(end - at)))
		buffer_format(&bare->text, "{lambda%.*s", (int)strcspn(strchr(at, '#'), "}") + 1, strchr(at, '#'));
	else
		buffer_add(&bare->text, at, (size_t)(end - at));
}

// A closure, or the number of a compiler's copy, says nothing without the function that it belongs to.
static bool is_dependent_part(const char *at, bool is_script)
{
	static const char *const marks[] = {"constprop", "isra",     "part",      "cold",
	                                    "llvm",      "lto_priv", "localalias"};
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		const char *rest = text_after(at, marks[i]);
		if (rest && at[-1] == '.' && (!*rest || *rest == '.'))
			return true;
	}
	const char *number = text_starts_with(at, "func") ? at + strlen("func") : at;
	return !*at || *at == '{' || (*at == '<' && is_script) || isdigit((unsigned char)*number);
}

// The length of what says nothing at `at`, or 0.
static size_t filler_length(const char *at, bool is_script)
{
	static const char *const fillers[] = {"(anonymous namespace)::", " const", " volatile", " &&", " &"};
	for (size_t i = 0; i < COUNT_OF(fillers); i++) {
		const char *rest = text_after(at, fillers[i]);
		if (rest && (*at != ' ' || !is_word(*rest)))
			return (size_t)(rest - at);
	}
	bool is_rust_hash = text_starts_with(at, "::h") && strspn(at + 3, "0123456789abcdef") == 16 && !at[19];
	if (is_rust_hash || text_starts_with(at, " [clone ") || (is_script && text_starts_with(at, ":/")))
		return strlen(at);
	bool is_type_argument = !is_script && text_starts_with(at, "::<") && !text_starts_with(at, "::<impl ");
	return is_type_argument && group_end(at + 2) ? (size_t)(group_end(at + 2) - at) : 0;
}

// Fails if the brackets do not match.
static bool bare_name_init(struct bare_name *bare, const char *name, unsigned nesting)
{
	if (nesting > MAX_NESTING)
		return false;
	// A name with spaces and no parameters may be anything, such as "parse /app/main.js:3".
	const char *parameters = strrchr(name, '(');
	bool splits_at_dots = (bare->is_script || !strstr(name, "::")) && (parameters || !strchr(name, ' '));
	for (const char *at = name; *at;) {
		size_t filler = filler_length(at, bare->is_script),
			   symbol = at == name || !is_word(at[-1]) ? operator_length(at) : 0;
		size_t separator = text_starts_with(at, "::") ? 2 : splits_at_dots && strchr("./", *at);
		if (filler) {
			at += filler;
		} else if (symbol || separator) {
			buffer_add(&bare->text, at, symbol + separator);
			at += symbol + separator;
			if (separator && !is_dependent_part(at, bare->is_script)) {
				bare->second_last = bare->last;
				bare->last = bare->text.size;
			}
		} else if (strchr("<([{", *at)) {
			const char *end = group_end(at);
			if (!end)
				return false;
			take_group(bare, at, end, nesting);
			at = end;
		} else if (*at == ' ' && at[1] && strchr("<([", at[1])) {
			at++;
		} else if (*at == ' ' && parameters && at < parameters && parameters[-1] != ' ' && !bare->is_script) {
			buffer_cut(&bare->text, bare->last = bare->second_last = 0); // that was the return type
			at++;
		} else {
			buffer_add_char(&bare->text, *at++);
		}
	}
	return bare->text.size > bare->last;
}

static void add_form(struct name_forms *forms, const char *text)
{
	if (!forms->count || strlen(text) < forms->items[forms->count - 1].size)
		buffer_add_text(&forms->items[forms->count++], text);
}

// "libLLVM.so.19.1+0x20b2890" gives "libLLVM+0x20b2890", and then the address, which tells it from others.
static void add_address_forms(struct name_forms *forms, const char *name, const char *address)
{
	AUTO_FREE char *shorter =
		text_format("%.*s%s", (int)MIN(strcspn(name, "."), (size_t)(address - name)), name, address);
	add_form(forms, shorter);
	add_form(forms, address + 1);
}

void name_forms_init(struct name_forms *forms, const struct call_function *function)
{
	*forms = (struct name_forms){0};
	SCOPED(buffer) printable = {0};
	text_add_printable(&printable, function->name);
	const char *name = buffer_text(&printable), *address = strstr(name, "+0x");
	if (function->language) {
		buffer_format(&forms->items[0], "%s (", name);
		text_add_printable(&forms->items[0], language_label(function->language));
		buffer_add_char(&forms->items[forms->count++], ')');
	}
	add_form(forms, name);
	SCOPED(bare_name) bare = {.is_script = function->language || text_starts_with(name, "py::")};
	if (address) {
		add_address_forms(forms, name, address);
	} else if (!strchr("[+-", *name) && bare_name_init(&bare, name, 0)) { // not a label, nor Objective-C
		add_form(forms, bare.text.data);
		add_form(forms, bare.text.data + bare.second_last);
		add_form(forms, bare.text.data + bare.last);
	}
}

void name_forms_deinit(struct name_forms *forms)
{
	for (size_t i = 0; i < forms->count; i++)
		buffer_deinit(&forms->items[i]);
}

// Takes characters while they fit in *room, which it lowers. Returns their size.
static size_t take_columns(const char *text, size_t *room)
{
	size_t size = 0;
	while (text[size]) {
		uint32_t character = 0;
		size_t length = MAX(utf8_decode(text + size, &character), 1);
		size_t columns = character >= FIRST_WIDE_CHARACTER ? 2 : 1;
		if (columns > *room)
			break;
		*room -= columns;
		size += length;
	}
	return size;
}

size_t columns_prefix_size(const char *text, size_t room)
{
	return take_columns(text, &room);
}

void columns_add_cut(struct buffer *out, const char *text, size_t room)
{
	bool fits = !text[columns_prefix_size(text, room)];
	buffer_add(out, text, columns_prefix_size(text, fits ? room : room - 1));
	buffer_add_text(out, fits ? "" : ELLIPSIS);
}

// The same as fitName in assets/names.js.
void name_add_fitted(struct buffer *out, const struct name_forms *forms, size_t room)
{
	if (room < 3)
		return;
	const char *shortest = buffer_text(&forms->items[forms->count - 1]);
	for (size_t i = 0; i + 1 < forms->count; i++) {
		const char *form = buffer_text(&forms->items[i]);
		if (!form[columns_prefix_size(form, room)]) {
			buffer_add_text(out, form);
			return;
		}
	}
	// "LoopPassManager::run" would say nothing as "run".
	const char *scoped = forms->count > 1 ? buffer_text(&forms->items[forms->count - 2]) : "";
	AUTO_FREE char *ending = text_format("::%s", shortest);
	size_t spare = room;
	take_columns(shortest, &spare);
	if (spare >= LEAST_SCOPE_COLUMNS && text_ends_with(scoped, ending)) {
		columns_add_cut(out, scoped, spare - strlen("::"));
		buffer_add_text(out, ending);
	} else {
		columns_add_cut(out, shortest, room);
	}
}
