#include "unit.h"

#include "code_log.h"
#include "runtimes.h"

#define MS NS_PER_MS

static void read_map(struct code_log *log, const char *text, const struct growth *growth, size_t growth_count,
                     struct code_table *table)
{
	log->bytes = (struct span){(const uint8_t *)text, strlen(text)};
	perf_map_read(log, growth, growth_count, table);
}

static void check_names(struct code_table *table, uint64_t abs_addr, uint64_t time_ns, const char *expected)
{
	struct code_match match = code_table_find(table, abs_addr, time_ns);
	SCOPED(buffer) names = {0};
	for (size_t i = 0; i < match.count; i++)
		buffer_format(&names, "%s%s", i ? "," : "", match.candidates[i]->name);
	assert_string_equal(buffer_text(&names), expected);
	assert_true(match.from_ns <= time_ns && time_ns < match.until_ns);
}

static void a_map_is_read_as_far_as_it_is_sound(void **state)
{
	SCOPED(code_log) log = {0};
	SCOPED(code_table) table = {0};
	read_map(&log,
	         "0x1000 0x10 with spaces; <b>\r\nnonsense\n2000 10\nffffffffffffffff 10 wraps\n0 ffffffffffff "
	         "everything\n3000 10 after\n4000 10 unfini",
	         NULL, 0, &table);
	check_names(&table, 0x100f, 0, "with spaces; <b>");
	check_names(&table, 0x1010, 0, "");
	check_names(&table, 0x3000, 0, "after");
	check_names(&table, 0x4000, 0, "");
	assert_int_equal(log.bad_count, 2);
}

static void a_map_may_grow_or_be_written_anew(void **state)
{
	SCOPED(code_log) log = {0};
	SCOPED(code_table) table = {0};
	read_map(&log, "1000 10 a\n2000 10 unfini", NULL, 0, &table);
	read_map(&log, "1000 10 a\n2000 10 unfinished\n", NULL, 0, &table);
	assert_int_equal(table.codes.count, 2);
	check_names(&table, 0x2000, 0, "unfinished");
	read_map(&log, "5000 10 first of a second and longer file\n", NULL, 0, &table);
	check_names(&table, 0x5000, 0, "first of a second and longer file");
}

static void growth_dates_reused_addresses(void **state)
{
	SCOPED(code_log) log = {0};
	SCOPED(code_table) table = {0};
	const struct growth growth[] = {{10, 0, 100 * MS}, {30, 200 * MS, 250 * MS}};
	read_map(&log, "1000 20 a\n1010 20 b\n9000 10 c\n", growth, COUNT_OF(growth), &table);
	check_names(&table, 0x1010, 50 * MS, "a"); // before it was logged
	check_names(&table, 0x1010, 199 * MS, "a");
	check_names(&table, 0x1010, 220 * MS, "b,a");
	check_names(&table, 0x1010, 270 * MS, "b");
}

static void an_undated_map_does_not_choose(void **state)
{
	SCOPED(code_log) log = {0};
	SCOPED(code_table) table = {0};
	read_map(&log, "1000 10 a\n1000 10 b\n1000 10 a\n2000 10 c\n2000 10 c\n", NULL, 0, &table);
	check_names(&table, 0x1000, 5, "a,b");
	check_names(&table, 0x2000, 5, "c");
}

static void the_search_agrees_with_a_scan(void **state)
{
	SCOPED(code_table) table = {0};
	struct code codes[2000];
	for (uint64_t i = 0; i < COUNT_OF(codes); i++) {
		uint64_t start = hash_mix(1, i) % 512 * 16;
		codes[i] = (struct code){start, start + (16 << hash_mix(2, i) % 5), i, i, "", .offset = i};
		code_table_add(&table, codes[i]);
	}
	for (uint64_t i = 0; i < 5000; i++) {
		uint64_t abs_addr = hash_mix(3, i) % 9000, time_ns = hash_mix(4, i) % 2100, expected = UINT64_MAX;
		for (uint64_t j = 0; j < COUNT_OF(codes); j++)
			if (codes[j].start <= abs_addr && abs_addr < codes[j].end &&
			    (j <= time_ns || expected == UINT64_MAX))
				expected = j;
		struct code_match match = code_table_find(&table, abs_addr, time_ns);
		assert_int_equal(match.count ? match.candidates[0]->offset : UINT64_MAX, expected);
	}
}

static void add_number(struct buffer *dump, uint64_t value, size_t size)
{
	buffer_add(dump, &value, size);
}

static void add_record(struct buffer *dump, uint32_t type, uint64_t time_ns, const uint64_t *words,
                       size_t word_count, const char *tail, size_t tail_size)
{
	add_number(dump, type, 4);
	add_number(dump, 16 + word_count * 8 + tail_size, 4);
	add_number(dump, time_ns, 8);
	buffer_add(dump, words, word_count * 8);
	buffer_add(dump, tail, tail_size);
}

static void moved_code_keeps_its_lines_and_bytes(void **state)
{
	SCOPED(buffer) dump = {0};
	buffer_add(&dump, (uint32_t[]){0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0}, 40);
	add_record(&dump, 2, 10, (uint64_t[]){0x1000, 1, 0x1001, 7}, 4, "a.js", sizeof "a.js");
	add_record(&dump, 0, 10, (uint64_t[]){0, 0x1000, 0x1000, 3, 99}, 5, "f\0abc", 5);
	add_record(&dump, 77, 15, NULL, 0, "unknown", 7);
	add_record(&dump, 1, 20, (uint64_t[]){0, 0x2000, 0x1000, 0x2000, 3, 99}, 6, "", 0);
	add_record(&dump, 0, 30, (uint64_t[]){0, 0x1000, 0x1000, 3, 100}, 5, "g\0xyz", 5);
	SCOPED(code_log) log = {0};
	SCOPED(code_table) table = {0};
	for (size_t size = 0; size <= dump.size; size++) { // as it is being written
		log.bytes = span_slice(buffer_span(&dump), 0, size);
		jitdump_read(&log, &table);
	}
	assert_int_equal(table.codes.count, 3);
	check_names(&table, 0x1000, 29, "f");
	check_names(&table, 0x1000, 30, "g");
	const struct code *moved = code_table_find(&table, 0x2002, 25).candidates[0];
	assert_memory_equal(jitdump_code_bytes(moved).data, "abc", 3);
	const char *file = NULL;
	uint32_t line = 0;
	assert_false(jitdump_find_line(moved, 0, &file, &line));
	assert_true(jitdump_find_line(moved, 2, &file, &line));
	assert_string_equal(file, "a.js");
	assert_int_equal(line, 7);
	assert_false(jitdump_find_line(code_table_find(&table, 0x1000, 30).candidates[0], 2, &file, &line));
}

static void lines_survive_the_faults_of_v8(void **state)
{
	SCOPED(buffer) dump = {0};
	buffer_add(&dump, (uint32_t[]){0x4a695444, 1, 40, 62, 0xdeadbeef, 1, 0, 0, 0, 0}, 40);
	const uint64_t garbled_name = 0x8d003a;
	add_record(&dump, 2, 10, (uint64_t[]){0x1000, 2, 0x1040, 7, garbled_name, 0x1042, 8, garbled_name}, 8, "",
	           0);
	add_record(&dump, 0, 10, (uint64_t[]){0, 0x1000, 0x1000, 3, 99}, 5, "f\0abc", 5);
	SCOPED(code_log) log = {buffer_span(&dump)};
	SCOPED(code_table) table = {0};
	jitdump_read(&log, &table);
	for (uint32_t offset = 0; offset < 3; offset++) {
		const char *file = NULL;
		uint32_t line = 0;
		assert_true(jitdump_find_line(table.codes.items, offset, &file, &line));
		assert_int_equal(line, offset < 2 ? 7 : 8);
		assert_null(file);
	}
}

static void runtimes_names_are_split(void **state)
{
	static const char *const pairs[][2] = {
		{"JS:*fib /my app/main.js:3:13", "JS:fib|/my app/main.js|3"},
		{"LazyCompile:~get size node:internal/map:20", "JS:get size|node:internal/map|20"},
		{"JS:^ file:///a/b.mjs:9:1", "JS:(anonymous) b.mjs:9|/a/b.mjs|9"},
		{"py::Parser.feed:/a:b/parser.py", "py::Parser.feed|/a:b/parser.py|0"},
		{"long App.spin(int)", "long App.spin(int)||0"},
		{"_Z4worki", "work(int)||0"},
	};
	SCOPED(arena) texts = {0};
	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		pc_symbol symbol = runtime_parse_name(pairs[i][0], &texts);
		assert_string_equal(arena_format(&texts, "%s|%s|%u", symbol.name, symbol.file ? symbol.file : "",
		                                 symbol.function_line),
		                    pairs[i][1]);
	}
}

static void code_with_the_largest_date_is_found(void **state)
{
	SCOPED(code_table) table = {0};
	code_table_add(&table, (struct code){0x1000, 0x1010, UINT64_MAX, UINT64_MAX, "late"});
	check_names(&table, 0x1000, 0, "late");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_is_read_as_far_as_it_is_sound),
		cmocka_unit_test(a_map_may_grow_or_be_written_anew),
		cmocka_unit_test(growth_dates_reused_addresses),
		cmocka_unit_test(an_undated_map_does_not_choose),
		cmocka_unit_test(the_search_agrees_with_a_scan),
		cmocka_unit_test(moved_code_keeps_its_lines_and_bytes),
		cmocka_unit_test(lines_survive_the_faults_of_v8),
		cmocka_unit_test(runtimes_names_are_split),
		cmocka_unit_test(code_with_the_largest_date_is_found),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
