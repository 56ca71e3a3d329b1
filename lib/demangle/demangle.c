#include "demangle/demangle.h"
#include "base/text.h"
#include "demangle/itanium_plain.h"
#include "demangle/languages.h"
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

static bool demangle_by_libiberty(const char *name, struct buffer *out)
{
	if (name[0] != '_' || !name[1] || !strchr("ZRD", name[1]))
		return false;
	if (name[1] == 'D')
		return demangle_d(name, out);
	// Rust's legacy names are valid C++ names too, so Rust goes first.
	if (run_demangler(rust_demangle_callback, name, 0, out))
		return true;
	SCOPED(buffer) plain = {0};
	return name[1] == 'Z' &&
	       (demangle_itanium(name, out) || (itanium_make_plain(name, MAX_MANGLED_LENGTH, &plain) &&
	                                        demangle_itanium(buffer_text(&plain), out)));
}

static bool demangle_unversioned(const char *name, struct buffer *out)
{
	static bool (*const demanglers[])(const char *, struct buffer *) = {
		demangle_by_libiberty, demangle_ocaml, demangle_fortran, demangle_pascal, demangle_haskell};
	for (size_t i = 0; i < COUNT_OF(demanglers); i++) {
		buffer_cut(out, 0);
		if (demanglers[i](name, out))
			return true;
	}
	return false;
}

const char *demangle(const char *name, struct buffer *scratch)
{
	// A name with a space is readable already, as a JIT's or an imported one may be.
	if (strlen(name) > MAX_MANGLED_LENGTH || (name[0] != '?' && strchr(name, ' ')))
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

const char *demangle_ada(const char *name, struct buffer *scratch)
{
	AUTO_FREE char *stem = text_copy_n(name, strcspn(name, ".")); // less a nested function's number
	AUTO_FREE char *readable = strlen(stem) > MAX_MANGLED_LENGTH ? NULL : ada_demangle(stem, DMGL_GNAT);
	// libiberty gives back what it cannot read in angle brackets.
	if (!readable || readable[0] == '<')
		return name;
	buffer_cut(scratch, 0);
	buffer_add_text(scratch, readable);
	return buffer_text(scratch);
}
