// Microsoft's C++ names: "?push_back@?$vector@H@std@@..." is std::vector<int>::push_back.
//
// Scopes come innermost first. A digit repeats an earlier name or parameter type, and each template's
// arguments number theirs afresh. Types are read only because template arguments hold them.
#include "demangle/msvc.h"
#include "base/text.h"

enum {
	MAX_REPEATS = 10,
	MAX_DEPTH = 96,
	MAX_TEXT_MADE = 1 << 21
};

struct repeats {
	const char *texts[MAX_REPEATS], *keys[MAX_REPEATS];
	size_t count;
};

struct parser {
	const char *at;
	bool failed;
	unsigned depth;
	size_t text_made;
	struct repeats names, parameters;
	const char *result; // of the function type that ended last
	struct arena arena;
};

// What stands on either side of a declared name: "int (*" and ")(char)".
struct type {
	const char *left, *right;
};

static struct type read_type(struct parser *parser);
static const char *read_symbol(struct parser *parser, bool is_nested);
static const char *read_first_name(struct parser *parser, bool is_type);

// Ends the input, so every loop stops.
static const char *give_up(struct parser *parser)
{
	parser->failed = true;
	return parser->at = "";
}

PRINTF_LIKE(2, 3) static const char *print(struct parser *parser, const char *format, ...)
{
	SCOPED(buffer) text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	parser->text_made += text.size;
	return parser->text_made > MAX_TEXT_MADE ? give_up(parser)
	                                         : arena_text_n(&parser->arena, buffer_text(&text), text.size);
}

static bool take(struct parser *parser, const char *prefix)
{
	const char *rest = text_after(parser->at, prefix);
	if (rest)
		parser->at = rest;
	return rest;
}

// The next character if it is one of these, or else 0.
static char take_any(struct parser *parser, const char *characters)
{
	return *parser->at && strchr(characters, *parser->at) ? *parser->at++ : '\0';
}

static char take_next(struct parser *parser)
{
	return *parser->at ? *parser->at++ : *give_up(parser);
}

static bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

// A digit is 1 to 10. Otherwise A to P are hex digits, up to an @.
static int64_t read_number(struct parser *parser)
{
	bool is_negative = take(parser, "?");
	uint64_t value = 0;
	if (is_digit(*parser->at)) {
		value = (uint64_t)(*parser->at++ - '0') + 1;
	} else {
		for (char digit; (digit = take_any(parser, "ABCDEFGHIJKLMNOP"));)
			value = value << 4 | (uint64_t)(digit - 'A');
		if (!take(parser, "@"))
			give_up(parser);
	}
	return (int64_t)(is_negative ? -value : value);
}

// Names that read alike may be mangled differently, so it is the mangling, `key`, that must be new.
static const char *remember(struct repeats *repeats, const char *text, const char *key)
{
	for (size_t i = 0; key && i < repeats->count; i++)
		if (text_equal(repeats->keys[i], key))
			return text;
	if (repeats->count < MAX_REPEATS) {
		repeats->keys[repeats->count] = key;
		repeats->texts[repeats->count++] = text;
	}
	return text;
}

static const char *read_repeat(struct parser *parser, const struct repeats *repeats)
{
	size_t index = (size_t)(*parser->at++ - '0');
	return index < repeats->count ? repeats->texts[index] : give_up(parser);
}

static const char *read_word(struct parser *parser)
{
	const char *start = parser->at;
	size_t length = strcspn(start, "@");
	parser->at += length;
	return length && take(parser, "@") ? print(parser, "%.*s", (int)length, start) : give_up(parser);
}

static const char *whole_type(struct parser *parser, struct type type)
{
	return type.right[0] ? print(parser, "%s%s", type.left, type.right) : type.left;
}

// Stand-ins for names that depend on what comes later.
#define CONSTRUCTOR "\1"
#define DESTRUCTOR "\2"
#define CONVERSION "\3"

static const char *read_operator(struct parser *parser)
{
	static const char *const operators[][2] = {
		{"2", " new"},    {"3", " delete"},    {"4", "="},           {"5", ">>"},    {"6", "<<"},
		{"7", "!"},       {"8", "=="},         {"9", "!="},          {"A", "[]"},    {"C", "->"},
		{"D", "*"},       {"E", "++"},         {"F", "--"},          {"G", "-"},     {"H", "+"},
		{"I", "&"},       {"J", "->*"},        {"K", "/"},           {"L", "%"},     {"M", "<"},
		{"N", "<="},      {"O", ">"},          {"P", ">="},          {"Q", ","},     {"R", "()"},
		{"S", "~"},       {"T", "^"},          {"U", "|"},           {"V", "&&"},    {"W", "||"},
		{"X", "*="},      {"Y", "+="},         {"Z", "-="},          {"_0", "/="},   {"_1", "%="},
		{"_2", ">>="},    {"_3", "<<="},       {"_4", "&="},         {"_5", "|="},   {"_6", "^="},
		{"_U", " new[]"}, {"_V", " delete[]"}, {"__L", " co_await"}, {"__M", "<=>"},
	};
	static const char *const specials[][2] = {
		{"0", CONSTRUCTOR},
		{"1", DESTRUCTOR},
		{"B", CONVERSION},
		{"_7", "`vftable'"},
		{"_8", "`vbtable'"},
		{"_9", "`vcall'"},
		{"_D", "`vbase destructor'"},
		{"_E", "`vector deleting destructor'"},
		{"_F", "`default constructor closure'"},
		{"_G", "`scalar deleting destructor'"},
		{"_H", "`vector constructor iterator'"},
		{"_I", "`vector destructor iterator'"},
		{"_J", "`vector vbase constructor iterator'"},
		{"_L", "`eh vector constructor iterator'"},
		{"_M", "`eh vector destructor iterator'"},
		{"_N", "`eh vector vbase constructor iterator'"},
		{"_O", "`copy constructor closure'"},
		{"__C", "`eh vector copy constructor iterator'"},
		{"__G", "`vector copy constructor iterator'"},
	};
	for (size_t i = 0; i < COUNT_OF(operators); i++)
		if (take(parser, operators[i][0]))
			return print(parser, "operator%s", operators[i][1]);
	for (size_t i = 0; i < COUNT_OF(specials); i++)
		if (take(parser, specials[i][0]))
			return specials[i][1];
	return take(parser, "__K") ? print(parser, "operator \"\"%s", read_word(parser)) : give_up(parser);
}

// The kinds of a constant: a number, the address of a symbol, or a pointer to a member with its offsets.
static const char *read_constant(struct parser *parser)
{
	char kind = take_next(parser);
	if (kind == '0')
		return print(parser, "%" PRId64, read_number(parser));
	if (!kind || !strchr("1EFGHIJ", kind))
		return give_up(parser);
	bool has_symbol = kind != 'F' && kind != 'G' && *parser->at == '?';
	const char *text =
		has_symbol ? print(parser, "%s%s", kind == 'E' ? "" : "&", read_symbol(parser, true)) : "";
	int count = kind == 'H' ? 1 : kind == 'F' || kind == 'I' ? 2 : kind == 'G' || kind == 'J' ? 3 : 0;
	for (int i = 0; i < count; i++)
		text = print(parser, "%s%s%" PRId64, text, text[0] ? "," : "", read_number(parser));
	return count ? print(parser, "{%s}", text) : text;
}

static const char *read_scopes(struct parser *parser, const char *name);

static const char *read_type_name(struct parser *parser)
{
	return read_scopes(parser, read_first_name(parser, true));
}

static const char *read_template_argument(struct parser *parser)
{
	if (take(parser, "$S") || take(parser, "$$V") || take(parser, "$$$V") || take(parser, "$$Z"))
		return ""; // an empty pack, or the end of one
	if (take(parser, "$$Y"))
		return read_type_name(parser);
	if (take(parser, "$M")) { // an `auto` constant
		read_type(parser);
		return read_constant(parser);
	}
	if (!text_starts_with(parser->at, "$$") && take(parser, "$"))
		return read_constant(parser);
	return whole_type(parser, read_type(parser));
}

static const char *read_template(struct parser *parser)
{
	struct repeats names = parser->names, parameters = parser->parameters;
	parser->names.count = parser->parameters.count = 0;
	const char *name = read_first_name(parser, false), *arguments = "";
	while (!parser->failed && !take(parser, "@")) {
		const char *argument = read_template_argument(parser);
		arguments = print(parser, "%s%s%s", arguments, arguments[0] && argument[0] ? "," : "", argument);
	}
	parser->names = names;
	parser->parameters = parameters;
	return print(parser, "%s<%s%s>", name, arguments, text_ends_with(arguments, ">") ? " " : "");
}

// Every cycle of the grammar passes through one of the three functions that call this.
static bool enter(struct parser *parser)
{
	if (++parser->depth > MAX_DEPTH)
		give_up(parser);
	return !parser->failed;
}

static const char *read_first_name(struct parser *parser, bool is_type)
{
	const char *start = parser->at, *name;
	if (!enter(parser))
		return "";
	if (is_digit(*start)) {
		name = read_repeat(parser, &parser->names);
	} else if (take(parser, "?$")) {
		name = read_template(parser);
		if (is_type && !parser->failed) // a function template's own name gets no number
			remember(&parser->names, name, print(parser, "%.*s", (int)(parser->at - start), start));
	} else if (!is_type && take(parser, "?")) {
		name = read_operator(parser);
	} else {
		name = read_word(parser);
		remember(&parser->names, name, name);
	}
	parser->depth--;
	return name;
}

static const char *read_scope(struct parser *parser)
{
	if (text_starts_with(parser->at, "?A") && !text_starts_with(parser->at, "?A@?"))
		return remember(&parser->names, "`anonymous namespace'", read_word(parser));
	if (text_starts_with(parser->at, "?$") || !take(parser, "?"))
		return read_first_name(parser, true);
	// A numbered block inside a function.
	int64_t block = read_number(parser);
	return take(parser, "?") ? print(parser, "`%s'::`%" PRId64 "'", read_symbol(parser, true), block)
	                         : give_up(parser);
}

static const char *read_scopes(struct parser *parser, const char *name)
{
	while (!parser->failed && !take(parser, "@")) {
		const char *scope = read_scope(parser);
		if (name[0] == *CONSTRUCTOR || name[0] == *DESTRUCTOR)
			name = print(parser, "%s%s%s", name[0] == *DESTRUCTOR ? "~" : "", scope, name + 1);
		name = print(parser, "%s::%s", scope, name);
	}
	return name;
}

// `code` counts from A, P or Q.
static const char *qualifiers(int code)
{
	return (const char *const[]){"", " const", " volatile", " const volatile"}[code & 3];
}

static void skip_pointer_modifiers(struct parser *parser)
{
	while (take_any(parser, "EFI")) // __ptr64, __unaligned and __restrict
		;
}

static struct type read_qualified_type(struct parser *parser, int code)
{
	struct type type = read_type(parser);
	// A pointer has its qualifiers in its own letter too.
	if (!text_ends_with(type.left, qualifiers(code)))
		type.left = print(parser, "%s%s", type.left, qualifiers(code));
	return type;
}

static const char *read_parameters(struct parser *parser)
{
	if (take(parser, "X"))
		return "void";
	const char *list = "";
	while (!parser->failed && !take(parser, "@")) {
		const char *start = parser->at, *comma = list[0] ? "," : "";
		if (take(parser, "Z"))
			return print(parser, "%s%s...", list, comma);
		const char *type = is_digit(*start) ? read_repeat(parser, &parser->parameters)
		                                    : whole_type(parser, read_type(parser));
		if (!parser->failed && parser->at - start > 1)
			remember(&parser->parameters, type, NULL);
		list = print(parser, "%s%s%s", list, comma, type);
	}
	return list;
}

static struct type read_function_type(struct parser *parser, bool has_this)
{
	const char *suffix = "";
	if (has_this) {
		skip_pointer_modifiers(parser);
		const char *reference = take(parser, "G") ? " &" : take(parser, "H") ? " &&" : "";
		suffix = print(parser, "%s%s", qualifiers(take_next(parser) - 'A'), reference);
	}
	take_next(parser); // the calling convention
	struct type result = take(parser, "@")
	                         ? (struct type){"", ""}
	                         : read_qualified_type(parser, take(parser, "?") ? take_next(parser) - 'A' : 0);
	const char *parameters = read_parameters(parser);
	if (take(parser, "_E"))
		suffix = print(parser, "%s noexcept", suffix);
	else if (!take(parser, "Z"))
		give_up(parser);
	parser->result = whole_type(parser, result);
	return (struct type){result.left, print(parser, "(%s)%s%s", parameters, suffix, result.right)};
}

static struct type read_pointer(struct parser *parser, const char *sign, int own_qualifiers)
{
	struct type target;
	const char *owner = NULL;
	if (take(parser, "6")) {
		target = read_function_type(parser, false);
	} else if (take(parser, "8")) {
		owner = read_type_name(parser);
		target = read_function_type(parser, true);
	} else {
		skip_pointer_modifiers(parser);
		char code = take_next(parser);
		owner = code >= 'Q' ? read_type_name(parser) : NULL;
		target = read_qualified_type(parser, code - 'A');
	}
	bool needs_brackets = target.right[0] == '(' || target.right[0] == '[';
	return (struct type){
		print(parser, "%s %s%s%s%s%s", target.left, needs_brackets ? "(" : "", owner ? owner : "",
	          owner ? "::" : "", sign, qualifiers(own_qualifiers)),
		needs_brackets ? print(parser, ")%s", target.right) : target.right,
	};
}

static struct type read_array(struct parser *parser)
{
	const char *bounds = "";
	for (int64_t count = read_number(parser); count > 0 && !parser->failed; count--) {
		int64_t bound = read_number(parser);
		bounds = bound ? print(parser, "%s[%" PRId64 "]", bounds, bound) : print(parser, "%s[]", bounds);
	}
	struct type element = read_type(parser);
	return (struct type){element.left, print(parser, "%s%s", bounds, element.right)};
}

static const char *read_simple_type(struct parser *parser)
{
	static const char *const types[][2] = {
		{"C", "signed char"},
		{"D", "char"},
		{"E", "unsigned char"},
		{"F", "short"},
		{"G", "unsigned short"},
		{"H", "int"},
		{"I", "unsigned int"},
		{"J", "long"},
		{"K", "unsigned long"},
		{"M", "float"},
		{"N", "double"},
		{"O", "long double"},
		{"X", "void"},
		{"_J", "__int64"},
		{"_K", "unsigned __int64"},
		{"_L", "__int128"},
		{"_M", "unsigned __int128"},
		{"_N", "bool"},
		{"_P", "auto"},
		{"_Q", "char8_t"},
		{"_S", "char16_t"},
		{"_T", "decltype(auto)"},
		{"_U", "char32_t"},
		{"_W", "wchar_t"},
		{"$$T", "std::nullptr_t"},
	};
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (take(parser, types[i][0]))
			return types[i][1];
	// A union, struct, class or enum, or a placeholder such as <auto>.
	return take_any(parser, "TUV?") || take(parser, "W4") ? read_type_name(parser) : give_up(parser);
}

static struct type read_type(struct parser *parser)
{
	struct type type = {"", ""};
	if (!enter(parser))
		return type;
	take(parser, "$$B"); // marks an array that is a template's argument
	char pointer = take_any(parser, "PQRS");
	if (pointer)
		type = read_pointer(parser, "*", pointer - 'P');
	else if (take(parser, "A"))
		type = read_pointer(parser, "&", 0);
	else if (take(parser, "$$Q"))
		type = read_pointer(parser, "&&", 0);
	else if (take(parser, "$$C"))
		type = read_qualified_type(parser, take_next(parser) - 'A');
	else if (take(parser, "$$A6"))
		type = read_function_type(parser, false);
	else if (take(parser, "$$A8@@"))
		type = read_function_type(parser, true);
	else if (take(parser, "Y"))
		type = read_array(parser);
	else
		type.left = read_simple_type(parser);
	parser->depth--;
	return type;
}

// What follows a symbol's name. Gives a function's result.
static const char *read_signature(struct parser *parser)
{
	if (take_any(parser, "01234")) { // a variable
		read_type(parser);
		skip_pointer_modifiers(parser);
		if (take_next(parser) >= 'Q')
			read_type_name(parser);
		return "";
	}
	take(parser, "$$J0"); // extern "C"
	if (take(parser, "9"))
		return "";
	if (take(parser, "$B")) { // a thunk that calls through the table
		read_number(parser);
		take_next(parser);
		take_next(parser);
		return "";
	}
	// For each access there are two letters each for ordinary, static, virtual and adjusting functions.
	int offsets = take(parser, "$R") ? 4 : take(parser, "$") ? 2 : 0;
	char letter = take_next(parser);
	int kind = offsets ? 2 : letter >= 'Y' ? 1 : (letter - 'A') / 2 & 3;
	for (offsets += kind == 3; offsets; offsets--)
		read_number(parser);
	read_function_type(parser, kind != 1);
	return parser->result;
}

static const char *read_symbol(struct parser *parser, bool is_nested)
{
	if (!enter(parser) || !take(parser, "?"))
		return give_up(parser);
	const char *task = take(parser, "?__E")   ? "dynamic initializer"
	                   : take(parser, "?__F") ? "dynamic atexit destructor"
	                                          : NULL;
	bool names_member = task && *parser->at == '?' && parser->at[1] != '$';
	const char *name =
		names_member ? read_symbol(parser, true) : read_scopes(parser, read_first_name(parser, false));
	while (names_member && take(parser, "@"))
		;
	const char *conversion = strchr(name, *CONVERSION);
	const char *result = is_nested || conversion ? read_signature(parser) : "";
	if (conversion)
		name = print(parser, "%.*soperator %s%s", (int)(conversion - name), name, result, conversion + 1);
	parser->depth--;
	return task ? print(parser, "`%s for '%s''", task, name) : name;
}

bool demangle_msvc(const char *name, struct buffer *out)
{
	struct parser parser = {name};
	const char *readable = read_symbol(&parser, false);
	bool is_sound = !parser.failed && !strpbrk(readable, CONSTRUCTOR DESTRUCTOR CONVERSION);
	if (is_sound)
		buffer_add_text(out, readable);
	arena_deinit(&parser.arena);
	return is_sound;
}
