#include "demangle/languages.h"
#include "base/text.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define FORTRAN_LETTERS LOWER_CASE DIGITS "_"

static bool is_upper(char character)
{
	return character >= 'A' && character <= 'Z';
}

// camlStdlib__List__map_123 and camlStdlib__List.map_123. The number tells closures apart, so it stays.
bool demangle_ocaml(const char *name, struct buffer *out)
{
	name = text_after(name, "caml");
	if (!name || *name < 'A' || *name > 'Z' || !(strstr(name, "__") || strpbrk(name, ".$")))
		return false;
	while (*name) {
		uint64_t code;
		if (name[0] == '$' && name[1] >= '2' && name[1] <= '7' && name[2] &&
		    text_to_number((char[]){name[1], name[2], 0}, 16, &code)) {
			buffer_add_char(out, (char)code);
			name += 3;
		} else if (text_starts_with(name, "__")) {
			buffer_add_char(out, '.');
			name += 2;
		} else {
			buffer_add_char(out, *name == '$' ? '.' : *name);
			name++;
		}
	}
	return true;
}

// Flang puts a capital before each part: _QMsolverFrelaxPinner is a module, a host and a procedure.
static bool demangle_flang(const char *name, struct buffer *out)
{
	while (*name && strchr("MSFP", *name)) {
		bool is_last = *name++ == 'P';
		size_t length = strspn(name, FORTRAN_LETTERS);
		buffer_add(out, name, length);
		name += length;
		if (is_last)
			return length && !*name;
		buffer_add_text(out, length ? "::" : "");
	}
	return false;
}

// GNU Fortran writes __solver_MOD_relax, or __solver.part_MOD_relax for a submodule.
bool demangle_fortran(const char *name, struct buffer *out)
{
	if (text_starts_with(name, "_Q"))
		return demangle_flang(name + 2, out);
	const char *module = text_after(name, "__");
	size_t length = module ? strspn(module, FORTRAN_LETTERS ".") : 0;
	const char *procedure = length > 1 ? text_after(module + length - 1, "_MOD_") : NULL;
	if (!procedure || !*procedure)
		return false;
	buffer_format(out, "%.*s::%s", (int)length - 1, module, procedure);
	return true;
}

// One scope's name, without the types that follow it.
static void add_pascal_part(struct buffer *out, const char *start, const char *end)
{
	start += *start == '$' && start < end; // an operator
	size_t length = MIN(strcspn(start, "$"), (size_t)(end - start));
	if (length)
		buffer_format(out, "%s%.*s", out->size ? "." : "", (int)length, start);
}

// Free Pascal writes UNIT$_$CLASS_$_OUTER$TYPE_$$_NAME$TYPE$$RESULT, and P$ before a program's name.
bool demangle_pascal(const char *name, struct buffer *out)
{
	const char *last = strstr(name, "_$$_");
	if (!last || last == name)
		return false;
	const char *part = name + (text_starts_with(name, "P$") && name[2] != '_' ? 2 : 0);
	for (const char *separator = "$_$", *end; (end = strstr(part, separator)) && end + 3 <= last;
	     separator = "_$_") {
		add_pascal_part(out, part, end);
		part = end + 3;
	}
	add_pascal_part(out, part, last);
	add_pascal_part(out, last + 4, last + strlen(last));
	return out->size;
}

// GHC's Z-encoding. Tuples and characters beyond ASCII stay as they are.
static void add_z_decoded(struct buffer *out, const char *text, size_t length)
{
	static const char *const codes[] = {"zabcdeghilmnpqrstuvz", "ZLRMNCZ"};
	static const char *const meanings[] = {"z&|^$=>#.<-!+'\\/*_%z", "Z()[]:Z"};
	for (const char *end = text + length; text < end; text++) {
		size_t table = *text == 'Z';
		const char *code = *text == codes[table][0] && text + 1 < end ? strchr(codes[table], text[1]) : NULL;
		buffer_add_char(out, code ? meanings[table][code - codes[table]] : *text);
		text += code != NULL;
	}
}

// C has names such as SSL_get_info too, so some part must be one that only GHC would write.
static bool is_surely_haskell(const char *module, const char *function)
{
	for (const char *dot = module; (dot = strstr(dot + 1, "zi")) && dot < function;)
		if (is_upper(dot[2]))
			return true;
	return text_starts_with(module, "Main_") || text_starts_with(function, "zd");
}

// PACKAGE_Module_function_info, with no package for a program's own modules. A local function has a unique
// part after its name, which stays, as it tells closures apart.
bool demangle_haskell(const char *name, struct buffer *out)
{
	static const char *const endings[] = {"_con_info", "_info$def", "_info", "_entry", "_slow"};
	const char *end = NULL;
	for (size_t i = 0; !end && i < COUNT_OF(endings); i++)
		if (text_ends_with(name, endings[i]))
			end = name + strlen(name) - strlen(endings[i]);
	if (!end)
		return false;
	const char *module = is_upper(name[0]) ? name : strchr(name, '_') + 1;
	// A package's name may start with a capital too, but then it has a version.
	if (module == name && strstr(name, "zm") && strstr(name, "zm") < strchr(name, '_'))
		module = strchr(name, '_') + 1;
	const char *function = module < end ? strchr(module, '_') + 1 : end;
	if (function >= end || !is_upper(*module) || !is_surely_haskell(module, function))
		return false;
	add_z_decoded(out, module, (size_t)(function - 1 - module));
	buffer_add_char(out, '.');
	add_z_decoded(out, function, (size_t)(end - function));
	return true;
}
