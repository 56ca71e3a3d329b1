// Abbreviations, forms and entries.
#include "dwarf/die.h"

enum {
	MAX_ATTRIBUTES = 256,
	MAX_ABBREV_SIZE = MAX_ATTRIBUTES * 16,
};

struct abbrevs *abbrevs_create(const struct source *source, uint64_t offset, struct encoding encoding)
{
	struct abbrevs *abbrevs = NEW(struct abbrevs);
	*abbrevs = (struct abbrevs){source, offset, encoding};
	return abbrevs;
}

void abbrevs_destroy(struct abbrevs *abbrevs)
{
	vec_deinit(&abbrevs->list);
	vec_deinit(&abbrevs->attributes);
	map_deinit(&abbrevs->index_of_code);
	free(abbrevs);
}

static uint16_t form_size(uint32_t form, struct encoding encoding)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_flag:
	case DW_FORM_ref1:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return encoding.address_size;
	case DW_FORM_ref_addr:
		return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding.offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

static enum field field_of(uint64_t attribute)
{
	switch (attribute) {
	case DW_AT_name:
		return FIELD_NAME;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return FIELD_LINKAGE_NAME;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
		return FIELD_ORIGIN;
	case DW_AT_decl_line:
		return FIELD_DECL_LINE;
	case DW_AT_low_pc:
		return FIELD_LOW_PC;
	case DW_AT_high_pc:
		return FIELD_HIGH_PC;
	case DW_AT_ranges:
		return FIELD_RANGES;
	case DW_AT_call_file:
		return FIELD_CALL_FILE;
	case DW_AT_call_line:
		return FIELD_CALL_LINE;
	case DW_AT_stmt_list:
		return FIELD_STMT_LIST;
	case DW_AT_language:
		return FIELD_LANGUAGE;
	case DW_AT_comp_dir:
		return FIELD_COMP_DIR;
	case DW_AT_str_offsets_base:
		return FIELD_STR_OFFSETS_BASE;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		return FIELD_ADDR_BASE;
	case DW_AT_rnglists_base:
		return FIELD_RNGLISTS_BASE;
	case DW_AT_GNU_ranges_base:
		return FIELD_RANGES_BASE;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return FIELD_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return FIELD_DWO_ID;
	default:
		return FIELD_OTHER;
	}
}

static bool read_abbrev(struct abbrevs *abbrevs)
{
	struct cursor unread =
		source_cursor(abbrevs->source, SECTION_ABBREV, abbrevs->unread_offset, MAX_ABBREV_SIZE);
	struct cursor *cursor = &unread;
	struct abbrev abbrev = {cursor_uleb(cursor), (uint32_t)abbrevs->attributes.count};
	if (!abbrev.code)
		cursor_fail(cursor);
	abbrev.tag = (uint16_t)cursor_uleb(cursor);
	abbrev.has_children = cursor_u8(cursor);
	for (;;) {
		uint64_t name = cursor_uleb(cursor), form = cursor_uleb(cursor);
		if (!name && !form)
			break;
		if (++abbrev.attribute_count > MAX_ATTRIBUTES || form > UINT16_MAX)
			cursor_fail(cursor);
		struct attribute attribute = {(uint16_t)form, form_size((uint16_t)form, abbrevs->encoding),
		                              field_of(name)};
		if (form == DW_FORM_implicit_const)
			attribute.constant = (uint32_t)cursor_sleb(cursor);
		abbrev.size = (uint16_t)MIN(abbrev.size + attribute.size, VARIABLE_SIZE);
		abbrev.has_code |= attribute.field == FIELD_LOW_PC || attribute.field == FIELD_RANGES;
		abbrev.ends_with_sibling = name == DW_AT_sibling && form == DW_FORM_ref4;
		vec_push(&abbrevs->attributes, attribute);
	}
	abbrevs->unread_offset = cursor->failed ? UINT64_MAX : abbrevs->unread_offset + cursor->offset;
	if (cursor->failed)
		return false;
	if (abbrev.code != abbrevs->list.count + 1)
		map_insert(&abbrevs->index_of_code, abbrev.code)->number = abbrevs->list.count;
	vec_push(&abbrevs->list, abbrev);
	return true;
}

const struct abbrev *abbrevs_find(struct abbrevs *abbrevs, uint64_t code)
{
	const struct map_slot *slot = map_find(&abbrevs->index_of_code, code);
	if (slot)
		return &abbrevs->list.items[slot->number];
	while (read_abbrev(abbrevs))
		if (vec_last(&abbrevs->list)->code == code)
			return vec_last(&abbrevs->list);
	return NULL;
}

static struct value read_variable(struct cursor *cursor, uint32_t form)
{
	struct value value = {form};
	switch (form) {
	case DW_FORM_string:
		value.text = cursor->data ? cursor_text(cursor) : NULL;
		break;
	case DW_FORM_sdata:
		value.number = (uint64_t)cursor_sleb(cursor);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = cursor_uleb(cursor);
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_skip(cursor, cursor_uleb(cursor));
		break;
	case DW_FORM_block1:
	case DW_FORM_block2:
	case DW_FORM_block4:
		cursor_skip(cursor, cursor_uint(cursor, form == DW_FORM_block1 ? 1 : form == DW_FORM_block2 ? 2 : 4));
		break;
	default:
		cursor_fail(cursor);
	}
	return value;
}

static inline struct value read_fixed(struct cursor *cursor, uint32_t form, uint16_t size)
{
	// A size that the compiler can see makes a single load.
	switch (size) {
	case 1:
		return (struct value){form, {cursor_u8(cursor)}};
	case 2:
		return (struct value){form, {cursor_u16(cursor)}};
	case 3:
		return (struct value){form, {cursor_uint(cursor, 3)}};
	case 4:
		return (struct value){form, {cursor_u32(cursor)}};
	case 8:
		return (struct value){form, {cursor_u64(cursor)}};
	default:
		cursor_skip(cursor, size);
		return (struct value){form};
	}
}

struct value value_read(struct cursor *cursor, uint32_t form, struct encoding encoding)
{
	if (form == DW_FORM_indirect)
		form = (uint32_t)cursor_uleb(cursor);
	uint16_t size = form_size(form, encoding);
	return size == VARIABLE_SIZE ? read_variable(cursor, form) : read_fixed(cursor, form, size);
}

struct cursor unit_cursor(const struct unit *unit, uint64_t offset)
{
	struct cursor cursor = cursor_at(unit->bytes, offset);
	cursor.big_endian = objfile_is_big_endian(unit->source->file);
	return cursor;
}

void die_skip_variable(const struct unit *unit, struct cursor *cursor, const struct abbrev *abbrev)
{
	const struct attribute *attribute = &unit->abbrevs->attributes.items[abbrev->first_attribute];
	size_t pending = 0;
	for (const struct attribute *end = attribute + abbrev->attribute_count; attribute < end; attribute++) {
		if (attribute->size != VARIABLE_SIZE) {
			pending += attribute->size;
			continue;
		}
		cursor_skip(cursor, pending);
		pending = 0;
		value_read(cursor, attribute->form, unit->encoding);
	}
	cursor_skip(cursor, pending);
}

void die_finish(const struct unit *unit, struct cursor *cursor, const struct abbrev *abbrev, struct die *die)
{
	die->abbrev = *abbrev;
	die->present = 0;
	for (uint32_t i = 0; i < abbrev->attribute_count; i++) {
		const struct attribute *attribute = &unit->abbrevs->attributes.items[abbrev->first_attribute + i];
		struct value *value = &die->fields[attribute->field];
		die->present |= UINT32_C(1) << attribute->field;
		if (attribute->form == DW_FORM_implicit_const)
			*value = (struct value){attribute->form, {attribute->constant}};
		else if (attribute->size != VARIABLE_SIZE)
			*value = read_fixed(cursor, attribute->form, attribute->size);
		else
			*value = value_read(cursor, attribute->form, unit->encoding);
	}
}

bool die_read_at(const struct unit *unit, uint64_t offset, struct die *die)
{
	struct cursor cursor = unit_cursor(unit, offset);
	const struct abbrev *abbrev = die_begin(unit, &cursor);
	if (abbrev)
		die_finish(unit, &cursor, abbrev, die);
	return abbrev && !cursor.failed;
}
