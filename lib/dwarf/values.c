// What attributes point to in other sections: texts, entries, addresses and ranges.
#include "dwarf/die.h"

static bool read_indexed(const struct source *source, enum section_id id, uint64_t base, uint64_t index,
                         uint8_t size, uint64_t *number)
{
	struct cursor cursor = source_cursor(source, id, base + index * size, size);
	*number = cursor_uint(&cursor, size);
	return !cursor.failed;
}

static const char *stored_text(const struct unit *unit, struct value value)
{
	struct source *supplement;
	uint64_t offset;
	switch (value.form) {
	case DW_FORM_string:
		return value.text;
	case DW_FORM_strp:
		return source_text(unit->source, SECTION_STR, value.number);
	case DW_FORM_line_strp:
		return source_text(unit->source, SECTION_LINE_STR, value.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		supplement = source_supplement(unit->source);
		return supplement ? source_text(supplement, SECTION_STR, value.number) : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1:
	case DW_FORM_strx2:
	case DW_FORM_strx3:
	case DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		if (!read_indexed(unit->source, SECTION_STR_OFFSETS, unit->str_offsets_base, value.number,
		                  unit->encoding.offset_size, &offset))
			return NULL;
		return source_text(unit->source, SECTION_STR, offset);
	default:
		return NULL;
	}
}

const char *value_text(const struct unit *unit, struct value value)
{
	const char *text = stored_text(unit, value);
	return text && *text ? text : NULL;
}

bool value_reference(struct unit **unit, struct value value, uint64_t *offset)
{
	struct source *source = (*unit)->source;
	switch (value.form) {
	case DW_FORM_ref1:
	case DW_FORM_ref2:
	case DW_FORM_ref4:
	case DW_FORM_ref8:
	case DW_FORM_ref_udata:
		*offset = value.number;
		return *offset < (*unit)->bytes.size;
	case DW_FORM_ref_addr:
		if (source == source->dwarf->package) // the offset is one in the .dwo file that went into it
			return false;
		break;
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		source = source_supplement(source);
		break;
	default:
		return false;
	}
	struct unit *holder = source ? source_unit_holding(source, value.number) : NULL;
	if (!holder)
		return false;
	*unit = holder;
	*offset = value.number - holder->offset;
	return true;
}

// Zero if there is none.
static uint64_t indexed_address(const struct unit *unit, uint64_t index)
{
	const struct unit *skeleton = unit->skeleton;
	uint64_t address;
	read_indexed(skeleton->source, SECTION_ADDR, skeleton->addr_base, index, unit->encoding.address_size,
	             &address);
	return address;
}

bool value_address(const struct unit *unit, struct value value, uint64_t *address)
{
	switch (value.form) {
	case DW_FORM_addr:
		*address = value.number;
		return true;
	case DW_FORM_addrx:
	case DW_FORM_addrx1:
	case DW_FORM_addrx2:
	case DW_FORM_addrx3:
	case DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		*address = indexed_address(unit, value.number);
		return true;
	default:
		return false;
	}
}

static void add_range(const struct unit *unit, uint64_t start, uint64_t end, struct code_ranges *ranges)
{
	if (start < end && dwarf_is_live(unit->source->dwarf, start))
		vec_push(&ranges->list, (struct code_range){start, end});
}

// A base of all ones is how lld marks what it dropped, and an offset would wrap it around.
static void add_offsets(const struct unit *unit, uint64_t base, struct cursor *cursor,
                        struct code_ranges *ranges)
{
	uint64_t start = cursor_uleb(cursor), end = cursor_uleb(cursor);
	if (base + start >= base)
		add_range(unit, base + start, base + end, ranges);
}

// DWARF 2 to 4.
static bool read_pairs(const struct unit *unit, uint64_t offset, struct code_ranges *ranges)
{
	const struct unit *skeleton = unit->skeleton;
	offset += unit == skeleton ? 0 : skeleton->ranges_base;
	struct cursor cursor = source_cursor(skeleton->source, SECTION_RANGES, offset, UINT64_MAX);
	uint8_t size = unit->encoding.address_size;
	for (uint64_t base = skeleton->base_address;;) {
		uint64_t start = cursor_uint(&cursor, size), end = cursor_uint(&cursor, size);
		if ((!start && !end) || cursor.failed)
			return !cursor.failed;
		if (start == (size == 4 ? UINT32_MAX : UINT64_MAX))
			base = end;
		else if (base + start >= base)
			add_range(unit, base + start, base + end, ranges);
	}
}

// DWARF 5, section 2.17.3.
static bool read_list(const struct unit *unit, struct value value, struct code_ranges *ranges)
{
	uint64_t offset = value.number;
	if (value.form == DW_FORM_rnglistx) {
		if (!read_indexed(unit->source, SECTION_RNGLISTS, unit->rnglists_base, value.number,
		                  unit->encoding.offset_size, &offset))
			return false;
		offset += unit->rnglists_base;
	}
	struct cursor cursor = source_cursor(unit->source, SECTION_RNGLISTS, offset, UINT64_MAX);
	uint8_t size = unit->encoding.address_size;
	for (uint64_t base = unit->skeleton->base_address, start;;) {
		switch (cursor_u8(&cursor)) {
		case DW_RLE_end_of_list:
			return !cursor.failed;
		case DW_RLE_base_addressx:
			base = indexed_address(unit, cursor_uleb(&cursor));
			break;
		case DW_RLE_base_address:
			base = cursor_uint(&cursor, size);
			break;
		case DW_RLE_offset_pair:
			add_offsets(unit, base, &cursor, ranges);
			break;
		case DW_RLE_startx_endx:
			start = indexed_address(unit, cursor_uleb(&cursor));
			add_range(unit, start, indexed_address(unit, cursor_uleb(&cursor)), ranges);
			break;
		case DW_RLE_startx_length:
			start = indexed_address(unit, cursor_uleb(&cursor));
			add_range(unit, start, start + cursor_uleb(&cursor), ranges);
			break;
		case DW_RLE_start_end:
			start = cursor_uint(&cursor, size);
			add_range(unit, start, cursor_uint(&cursor, size), ranges);
			break;
		case DW_RLE_start_length:
			start = cursor_uint(&cursor, size);
			add_range(unit, start, start + cursor_uleb(&cursor), ranges);
			break;
		default:
			return false;
		}
	}
}

void die_add_ranges(const struct unit *unit, const struct die *die, struct code_ranges *ranges)
{
	struct value list = die_field(die, FIELD_RANGES), high = die_field(die, FIELD_HIGH_PC);
	uint64_t start, end;
	if (list.form && unit->encoding.version >= 5) {
		if (!read_list(unit, list, ranges))
			source_report_damage(unit->source, SECTION_RNGLISTS, list.number);
	} else if (list.form) {
		if (!read_pairs(unit, list.number, ranges))
			source_report_damage(unit->skeleton->source, SECTION_RANGES, list.number);
	} else if (value_address(unit, die_field(die, FIELD_LOW_PC), &start)) {
		add_range(unit, start, value_address(unit, high, &end) ? end : start + high.number, ranges);
	}
}
