// Text that ends in a NUL, and its encodings. Nothing here depends on the locale.
#pragma once

#include "base/buffer.h"

// The caller frees these. NULL copies to NULL.
char *text_copy(const char *text);
ALLOCATES char *text_copy_n(const char *text, size_t length);
PRINTF_LIKE(1, 2) ALLOCATES char *text_format(const char *format, ...);

// NULL equals only NULL.
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
// What follows `prefix`, or NULL when the text does not start with it.
const char *text_after(const char *text, const char *prefix);
// The last part of a path from any system.
const char *text_file_name(const char *path);
// Where the parameter list of a function's name starts, or NULL. Other parentheses may come before it,
// as in "ns::(anonymous namespace)::parse(int) const", and Go's "main.(*T).Parse" has none.
const char *text_parameters(const char *name);
// Matches the whole text against a pattern with * and ?.
bool text_matches(const char *text, const char *pattern);

// Reads digits of `base` (10 or 16, where 0x is optional) and moves *text past them. Fails, without
// moving, when there are none or the number does not fit.
bool text_read_number(const char **text, unsigned base, uint64_t *number);
// The same for a text that holds nothing else.
bool text_to_number(const char *text, unsigned base, uint64_t *number);

void text_add_hex(struct buffer *out, struct span bytes, bool upper_case);
// A duration with three digits or so: "1.25 s", "340 ms".
void text_add_duration(struct buffer *out, double duration_ns);

// The length of the well-formed character at `text`, or 0.
size_t utf8_decode(const char *text, uint32_t *code_point);
void utf8_add(struct buffer *out, uint32_t code_point);
bool utf8_is_valid(const char *text);
// Copies, spelling each byte that is not UTF-8 as \xNN, so that different names stay different.
void text_add_valid(struct buffer *out, const char *text);
// The same, and so are control characters spelled: safe for a terminal, and on one line.
void text_add_printable(struct buffer *out, const char *text);
// The same, to standard output.
void print_safely(const char *text);
// Converts whole characters, and returns how many bytes that took.
size_t text_add_utf16(struct buffer *out, struct span bytes, bool big_endian);
