#include "unit.h"

#include "base/cursor.h"
#include "base/text.h"
#include "random.h"

static void map_agrees_with_an_array(void **state)
{
	enum {
		KEYS = 300
	};
	uint64_t seed = 0, model[KEYS] = {0};
	SCOPED(map) map = {0};
	for (uint64_t step = 1; step < 100000; step++) {
		uint64_t key = random_below(&seed, KEYS), probe = random_below(&seed, KEYS);
		model[key] = random_below(&seed, 2) ? step : 0;
		if (model[key])
			map_insert(&map, key)->number = step;
		else
			map_remove(&map, key);
		const struct map_slot *slot = map_find(&map, probe);
		assert_int_equal(slot ? slot->number : 0, model[probe]);
	}
}

static void equal_texts_share_a_row(void **state)
{
	SCOPED(text_table) table = {0};
	assert_int_equal(text_table_add(&table, "ab"), 0);
	assert_int_equal(text_table_add(&table, "a"), 1);
	assert_int_equal(text_table_add_n(&table, "abc", 2), 0);
	assert_int_equal(text_table_add_n(&table, "a\0c", 3), 1);
}

static void cursor_fails_for_good(void **state)
{
	const uint8_t bytes[] = {0x01, 0x02, 0xff, 0x7e, 'h', 'i'};
	struct cursor cursor = cursor_of((struct span){bytes, sizeof bytes});
	cursor.big_endian = true;
	assert_int_equal(cursor_u16(&cursor), 0x0102);
	assert_int_equal(cursor_sleb(&cursor), -129);
	assert_false(cursor.failed);
	assert_string_equal(cursor_text(&cursor), "");
	cursor_seek(&cursor, 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor.failed);
	assert_null(span_slice((struct span){bytes, sizeof bytes}, 2, UINT64_MAX).data);
}

static void numbers_that_do_not_fit_are_refused(void **state)
{
	uint64_t number;
	assert_true(text_to_number("0xFFFFffffFFFFffff", 16, &number) && number == UINT64_MAX);
	assert_false(text_to_number("18446744073709551616", 10, &number));
	assert_false(text_to_number("12a", 10, &number));
	assert_false(text_to_number("", 10, &number));
}

static void bad_bytes_and_controls_are_spelled_out(void **state)
{
	SCOPED(buffer) text = {0};
	text_add_valid(&text, "\xc3\xa9\n\xc0\x80\xed\xa0\x80\xe2\x82");
	assert_string_equal(buffer_text(&text), "\xc3\xa9\n\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82");
	buffer_cut(&text, 0);
	text_add_printable(&text, "\x1b[2J\xc2\x9b");
	assert_string_equal(buffer_text(&text), "\\x1b[2J\\xc2\\x9b");
}

static void utf16_keeps_half_a_pair_for_later(void **state)
{
	const uint8_t bytes[] = {'a', 0, 0x3d, 0xd8, 0x00, 0xde, 0x3d, 0xd8};
	SCOPED(buffer) text = {0};
	assert_int_equal(text_add_utf16(&text, (struct span){bytes, sizeof bytes}, false), 6);
	assert_string_equal(buffer_text(&text), "a\xf0\x9f\x98\x80");
	const uint8_t lone_halves[] = {0xd8, 0x3d, 0, 'x', 0xde, 0x00, 0x20, 0xac, 0};
	buffer_cut(&text, 0);
	assert_int_equal(text_add_utf16(&text, (struct span){lone_halves, sizeof lone_halves}, true), 8);
	assert_string_equal(buffer_text(&text), "\xef\xbf\xbdx\xef\xbf\xbd\xe2\x82\xac");
}

static void patterns_match_whole_texts(void **state)
{
	assert_true(text_matches("std::sort<int>", "*sort*"));
	assert_true(text_matches("aab", "*a?"));
	assert_false(text_matches("worker-1", "worker"));
	assert_false(text_matches("", "?"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(equal_texts_share_a_row),
		cmocka_unit_test(cursor_fails_for_good),
		cmocka_unit_test(numbers_that_do_not_fit_are_refused),
		cmocka_unit_test(bad_bytes_and_controls_are_spelled_out),
		cmocka_unit_test(utf16_keeps_half_a_pair_for_later),
		cmocka_unit_test(patterns_match_whole_texts),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
