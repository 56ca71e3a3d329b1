#include "sampler/stack_reader.h"

// Leaf functions may keep data this far below the stack pointer.
enum {
	RED_ZONE_SIZE = 128
};

static pc_memory copy(struct stack_reader *reader, uint64_t abs_addr, uint8_t *bytes, size_t size)
{
	return (pc_memory){abs_addr, reader->system->read(reader->self, reader->thread, abs_addr, bytes, size),
	                   bytes};
}

static struct span find(const pc_memory *memory, uint64_t abs_addr, size_t length)
{
	return span_slice((struct span){memory->bytes, (size_t)memory->length}, abs_addr - memory->abs_addr,
	                  length);
}

static bool read_more(void *context, uint64_t abs_addr, void *bytes, size_t length)
{
	struct stack_reader *reader = context;
	if (!find(&reader->later, abs_addr, length).data)
		reader->later = copy(reader, abs_addr, reader->later_bytes, sizeof reader->later_bytes);
	struct span found = find(&reader->later, abs_addr, length);
	copy_bytes(bytes, found.data, found.size);
	return found.data;
}

void stack_reader_begin(struct stack_reader *reader, struct sampled_thread *thread, pc_walk *walk)
{
	uint64_t sp = walk->registers[walk->arch == PC_ARCH_ARM64 ? PC_ARM64_SP
	                              : walk->arch == PC_ARCH_X86 ? PC_X86_ESP
	                                                          : PC_X86_64_RSP];
	reader->thread = thread;
	reader->later = (pc_memory){0};
	reader->top = copy(reader, sp - RED_ZONE_SIZE, reader->top_bytes, sizeof reader->top_bytes);
	if (!reader->top.length)
		reader->top = copy(reader, sp, reader->top_bytes, sizeof reader->top_bytes);
	walk->memory = &reader->top;
	walk->memory_count = 1;
	walk->read = read_more;
	walk->read_context = reader;
}
