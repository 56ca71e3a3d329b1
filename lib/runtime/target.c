#include "runtime/target.h"

enum {
	SMALLEST_PAGE = 4096,
	TEXT_BLOCK = 256,
};

uint64_t target_number(const pc_runtime_process *process, uint64_t abs_addr, size_t size)
{
	uint64_t number = 0;
	return process->read(process, abs_addr, &number, MIN(size, sizeof number)) ? number : 0;
}

uint64_t target_word(const pc_runtime_process *process, uint64_t abs_addr)
{
	return target_number(process, abs_addr, sizeof(uint64_t));
}

uint64_t sampled_word(const pc_runtime_process *process, uint64_t abs_addr)
{
	uint64_t word;
	return process->read_sampled(process, abs_addr, &word, sizeof word) ? word : 0;
}

bool target_bytes(const pc_runtime_process *process, uint64_t abs_addr, uint64_t length, uint64_t limit,
                  struct buffer *out)
{
	size_t start = out->size;
	if (length > limit)
		return false;
	if (!length || process->read(process, abs_addr, buffer_extend(out, (size_t)length), (size_t)length))
		return true;
	buffer_cut(out, start);
	return false;
}

bool target_text(const pc_runtime_process *process, uint64_t abs_addr, size_t limit, struct buffer *out)
{
	size_t start = out->size;
	while (out->size - start < limit) {
		// The next page may not be mapped.
		size_t length = (size_t)MIN(TEXT_BLOCK, SMALLEST_PAGE - abs_addr % SMALLEST_PAGE);
		if (!target_bytes(process, abs_addr, length, length, out))
			break;
		const char *end = memchr(out->data + out->size - length, 0, length);
		if (end) {
			buffer_cut(out, (size_t)(end - out->data));
			return true;
		}
		abs_addr += length;
	}
	buffer_cut(out, start);
	return false;
}

void target_note(const pc_runtime_process *process, const char *format, ...)
{
	SCOPED(buffer) text = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&text, format, arguments);
	va_end(arguments);
	process->note(process, buffer_text(&text));
}
