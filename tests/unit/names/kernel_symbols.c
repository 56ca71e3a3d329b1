// Against a made-up /proc and /sys, since few test machines can load a driver or change their kernel.
#include "unit.h"

#include "kallsyms.h"
#include "running.h"
#include <ftw.h>
#include <sys/stat.h>

#define BUILD_ID_NOTE(id) "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0" id
#define KALLSYMS \
	"0000000000001000 A per_cpu_variable\n" \
	"ffffffff9a000000 T _text\n" \
	"ffffffff9a000100 T __sched_text_start\n" \
	"ffffffff9a000100 t __schedule\n" \
	"ffffffff9a000180 t $x\n" \
	"ffffffff9a000200 T vfs_read\n" \
	"ffffffff9a000300 T _etext\n" \
	"ffffffffc0001080 t disk_write\t[my_disk]\n" \
	"ffffffffc0001000 t disk_read\t[my_disk]\n" \
	"ffffffffc0001100 d disk_table\t[my_disk]\n" \
	"ffffffffc0001040 t other\t[my_disk2]\n"

#define PUT(kernel, name, literal) put(kernel, name, literal, sizeof(literal) - 1)

static void put(const struct running_kernel *kernel, const char *name, const char *bytes, size_t size)
{
	AUTO_FREE char *path = path_join(kernel->root, name);
	AUTO_FREE char *folder = path_folder(path);
	SCOPED(new_file) file = {0};
	pc_error error;
	assert_true(folder_create(folder, &error) && new_file_init(&file, path, 0, &error) &&
	            new_file_write(&file, bytes, size, &error) && new_file_publish(&file, &error));
}

static int set_up(void **state)
{
	char *root = mkdtemp(text_copy("/tmp/profcore-kernel-XXXXXX"));
	setenv("XDG_CACHE_HOME", root, true);
	struct running_kernel *kernel = *state = NEW(struct running_kernel);
	running_kernel_init(kernel, root);
	PUT(kernel, "proc/kallsyms", KALLSYMS);
	PUT(kernel, "proc/modules",
	    "my_disk2 4096 0 - Live 0xffffffffc0009000\nmy_disk 8192 1 a,b, Live 0xffffffffc0001000 (OE)\n");
	PUT(kernel, "proc/sys/kernel/random/boot_id", "first-boot\n");
	PUT(kernel, "sys/kernel/notes", "\4\0\0\0\1\0\0\0\3\0\0\0Xen\0x\0\0\0" BUILD_ID_NOTE("\xaa\xbb\xcc\xdd"));
	PUT(kernel, "sys/module/my_disk/notes/.note.gnu.build-id", BUILD_ID_NOTE("\x11\x22\x33\x44"));
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static int tear_down(void **state)
{
	struct running_kernel *kernel = *state;
	int status = nftw(kernel->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free((char *)kernel->root);
	running_kernel_deinit(kernel);
	free(kernel);
	return status;
}

// `expected` is part of "NAME START+SIZE", of "nothing", or of the error.
static void check(struct running_kernel *kernel, pc_module module, const char *driver, uint64_t rel_addr,
                  const char *expected)
{
	SCOPED(kernel_table) table = {0};
	pc_error result = {"nothing"};
	struct kernel_function function;
	if (running_kernel_load(kernel, &module, driver, &table, &result) &&
	    kallsyms_find(table.bytes, rel_addr, &function))
		error_set(&result, "%s %x+%x", function.name, function.start, function.size);
	if (!strstr(result.message, expected))
		assert_string_equal(result.message, expected);
}

static void the_same_build_is_named_wherever_it_was_loaded(void **state)
{
	pc_module kernel = {.code_id = "aabbccdd", .image_base = 0xffffffff81000000};
	check(*state, kernel, NULL, 0x1ff, "__schedule 100+100");
	check(*state, kernel, NULL, 0x2ff, "vfs_read 200+100");
	check(*state, kernel, NULL, 0x300, "nothing");
	pc_module driver = {.code_id = "11223344", .image_base = 0xffffffffc0555000};
	check(*state, driver, "my_disk", 0x50, "disk_read 0+80");
	check(*state, driver, "my_disk", 0x100, "nothing");
}

static void another_kernel_is_never_named(void **state)
{
	check(*state, (pc_module){.code_id = "aabbccde", .file_key = "boot:first-boot:k"}, NULL, 0x200,
	      "another build");
	check(*state, (pc_module){.image_base = 0xffffffff9a000000}, NULL, 0x200, "no build id");
	check(*state, (pc_module){.file_key = "boot:other-boot:k"}, NULL, 0x200, "no build id");
	check(*state, (pc_module){.file_key = "boot:first-boot:k"}, NULL, 0x200, "vfs_read");
	check(*state, (pc_module){.file_key = "boot:first-boot:d", .image_base = 1}, "my_disk", 0, "no build id");
	check(*state, (pc_module){.code_id = "11223344"}, "absent", 0, "not loaded");
}

static void the_cache_is_private_and_lasts_one_boot(void **state)
{
	struct running_kernel *kernel = *state;
	pc_module module = {.code_id = "aabbccdd"};
	check(kernel, module, NULL, 0x200, "vfs_read");
	AUTO_FREE char *path = path_join(kernel->cache_folder, "vmlinux");
	struct stat status;
	assert_int_equal(stat(path, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	PUT(kernel, "proc/kallsyms", "0000000000000000 T _text\n0000000000000000 T vfs_read\n");
	check(kernel, module, NULL, 0x200, "vfs_read");
	PUT(kernel, "proc/sys/kernel/random/boot_id", "second-boot\n");
	check(kernel, module, NULL, 0x200, "kptr_restrict");
}

static void a_damaged_cache_is_made_again(void **state)
{
	PUT(*state, "profcore/kernel/vmlinux",
	    "profcore kernel symbols 1 first-boot aabbccdd\0\xff\0\0\0\0\0\0\0short");
	check(*state, (pc_module){.code_id = "aabbccdd"}, NULL, 0x200, "vfs_read");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(the_same_build_is_named_wherever_it_was_loaded, set_up, tear_down),
		cmocka_unit_test_setup_teardown(another_kernel_is_never_named, set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_cache_is_private_and_lasts_one_boot, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_damaged_cache_is_made_again, set_up, tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
