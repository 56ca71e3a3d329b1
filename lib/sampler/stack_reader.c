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

static bool is_just_beyond(const pc_memory *memory, uint64_t abs_addr)
{
	return memory->length && abs_addr - memory->abs_addr < memory->length + STACK_CHUNK_SIZE;
}

// The copy that should hold the range. NULL for one that lies across blocks.
static const pc_memory *copy_around(struct stack_reader *reader, uint64_t abs_addr, size_t length)
{
	if (find(&reader->top, abs_addr, length).data)
		return &reader->top;
	if (find(&reader->later, abs_addr, length).data)
		return &reader->later;
	if (length <= STACK_CHUNK_SIZE &&
	    (is_just_beyond(&reader->top, abs_addr) || is_just_beyond(&reader->later, abs_addr))) {
		reader->later = copy(reader, abs_addr, reader->later_bytes, sizeof reader->later_bytes);
		return &reader->later;
	}
	uint64_t offset = abs_addr % MEMORY_BLOCK_SIZE, index = abs_addr / MEMORY_BLOCK_SIZE % MEMORY_BLOCK_COUNT;
	if (length > MEMORY_BLOCK_SIZE - offset)
		return NULL;
	if (!find(&reader->blocks[index], abs_addr, length).data)
		reader->blocks[index] =
			copy(reader, abs_addr - offset, reader->block_bytes[index], MEMORY_BLOCK_SIZE);
	return &reader->blocks[index];
}

static bool read_more(void *context, uint64_t abs_addr, void *bytes, size_t length)
{
	struct stack_reader *reader = context;
	const pc_memory *memory = copy_around(reader, abs_addr, length);
	if (!memory)
		return copy(reader, abs_addr, bytes, length).length == length;
	struct span found = find(memory, abs_addr, length);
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
	memset(reader->blocks, 0, sizeof reader->blocks);
	reader->top = copy(reader, sp - RED_ZONE_SIZE, reader->top_bytes, sizeof reader->top_bytes);
	if (!reader->top.length)
		reader->top = copy(reader, sp, reader->top_bytes, sizeof reader->top_bytes);
	walk->memory = &reader->top;
	walk->memory_count = 1;
	walk->read = read_more;
	walk->read_context = reader;
}
