// Static libraries, with BSD's long names or GNU's.
#include "objfile/internal.h"

enum {
	HEADER_SIZE = 60
};

static uint64_t decimal_field(struct span header, size_t offset, size_t size)
{
	struct span field = span_slice(header, offset, size);
	uint64_t number = 0;
	for (size_t i = 0; i < field.size && field.data[i] >= '0' && field.data[i] <= '9'; i++)
		number = number * 10 + (field.data[i] - '0');
	return number;
}

static bool holds_name(struct span field, const char *name)
{
	size_t length = strlen(name);
	return span_starts_with(field, name) &&
	       (field.size == length || !field.data[length] || strchr(" /", field.data[length]));
}

bool archive_find_member(struct span archive, const char *name, uint64_t modified_s, struct span *member)
{
	if (!span_starts_with(archive, "!<arch>\n"))
		return false;
	struct span long_names = {0};
	bool is_found = false;
	for (struct cursor cursor = cursor_at(archive, 8); cursor_left(&cursor) >= HEADER_SIZE;) {
		struct span header = cursor_span(&cursor, HEADER_SIZE), field = span_slice(header, 0, 16);
		struct cursor body = cursor_sub(&cursor, decimal_field(header, 48, 10));
		cursor_skip(&cursor, cursor.offset & 1);
		if (span_starts_with(header, "#1/"))
			field = cursor_span(&body, decimal_field(header, 3, 13));
		else if (span_starts_with(header, "/"))
			field = span_clip(long_names, decimal_field(header, 1, 15), UINT64_MAX);
		struct span bytes = cursor_span(&body, cursor_left(&body));
		if (span_starts_with(header, "//")) {
			long_names = bytes;
		} else if (holds_name(field, name) && (!modified_s || decimal_field(header, 16, 12) == modified_s)) {
			if (is_found) // nothing tells the two apart
				return false;
			*member = bytes;
			is_found = true;
		}
	}
	return is_found;
}
