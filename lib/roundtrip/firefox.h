// What the writer, the reader and the server of Firefox profiles must agree on.
#pragma once

#include "base/text.h"

#define FIREFOX_NO_DEBUG_ID "000000000000000000000000000000000"

// The viewer asks its server for a source file only on behalf of a frame with a library and an address.
// Frames that have a file and no module, as those of scripts do, get this library and the address 0.
#define FIREFOX_SOURCE_LIB "[source]"

// Sections of the Profile Info panel that hold no metadata.
#define FIREFOX_NOTES_SECTION "Notes"
#define FIREFOX_HELP_SECTION "How to read it"
#define FIREFOX_LABELS_SECTION "Labels"

#define RUST_LIBRARY_FOLDER "/rustc/"
#define RUST_REPOSITORY "git:github.com/rust-lang/rust:"
#define RUST_COMMIT_LENGTH 40

static inline bool starts_with_rust_commit(const char *text)
{
	return strspn(text, "0123456789abcdef") == RUST_COMMIT_LENGTH;
}

// Rust's standard library names its files /rustc/COMMIT/PATH. This gives the spelling by which the viewer can
// fetch one, which the caller frees, or NULL for any other file.
static inline char *firefox_address_of_file(const char *file)
{
	const char *commit = text_after(file, RUST_LIBRARY_FOLDER);
	if (!commit || !starts_with_rust_commit(commit) || commit[RUST_COMMIT_LENGTH] != '/' || strchr(file, ':'))
		return NULL;
	return text_format(RUST_REPOSITORY "%s:%.*s", commit + RUST_COMMIT_LENGTH + 1, RUST_COMMIT_LENGTH,
	                   commit);
}

// The reverse.
static inline char *firefox_file_of_address(const char *address)
{
	const char *path = text_after(address, RUST_REPOSITORY), *colon = path ? strchr(path, ':') : NULL;
	if (!colon || !starts_with_rust_commit(colon + 1) || colon[1 + RUST_COMMIT_LENGTH])
		return NULL;
	return text_format(RUST_LIBRARY_FOLDER "%s/%.*s", colon + 1, (int)(colon - path), path);
}
