// The numbers of the System V ABI that are used here. Other systems have no <elf.h>.
#pragma once

enum {
	EM_386 = 3,
	EM_ARM = 40,
	EM_X86_64 = 62,
	EM_AARCH64 = 183,

	PT_LOAD = 1,
	PT_DYNAMIC = 2,
	PT_NOTE = 4,
	PT_GNU_EH_FRAME = 0x6474e550,
	PF_X = 1,

	SHT_SYMTAB = 2,
	SHT_RELA = 4,
	SHT_NOTE = 7,
	SHT_NOBITS = 8,
	SHT_REL = 9,
	SHT_DYNSYM = 11,
	SHF_EXECINSTR = 4,
	SHF_COMPRESSED = 0x800,
	SHN_LORESERVE = 0xff00,
	SHN_XINDEX = 0xffff,

	ELFCOMPRESS_ZLIB = 1,
	ELFCOMPRESS_ZSTD = 2,
	NT_GNU_BUILD_ID = 3,

	DT_HASH = 4,
	DT_STRTAB = 5,
	DT_SYMTAB = 6,
	DT_STRSZ = 10,
	DT_GNU_HASH = 0x6ffffef5,

	STT_NOTYPE = 0,
	STT_FUNC = 2,
	STT_GNU_IFUNC = 10,
	STB_LOCAL = 0,
	STB_WEAK = 2,
};
