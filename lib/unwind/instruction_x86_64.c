// Intel's Software Developer's Manual, volume 2: chapter 2 and the opcode maps of appendix A.
#include "base/cursor.h"
#include "unwind/instruction.h"
#include "unwind/landmarks.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R11 = 11,
	LONGEST = 15,
	// What instructions write without naming it.
	IMPLICIT = 1 << RAX | 1 << RDX | 1 << RCX | 1 << RSI | 1 << RDI | 1 << R11,
};

// What follows each opcode, a row of sixteen to a group. Capitals have a ModRM byte.
//   . nothing   b 1 byte   w 2   d 4   z 2 or 4   v 2, 4 or 8   a an address   ! not valid
//   M no immediate   B 1 byte   Z 2 or 4   T as for `test` in group 3
static const char operands[2][257] = {
	"MMMMbz!!MMMMbz!!"
	"MMMMbz!!MMMMbz!!"
	"MMMMbz!!MMMMbz!!"
	"MMMMbz!!MMMMbz!!"
	"!!!!!!!!!!!!!!!!"
	"................"
	"!!!M!!!!zZbB...."
	"bbbbbbbbbbbbbbbb"
	"BZ!BMMMMMMMMMMMM"
	"..........!....."
	"aaaa....bz......"
	"bbbbbbbbvvvvvvvv"
	"BBw.!!BZ!.!!!b!!"
	"MMMM!!!.MMMMMMMM"
	"bbbbbbbbdd!b...."
	"!!!!!.TT......MM",
	// After 0F.
	"MMMM!.!!!!!!!M.B"
	"MMMMMMMMMMMMMMMM"
	"!!!!!!!!MMMMMMMM"
	"......!.!!!!!!!!"
	"MMMMMMMMMMMMMMMM"
	"MMMMMMMMMMMMMMMM"
	"MMMMMMMMMMMMMMMM"
	"BBBBMMM.MMMMMMMM"
	"dddddddddddddddd"
	"MMMMMMMMMMMMMMMM"
	"...MBM!!...MBMMM"
	"MMMMMMMMM!BMMMMM"
	"MMBMBBBM........"
	"MMMMMMMMMMMMMMMM"
	"MMMMMMMMMMMMMMMM"
	"MMMMMMMMMMMMMMM!",
};

// Which general registers each opcode writes.
//   . none   r ModRM's reg   m ModRM's r/m   x both   o the one in the opcode   i some of IMPLICIT
//   g depends on the group   R, M, X, O the same for a byte register
static const char results[2][257] = {
	"MmRrii..MmRrii.."
	"MmRrii..MmRrii.."
	"MmRrii..MmRrii.."
	"MmRrii.........."
	"................"
	"................"
	"...r.....r.riiii"
	"................"
	"gg.g..XxMmRrmr.m"
	"ooooooooii.....i"
	"ii..iiii..iiiiii"
	"OOOOOOOOoooooooo"
	"Mm....Mm.....i.."
	"MmMm...i.......i"
	"iii.ii......ii.."
	"......gg......gg",
	// After 0F.
	"mirr.i.........."
	"................"
	"............rr.."
	"iiiiii.........."
	"rrrrrrrrrrrrrrrr"
	"r..............."
	"................"
	"........rr....g."
	"................"
	"MMMMMMMMMMMMMMMM"
	"..g.mm.....mmmmr"
	"ggrmrrrrr.mmrrrr"
	"Xx...r.goooooooo"
	".......r........"
	"................"
	"................",
};

// An instruction's fields. Registers are numbered as the CPU encodes them.
struct fields {
	unsigned map, opcode, prefix; // the prefix is 0x66, 0xf2 or 0xf3 where it selects the instruction
	bool has_rex, is_wide, is_vector, is_short_address;
	unsigned reg, rm, extra_register, index_extension;
	bool is_register; // r/m is a register, and not memory
	bool is_based;    // r/m is the memory at rm + displacement
	bool is_pc_relative;
	int64_t displacement, immediate;
};

unsigned x86_64_dwarf_number(unsigned encoded)
{
	static const uint8_t first[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};
	return encoded < COUNT_OF(first) ? first[encoded] : encoded;
}

static void set_extensions(struct fields *fields, unsigned rxb)
{
	fields->reg = (rxb & 4) << 1;
	fields->index_extension = (rxb & 2) << 2;
	fields->rm = (rxb & 1) << 3;
}

// VEX (C4, C5) and EVEX (62).
static void read_vector_prefix(struct cursor *code, uint8_t first, struct fields *fields)
{
	static const uint8_t prefixes[] = {0, 0x66, 0xf3, 0xf2};
	unsigned byte = cursor_u8(code);
	set_extensions(fields, ~byte >> 5 & (first == 0xc5 ? 4 : 7));
	fields->map = first == 0xc5 ? 1 : byte & (first == 0x62 ? 0x07 : 0x1f);
	if (first != 0xc5)
		byte = cursor_u8(code);
	fields->extra_register = ~byte >> 3 & 15;
	fields->prefix = prefixes[byte & 3];
	fields->is_vector = true;
	cursor_skip(code, first == 0x62);
	if (fields->map < 1 || fields->map > 6 || fields->map == 4)
		cursor_fail(code);
}

static void read_opcode(struct cursor *code, struct fields *fields)
{
	static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3};
	uint8_t byte = cursor_u8(code);
	for (; memchr(legacy, byte, sizeof legacy); byte = cursor_u8(code)) {
		fields->is_short_address |= byte == 0x67;
		if (byte == 0x66 || (byte >= 0xf2 && !fields->prefix))
			fields->prefix = byte;
	}
	if (byte >> 4 == 4) {
		fields->has_rex = true;
		fields->is_wide = byte & 8;
		set_extensions(fields, byte);
		byte = cursor_u8(code);
	}
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_prefix(code, byte, fields);
		byte = cursor_u8(code);
	} else if (byte == 0x0f) {
		byte = cursor_u8(code);
		fields->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		if (fields->map > 1)
			byte = cursor_u8(code);
	}
	fields->opcode = byte;
}

static int64_t read_signed(struct cursor *code, unsigned size)
{
	return size ? sign_extend(cursor_uint(code, size), 8 * size) : 0;
}

static void read_modrm(struct cursor *code, struct fields *fields)
{
	unsigned modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4, has_index = false;
	if (has_sib) {
		unsigned sib = cursor_u8(code);
		has_index = ((sib >> 3 & 7) | fields->index_extension) != 4;
		base = sib & 7;
	}
	bool lacks_base = mode == 0 && base == 5;
	fields->reg |= modrm >> 3 & 7;
	fields->rm |= base;
	fields->is_register = mode == 3;
	fields->is_pc_relative = lacks_base && !has_sib;
	fields->is_based = mode != 3 && !lacks_base && !has_index && !fields->is_short_address;
	fields->displacement = read_signed(code, mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0);
}

static unsigned immediate_size(char form, const struct fields *fields)
{
	unsigned operand_size = fields->prefix == 0x66 && !fields->is_wide ? 2 : 4;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return operand_size;
	case 'v':
		return fields->is_wide ? 8 : operand_size;
	case 'a':
		return fields->is_short_address ? 4 : 8;
	case 'T':
		return (fields->reg & 7) > 1 ? 0 : fields->opcode & 1 ? operand_size : 1;
	default:
		return 0;
	}
}

static void read_fields(struct cursor *code, struct fields *fields)
{
	read_opcode(code, fields);
	char form = fields->map < 2 ? operands[fields->map][fields->opcode] : fields->map == 3 ? 'B' : 'M';
	if (form == '!')
		cursor_fail(code);
	if (form >= 'A' && form <= 'Z')
		read_modrm(code, fields);
	fields->immediate = read_signed(code, immediate_size(form, fields));
}

static uint32_t bit_of(unsigned encoded)
{
	return REGISTER_BIT(x86_64_dwarf_number(encoded));
}

// Without a REX prefix, the byte registers 4 to 7 are the second bytes of 0 to 3.
static uint32_t bit_of_byte(const struct fields *fields, unsigned encoded)
{
	return bit_of(fields->has_rex ? encoded : encoded & 3);
}

static uint32_t written_by_group(const struct fields *fields, uint32_t rm, uint32_t rm_byte)
{
	unsigned member = fields->reg & 7;
	uint32_t operand = fields->opcode & 1 ? rm : rm_byte;
	switch (fields->map << 8 | fields->opcode) {
	case 0x80 ... 0x83: // arithmetic, and cmp
		return member == 7 ? 0 : operand;
	case 0xf6 ... 0xf7: // test; not and neg; mul and div
		return member < 2 ? 0 : member < 4 ? operand : IMPLICIT;
	case 0xfe ... 0xff: // inc and dec
		return member < 2 ? operand : 0;
	case 0x17e: // movd, or a move between vector registers
		return fields->prefix == 0xf3 ? 0 : rm;
	case 0x1a2: // cpuid
		return IMPLICIT | REGISTER_BIT(RBX);
	default: // cmpxchg and rdrand
		return IMPLICIT | operand;
	}
}

static uint32_t written_by(const struct fields *fields)
{
	unsigned opcode = fields->opcode;
	uint32_t reg = bit_of(fields->reg), rm = fields->is_register ? bit_of(fields->rm) : 0;
	uint32_t rm_byte = fields->is_register ? bit_of_byte(fields, fields->rm) : 0;
	// Bit manipulation: blsr and kin write the prefix's register, and mulx that and another.
	if (fields->map == 2 && opcode >= 0xf0 && fields->is_vector)
		return (opcode == 0xf3 ? 0 : reg) |
		       (opcode == 0xf3 || opcode == 0xf6 ? bit_of(fields->extra_register) : 0);
	if (fields->map > 1 && opcode >= 0xf0)
		return reg;
	if (fields->map == 3 && opcode >= 0x14 && opcode <= 0x17) // pextr
		return rm;
	if (fields->map > 1)
		return fields->map == 3 && opcode >> 2 == 0x18 ? IMPLICIT : 0; // pcmpistri
	// The mask registers' instructions share their opcodes with cmov and set.
	if (fields->is_vector && (opcode >> 4 == 4 || opcode >> 4 == 9))
		return opcode == 0x93 ? reg : 0;
	switch (results[fields->map][opcode]) {
	case 'r':
		return reg;
	case 'm':
		return rm;
	case 'x':
		return reg | rm;
	case 'o':
		return bit_of(fields->rm | (opcode & 7)) | REGISTER_BIT(RAX);
	case 'R':
		return bit_of_byte(fields, fields->reg);
	case 'M':
		return rm_byte;
	case 'X':
		return bit_of_byte(fields, fields->reg) | rm_byte;
	case 'O':
		return bit_of_byte(fields, fields->rm | (opcode & 7));
	case 'i':
		return IMPLICIT;
	case 'g':
		return written_by_group(fields, rm, rm_byte);
	default:
		return 0;
	}
}

static void add_push(struct instruction *instruction, unsigned subject)
{
	instruction_add(instruction, EFFECT_STORE, subject, RSP, -8);
	instruction_add(instruction, EFFECT_ADD, RSP, RSP, -8);
}

static void add_pop(struct instruction *instruction, unsigned subject)
{
	instruction_add(instruction, EFFECT_ADD, RSP, RSP, 8);
	instruction_add(instruction, EFFECT_LOAD, subject, RSP, -8);
}

// The 64-bit moves and sums that prologues and epilogues are made of.
static void describe_move(const struct fields *fields, struct instruction *instruction)
{
	unsigned reg = x86_64_dwarf_number(fields->reg), rm = x86_64_dwarf_number(fields->rm),
			 member = fields->reg & 7;
	unsigned opcode = fields->opcode;
	if (opcode == 0x89 && fields->is_register)
		instruction_add(instruction, EFFECT_ADD, rm, reg, 0);
	else if ((opcode == 0x8b && fields->is_register) || (opcode == 0x8d && fields->is_based))
		instruction_add(instruction, EFFECT_ADD, reg, rm, fields->displacement);
	else if ((opcode == 0x89 || opcode == 0x8b) && fields->is_based)
		instruction_add(instruction, opcode == 0x89 ? EFFECT_STORE : EFFECT_LOAD, reg, rm,
		                fields->displacement);
	else if ((opcode == 0x81 || opcode == 0x83) && fields->is_register && (member == 0 || member == 5))
		instruction_add(instruction, EFFECT_ADD, rm, rm, member ? -fields->immediate : fields->immediate);
}

static void describe_group_5(const struct fields *fields, struct instruction *instruction)
{
	unsigned member = fields->reg & 7;
	if (member == 2)
		instruction->flow = FLOW_CALL;
	else if (member == 4)
		instruction->flow = fields->is_pc_relative ? FLOW_LEAVE : FLOW_COMPUTED_JUMP;
	else if (member == 6)
		add_push(instruction, NO_REGISTER);
	else if (member > 1)
		instruction->flow = FLOW_STOP;
}

static void describe(const struct fields *fields, struct instruction *instruction)
{
	unsigned in_opcode = x86_64_dwarf_number(fields->rm | (fields->opcode & 7));
	switch (fields->is_vector ? 0 : fields->map << 8 | fields->opcode) {
	case 0x50 ... 0x57:
		add_push(instruction, in_opcode);
		break;
	case 0x58 ... 0x5f:
		add_pop(instruction, in_opcode);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		add_push(instruction, NO_REGISTER);
		break;
	case 0x8f: // pop to r/m; the other members are AMD's XOP prefix
		instruction->flow = fields->reg & 7 ? FLOW_STOP : FLOW_NEXT;
		instruction->clobbered = written_by(fields);
		__attribute__((fallthrough));
	case 0x9d:
		instruction_add(instruction, EFFECT_ADD, RSP, RSP, 8);
		break;
	case 0xc9: // leave
		instruction_add(instruction, EFFECT_ADD, RSP, RBP, 0);
		add_pop(instruction, RBP);
		break;
	case 0x81 ... 0x8d:
		if (fields->is_wide)
			describe_move(fields, instruction);
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		instruction->flow = FLOW_BRANCH;
		break;
	case 0xe9:
	case 0xeb:
		instruction->flow = FLOW_JUMP;
		break;
	case 0xe8:
		instruction->is_direct_call = true;
		instruction->flow = FLOW_CALL;
		break;
	case 0xc2 ... 0xc3:
		instruction->flow = FLOW_LEAVE;
		instruction->popped_bytes = (uint16_t)fields->immediate;
		break;
	case 0xff:
		describe_group_5(fields, instruction);
		break;
	case 0x90:
	case 0x11f:
		instruction->is_padding = fields->opcode != 0x90 || !fields->rm;
		break;
	default:
		break;
	}
	if (!instruction->effect_count && !instruction->is_padding)
		instruction->clobbered = written_by(fields);
}

struct instruction instruction_of_x86_64(const struct objfile *file, uint64_t rel_addr)
{
	struct span bytes = objfile_bytes_at(file, rel_addr);
	struct cursor code = cursor_of(span_slice(bytes, 0, MIN(bytes.size, LONGEST)));
	struct fields fields = {0};
	read_fields(&code, &fields);
	if (code.failed)
		return (struct instruction){.flow = FLOW_STOP,
		                            .size = CODE_IS(file, rel_addr, "\x0f\x0b") ? 2 : 1}; // ud2
	struct instruction instruction = {.size = (unsigned)code.offset,
	                                  .target = rel_addr + code.offset + (uint64_t)fields.immediate};
	describe(&fields, &instruction);
	instruction.is_slot_jump = instruction.flow == FLOW_LEAVE && fields.is_pc_relative;
	// The first PLT entry pushes one word after the symbol's number, and the resolver takes both.
	if (instruction.is_slot_jump && CODE_IS(file, rel_addr - 6, "\xff\x35"))
		instruction_add(&instruction, EFFECT_ADD, RSP, RSP, 16);
	return instruction;
}
