#include "etl/xpress.h"

#include "base/cursor.h"

enum {
	SHORTEST_MATCH = 3,
	NO_NIBBLE = -1
};

// A length that fills its field goes on in a wider one. Two matches share each byte of 4-bit fields.
static uint64_t read_long_length(struct cursor *input, int *spare_nibble)
{
	int nibble = *spare_nibble;
	if (nibble == NO_NIBBLE) {
		uint8_t both = cursor_u8(input);
		nibble = both & 15;
		*spare_nibble = both >> 4;
	} else {
		*spare_nibble = NO_NIBBLE;
	}
	if (nibble < 15)
		return 7 + (uint64_t)nibble;
	uint8_t byte = cursor_u8(input);
	if (byte < 255)
		return 7 + 15 + (uint64_t)byte;
	uint16_t whole = cursor_u16(input);
	return whole ? whole : cursor_u32(input);
}

bool xpress_expand(struct span packed, uint8_t *out, size_t size)
{
	struct cursor input = cursor_of(packed);
	uint32_t flags = 0, next_flag = 0;
	int spare_nibble = NO_NIBBLE;
	for (size_t done = 0; done < size && !input.failed; next_flag >>= 1) {
		if (!next_flag) {
			flags = cursor_u32(&input);
			next_flag = UINT32_C(1) << 31;
		}
		if (!(flags & next_flag)) {
			out[done++] = cursor_u8(&input);
			continue;
		}
		uint16_t match = cursor_u16(&input);
		size_t distance = (size_t)(match >> 3) + 1;
		uint64_t length =
			SHORTEST_MATCH + ((match & 7) < 7 ? match & 7 : read_long_length(&input, &spare_nibble));
		if (distance > done || length > size - done)
			return false;
		for (; length; length--, done++) // by bytes, as a match may overlap itself
			out[done] = out[done - distance];
	}
	return !input.failed;
}
