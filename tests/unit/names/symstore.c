#include "unit.h"

#include "symstore/symstore.h"

#define GUID_AND_AGE "0123456789ABCDEF0123456789ABCDEF1"

static void check_key(char *(*make)(const pc_file_query *), uint32_t kind, pc_module module,
                      const char *expected)
{
	AUTO_FREE char *key = make(&(pc_file_query){sizeof(pc_file_query), kind, &module});
	assert_string_equal(key ? key : "none", expected ? expected : "none");
}

static void keys_are_spelled_as_servers_expect(void **state)
{
	pc_module pe = {.path = "C:\\bin\\App.exe",
	                .format = "pe",
	                .code_id = "589dfd111A000",
	                .debug_id = GUID_AND_AGE,
	                .debug_path = "D:\\out\\App.pdb"};
	check_key(symstore_windows_key, PC_FILE_BINARY, pe, "App.exe/589DFD111a000/App.exe");
	check_key(symstore_windows_key, PC_FILE_DEBUG, pe, "App.pdb/" GUID_AND_AGE "/App.pdb");
	check_key(symstore_breakpad_key, PC_FILE_BREAKPAD, pe, "App.pdb/" GUID_AND_AGE "/App.sym");
	check_key(symstore_debuginfod_key, PC_FILE_DEBUG, pe, NULL);

	pc_module elf = {
		.path = "/lib/libz.so.1", .format = "elf", .code_id = "00112233445566778899aabbccddeeff01020304"};
	check_key(symstore_debuginfod_key, PC_FILE_BINARY, elf,
	          "00112233445566778899aabbccddeeff01020304/executable");
	check_key(symstore_breakpad_key, PC_FILE_BREAKPAD, elf,
	          "libz.so.1/33221100554477668899AABBCCDDEEFF0/libz.so.1.sym");
	check_key(symstore_windows_key, PC_FILE_BINARY, elf, NULL);
}

static void names_and_ids_cannot_leave_the_store(void **state)
{
	static const char *const names[] = {"..", "a/..", "a\\..", ".. ", ".", "", "a/", "C:evil.pdb", "a\nb"};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		pc_module module = {.path = names[i],
		                    .format = "pe",
		                    .code_id = "12345678a000",
		                    .debug_id = GUID_AND_AGE,
		                    .debug_path = names[i]};
		check_key(symstore_windows_key, PC_FILE_BINARY, module, NULL);
		check_key(symstore_windows_key, PC_FILE_DEBUG, module, NULL);
		check_key(symstore_breakpad_key, PC_FILE_BREAKPAD, module, NULL);
	}
	check_key(symstore_windows_key, PC_FILE_DEBUG,
	          (pc_module){.debug_id = GUID_AND_AGE, .debug_path = "../../a.pdb"},
	          "a.pdb/" GUID_AND_AGE "/a.pdb");
	check_key(symstore_windows_key, PC_FILE_DEBUG, (pc_module){.debug_id = "../../x", .debug_path = "a.pdb"},
	          NULL);
	check_key(symstore_debuginfod_key, PC_FILE_DEBUG, (pc_module){.code_id = "ab/../../x"}, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_are_spelled_as_servers_expect),
		cmocka_unit_test(names_and_ids_cannot_leave_the_store),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
