#include "channel/program.h"

#include "base/cursor.h"
#include "objfile/symbols.h"
#include "os/file.h"
#include <elf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#ifdef __aarch64__
#define OWN_ARCH "arm64"
#else
#define OWN_ARCH "x86_64"
#endif

enum {
	MOST_INTERPRETERS = 4,
	LONGEST_FIRST_LINE = 256
};

static bool has_loader(struct span bytes)
{
	struct cursor table = cursor_at(bytes, offsetof(Elf64_Ehdr, e_phoff));
	struct cursor count = cursor_at(bytes, offsetof(Elf64_Ehdr, e_phnum));
	cursor_seek(&table, cursor_u64(&table));
	for (unsigned left = cursor_u16(&count); left && !table.failed; left--) {
		struct cursor header = cursor_sub(&table, sizeof(Elf64_Phdr));
		if (cursor_u32(&header) == PT_INTERP)
			return true;
	}
	return false;
}

static bool gains_rights(const char *path)
{
	struct stat status;
	struct statvfs system;
	if (stat(path, &status) != 0 || (statvfs(path, &system) == 0 && (system.f_flag & ST_NOSUID)))
		return false;
	bool changes_ids = ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	                   ((status.st_mode & S_ISGID) && status.st_gid != getgid());
	return (changes_ids && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1) ||
	       (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

static void look_for_allocator(void *context, const struct objfile_symbol *symbol)
{
	static const char *const entries[][2] = {{"_rjem_malloc", "jemalloc"},
	                                         {"je_malloc", "jemalloc"},
	                                         {"mi_malloc", "mimalloc"},
	                                         {"mi_malloc_aligned", "mimalloc"},
	                                         {"tc_malloc", "tcmalloc"}};
	struct program_traits *traits = context;
	traits->defines_malloc |= text_equal(symbol->name, "malloc");
	for (size_t i = 0; i < COUNT_OF(entries); i++)
		if (text_equal(symbol->name, entries[i][0]))
			traits->other_allocator = entries[i][1];
}

static void examine_binary(struct program_traits *traits, struct objfile *file, bool looks_for_allocators)
{
	static const char liburing[] = "liburing.so";
	traits->is_foreign =
		!text_equal(objfile_identity(file)->arch, OWN_ARCH) || objfile_pointer_size(file) != 8;
	traits->is_static = !has_loader(objfile_bytes(file)) && !text_starts_with(traits->name, "ld-");
	traits->is_go = objfile_has_section(file, ".gopclntab") || objfile_has_section(file, ".go.buildinfo");
	struct objfile_section names;
	traits->uses_liburing = objfile_section(file, ".dynstr", &names) && names.bytes.size &&
	                        memmem(names.bytes.data, names.bytes.size, liburing, strlen(liburing));
	if (looks_for_allocators)
		objfile_symbols(file, look_for_allocator, traits);
}

// NULL unless the file starts with "#!".
static char *interpreter_of(struct span bytes)
{
	AUTO_FREE char *head =
		text_copy_n(bytes.size ? (const char *)bytes.data : "", MIN(bytes.size, LONGEST_FIRST_LINE));
	const char *rest = text_after(head, "#!");
	if (!rest)
		return NULL;
	rest += strspn(rest, " \t");
	return text_copy_n(rest, strcspn(rest, " \t\n"));
}

struct program_traits program_examine(const char *given_path, bool looks_for_allocators)
{
	struct program_traits traits = {0};
	AUTO_FREE char *path = text_copy(given_path);
	for (int depth = 0; depth <= MOST_INTERPRETERS; depth++) {
		pc_error ignored;
		SCOPED(mapped_file) mapped = {0};
		char *interpreter = mapped_file_init(&mapped, path, &ignored) ? interpreter_of(mapped.bytes) : NULL;
		if (interpreter) {
			free(path);
			path = interpreter;
			continue;
		}
		snprintf(traits.name, sizeof traits.name, "%s", text_file_name(path));
		traits.is_privileged = gains_rights(path);
		struct objfile *file = objfile_open(mapped.bytes, NULL, &ignored);
		if (file && objfile_format(file) == OBJFILE_ELF)
			examine_binary(&traits, file, looks_for_allocators);
		objfile_close(file);
		break;
	}
	return traits;
}

const char *program_obstacle(const struct program_traits *traits)
{
	return traits->is_foreign      ? "built for another kind of CPU"
	       : traits->is_static     ? "statically linked"
	       : traits->is_privileged ? "setuid, setgid or given capabilities"
	                               : NULL;
}
