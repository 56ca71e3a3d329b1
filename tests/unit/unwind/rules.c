// Usage: unwind-rules FILE cfi|forward|backward|running|returning|compact|pe|size < ADDRESSES
// Prints what one source of rules makes of each link-time address, given in hex, for comparing with
// other tools. A rule is "CFA RETURN_ADDRESS FRAME_POINTER", such as "r7+16 [cfa-8] same"; none is "-".
#include "base/text.h"
#include "unwind/code_reader.h"
#include "unwind/compact.h"
#include "unwind/instruction.h"
#include "unwind/pe.h"
#include "unwind/trace.h"

static void print_place(struct place place, char end)
{
	char base[8] = "cfa";
	if (place.base != BASE_CFA)
		snprintf(base, sizeof base, "r%u", place.base);
	if (place.kind == PLACE_VALUE || place.kind == PLACE_AT)
		printf(place.kind == PLACE_AT ? "[%s%+d]%c" : "%s%+d%c", base, place.offset, end);
	else
		printf("%s%c",
		       place.kind == PLACE_SAME      ? "same"
		       : place.kind == PLACE_UNKNOWN ? "unknown"
		                                     : "expression",
		       end);
}

static bool find_rule(struct code_reader *reader, struct cfi *cfi, const char *source, uint64_t rel_addr,
                      struct rule *rule)
{
	struct objfile *file = reader->file;
	const struct cpu *cpu = reader->cpu;
	bool is_return = text_equal(source, "returning");
	if (is_return || text_equal(source, "running"))
		return code_reader_rule(reader, (struct site){rel_addr, rel_addr - is_return, is_return}, rule);
	struct fde fde;
	if (text_equal(source, "compact")) {
		struct objfile_section section;
		struct compact_entry entry;
		if (!objfile_section(file, ".unwind_info", &section) ||
		    !compact_find(section.bytes, rel_addr, &entry))
			return false;
		printf("%" PRIx64 " %08" PRIx32 " ", entry.start, entry.encoding);
		return compact_rule(file, cpu, entry, rule);
	}
	struct objfile_section pdata;
	if (text_equal(source, "pe"))
		return objfile_section(file, ".pdata", &pdata) &&
		       pe_rule(file, pdata.bytes, (struct site){rel_addr, rel_addr}, rule);
	if (text_equal(source, "forward"))
		return trace_to_return(&(struct trace){file, cpu}, rel_addr, false, rule) != TRACE_FAILED;
	if (!cfi_find(cfi, rel_addr, &fde))
		return false;
	return text_equal(source, "cfi") ? cfi_rule(cfi, &fde, cpu, rel_addr, rule)
	                                 : trace_from_start(&(struct trace){file, cpu}, fde.start, fde.size,
	                                                    (struct site){rel_addr, .lacks_fp = true}, rule);
}

int main(int argc, char **argv)
{
	pc_error error = {
		"usage: unwind-rules FILE cfi|forward|backward|running|returning|compact|pe|size < ADDRESSES"};
	struct objfile *file = argc == 3 ? objfile_open_path(argv[1], NULL, &error) : NULL;
	if (!file) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	struct cfi cfi;
	cfi_init_eh_frame(&cfi, file);
	struct code_reader reader = {file, cpu_named(objfile_identity(file)->arch)};
	for (uint64_t address; scanf("%" SCNx64, &address) == 1;) {
		uint64_t rel_addr = address - objfile_identity(file)->image_base;
		struct rule rule;
		if (text_equal(argv[2], "size")) {
			struct instruction instruction = instruction_of_x86_64(file, rel_addr);
			printf("%u\n", instruction.flow == FLOW_STOP ? 0 : instruction.size);
		} else if (find_rule(&reader, &cfi, argv[2], rel_addr, &rule)) {
			print_place(rule.cfa, ' ');
			print_place(rule.return_address, ' ');
			print_place(rule.registers[reader.cpu->fp], '\n');
		} else {
			puts("-");
		}
	}
	code_reader_deinit(&reader);
	cfi_deinit(&cfi);
	objfile_close(file);
	return 0;
}
