// Shortens the input as a function's name, native and a script's, and holds each result to its room.
#include "base/text.h"
#include "flamegraph/internal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *name = text_copy_n((const char *)data, size);
	for (int is_script = 0; is_script < 2; is_script++) {
		SCOPED(name_forms) forms;
		name_forms_init(&forms, &(struct call_function){name, .language = is_script ? "ruby" : NULL});
		for (size_t room = 0; room < 40; room += 3) {
			SCOPED(buffer) label = {0};
			name_add_fitted(&label, &forms, room);
			// The ellipsis is narrow, though it lies among the wide characters.
			const char *text = buffer_text(&label);
			if (!utf8_is_valid(text) || text[columns_prefix_size(text, room + 1)])
				abort();
		}
	}
	return 0;
}
