#include "importing/bpf_stacks.h"

#include "lines/scan.h"

static const char *skip_address(const char *text)
{
	const char *after = text;
	uint64_t address;
	bool has_address = text_read_number(&after, 16, &address) && *after == ' ' && after - text >= 4 &&
	                   strcspn(text, SCAN_DIGITS) < (size_t)(after - text);
	return has_address ? scan_blanks(after) : text;
}

bool bpf_is_kernel_root(const char *text)
{
	static const char *const patterns[] = {
		"entry_SYS*",           "page_fault+*",       "page_fault",       "start_secondary*",
		"x86_64_start_kernel*", "asm_sysvec_*",       "asm_exc_*",        "asm_common_interrupt*",
		"ret_from_fork*",       "*_startup_64*",      "el0t_*",           "el0_sync*",
		"__*_switched*",        "0xffff????????????", "ffff????????????*"};
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (text_matches(text, patterns[i]) || text_matches(skip_address(text), patterns[i]))
			return true;
	return false;
}

pc_frame bpf_frame(struct namer *namer, const char *text, bool is_kernel)
{
	AUTO_FREE char *key = text_format("%c%s", is_kernel ? 'k' : 'u', text);
	pc_frame *frame = namer_remembered(namer, key);
	if (frame->location)
		return *frame;
	char *name = (char *)skip_address(key + 1), *file = (char *)scan_last(name, " (");
	struct printed_frame printed = {name, .category = is_kernel ? PC_CATEGORY_KERNEL : PC_CATEGORY_USER};
	if (file && (text_matches(file, " (/*)") || text_matches(file, " ([*])"))) {
		file[strlen(file) - 1] = 0;
		*file = 0;
		printed.module = text_equal(file + 2, "[unknown]") ? NULL : file + 2;
	}
	// Some versions of bcc print Python's bytes as they are.
	if (text_matches(name, "b'*'")) {
		name[strlen(name) - 1] = 0;
		printed.name = name += 2;
	}
	if (!scan_cut_suffix(name, "+0x", SCAN_HEX_DIGITS))
		scan_cut_suffix(name, "+", SCAN_DIGITS);
	return *frame = namer_frame(namer, &printed);
}
