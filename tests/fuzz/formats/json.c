// Whatever the reader accepts must, once written, read back as the same; and any bytes make a string.
#include "base/text.h"
#include "json/reader.h"
#include "json/writer.h"

static void copy_value(struct json_reader *in, struct json_writer *out)
{
	switch (json_peek(in)) {
	case JSON_OBJECT:
		json_begin_object(out);
		json_enter_object(in);
		for (const char *key; (key = json_next_key(in));)
			copy_value(in, json_key(out, key));
		json_end_object(out);
		break;
	case JSON_ARRAY:
		json_begin_array(out);
		for (json_enter_array(in); json_next_item(in);)
			copy_value(in, out);
		json_end_array(out);
		break;
	case JSON_TEXT:
		json_text(out, json_read_text(in));
		break;
	case JSON_NUMBER:
		json_fixed(out, json_read_fixed(in, 6), 6);
		break;
	default:
		json_skip(in);
		json_null(out);
	}
}

static bool copy(struct span bytes, struct json_writer *out)
{
	SCOPED(json_reader) in = json_reader_of_span(bytes);
	pc_error error;
	copy_value(&in, out);
	return json_finish(&in, &error);
}

static void check_written(const struct json_writer *written)
{
	SCOPED(json_writer) again = {.for_html = true};
	const char *text = buffer_text(&written->pending);
	if (!utf8_is_valid(text) || strchr(text, '<') || !copy(buffer_span(&written->pending), &again) ||
	    !text_equal(text, buffer_text(&again.pending)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(json_writer) document = {.for_html = true};
	if (copy((struct span){data, size}, &document))
		check_written(&document);

	SCOPED(json_writer) string = {.for_html = true};
	AUTO_FREE char *text = text_copy_n((const char *)data, size);
	json_text(&string, text);
	check_written(&string);

	SCOPED(json_reader) number = json_reader_of_span((struct span){data, size});
	json_real(&string, json_read_number(&number));
	return 0;
}
