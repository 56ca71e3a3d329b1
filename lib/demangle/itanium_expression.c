// The expressions in mangled C++ names: section 5.1.6 of the Itanium C++ ABI.
#include "base/text.h"
#include "demangle/itanium_copy.h"

// What follows each code of two letters: e an expression, t a type, o an operator's name, n a source name;
// E expressions, A template arguments or R requirements up to an E; * expressions or # types up to a _.
static const struct {
	const char *codes, *operands;
} forms[] = {
	{"ps ng ad de co nt sz az te nx tw sp sZ dl da aw gs ", "e"},
	{"pl mi ml dv rm an or eo aS pL mI mL dV rM aN oR eO ls rs lS rS eq ne lt gt le ge ss aa oo cm pm ix ",
     "ee"},
	{"dt pt ds dx ", "ee"},
	{"qu dX ", "eee"},
	{"st at ti ", "t"},
	{"dc sc cc rc ", "te"},
	{"cl il ", "E"},
	{"tl ", "tE"},
	{"di ", "ne"},
	{"sP ", "A"},
	{"fl fr ", "oe"},
	{"fL fR ", "oee"},
	{"rq ", "R"},
	{"rQ ", "#R"},
	{"tr ", ""},
};

static void copy_requirement(struct copier *copier)
{
	if (copy_code(copier, "T")) {
		copy_type(copier);
	} else if (copy_code(copier, "Q")) {
		copy_expression(copier);
	} else if (copy_code(copier, "X")) {
		copy_expression(copier);
		copy_code(copier, "N");
		if (copy_code(copier, "R"))
			copy_name(copier);
	} else {
		copy_fail(copier);
	}
}

static void copy_operands(struct copier *copier, const char *operands)
{
	for (; *operands; operands++) {
		switch (*operands) {
		case 'e':
			copy_expression(copier);
			break;
		case 't':
			copy_type(copier);
			break;
		case 'o':
			copy_operator_name(copier);
			break;
		case 'n':
			copy_source_name(copier);
			break;
		case 'E':
		case '*':
			copy_until(copier, copy_expression, *operands == 'E' ? "E" : "_");
			break;
		case '#':
			copy_until(copier, copy_type, "_");
			break;
		default:
			copy_until(copier, *operands == 'A' ? copy_template_argument : copy_requirement, "E");
		}
	}
}

static void copy_by_form(struct copier *copier)
{
	char code[] = {copier->in[0], copier->in[1], 0}, listed[] = {code[0], code[1], ' ', 0};
	for (size_t i = 0; code[1] && i < COUNT_OF(forms); i++) {
		if (strstr(forms[i].codes, listed)) {
			copy_code(copier, code);
			copy_operands(copier, forms[i].operands);
			return;
		}
	}
	copy_fail(copier);
}

static void copy_literal(struct copier *copier)
{
	if (copy_code(copier, "_Z"))
		copy_encoding(copier, true);
	else if (text_starts_with(copier->in, "Ul"))
		copy_name(copier);
	else
		copy_type(copier);
	copy_any_of(copier, "n_abcdef" DIGITS);
	if (!copy_code(copier, "E"))
		copy_fail(copier);
}

static void copy_simple_name(struct copier *copier)
{
	copy_source_name(copier);
	copy_template_arguments(copier);
}

static void copy_unresolved_base(struct copier *copier)
{
	if (is_one_of(copier->in[0], DIGITS)) {
		copy_simple_name(copier);
	} else if (copy_code(copier, "dn")) {
		(is_one_of(copier->in[0], DIGITS) ? copy_simple_name : copy_type)(copier);
	} else {
		copy_code(copier, "on");
		copy_operator_name(copier);
		copy_template_arguments(copier);
	}
}

static void copy_qualified_unresolved_name(struct copier *copier)
{
	bool has_type = copy_code(copier, "N");
	if (has_type)
		copy_scope(copier);
	if (has_type || is_one_of(copier->in[0], DIGITS))
		copy_until(copier, copy_simple_name, "E");
	else
		copy_type(copier);
	copy_unresolved_base(copier);
}

static bool is_at_function_parameter(const char *in)
{
	return in[0] == 'f' && (in[1] == 'p' || (in[1] == 'L' && is_one_of(in[2], DIGITS)));
}

static void copy_expression_itself(struct copier *copier)
{
	const char *in = copier->in;
	if (copy_code(copier, "L")) {
		copy_literal(copier);
	} else if (in[0] == 'T') {
		copy_template_parameter(copier);
	} else if (is_at_function_parameter(in)) {
		copy_code(copier, "f");
		copy_any_of(copier, "LprVK" DIGITS);
		if (!copy_code(copier, "_") && !copy_code(copier, "T"))
			copy_fail(copier);
	} else if (copy_code(copier, "sr")) {
		copy_qualified_unresolved_name(copier);
	} else if (is_one_of(in[0], DIGITS) || text_starts_with(in, "on") || text_starts_with(in, "dn")) {
		copy_unresolved_base(copier);
	} else if (copy_code(copier, "pp") || copy_code(copier, "mm")) {
		copy_code(copier, "_");
		copy_expression(copier);
	} else if (copy_code(copier, "cv")) {
		copy_type(copier);
		copy_operands(copier, copy_code(copier, "_") ? "E" : "e");
	} else if (copy_code(copier, "nw") || copy_code(copier, "na")) {
		copy_operands(copier, "*t");
		if (!copy_code(copier, "E"))
			copy_operands(copier, copy_code(copier, "pi") ? "E" : "e");
	} else if (copy_code(copier, "u")) {
		copy_operands(copier, "nA");
	} else {
		copy_by_form(copier);
	}
}

void copy_expression(struct copier *copier)
{
	copy_nested(copier, copy_expression_itself);
}
