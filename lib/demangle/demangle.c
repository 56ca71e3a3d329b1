#include "demangle/demangle.h"
#include "base/text.h"
#include "demangle/msvc.h"
#include <setjmp.h>

// Otherwise libiberty declares a basename that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

// Back references let a short name stand for gigabytes of text, and libiberty keeps its tables on the
// stack. Names past these limits stay mangled.
enum {
	MAX_MANGLED_LENGTH = 4096,
	MAX_READABLE_LENGTH = 65536,
	MAX_TEMPLATE_COPIES = 8192
};

typedef int callback_demangler(const char *name, int options, demangle_callbackref take, void *context);

struct collector {
	struct buffer *out;
	jmp_buf too_long;
};

static void collect(const char *text, size_t length, void *context)
{
	struct collector *collector = context;
	if (collector->out->size + length > MAX_READABLE_LENGTH)
		longjmp(collector->too_long, 1);
	buffer_add(collector->out, text, length);
}

static bool run_demangler(callback_demangler *demangler, const char *name, int options, struct buffer *out)
{
	struct collector collector = {.out = out};
	buffer_cut(out, 0);
	if (setjmp(collector.too_long))
		return false;
	return demangler(name, options, collect, &collector) && out->size;
}

// libiberty reserves stack for every pair of a template and a reference to a template parameter.
static bool fits_on_stack(const char *name)
{
	size_t templates = 0, references = 0;
	for (; *name; name++) {
		templates += *name == 'I';
		references += (*name == 'R' || *name == 'O') && (name[1] == 'T' || name[1] == 'S');
	}
	return templates * references <= MAX_TEMPLATE_COPIES;
}

static bool demangle_itanium(const char *name, struct buffer *out)
{
	// libiberty's own limit refuses every name over 1,024 bytes, which template code often passes.
	int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
	return fits_on_stack(name) && run_demangler(cplus_demangle_v3_callback, name, options, out);
}

static bool demangle_d(const char *name, struct buffer *out)
{
	AUTO_FREE char *readable = dlang_demangle(name, DMGL_DLANG);
	if (readable)
		buffer_add_text(out, readable);
	return out->size;
}

// camlStdlib__List__map_123 and camlStdlib__List.map_123. The number tells closures apart, so it stays.
static bool demangle_ocaml(const char *name, struct buffer *out)
{
	name += strlen("caml");
	if (*name < 'A' || *name > 'Z' || !(strstr(name, "__") || strpbrk(name, ".$")))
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

static bool demangle_unversioned(const char *name, struct buffer *out)
{
	if (text_starts_with(name, "caml"))
		return demangle_ocaml(name, out);
	if (name[1] == 'D')
		return demangle_d(name, out);
	// Rust's legacy names are valid C++ names too, so Rust goes first.
	return run_demangler(rust_demangle_callback, name, 0, out) ||
	       (name[1] == 'Z' && demangle_itanium(name, out));
}

const char *demangle(const char *name, struct buffer *scratch)
{
	bool may_be_mangled = name[0] == '?' || (name[0] == '_' && name[1] && strchr("ZRD", name[1])) ||
	                      text_starts_with(name, "caml");
	if (!may_be_mangled || strlen(name) > MAX_MANGLED_LENGTH)
		return name;
	buffer_cut(scratch, 0);
	if (name[0] == '?')
		return demangle_msvc(name, scratch) ? buffer_text(scratch) : name;
	// "@plt" and "@@VERSION" are not part of the mangling.
	const char *suffix = strchr(name, '@');
	AUTO_FREE char *stem = suffix ? text_copy_n(name, (size_t)(suffix - name)) : NULL;
	if (!demangle_unversioned(stem ? stem : name, scratch))
		return name;
	if (suffix)
		buffer_add_text(scratch, suffix);
	return buffer_text(scratch);
}
