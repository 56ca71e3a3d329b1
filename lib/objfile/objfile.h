// One view of ELF, Mach-O and PE files, over bytes that the caller keeps alive. Opening reads only
// the headers. An objfile is used by one thread at a time.
#pragma once

#include "base/error.h"
#include <profcore/profcore.h>

enum objfile_format {
	OBJFILE_ELF,
	OBJFILE_MACHO,
	OBJFILE_PE
};

struct objfile_section {
	uint64_t address; // link-time
	struct span bytes;
};

struct objfile;

// `arch` picks a slice of a fat Mach-O file; NULL takes the first.
struct objfile *objfile_open(struct span bytes, const char *arch, pc_error *error);
// The module's own file: its pinned bytes, or else what the locators find. Either must have its identity.
struct objfile *objfile_open_module(const pc_host *host, const pc_module *module, pc_error *error);
// Maps the file, which then lasts until objfile_close.
struct objfile *objfile_open_path(const char *path, const char *arch, pc_error *error);
// The same for the module's binary or debug file, refusing one with another identity. A module that has
// no id at all is known only by its path, so any file for its CPU passes.
struct objfile *objfile_open_matching(const char *path, const pc_module *module, pc_error *error);
// Takes NULL too.
void objfile_close(struct objfile *file);
// Lets a file that was opened by its path leave resident memory. It stays readable.
void objfile_evict(const struct objfile *file);

enum objfile_format objfile_format(const struct objfile *file);
// The file's format, arch, code_id, debug_id, debug_path and image_base. Copy it and add the rest.
const pc_module *objfile_identity(const struct objfile *file);
// Where the file was found. NULL if it was opened from bytes.
const char *objfile_path(const struct objfile *file);
// The whole file, or the slice of a fat one.
struct span objfile_bytes(const struct objfile *file);
bool objfile_is_big_endian(const struct objfile *file);
// 4 or 8.
unsigned objfile_pointer_size(const struct objfile *file);
// The rel_addr at which the process sees `file_offset`, the start of an executable mapping.
bool objfile_rel_addr_of_offset(const struct objfile *file, uint64_t file_offset, uint64_t *rel_addr);
// The file's bytes from `rel_addr` to the end of its segment; empty where it has none.
struct span objfile_bytes_at(const struct objfile *file, uint64_t rel_addr);
// The rel_addr of the entry point, or 0.
uint64_t objfile_entry(const struct objfile *file);
// The link-time addresses between which all its code lies, even in a debug file that has none of it.
void objfile_code_bounds(const struct objfile *file, uint64_t *start, uint64_t *end);
// Takes ELF's spelling, so ".eh_frame" also finds Mach-O's __eh_frame. Decompresses on first use.
// ".eh_frame_hdr" and ".pdata" are found even in a file without a section table.
bool objfile_section(struct objfile *file, const char *name, struct objfile_section *section);
// Looks without decompressing.
bool objfile_has_section(const struct objfile *file, const char *name);

// A section that is decompressed only where it is read. Lasts as long as its file. Different sections
// may be read on different threads.
struct lazy_section;

// NULL when there is none, which the functions below take for an empty section.
struct lazy_section *objfile_lazy_section(struct objfile *file, const char *name);
uint64_t lazy_section_size(const struct lazy_section *section);
bool lazy_section_is_compressed(const struct lazy_section *section);
// `size` bytes from `offset` on, unless the section ends or is damaged sooner. Bytes never move.
struct span lazy_section_read(struct lazy_section *section, uint64_t offset, uint64_t size);
