// UTF-16 is converted by the system: with iconv, or on Windows, which has none, with its own function.
#include "base/text.h"

#ifdef _WIN32
#include <windows.h>

size_t text_add_utf16(struct buffer *out, struct span bytes, bool big_endian)
{
	int count = (int)MIN(bytes.size / 2, INT32_MAX / 3);
	AUTO_FREE wchar_t *units = NEW_ARRAY(wchar_t, (size_t)count + 1);
	for (int i = 0; i < count; i++)
		units[i] = (wchar_t)(bytes.data[2 * i + !big_endian] << 8 | bytes.data[2 * i + big_endian]);
	count -= count && IS_HIGH_SURROGATE(units[count - 1]);
	size_t before = out->size;
	char *room = buffer_extend(out, 3 * (size_t)count);
	buffer_cut(out,
	           before + (size_t)WideCharToMultiByte(CP_UTF8, 0, units, count, room, 3 * count, NULL, NULL));
	return 2 * (size_t)count;
}

#else
#include <errno.h>
#include <iconv.h>

size_t text_add_utf16(struct buffer *out, struct span bytes, bool big_endian)
{
	iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
	if ((intptr_t)converter == -1)
		return 0;
	size_t left = bytes.size, room = bytes.size / 2 * 3;
	char *from = (char *)bytes.data, *to = buffer_extend(out, room);
	while (iconv(converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ && left >= 2) {
		// Half of a surrogate pair, which Windows allows in names, becomes U+FFFD.
		static const char replacement[] = {'\xef', '\xbf', '\xbd'};
		memcpy(to, replacement, sizeof replacement);
		to += sizeof replacement;
		room -= sizeof replacement;
		from += 2;
		left -= 2;
	}
	iconv_close(converter);
	buffer_cut(out, out->size - room);
	return bytes.size - left;
}
#endif
