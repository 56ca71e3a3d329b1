// DWARF call frame information: .eh_frame and .debug_frame.
#pragma once

#include "base/vec.h"
#include "objfile/objfile.h"
#include "unwind/rule.h"

// One section. Starts as {0}, which covers nothing.
struct cfi {
	struct objfile_section section;
	uint64_t image_base;
	uint8_t word_size;
	bool is_debug_frame;
	// The linker's sorted table in .eh_frame_hdr, or else one that is made on first use.
	struct span search_table;
	uint64_t search_base;
	bool is_indexed;
	VEC(struct cfi_index_entry) index;
};

// A frame description entry, with what it takes from its CIE.
struct fde {
	uint64_t start, size; // rel_addr
	struct span initial_instructions, instructions;
	uint64_t code_alignment, return_register;
	int64_t data_alignment;
	uint8_t pointer_encoding;
	bool is_signal_frame;
};

// The file must outlive these.
void cfi_init_eh_frame(struct cfi *cfi, struct objfile *file);
void cfi_init_debug_frame(struct cfi *cfi, struct objfile *file);
void cfi_deinit(struct cfi *cfi);

// The entry that covers `rel_addr`. Its start and size are a function's bounds, stripped or not.
bool cfi_find(struct cfi *cfi, uint64_t rel_addr, struct fde *fde);
// The entry at an offset in the section.
bool cfi_read_fde(const struct cfi *cfi, uint64_t offset, struct fde *fde);
// Runs the entry's instructions as far as `rel_addr`.
bool cfi_rule(const struct cfi *cfi, const struct fde *fde, const struct cpu *cpu, uint64_t rel_addr,
              struct rule *rule);

struct cursor;
// Reads a pointer from a cursor over some part of the section, as a link-time address.
uint64_t cfi_read_pointer(const struct cfi *cfi, struct cursor *cursor, uint8_t encoding);
