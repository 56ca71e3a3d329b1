// Finding and reading entries (DWARF 5, section 6.4.1; Linux Standard Base, "Exception Frames").
#include "unwind/cfi.h"

#include "base/cursor.h"
#include "unwind/dwarf_codes.h"

enum {
	SEARCH_ENTRY_SIZE = 8
};

struct cfi_index_entry {
	uint64_t start, offset;
};

// A CIE or an FDE.
struct record {
	struct cursor body; // after the id
	uint64_t end, cie_offset;
	bool is_cie, is_empty;
};

static uint64_t read_number(struct cursor *cursor, uint8_t encoding, unsigned word_size)
{
	switch (encoding & POINTER_FORM) {
	case POINTER_WORD:
		return cursor_uint(cursor, word_size);
	case POINTER_ULEB:
		return cursor_uleb(cursor);
	case POINTER_SLEB:
		return (uint64_t)cursor_sleb(cursor);
	case POINTER_U16:
		return cursor_u16(cursor);
	case POINTER_S16:
		return (uint64_t)sign_extend(cursor_u16(cursor), 16);
	case POINTER_U32:
		return cursor_u32(cursor);
	case POINTER_S32:
		return (uint64_t)sign_extend(cursor_u32(cursor), 32);
	case POINTER_U64:
	case POINTER_S64:
		return cursor_u64(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static uint64_t read_pointer(const struct objfile_section *section, struct cursor *cursor, uint8_t encoding,
                             unsigned word_size)
{
	if (!cursor->data) {
		cursor_fail(cursor);
		return 0;
	}
	uint64_t here = section->address + (uint64_t)(cursor->data - section->bytes.data) + cursor->offset;
	uint64_t value = read_number(cursor, encoding, word_size);
	if ((encoding & POINTER_BASE) == POINTER_FROM_PC)
		value += here;
	else if (encoding & POINTER_BASE)
		cursor_fail(cursor);
	return word_size == 4 ? (uint32_t)value : value;
}

uint64_t cfi_read_pointer(const struct cfi *cfi, struct cursor *cursor, uint8_t encoding)
{
	return read_pointer(&cfi->section, cursor, encoding, cfi->word_size);
}

static bool read_record(const struct cfi *cfi, uint64_t offset, struct record *record)
{
	struct cursor cursor = cursor_at(cfi->section.bytes, offset);
	uint64_t length = cursor_u32(&cursor);
	bool is_64_bit = length == UINT32_MAX;
	if (is_64_bit)
		length = cursor_u64(&cursor);
	uint64_t id_offset = cursor.offset;
	record->body = cursor_sub(&cursor, length);
	record->end = cursor.offset;
	record->is_empty = length == 0;
	if (cfi->is_debug_frame) {
		record->cie_offset = cursor_uint(&record->body, is_64_bit ? 8 : 4);
		record->is_cie = record->cie_offset == (is_64_bit ? UINT64_MAX : UINT32_MAX);
	} else {
		record->cie_offset = id_offset - cursor_u32(&record->body);
		record->is_cie = record->cie_offset == id_offset;
	}
	return !cursor.failed;
}

static bool read_augmentation(const struct cfi *cfi, const char *letters, struct cursor data, struct fde *fde)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			fde->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'S')
			fde->is_signal_frame = true;
		else if (*letters == 'L')
			cursor_skip(&data, 1);
		else if (*letters == 'P')
			read_number(&data, cursor_u8(&data), cfi->word_size);
		else if (*letters != 'B' && *letters != 'G') // arm64's second signing key, and tagged stacks
			return false;
	}
	return !data.failed;
}

static bool read_cie(const struct cfi *cfi, uint64_t offset, struct fde *fde, bool *is_augmented)
{
	struct record record;
	if (!read_record(cfi, offset, &record) || !record.is_cie)
		return false;
	struct cursor *body = &record.body;
	uint8_t version = cursor_u8(body);
	const char *letters = cursor_text(body);
	if (version >= 4)
		cursor_skip(body, 2); // the sizes of an address and of a segment selector
	fde->code_alignment = cursor_uleb(body);
	fde->data_alignment = cursor_sleb(body);
	fde->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	*is_augmented = *letters == 'z';
	struct cursor data = cursor_sub(body, *is_augmented ? cursor_uleb(body) : 0);
	fde->initial_instructions = cursor_span(body, cursor_left(body));
	return !body->failed && version >= 1 && version <= 5 &&
	       read_augmentation(cfi, letters + *is_augmented, data, fde);
}

bool cfi_read_fde(const struct cfi *cfi, uint64_t offset, struct fde *fde)
{
	struct record record;
	bool is_augmented;
	*fde = (struct fde){0};
	if (!read_record(cfi, offset, &record) || record.is_cie ||
	    !read_cie(cfi, record.cie_offset, fde, &is_augmented))
		return false;
	struct cursor *body = &record.body;
	uint64_t address = cfi_read_pointer(cfi, body, fde->pointer_encoding);
	fde->start = address - cfi->image_base;
	fde->size = read_number(body, fde->pointer_encoding, cfi->word_size);
	if (is_augmented)
		cursor_skip(body, cursor_uleb(body));
	fde->instructions = cursor_span(body, cursor_left(body));
	// Linkers leave the entries of discarded functions at address zero.
	return !body->failed && address != 0;
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct cfi_index_entry *)a)->start, ((const struct cfi_index_entry *)b)->start);
}

static void make_index(struct cfi *cfi)
{
	struct record record;
	struct fde fde;
	for (uint64_t offset = 0; read_record(cfi, offset, &record); offset = record.end) {
		if (record.is_empty && !cfi->is_debug_frame)
			break;
		if (cfi_read_fde(cfi, offset, &fde) && fde.size)
			vec_push(&cfi->index, (struct cfi_index_entry){fde.start, offset});
	}
	vec_sort(&cfi->index, compare_entries);
	cfi->is_indexed = true;
}

static struct cfi_index_entry entry_at(const struct cfi *cfi, size_t position)
{
	if (cfi->is_indexed)
		return cfi->index.items[position];
	struct cursor cursor = cursor_at(cfi->search_table, position * SEARCH_ENTRY_SIZE);
	uint64_t function = cfi->search_base + read_number(&cursor, POINTER_S32, 0);
	uint64_t fde = cfi->search_base + read_number(&cursor, POINTER_S32, 0);
	return (struct cfi_index_entry){function - cfi->image_base, fde - cfi->section.address};
}

bool cfi_find(struct cfi *cfi, uint64_t rel_addr, struct fde *fde)
{
	if (!cfi->search_table.size && !cfi->is_indexed)
		make_index(cfi);
	size_t low = 0, high = cfi->is_indexed ? cfi->index.count : cfi->search_table.size / SEARCH_ENTRY_SIZE;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (entry_at(cfi, middle).start <= rel_addr)
			low = middle + 1;
		else
			high = middle;
	}
	// An empty function shares its address with the next one, and may be sorted after it.
	while (low > 0 && cfi_read_fde(cfi, entry_at(cfi, --low).offset, fde))
		if (fde->size)
			return rel_addr - fde->start < fde->size;
	return false;
}

static void read_header(struct cfi *cfi, struct objfile *file, const struct objfile_section *header)
{
	struct cursor cursor = cursor_of(header->bytes);
	uint8_t version = cursor_u8(&cursor), address_encoding = cursor_u8(&cursor);
	uint8_t count_encoding = cursor_u8(&cursor), table_encoding = cursor_u8(&cursor);
	uint64_t address = read_pointer(header, &cursor, address_encoding, cfi->word_size);
	if (cursor.failed || version != 1)
		return;
	if (!cfi->section.bytes.size)
		cfi->section = (struct objfile_section){address, objfile_bytes_at(file, address - cfi->image_base)};
	uint64_t count = read_number(&cursor, count_encoding, cfi->word_size);
	if (table_encoding != (POINTER_FROM_DATA | POINTER_S32) || count > UINT32_MAX)
		return;
	cfi->search_table = cursor_span(&cursor, count * SEARCH_ENTRY_SIZE);
	cfi->search_base = header->address;
}

static void init(struct cfi *cfi, struct objfile *file, const char *name)
{
	*cfi = (struct cfi){.image_base = objfile_identity(file)->image_base,
	                    .word_size = (uint8_t)objfile_pointer_size(file)};
	if (!objfile_section(file, name, &cfi->section))
		cfi->section = (struct objfile_section){0};
}

void cfi_init_eh_frame(struct cfi *cfi, struct objfile *file)
{
	init(cfi, file, ".eh_frame");
	struct objfile_section header;
	if (objfile_section(file, ".eh_frame_hdr", &header))
		read_header(cfi, file, &header);
}

void cfi_init_debug_frame(struct cfi *cfi, struct objfile *file)
{
	init(cfi, file, ".debug_frame");
	cfi->is_debug_frame = true;
}

void cfi_deinit(struct cfi *cfi)
{
	vec_deinit(&cfi->index);
}
