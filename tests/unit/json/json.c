#include "unit.h"

#include "json/reader.h"
#include "json/writer.h"
#include <float.h>
#include <math.h>

static struct span span_of(const char *text)
{
	return (struct span){(const uint8_t *)text, strlen(text)};
}

static void writes_commas_and_numbers(void **state)
{
	SCOPED(json_writer) json = json_writer_of(NULL);
	json_begin_object(&json);
	json_begin_array(json_key(&json, "a"));
	json_integer(&json, INT64_MIN);
	json_fixed(&json, -1500, 6);
	json_fixed(&json, 2000000, 6);
	json_fixed(&json, 0, 6);
	json_real(&json, NAN);
	json_real(&json, 0.25);
	json_begin_array(&json);
	json_end_array(&json);
	json_end_array(&json);
	json_text(json_key(&json, "b"), NULL);
	json_end_object(&json);
	assert_string_equal(buffer_text(&json.pending),
	                    "{\"a\":[-9223372036854775808,-0.0015,2,0,null,0.25,[]],\"b\":null}");
}

static void writes_any_bytes_as_text(void **state)
{
	SCOPED(json_writer) json = {.for_html = true};
	json_text(&json, "</script>&\"\\\n\x01\xff\xed\xa0\x80\xc3\xa9\xe2\x80\xa8");
	assert_string_equal(buffer_text(&json.pending), "\"\\u003c/script\\u003e\\u0026\\\"\\\\\\n\\u0001"
	                                                "\\\\xff\\\\xed\\\\xa0\\\\x80\xc3\xa9\\u2028\"");
}

static void reads_escapes(void **state)
{
	SCOPED(json_reader) json =
		json_reader_of_span(span_of("\"\\ud83d\\ude00 \\ud83d\\n\\ude00\\u0000\\/\\u00E9\""));
	assert_string_equal(json_read_text(&json),
	                    "\xf0\x9f\x98\x80 \xef\xbf\xbd\n\xef\xbf\xbd\xef\xbf\xbd/\xc3\xa9");
}

static void reads_numbers(void **state)
{
	SCOPED(json_reader) json =
		json_reader_of_span(span_of("1798193000250.249001 -2.5 1e400 1e-400 0.1 12.5E+2 1e999999999999"));
	assert_true(json_read_fixed(&json, 6) == INT64_C(1798193000250249001));
	assert_true(json_read_integer(&json) == -3);
	assert_true(json_read_integer(&json) == INT64_MAX);
	assert_true(json_read_integer(&json) == 0);
	assert_true(json_read_number(&json) == 0.1);
	assert_true(json_read_number(&json) == 1250);
	assert_true(json_read_number(&json) == DBL_MAX);
	assert_false(json.failed);
}

static bool is_json(struct span bytes, bool *is_cut)
{
	SCOPED(json_reader) json = json_reader_of_span(bytes);
	pc_error error;
	json_skip(&json);
	*is_cut = json.is_cut;
	return json_finish(&json, &error);
}

static void refuses_what_is_not_json(void **state)
{
	static const char *const texts[] = {"[1,]", "[,1]", "[1 2]", "{\"a\" 1}", "{\"a\":1,}", "{1:2}", "[1}",
	                                    "nil",  "-x",   "1.x",   "\"\\q\"",   "\"\n\"",     "1 1",   "[[],]"};
	bool is_cut;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_false(is_json(span_of(texts[i]), &is_cut) || is_cut);
}

static void tells_a_cut_from_damage(void **state)
{
	struct span whole = span_of("{\"a\":[1.5e3,true,null,\"\\u00e9\",{}], \"b\":false}");
	bool is_cut;
	assert_true(is_json(whole, &is_cut));
	for (size_t size = 0; size < whole.size; size++)
		assert_true(!is_json(span_slice(whole, 0, size), &is_cut) && is_cut);
}

static void limits_nesting(void **state)
{
	for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
		SCOPED(buffer) text = {0};
		memset(buffer_extend(&text, depth), '[', depth);
		memset(buffer_extend(&text, depth), ']', depth);
		bool is_cut;
		assert_int_equal(is_json(buffer_span(&text), &is_cut), depth == JSON_MAX_DEPTH);
	}
}

struct text_input {
	pc_input input;
	struct span left;
};

static size_t read_text_input(pc_input *input, void *bytes, size_t capacity)
{
	struct span *left = &CONTAINER_OF(input, struct text_input, input)->left;
	size_t size = MIN(capacity, left->size);
	memcpy(bytes, left->data, size);
	*left = (struct span){left->data + size, left->size - size};
	return size;
}

// An item's length is odd, so the ends of the reader's blocks fall at every place within one.
static void reads_across_blocks(void **state)
{
	enum {
		ITEM_COUNT = 70000
	};
	SCOPED(buffer) text = {0};
	for (int i = 0; i < ITEM_COUNT; i++)
		buffer_add_text(&text, "\"a\\ud83d\\ude00\" -1.25e2 true ");
	struct text_input input = {{sizeof(pc_input), .read = read_text_input}, buffer_span(&text)};
	SCOPED(json_reader) json = json_reader_of(&input.input);
	for (int i = 0; i < ITEM_COUNT; i++) {
		assert_string_equal(json_read_text(&json), "a\xf0\x9f\x98\x80");
		assert_true(json_read_integer(&json) == -125 && json_read_bool(&json));
	}
	pc_error error;
	assert_true(json_finish(&json, &error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writes_commas_and_numbers),
		cmocka_unit_test(writes_any_bytes_as_text),
		cmocka_unit_test(reads_escapes),
		cmocka_unit_test(reads_numbers),
		cmocka_unit_test(refuses_what_is_not_json),
		cmocka_unit_test(tells_a_cut_from_damage),
		cmocka_unit_test(limits_nesting),
		cmocka_unit_test(reads_across_blocks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
