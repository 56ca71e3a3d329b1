#include "layout.h"

#include "base/text.h"

enum {
	MOST_NAMES = 3,
	SHIFT_WITHOUT_POINTER_COMPRESSION = 31,
};

static const struct version_layout versions[] = {
	{10, 2, 0, 16, 48, 40, 32, 2},                                                          // Node 18
	{10, 8, 0, 16, 48, 40, 32, 2},                                                          // Node 19
	{11, 3, 8, 16, 48, 56, 32, 2},                                                          // Node 20
	{11, 8, 8, 8, 40, 44, 32, 2},                                                           // Node 21
	{12, 4, 8, 8, 48, 52, 24, 2, {"5333213432103311111111111111111101111121", 12, 0}},      // Node 22
	{12, 9, 8, 8, 48, 52, 24, 2, {"53332134332100331111111111111111111101111121", 14, 0}},  // Node 23
	{13, 6, 8, 8, 52, 56, 24, 3, {"643321343331003311101111111111111111101111121", 14, 4}}, // Node 24
};

static const struct wanted {
	enum {
		OPTIONAL,
		NEEDED
	} need;
	size_t offset;
	const char *names[MOST_NAMES];
} wanted_numbers[] = {
#define X(need, name, ...) {need, offsetof(struct layout, name), {__VA_ARGS__}},
	V8_NUMBERS(X)
#undef X
};

static uint32_t exported(const pc_runtime_process *process, const char *prefix, const char *name)
{
	AUTO_FREE char *symbol = text_format("%s%s", prefix, name);
	return (uint32_t)target_number(process, process->find_symbol(process, symbol, NULL), 4);
}

static bool read_number(const pc_runtime_process *process, const struct wanted *wanted, struct layout *layout)
{
	uint32_t number = 0;
	for (size_t i = 0; !number && i < MOST_NAMES && wanted->names[i]; i++)
		number = exported(process, "v8dbg_", wanted->names[i]);
	// What is missing must match nothing.
	memcpy((char *)layout + wanted->offset, number ? &number : &(uint32_t){UINT32_MAX}, sizeof number);
	return number || wanted->need == OPTIONAL;
}

bool layout_read(const pc_runtime_process *process, struct layout *layout)
{
	uint32_t major = exported(process, "_ZN2v88internal7Version", "6major_E");
	uint32_t minor = exported(process, "_ZN2v88internal7Version", "6minor_E");
	for (size_t i = 0; i < COUNT_OF(versions); i++)
		if (versions[i].major == major && versions[i].minor == minor)
			layout->fixed = versions[i];
	bool is_known = layout->fixed.major;
	for (size_t i = 0; is_known && i < COUNT_OF(wanted_numbers); i++)
		is_known = read_number(process, &wanted_numbers[i], layout);
	return is_known && layout->integer_shift == SHIFT_WITHOUT_POINTER_COMPRESSION;
}
