// A profile's functions as a table lists them. Those that differ only in their source file are one, and
// so is all generated code that has no name.
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include <profcore/profile.h>

struct function {
	const char *name;
	const pc_module *module; // optional
	const char *file;        // optional
	const char *language;    // of a script's function
	uint32_t category;       // pc_category
	bool is_unnamed;
};

// Borrows from the profile.
struct functions {
	const pc_profile *profile;
	struct function *items;
	size_t count, capacity;
	uint32_t *of_line; // for each row of profile->lines; fit for totals_create
};

void functions_init(struct functions *functions, const pc_profile *profile);
void functions_deinit(struct functions *functions);

// A stack's functions from its leaf to its root, inlined ones included:
//     for (struct stack_walk walk = {functions, stack}; stack_walk_next(&walk);)
struct stack_walk {
	const struct functions *functions;
	uint32_t next_stack;
	uint32_t first_line, line; // rows of profile->lines
	uint32_t function;
};

bool stack_walk_next(struct stack_walk *walk);

// For people: "Python" for "cpython".
const char *language_label(const char *language);
// The language, or else the module or "kernel". NULL where the function's name says it already.
const char *function_origin(const struct function *function);
// "name  (origin)", safe for a terminal, in at most `width` bytes. That is at least 20.
void function_add_label(struct buffer *out, const struct function *function, size_t width);
// As text_add_printable, and ends in "..." if it would be longer than `width`, which is at least 3.
void text_add_shortened(struct buffer *out, const char *text, size_t width);

enum function_role {
	ROLE_PROGRAM, // the program's own
	ROLE_LIBRARY, // of a shared library that is installed on the system
	ROLE_RUNTIME, // of the kernel, the C library or a language's standard library; also [labels]
};

// Goes by names and paths, so it may guide the choice of rows but never what a row says.
enum function_role function_role(const struct function *function);
// Whether all it does is to start a program or a thread, or to catch its panics.
bool function_is_wrapper(const struct function *function);
