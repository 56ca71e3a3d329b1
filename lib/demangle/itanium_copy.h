// Copying a mangled name part by part, by the grammar in section 5.1 of the Itanium C++ ABI. A back reference
// may point into a part that is left out, so each is replaced by the text that it stands for.
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

struct copier {
	const char *in; // empty once the copy has failed
	bool failed;
	unsigned depth;
	struct buffer out;
	VEC(struct referent) referents;
	bool has_return_type; // of a function with the name that was copied last
};

typedef void copy_fn(struct copier *copier);

void copy_fail(struct copier *copier);
// Whether the input goes on with `code`. If so, the first passes over it and the second copies it.
bool skip_code(struct copier *copier, const char *code);
bool copy_code(struct copier *copier, const char *code);
// Copies a run of these characters.
void copy_any_of(struct copier *copier, const char *characters);
// Copies parts up to `end`, and that too.
void copy_until(struct copier *copier, copy_fn *copy, const char *end);
// Runs `copy`, unless parts are nested too deeply.
void copy_nested(struct copier *copier, copy_fn *copy);

void copy_source_name(struct copier *copier);
void copy_name(struct copier *copier);
// A function's name and type. Only one that is a template's argument shows its return type.
void copy_encoding(struct copier *copier, bool shows_return_type);
void copy_type(struct copier *copier);
void copy_template_parameter(struct copier *copier);
void copy_template_argument(struct copier *copier);
// Does nothing where there are none.
void copy_template_arguments(struct copier *copier);
// A type that more names follow, so without the N and E that would enclose it.
void copy_scope(struct copier *copier);
void copy_operator_name(struct copier *copier);
void copy_expression(struct copier *copier);

#define DIGITS "0123456789"

static inline bool is_one_of(char character, const char *characters)
{
	return character && strchr(characters, character);
}
