// The layouts and flags are those of osfmk/kern/cs_blobs.h in Apple's XNU. All are big-endian.
#include "darwin/signature.h"

#include "darwin/load_commands.h"
#include "objfile/objfile.h"
#include "os/file.h"

#define MAGIC_EMBEDDED_SIGNATURE 0xfade0cc0

enum {
	SLOT_CODE_DIRECTORY = 0,
	SLOT_ENTITLEMENTS = 5,
	BLOB_HEADER_SIZE = 8,
	DIRECTORY_FLAGS_OFFSET = 12,
	DIRECTORY_PLATFORM_OFFSET = 38,
	FLAG_RESTRICT = 0x800,
	FLAG_LIBRARY_VALIDATION = 0x2000,
	FLAG_HARDENED_RUNTIME = 0x10000,
	LONGEST_FIRST_LINE = 512,
};

static struct cursor big_endian_at(struct span bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset);
	cursor.big_endian = true;
	return cursor;
}

// Empty if the file has no such blob.
static struct span find_blob(struct span file, uint32_t slot)
{
	struct cursor command;
	if (!next_load_command(file, COMMAND_CODE_SIGNATURE, &(size_t){0}, &command))
		return (struct span){0};
	uint32_t offset = cursor_u32(&command);
	struct span signature = span_slice(file, offset, cursor_u32(&command));
	struct cursor index = big_endian_at(signature, 0);
	if (cursor_u32(&index) != MAGIC_EMBEDDED_SIGNATURE)
		return (struct span){0};
	cursor_u32(&index); // its length
	for (uint32_t left = cursor_u32(&index); left && !index.failed; left--) {
		uint32_t found = cursor_u32(&index), start = cursor_u32(&index);
		struct cursor length = big_endian_at(signature, (uint64_t)start + 4);
		if (found == slot && !index.failed)
			return span_slice(signature, start, cursor_u32(&length));
	}
	return (struct span){0};
}

bool signature_grants(struct span file, const char *entitlement)
{
	struct span blob = find_blob(file, SLOT_ENTITLEMENTS);
	if (blob.size < BLOB_HEADER_SIZE)
		return false;
	AUTO_FREE char *plist =
		text_copy_n((const char *)blob.data + BLOB_HEADER_SIZE, blob.size - BLOB_HEADER_SIZE);
	AUTO_FREE char *key = text_format("<key>%s</key>", entitlement);
	const char *value = strstr(plist, key);
	value = value ? strchr(value + strlen(key), '<') : NULL;
	return value && text_starts_with(value, "<true");
}

const char *signature_refusal(struct span file)
{
	struct span directory = find_blob(file, SLOT_CODE_DIRECTORY);
	struct cursor cursor = big_endian_at(directory, DIRECTORY_FLAGS_OFFSET);
	uint32_t flags = cursor_u32(&cursor);
	cursor_seek(&cursor, DIRECTORY_PLATFORM_OFFSET);
	if (cursor_u8(&cursor))
		return "is part of macOS, and System Integrity Protection keeps libraries out of it and of what it "
			   "starts; use a build of your own or Homebrew's, or start the program that matters directly";
	if ((flags & FLAG_RESTRICT) || find_segment(file, "__RESTRICT", &cursor))
		return "is marked as restricted, so dyld ignores inserted libraries; link and sign it without that";
	bool is_hardened = flags & FLAG_HARDENED_RUNTIME;
	bool checks_libraries = is_hardened || (flags & FLAG_LIBRARY_VALIDATION);
	if ((is_hardened && !signature_grants(file, DYLD_VARIABLES_ENTITLEMENT)) ||
	    (checks_libraries && !signature_grants(file, ANY_LIBRARY_ENTITLEMENT)))
		return "is signed so as to refuse others' libraries; profile a copy after `codesign --force --sign - "
			   "COPY`";
	return NULL;
}

// The slice for `arch`, or else any: Apple's own programs are for arm64e, and all slices are signed alike.
static struct objfile *open_program(const char *path, const char *arch)
{
	pc_error ignored;
	struct objfile *file = objfile_open_path(path, arch, &ignored);
	if (!file)
		file = objfile_open_path(path, NULL, &ignored);
	if (!file || (objfile_format(file) == OBJFILE_MACHO && objfile_pointer_size(file) == 8))
		return file;
	objfile_close(file);
	return NULL;
}

static char *interpreter_of(const char *path)
{
	SCOPED(mapped_file) file = {0};
	pc_error ignored;
	if (!mapped_file_init(&file, path, &ignored) || !file.bytes.size)
		return NULL;
	AUTO_FREE char *line =
		text_copy_n((const char *)file.bytes.data, MIN(file.bytes.size, LONGEST_FIRST_LINE));
	const char *name = text_after(line, "#!");
	if (!name)
		return NULL;
	name += strspn(name, " \t");
	return text_copy_n(name, strcspn(name, " \t\n"));
}

char *program_refusal(const char *path, const char *arch)
{
	AUTO_FREE char *interpreter = interpreter_of(path);
	struct objfile *file = open_program(interpreter ? interpreter : path, arch);
	const char *refusal = file ? signature_refusal(objfile_bytes(file)) : NULL;
	objfile_close(file);
	if (!refusal)
		return NULL;
	return interpreter ? text_format("%s is run by %s, which %s", path, interpreter, refusal)
	                   : text_format("%s %s", path, refusal);
}

bool program_is_granted(const char *path, const char *arch, const char *entitlement)
{
	struct objfile *file = open_program(path, arch);
	bool is_granted = file && signature_grants(objfile_bytes(file), entitlement);
	objfile_close(file);
	return is_granted;
}
