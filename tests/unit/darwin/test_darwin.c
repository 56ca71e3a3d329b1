// dyld's image list in a made-up process, and code signatures.
#include "unit.h"

#include "base/text.h"
#include "darwin/dyld_images.h"
#include "darwin/signature.h"

enum {
	LIST = 0x100,
	ARRAY = 0x200,
	DYLD = 0x1000,
	PROGRAM = 0x2000,
	LIBRARY = 0x3000,
	PATH_OFFSET = 0x200, // from each image
	SIGNATURE = 0x100,
};

#define IN_SHARED_CACHE 0x80000000

struct process {
	pc_sink sink;
	struct dyld_images images;
	uint8_t memory[0x4000];
	struct buffer events;
	size_t read_count;
	bool changes_during_read;
};

static void put(uint8_t *bytes, size_t offset, uint64_t value, size_t size)
{
	memcpy(bytes + offset, &value, size);
}

static size_t read_memory(void *context, uint64_t abs_addr, void *bytes, size_t size)
{
	struct process *process = context;
	process->read_count++;
	if (abs_addr == ARRAY && process->changes_during_read)
		process->memory[LIST + 184]++;
	if (abs_addr >= sizeof process->memory)
		return 0;
	size = MIN(size, sizeof process->memory - abs_addr);
	memcpy(bytes, process->memory + abs_addr, size);
	return size;
}

static void note_event(pc_sink *sink, const pc_event *event)
{
	const pc_mapping_event *mapping = (const pc_mapping_event *)event;
	const pc_module *module = mapping->module;
	struct buffer *events = &((struct process *)sink)->events;
	buffer_format(events, "%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	if (module)
		buffer_format(events, " %s %s %.2s at %" PRIx64 "%s", module->path, module->arch, module->code_id,
		              module->image_base, module->pin_path ? " pinned" : "");
	buffer_add_char(events, '\n');
}

// An arm64 header with __TEXT, a UUID that starts with `id`, and the place of a signature.
static void put_header(uint8_t *image, uint8_t id, uint32_t flags)
{
	const uint32_t words[] = {0xfeedfacf, 0x0100000c, 0, 6, 3, 72 + 24 + 16, flags, 0, 0x19, 72};
	const uint32_t after_segment[] = {0x1b, 24, id, 0, 0, 0, 0x1d, 16, SIGNATURE, 0x300};
	memcpy(image, words, sizeof words);
	memcpy(image + 40, "__TEXT", sizeof "__TEXT");
	put(image, 56, 0x100000000, 8);
	put(image, 64, 0x800, 8);
	memcpy(image + 104, after_segment, sizeof after_segment);
}

static void put_image(struct process *process, uint64_t abs_addr, const char *path, uint8_t id,
                      uint32_t flags)
{
	put_header(process->memory + abs_addr, id, flags);
	memcpy(process->memory + abs_addr + PATH_OFFSET, path, strlen(path) + 1);
}

// Lists the first `count` of the program and the library.
static void publish(struct process *process, uint32_t count)
{
	const uint64_t entries[] = {PROGRAM, PROGRAM + PATH_OFFSET, 0, LIBRARY, LIBRARY + PATH_OFFSET, 0};
	memcpy(process->memory + ARRAY, entries, sizeof entries);
	put(process->memory, LIST, 17, 4);
	put(process->memory, LIST + 4, count, 4);
	put(process->memory, LIST + 8, ARRAY, 8);
	put(process->memory, LIST + 32, DYLD, 8);
	process->memory[LIST + 184]++;
	put(process->memory, LIST + 192, DYLD + PATH_OFFSET, 8);
}

static void expect_events(struct process *process, const char *events)
{
	buffer_cut(&process->events, 0);
	assert_int_equal(dyld_images_update(&process->images, LIST, 1), *events != 0);
	assert_string_equal(buffer_text(&process->events), events);
}

static int start_process(void **state)
{
	struct process *process = *state = NEW(struct process);
	process->sink.emit = note_event;
	process->images = (struct dyld_images){&process->sink, 1, read_memory, process};
	put_image(process, DYLD, "/usr/lib/dyld", 0x11, IN_SHARED_CACHE);
	put_image(process, PROGRAM, "/app", 0x22, 0);
	put_image(process, LIBRARY, "/one.dylib", 0x33, 0);
	publish(process, 1);
	expect_events(process, "1000-1800 /usr/lib/dyld arm64 11 at 100000000\n"
	                       "2000-2800 /app arm64 22 at 100000000 pinned\n");
	return 0;
}

static int end_process(void **state)
{
	struct process *process = *state;
	dyld_images_deinit(&process->images);
	buffer_deinit(&process->events);
	free(process);
	return 0;
}

static void an_unchanged_list_costs_one_read(void **state)
{
	struct process *process = *state;
	process->read_count = 0;
	expect_events(process, "");
	assert_int_equal(process->read_count, 1);
}

static void libraries_come_and_go_and_share_an_address(void **state)
{
	struct process *process = *state;
	publish(process, 2);
	expect_events(process, "3000-3800 /one.dylib arm64 33 at 100000000 pinned\n");
	put_image(process, LIBRARY, "/two.dylib", 0x44, 0);
	publish(process, 2);
	expect_events(process, "3000-3800\n3000-3800 /two.dylib arm64 44 at 100000000 pinned\n");
	assert_true(dyld_images_overlap(&process->images, 0x37ff, 0x5000));
	publish(process, 1);
	expect_events(process, "3000-3800\n");
	assert_false(dyld_images_overlap(&process->images, 0x2800, 0x5000));
}

static void a_list_that_is_changing_is_read_later(void **state)
{
	struct process *process = *state;
	publish(process, 2);
	put(process->memory, LIST + 8, 0, 8);
	expect_events(process, "");
	publish(process, 2);
	process->changes_during_read = true;
	expect_events(process, "");
	process->changes_during_read = false;
	expect_events(process, "3000-3800 /one.dylib arm64 33 at 100000000 pinned\n");
}

static void damage_costs_only_what_it_touches(void **state)
{
	struct process *process = *state;
	publish(process, UINT32_MAX);
	expect_events(process, "");
	put(process->memory, LIBRARY + 20, 0x8000, 4); // commands that run off the end of memory
	publish(process, 2);
	expect_events(process, "");
	assert_true(dyld_images_overlap(&process->images, PROGRAM, PROGRAM + 1));
}

static const char *refusal_of(uint32_t flags, uint8_t platform, const char *entitlements)
{
	uint8_t file[0x400] = {0};
	put_header(file, 1, 0);
	const uint32_t length = 8 + (uint32_t)strlen(entitlements);
	// The index, a code directory at 28, and the entitlements at 72.
	const uint32_t words[] = {
		0xfade0cc0, 0x300, 2, 0, 28, 5, 72, 0xfade0c02, 44, 0x20400, flags, [18] = 0xfade7171, length};
	for (size_t i = 0; i < COUNT_OF(words); i++)
		put(file, SIGNATURE + 4 * i, __builtin_bswap32(words[i]), 4);
	file[SIGNATURE + 28 + 38] = platform;
	memcpy(file + SIGNATURE + sizeof words, entitlements, strlen(entitlements) + 1);
	const char *refusal = signature_refusal((struct span){file, sizeof file});
	return refusal ? refusal : "";
}

#define ALLOW_VARIABLES "<key>com.apple.security.cs.allow-dyld-environment-variables</key>\n\t<true/>"
#define ANY_LIBRARY "<key>" ANY_LIBRARY_ENTITLEMENT "</key>"

static void signatures_that_refuse_a_library(void **state)
{
	assert_string_equal(refusal_of(0x20002, 0, ""), "");
	assert_true(text_starts_with(refusal_of(0, 15, ""), "is part of macOS"));
	assert_true(text_starts_with(refusal_of(0x800, 0, ""), "is marked as restricted"));
	assert_true(text_starts_with(refusal_of(0x10000, 0, ANY_LIBRARY "<true/>"), "is signed so"));
	assert_true(
		text_starts_with(refusal_of(0x10000, 0, ANY_LIBRARY "<false/>" ALLOW_VARIABLES), "is signed so"));
	assert_string_equal(refusal_of(0x10000, 0, ANY_LIBRARY "<true/>" ALLOW_VARIABLES), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(an_unchanged_list_costs_one_read, start_process, end_process),
		cmocka_unit_test_setup_teardown(libraries_come_and_go_and_share_an_address, start_process,
	                                    end_process),
		cmocka_unit_test_setup_teardown(a_list_that_is_changing_is_read_later, start_process, end_process),
		cmocka_unit_test_setup_teardown(damage_costs_only_what_it_touches, start_process, end_process),
		cmocka_unit_test(signatures_that_refuse_a_library),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
