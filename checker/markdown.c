#include "markdown.h"

#include "cli/describe.h"

static void print_cell(const char *text, bool is_code)
{
	fputs(is_code && *text ? " `" : " ", stdout);
	for (const char *at = text; *at; at++)
		printf("%s%c", *at == '|' || (!is_code && strchr("*<", *at)) ? "\\" : "", *at);
	fputs(is_code && *text ? "` |" : " |", stdout);
}

void markdown_print(const struct run *run)
{
	puts("# Options\n\nEvery section of the INI, with its keys and their flags. Each plugin also has the key "
	     "`enabled`.\n"
	     "`profcore plugins --markdown` prints this page.");
	vec_each (entry, &run->settings.sections) {
		const struct section *section = *entry;
		if (section->plugin && section->plugin->problem)
			continue;
		printf("\n## [%s]\n\n%s.\n", section->name, section->summary);
		if (section->settings.count > 1)
			puts("\n| Key | Flag | Default | Meaning |\n|---|---|---|---|");
		vec_each (setting, &section->settings) {
			const pc_option *option = setting->option;
			if (text_equal(option->name, "enabled"))
				continue;
			AUTO_FREE char *flags = describe_flags(option);
			AUTO_FREE char *meaning = describe_meaning(option, false);
			putchar('|');
			print_cell(option->name, true);
			print_cell(flags, true);
			print_cell(option->default_value ? option->default_value : "", true);
			print_cell(meaning, false);
			putchar('\n');
		}
	}
}
