// Functions are matched by name alone: binaries get renamed, files move, and some formats have neither.
#include "comparison.h"

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"

// Compilers mark their specialized copies of a function, and number them anew in each build.
static void cut_clone_marks(char *name)
{
	static const char *const marks[] = {".constprop", ".isra",   ".part",       ".cold",       ".lto_priv",
	                                    ".llvm",      ".__uniq", ".localalias", ".specialized"};
	char *clone = strstr(name, " [clone .");
	if (clone)
		*clone = '\0';
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		char *mark = strstr(name, marks[i]);
		const char *rest = mark && mark != name ? mark + strlen(marks[i]) : "?";
		bool is_numbered = rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9';
		if (is_numbered || (!*rest && (text_equal(marks[i], ".cold") || text_equal(marks[i], ".localalias"))))
			*mark = '\0';
	}
}

static void cut_rust_hash(char *name)
{
	size_t length = strlen(name), hash_length = strlen("::h") + 16;
	const char *digits = length > hash_length ? text_after(name + length - hash_length, "::h") : NULL;
	if (digits && !digits[strspn(digits, HEX_DIGITS)])
		name[length - hash_length] = '\0';
}

static bool has_parameters(const pc_profile *profile)
{
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (text_parameters(profile->functions[i].name) || strstr(profile->functions[i].name, ") [clone"))
			return true;
	return false;
}

static bool has_same_build(const pc_profile *profile, const pc_module *module)
{
	for (uint32_t i = 0; i < profile->module_count; i++) {
		const pc_module *other = profile->modules[i];
		if (module->code_id && text_equal(other->code_id, module->code_id) &&
		    text_equal(other->name, module->name))
			return true;
	}
	return false;
}

static char *stable_name(struct arena *arena, const pc_profile *profile, uint32_t function,
                         const pc_profile *other)
{
	const pc_function_row *row = &profile->functions[function];
	char *name = folded_name(arena, row->name);
	// An address means something only within one build; across two, it would pair up strangers.
	char *plus = strrchr(name, '+');
	uint64_t address;
	if (text_starts_with(plus ? plus + 1 : name, "0x") &&
	    text_to_number(plus ? plus + 1 : name, 16, &address)) {
		if (row->module != PC_NO_ROW && has_same_build(other, profile->modules[row->module]))
			return name;
		return plus ? arena_format(arena, "%.*s+[unnamed]", (int)(plus - name), name)
		            : arena_text(arena, "[unnamed]");
	}
	cut_clone_marks(name);
	cut_rust_hash(name);
	return name;
}

const char **names_for_matching(struct arena *arena, const pc_profile *profile, const pc_profile *other)
{
	const char **names = arena_alloc(arena, profile->function_count + 1, sizeof *names);
	bool keeps_parameters = has_parameters(other); // perf, for one, leaves them out
	for (uint32_t i = 0; i < profile->function_count; i++) {
		char *name = stable_name(arena, profile, i, other);
		const char *parameters = keeps_parameters ? NULL : text_parameters(name);
		if (parameters)
			name[parameters - name] = '\0';
		names[i] = name;
	}
	return names;
}
