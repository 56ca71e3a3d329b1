// Names and types. Expressions are in itanium_expression.c.
#include "demangle/itanium_plain.h"
#include "base/text.h"
#include "demangle/itanium_copy.h"

enum {
	MAX_DEPTH = 256,
	MAX_WORKING_LENGTH = 1 << 20,
	// What is left out stays in the output between these until the end, since it may be referred to.
	OMIT_START = '\1',
	OMIT_END = '\2',
};

// A part of the output that a back reference can name.
struct referent {
	size_t start, end;
	bool is_name; // it is written between N and E where it stands for a type
};

void copy_fail(struct copier *copier)
{
	copier->failed = true;
	copier->in = "";
}

bool skip_code(struct copier *copier, const char *code)
{
	const char *rest = text_after(copier->in, code);
	if (rest)
		copier->in = rest;
	return rest;
}

bool copy_code(struct copier *copier, const char *code)
{
	if (!skip_code(copier, code))
		return false;
	buffer_add_text(&copier->out, code);
	return true;
}

static void copy_length(struct copier *copier, uint64_t length)
{
	if (strnlen(copier->in, MIN(length, MAX_WORKING_LENGTH)) < length) {
		copy_fail(copier);
		return;
	}
	buffer_add(&copier->out, copier->in, length);
	copier->in += length;
}

static void copy_required(struct copier *copier, const char *code)
{
	if (!copy_code(copier, code))
		copy_fail(copier);
}

void copy_any_of(struct copier *copier, const char *characters)
{
	copy_length(copier, strspn(copier->in, characters));
}

void copy_until(struct copier *copier, copy_fn *copy, const char *end)
{
	while (!copier->failed && !copy_code(copier, end))
		copy(copier);
}

void copy_nested(struct copier *copier, copy_fn *copy)
{
	if (copier->depth == MAX_DEPTH || !*copier->in) {
		copy_fail(copier);
		return;
	}
	copier->depth++;
	copy(copier);
	copier->depth--;
}

static void omit(struct copier *copier, copy_fn *copy)
{
	buffer_add_char(&copier->out, OMIT_START);
	copy_nested(copier, copy);
	buffer_add_char(&copier->out, OMIT_END);
}

static void omit_constraint(struct copier *copier)
{
	if (skip_code(copier, "Q"))
		omit(copier, copy_expression);
}

static void remember(struct copier *copier, size_t start, bool is_name)
{
	vec_push(&copier->referents, (struct referent){start, copier->out.size, is_name});
}

static bool is_at_reference(const struct copier *copier)
{
	return copier->in[0] == 'S' && !is_one_of(copier->in[1], "tabsiod");
}

static struct referent read_reference(struct copier *copier)
{
	static const char digits[] = DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	size_t number = 0, length = strspn(++copier->in, digits);
	for (size_t i = 0; i < length && number < copier->referents.count; i++)
		number = number * 36 + (size_t)(strchr(digits, copier->in[i]) - digits);
	number += length > 0;
	copier->in += length;
	if (skip_code(copier, "_") && number < copier->referents.count && copier->out.size < MAX_WORKING_LENGTH)
		return copier->referents.items[number];
	copy_fail(copier);
	return (struct referent){0};
}

static void add_referent(struct copier *copier, struct referent referent)
{
	if (referent.end == referent.start)
		return;
	char *room = buffer_extend(&copier->out, referent.end - referent.start);
	memcpy(room, copier->out.data + referent.start, referent.end - referent.start);
}

void copy_source_name(struct copier *copier)
{
	const char *text = copier->in;
	uint64_t length;
	if (text_read_number(&text, 10, &length) && length < MAX_WORKING_LENGTH)
		copy_length(copier, (size_t)(text - copier->in) + length);
	else
		copy_fail(copier);
}

static bool is_at_declaration(const struct copier *copier)
{
	return copier->in[0] == 'T' && is_one_of(copier->in[1], "yknpt");
}

static void copy_declaration(struct copier *copier)
{
	if (copy_code(copier, "Tk")) {
		copy_name(copier);
	} else if (copy_code(copier, "Tn")) {
		copy_type(copier);
	} else if (copy_code(copier, "Tp")) {
		copy_nested(copier, copy_declaration);
	} else if (copy_code(copier, "Tt")) {
		while (is_at_declaration(copier))
			copy_nested(copier, copy_declaration);
		omit_constraint(copier);
		copy_required(copier, "E");
	} else {
		copy_required(copier, "Ty");
	}
}

static void omit_declarations(struct copier *copier)
{
	while (is_at_declaration(copier))
		omit(copier, copy_declaration);
}

static void copy_argument_itself(struct copier *copier)
{
	omit_declarations(copier);
	if (copy_code(copier, "X")) {
		copy_expression(copier);
		copy_required(copier, "E");
	} else if (copy_code(copier, "J")) {
		copy_until(copier, copy_template_argument, "E");
	} else if (copier->in[0] == 'L') {
		copy_expression(copier);
	} else {
		copy_type(copier);
	}
	omit_constraint(copier);
}

void copy_template_argument(struct copier *copier)
{
	copy_nested(copier, copy_argument_itself);
}

void copy_template_arguments(struct copier *copier)
{
	if (copy_code(copier, "I"))
		copy_until(copier, copy_template_argument, "E");
}

void copy_template_parameter(struct copier *copier)
{
	copy_required(copier, "T");
	if (copy_code(copier, "L")) {
		copy_any_of(copier, DIGITS);
		copy_required(copier, "_");
	}
	copy_any_of(copier, DIGITS);
	copy_required(copier, "_");
}

void copy_operator_name(struct copier *copier)
{
	if (copy_code(copier, "cv"))
		copy_type(copier);
	else if (copy_code(copier, "li"))
		copy_source_name(copier);
	else
		copy_length(copier, 2);
}

static void copy_lambda_parameter(struct copier *copier)
{
	omit_declarations(copier);
	omit_constraint(copier);
	copy_type(copier);
	omit_constraint(copier);
}

// Gives whether a function template of that name has its return type mangled.
static bool copy_unqualified_name(struct copier *copier)
{
	skip_code(copier, "F"); // a friend
	copy_code(copier, "L"); // internal linkage
	bool has_return_type = !is_one_of(copier->in[0], "CD") && !text_starts_with(copier->in, "cv");
	if (is_one_of(copier->in[0], DIGITS)) {
		copy_source_name(copier);
	} else if (copier->in[0] == 'U') {
		if (copy_code(copier, "Ul"))
			copy_until(copier, copy_lambda_parameter, "E");
		else
			copy_required(copier, "Ut");
		copy_any_of(copier, DIGITS);
		copy_required(copier, "_");
	} else if (copy_code(copier, "CI")) { // an inherited constructor
		copy_length(copier, 1);
		copy_type(copier);
	} else {
		copy_operator_name(copier); // or a constructor or destructor, which are as long
	}
	while (copy_code(copier, "B"))
		copy_source_name(copier);
	return has_return_type;
}

// The parts between N and E. Each is remembered with those before it, but for the last.
static void copy_nested_parts(struct copier *copier)
{
	size_t start = copier->out.size;
	bool may_have_return_type = false, is_template = false;
	while (!copier->failed && copier->in[0] != 'E') {
		is_template = copier->in[0] == 'I';
		if (is_at_reference(copier)) {
			add_referent(copier, read_reference(copier));
			may_have_return_type = true;
		} else if (copier->in[0] == 'S') {
			copy_length(copier, 2);
		} else if (copier->in[0] == 'T' || (copier->in[0] == 'D' && is_one_of(copier->in[1], "tT"))) {
			copy_scope(copier);
		} else {
			if (is_template)
				copy_template_arguments(copier);
			else
				may_have_return_type = copy_unqualified_name(copier);
			if (copier->in[0] != 'E')
				remember(copier, start, true);
			copy_code(copier, "M");
		}
	}
	copier->has_return_type = is_template && may_have_return_type;
}

// A name at the top level or in std, with its template arguments.
static void copy_unscoped_name(struct copier *copier)
{
	size_t start = copier->out.size;
	bool may_have_return_type = true;
	if (is_at_reference(copier)) {
		add_referent(copier, read_reference(copier));
	} else if (copier->in[0] == 'S' && copier->in[1] != 't') {
		copy_length(copier, 2);
	} else {
		copy_code(copier, "St");
		may_have_return_type = copy_unqualified_name(copier);
		if (copier->in[0] == 'I')
			remember(copier, start, true);
	}
	bool is_template = copier->in[0] == 'I';
	copy_template_arguments(copier);
	copier->has_return_type = is_template && may_have_return_type;
}

static void copy_local_name(struct copier *copier)
{
	copy_encoding(copier, false);
	copy_required(copier, "E");
	if (copy_code(copier, "d")) { // in a default argument
		copy_any_of(copier, DIGITS);
		copy_required(copier, "_");
	}
	if (!copy_code(copier, "s"))
		copy_name(copier);
	if (copy_code(copier, "__")) {
		copy_any_of(copier, DIGITS);
		copy_required(copier, "_");
	} else if (copier->in[0] == '_' && is_one_of(copier->in[1], DIGITS)) {
		copy_length(copier, 2);
	}
}

void copy_name(struct copier *copier)
{
	if (copy_code(copier, "Z")) {
		copy_nested(copier, copy_local_name);
	} else if (copy_code(copier, "N")) {
		skip_code(copier, "H"); // an explicit object parameter
		copy_any_of(copier, "rVKRO");
		copy_nested(copier, copy_nested_parts);
		copy_required(copier, "E");
	} else {
		copy_nested(copier, copy_unscoped_name);
	}
}

static bool is_at_end_of_encoding(const struct copier *copier)
{
	return !copier->in[0] || is_one_of(copier->in[0], "EQ.");
}

void copy_encoding(struct copier *copier, bool shows_return_type)
{
	if (copier->in[0] == 'T' && is_one_of(copier->in[1], "hvc")) // a thunk
		copy_any_of(copier, "Tchvn_" DIGITS);
	copy_name(copier);
	bool has_return_type = copier->has_return_type;
	if (skip_code(copier, "Ua9enable_if"))
		omit(copier, copy_template_arguments);
	if (has_return_type && !shows_return_type && !is_at_end_of_encoding(copier)) {
		omit(copier, copy_type);
		buffer_add_char(&copier->out, 'v');
	}
	while (!is_at_end_of_encoding(copier))
		copy_type(copier);
	omit_constraint(copier);
}

// A class or enumeration, or a back reference to any type.
static void copy_named_type(struct copier *copier, bool is_scope)
{
	bool is_reference = is_at_reference(copier), is_nested = skip_code(copier, "N");
	bool is_abbreviation = !is_reference && !is_nested && copier->in[0] == 'S' && copier->in[1] != 't';
	struct referent referent = is_reference ? read_reference(copier) : (struct referent){.is_name = true};
	bool is_enclosed = referent.is_name && !is_scope && !is_abbreviation;
	bool is_new =
		is_reference ? copier->in[0] == 'I' : !is_abbreviation || (copier->in[1] && copier->in[2] == 'I');
	buffer_add_text(&copier->out, is_enclosed ? "N" : "");
	size_t start = copier->out.size;
	if (is_reference) {
		add_referent(copier, referent);
		copy_template_arguments(copier);
	} else if (is_nested) {
		copy_nested_parts(copier);
		skip_code(copier, "E");
	} else {
		copy_unscoped_name(copier);
	}
	if (is_new)
		remember(copier, start, referent.is_name);
	buffer_add_text(&copier->out, is_enclosed ? "E" : "");
}

static bool is_at_function_type(const struct copier *copier)
{
	return copier->in[0] == 'F' || (copier->in[0] == 'D' && is_one_of(copier->in[1], "oOwx"));
}

static void copy_function_type(struct copier *copier)
{
	if (copy_code(copier, "DO"))
		copy_until(copier, copy_expression, "E");
	else if (copy_code(copier, "Dw"))
		copy_until(copier, copy_type, "E");
	else
		copy_code(copier, "Do");
	copy_code(copier, "Dx");
	copy_required(copier, "F");
	copy_code(copier, "Y");
	while (!copier->failed && !copy_code(copier, "E") && !copy_code(copier, "RE") && !copy_code(copier, "OE"))
		copy_type(copier);
}

// These are too short to be worth a back reference, so none counts them.
static bool copy_builtin_type(struct copier *copier)
{
	if (is_one_of(copier->in[0], "vwbcahstijlmxynofdegz")) {
		copy_length(copier, 1);
	} else if (copier->in[0] == 'D' && is_one_of(copier->in[1], "defhisuacn")) {
		copy_length(copier, 2);
	} else if (copy_code(copier, "DF") || copy_code(copier, "DB") || copy_code(copier, "DU")) {
		copy_any_of(copier, DIGITS);
		copy_length(copier, 1);
	} else if (skip_code(copier, "Dk") || skip_code(copier, "DK")) { // auto, with a constraint
		omit(copier, copy_name);
		buffer_add_text(&copier->out, "Da");
	} else {
		return false;
	}
	return true;
}

static void copy_compound_type(struct copier *copier)
{
	size_t start = copier->out.size;
	if (is_one_of(copier->in[0], "rVK") || is_at_function_type(copier)) {
		copy_any_of(copier, "rVK");
		(is_at_function_type(copier) ? copy_function_type : copy_type)(copier);
	} else if (is_one_of(copier->in[0], "PROCG") || text_starts_with(copier->in, "Dp")) {
		copy_length(copier, copier->in[0] == 'D' ? 2 : 1);
		copy_type(copier);
	} else if (copy_code(copier, "M")) {
		copy_type(copier);
		copy_type(copier);
	} else if (copy_code(copier, "A") || copy_code(copier, "Dv")) {
		if (is_one_of(copier->in[0], "_" DIGITS))
			copy_any_of(copier, DIGITS);
		else
			copy_expression(copier);
		copy_required(copier, "_");
		copy_type(copier);
	} else if (copy_code(copier, "Dt") || copy_code(copier, "DT")) {
		copy_until(copier, copy_expression, "E");
	} else if (is_one_of(copier->in[0], "uU")) { // a vendor's type, or a vendor's qualifier of a type
		bool is_qualifier = copier->in[0] == 'U';
		copy_length(copier, 1);
		copy_source_name(copier);
		copy_template_arguments(copier);
		if (is_qualifier)
			copy_type(copier);
	} else if (copier->in[0] == 'Z') {
		copy_name(copier);
	} else {
		copy_template_parameter(copier);
		if (copier->in[0] == 'I')
			remember(copier, start, false);
		copy_template_arguments(copier);
	}
	remember(copier, start, false);
}

static void copy_type_itself(struct copier *copier)
{
	if (is_one_of(copier->in[0], "NS" DIGITS))
		copy_named_type(copier, false);
	else if (!copy_builtin_type(copier))
		copy_compound_type(copier);
}

void copy_type(struct copier *copier)
{
	copy_nested(copier, copy_type_itself);
}

void copy_scope(struct copier *copier)
{
	if (is_one_of(copier->in[0], "NS" DIGITS))
		copy_named_type(copier, true);
	else
		copy_type(copier);
}

bool itanium_make_plain(const char *name, size_t max_length, struct buffer *out)
{
	struct copier copier = {name};
	copy_required(&copier, "_Z");
	copy_encoding(&copier, false);
	if (copier.in[0] == '.') // the mark of a compiler's copy
		copy_length(&copier, strlen(copier.in));
	buffer_cut(out, 0);
	int omitted_depth = 0;
	for (const char *at = buffer_text(&copier.out); *at; at++) {
		if (*at == OMIT_START || *at == OMIT_END)
			omitted_depth += *at == OMIT_START ? 1 : -1;
		else if (!omitted_depth)
			buffer_add_char(out, *at);
	}
	buffer_deinit(&copier.out);
	vec_deinit(&copier.referents);
	return !copier.failed && !*copier.in && out->size <= max_length;
}
