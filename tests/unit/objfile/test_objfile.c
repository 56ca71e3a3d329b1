#include "unit.h"

#include "objfile/internal.h"
#include "random.h"
#include <zlib.h>
#include <zstd.h>

#define BUILD_ID "9ca04ebe015c73a1afdc04aefa903f851725ada9"

struct load {
	uint64_t offset, address, size;
	bool is_code;
};

static void add_number(struct buffer *out, uint64_t number, size_t size)
{
	buffer_add(out, &number, size);
}

static void add_segment(struct buffer *out, uint32_t type, struct load load)
{
	add_number(out, type, 4);
	add_number(out, load.is_code ? 5 : 4, 4);
	uint64_t words[] = {load.offset, load.address, load.address, load.size, load.size, 4};
	buffer_add(out, words, sizeof words);
}

// An x86-64 file with these segments and the first bytes of BUILD_ID.
static void write_elf(struct buffer *out, const struct load *loads, size_t count, size_t id_size)
{
	buffer_add(out, "\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\3\0\76\0\1\0\0\0", 24);
	uint64_t words[] = {0, 64, 0, UINT64_C(56) << 48, count + 1};
	buffer_add(out, words, sizeof words);
	for (size_t i = 0; i < count; i++)
		add_segment(out, 1, loads[i]);
	add_segment(out, 4, (struct load){out->size + 56, 0, id_size ? 16 + id_size : 0});
	uint32_t note[] = {4, (uint32_t)id_size, 3};
	buffer_add(out, note, sizeof note);
	buffer_add(out, "GNU", 4);
	buffer_add(out, "\x9c\xa0\x4e\xbe\x01\x5c\x73\xa1\xaf\xdc\x04\xae\xfa\x90\x3f\x85\x17\x25\xad\xa9",
	           id_size);
	memset(buffer_extend(out, 0x20000), 0, 0x20000);
}

static uint64_t rel_addr_of(const struct load *loads, size_t count, uint64_t offset)
{
	SCOPED(buffer) bytes = {0};
	write_elf(&bytes, loads, count, 20);
	pc_error error;
	struct objfile *file = objfile_open(buffer_span(&bytes), NULL, &error);
	assert_non_null(file);
	uint64_t rel_addr;
	bool is_found = objfile_rel_addr_of_offset(file, offset, &rel_addr);
	objfile_close(file);
	return is_found ? rel_addr : UINT64_MAX;
}

static void test_mappings_of_each_linker(void **state)
{
	struct load bfd[] = {{0, 0x400000, 0x500}, {0x1000, 0x401000, 0x3000, true}};
	assert_int_equal(rel_addr_of(bfd, 2, 0x1000), 0x1000);
	assert_int_equal(rel_addr_of(bfd, 2, 0x3000), 0x3000); // split by mprotect
	assert_int_equal(rel_addr_of(bfd, 2, 0x8000), UINT64_MAX);

	struct load lld[] = {{0, 0, 0x5f4}, {0x600, 0x1600, 0x200, true}};
	assert_int_equal(rel_addr_of(lld, 2, 0), 0x1000);

	struct load lld_with_large_pages[] = {{0, 0, 0x5f00}, {0x5f00, 0x15f00, 0x200, true}};
	assert_int_equal(rel_addr_of(lld_with_large_pages, 2, 0), 0x10000);

	struct load two_of_code[] = {{0, 0, 0x2100, true}, {0x2100, 0x202100, 0x1000, true}};
	assert_int_equal(rel_addr_of(two_of_code, 2, 0), 0);
	assert_int_equal(rel_addr_of(two_of_code, 2, 0x2000), 0x202000);
}

static void test_ids(void **state)
{
	SCOPED(buffer) bytes = {0};
	write_elf(&bytes, NULL, 0, 20);
	pc_error error;
	struct objfile *file = objfile_open(buffer_span(&bytes), NULL, &error);
	assert_string_equal(objfile_identity(file)->code_id, BUILD_ID);
	assert_string_equal(objfile_identity(file)->debug_id, "BE4EA09C5C01A173AFDC04AEFA903F850");
	assert_string_equal(objfile_identity(file)->arch, "x86_64");
	objfile_close(file);
}

static bool matches(size_t id_size, pc_module module)
{
	SCOPED(buffer) bytes = {0};
	write_elf(&bytes, NULL, 0, id_size);
	SCOPED(new_file) written = {0};
	pc_error error;
	assert_true(new_file_init(&written, "candidate.elf", 0, &error) &&
	            new_file_write(&written, bytes.data, bytes.size, &error) &&
	            new_file_publish(&written, &error));
	struct objfile *file = objfile_open_matching("candidate.elf", &module, &error);
	bool is_match = file;
	objfile_close(file);
	file_remove("candidate.elf");
	return is_match;
}

static void test_only_the_right_file_matches(void **state)
{
	assert_true(matches(20, (pc_module){.code_id = BUILD_ID}));
	assert_true(matches(20, (pc_module){.debug_id = "be4ea09c5c01a173afdc04aefa903f850"}));
	assert_true(matches(8, (pc_module){.code_id = "9ca04ebe015c73a1000000000000000000000000"}));
	assert_false(matches(8, (pc_module){.code_id = BUILD_ID}));
	assert_false(matches(20, (pc_module){.code_id = "9ca04ebe015c73a1"}));
	assert_false(matches(0, (pc_module){.code_id = BUILD_ID}));

	assert_true(matches(20, (pc_module){.path = "known by its path alone"}));
	assert_false(matches(20, (pc_module){.arch = "arm64"}));
	assert_false(matches(0, (pc_module){.file_key = "a file that has since been overwritten"}));
}

static void test_compressed_sections_are_read_in_any_order(void **state)
{
	enum {
		SIZE = 1500000
	};
	uint64_t seed = 1;
	AUTO_FREE uint8_t *plain = mem_alloc(SIZE, 1);
	AUTO_FREE uint8_t *zlib = mem_alloc(SIZE, 1);
	AUTO_FREE uint8_t *zstd = mem_alloc(SIZE, 1);
	for (size_t i = 0; i < SIZE; i++)
		plain[i] = i < 30000 || i % 50 == 0 ? (uint8_t)random_below(&seed, 256) : plain[i - 30000];
	uLongf zlib_size = SIZE;
	assert_int_equal(compress2(zlib, &zlib_size, plain, SIZE, 1), Z_OK);
	size_t zstd_size = ZSTD_compress(zstd, SIZE, plain, SIZE, 1);
	struct lazy_section sections[] = {{COMPRESSION_ZLIB, {zlib, zlib_size}, SIZE},
	                                  {COMPRESSION_ZSTD, {zstd, zstd_size}, SIZE},
	                                  {COMPRESSION_ZLIB, {zlib, zlib_size / 2}, SIZE},
	                                  {COMPRESSION_ZSTD, {zstd, zstd_size / 2}, SIZE}};
	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		for (int read = 0; read < 100; read++) {
			uint64_t offset = random_below(&seed, SIZE), size = 1 + random_below(&seed, 20000);
			struct span bytes = lazy_section_read(&sections[i], offset, size);
			bool is_cut = i >= 2;
			assert_true(is_cut || bytes.size == MIN(size, SIZE - offset));
			assert_true(!bytes.size || memcmp(bytes.data, plain + offset, bytes.size) == 0);
		}
		lazy_section_deinit(&sections[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_mappings_of_each_linker),
		cmocka_unit_test(test_ids),
		cmocka_unit_test(test_only_the_right_file_matches),
		cmocka_unit_test(test_compressed_sections_are_read_in_any_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
