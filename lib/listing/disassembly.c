// Uses only the parts of Capstone that versions 4 and 5 share: no operand details.
#include "listing/disassembly.h"

#include "base/cursor.h"
#include "base/text.h"
#include "listing/generated.h"
#include "objfile/objfile.h"
#include <capstone/capstone.h>

#define LONGEST_INSTRUCTION 15

struct machine {
	const char *name, *syntax;
	cs_arch arch;
	cs_mode mode;
};

static const struct machine machines[] = {
	{"x86_64", "Intel", CS_ARCH_X86, CS_MODE_64},
	{"x86", "Intel", CS_ARCH_X86, CS_MODE_32},
	{"arm64", "ARM", CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN},
};

// The branches that leave the listing.
struct exits {
	struct disassembly *disassembly;
	VEC(uint64_t) targets;
	VEC(size_t) instructions;
};

static bool is_branch(const struct machine *machine, const char *mnemonic)
{
	if (machine->arch == CS_ARCH_X86) {
		const char *unprefixed = strrchr(mnemonic, ' ') ? strrchr(mnemonic, ' ') + 1 : mnemonic;
		return *unprefixed == 'j' || text_equal(unprefixed, "call");
	}
	return text_equal(mnemonic, "b") || text_equal(mnemonic, "bl") || text_starts_with(mnemonic, "b.") ||
	       text_matches(mnemonic, "cb*z") || text_matches(mnemonic, "tb*z");
}

// A direct branch's last operand is its target.
static bool find_target(const struct machine *machine, const cs_insn *decoded, uint64_t *target)
{
	const char *operand = strrchr(decoded->op_str, ' ');
	operand = operand ? operand + 1 : decoded->op_str;
	operand += *operand == '#';
	return is_branch(machine, decoded->mnemonic) && text_starts_with(operand, "0x") &&
	       text_to_number(operand, 16, target);
}

// Capstone lacks many AVX-512 instructions, which C libraries are full of. Their length follows from
// the encoding (Intel's manual, volume 2, sections 2.3 and 2.7), and keeps the listing in step.
static size_t vector_instruction_size(struct span code)
{
	struct cursor cursor = cursor_of(code);
	uint8_t escape = cursor_u8(&cursor), first = cursor_u8(&cursor);
	if (escape != 0xc5 && escape != 0xc4 && escape != 0x62)
		return 1;
	unsigned map = escape == 0xc5 ? 1 : first & 7;
	cursor_skip(&cursor, escape == 0xc5 ? 0 : escape == 0xc4 ? 1 : 2);
	uint8_t opcode = cursor_u8(&cursor), modrm = cursor_u8(&cursor);
	unsigned mod = modrm >> 6, base = modrm & 7;
	if (mod != 3 && base == 4)
		base = cursor_u8(&cursor) & 7;
	cursor_skip(&cursor, mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0);
	bool has_immediate =
		(opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
	cursor_skip(&cursor, map == 3 || (map == 1 && has_immediate));
	return cursor.failed ? 1 : cursor.offset;
}

static struct instruction undecoded(struct arena *arena, const struct machine *machine, struct span code,
                                    uint64_t rel_addr)
{
	size_t size = machine->arch == CS_ARCH_X86 ? vector_instruction_size(code) : MIN(code.size, 4);
	SCOPED(buffer) text = {0};
	for (size_t i = 0; i < size; i++)
		buffer_format(&text, "%s0x%02x", i ? ", " : ".byte ", code.data[i]);
	return (struct instruction){rel_addr, size, arena_text(arena, buffer_text(&text))};
}

static void name_exit(void *context, size_t index, const pc_location *location)
{
	struct exits *exits = context;
	const char *name = location->symbol_count ? location->symbols[location->symbol_count - 1].name : NULL;
	if (!name)
		return;
	struct instruction *branch = &exits->disassembly->instructions.items[exits->instructions.items[index]];
	uint64_t offset = location->function_size ? exits->targets.items[index] - location->function_start : 0;
	struct arena *arena = &exits->disassembly->arena;
	branch->text = offset ? arena_format(arena, "%s <%s+0x%" PRIx64 ">", branch->text, name, offset)
	                      : arena_format(arena, "%s <%s>", branch->text, name);
}

// `code` may go on past `size`, so that the last instruction is whole.
static void decode(struct exits *exits, csh capstone, const struct machine *machine, struct span code,
                   uint64_t start, uint64_t size)
{
	struct disassembly *disassembly = exits->disassembly;
	cs_insn *decoded = cs_malloc(capstone);
	if (!decoded)
		mem_exhausted();
	while (disassembly->size < MIN(size, code.size)) {
		struct span rest = span_slice(code, disassembly->size, code.size - disassembly->size);
		uint64_t rel_addr = start + disassembly->size, next = rel_addr, target;
		struct span left = rest;
		if (!cs_disasm_iter(capstone, &left.data, &left.size, &next, decoded)) {
			vec_push(&disassembly->instructions, undecoded(&disassembly->arena, machine, rest, rel_addr));
		} else {
			if (find_target(machine, decoded, &target) && target - start >= size) {
				vec_push(&exits->targets, target);
				vec_push(&exits->instructions, disassembly->instructions.count);
			}
			const char *text = arena_format(&disassembly->arena, "%s%s%s", decoded->mnemonic,
			                                *decoded->op_str ? " " : "", decoded->op_str);
			vec_push(&disassembly->instructions, (struct instruction){rel_addr, decoded->size, text});
		}
		disassembly->size += vec_last(&disassembly->instructions)->size;
	}
	cs_free(decoded, 1);
}

// Some formats, pprof among them, do not say which CPU a module is for.
static const struct machine *find_machine(const pc_host *host, const pc_module *module)
{
	pc_error ignored;
	struct objfile *file = module->arch ? NULL : objfile_open_module(host, module, &ignored);
	const char *arch = file ? objfile_identity(file)->arch : module->arch;
	const struct machine *machine = NULL;
	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (text_equal(machines[i].name, arch))
			machine = &machines[i];
	objfile_close(file);
	return machine;
}

static bool explain_missing_code(const pc_module *module, uint64_t start, pc_error *error)
{
	if (module_is_generated(module))
		return fail(
			error, "this code was generated while the program ran, and a profile does not keep it. It can be "
				   "shown only straight after a recording in which the runtime wrote a jitdump");
	if (module->kind == PC_MODULE_KERNEL && !text_equal(module->format, "pe") && !module->debug_path)
		return fail(
			error, "profcore does not read this kernel's code; for Linux, run objdump --disassemble=FUNCTION "
				   "on the vmlinux or .ko of its debug package");
	return fail(error,
	            "the code of %s at 0x%" PRIx64 " was not found; give --symbol-dir a folder that "
	            "holds the build that was profiled",
	            module->name, start);
}

bool disassembly_init(struct disassembly *disassembly, const pc_host *host, const pc_module *module,
                      uint64_t start, uint64_t size, pc_error *error)
{
	*disassembly = (struct disassembly){0};
	size = MIN(size, DISASSEMBLY_MAX_SIZE);
	AUTO_FREE uint8_t *bytes = NEW_ARRAY(uint8_t, size + LONGEST_INSTRUCTION);
	struct span code = {bytes, host->read_code(host, module, start, bytes, size + LONGEST_INSTRUCTION)};
	if (!code.size)
		return explain_missing_code(module, start, error);

	const struct machine *machine = find_machine(host, module);
	csh capstone;
	if (!machine || cs_open(machine->arch, machine->mode, &capstone) != CS_ERR_OK)
		return fail(error, "%s is for %s, and only x86_64, x86 and arm64 code can be shown", module->name,
		            module->arch ? module->arch : "another CPU");
	disassembly->arch = machine->name;
	disassembly->syntax = machine->syntax;
	struct exits exits = {disassembly};
	decode(&exits, capstone, machine, code, start, size);
	cs_close(&capstone);
	if (exits.targets.count)
		host->symbolize(host, module, exits.targets.items, exits.targets.count, name_exit, &exits);
	vec_deinit(&exits.targets);
	vec_deinit(&exits.instructions);
	return true;
}

void disassembly_deinit(struct disassembly *disassembly)
{
	vec_deinit(&disassembly->instructions);
	arena_deinit(&disassembly->arena);
}
