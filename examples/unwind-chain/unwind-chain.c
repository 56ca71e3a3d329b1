// An unwinder that follows frame pointers. It is right only where every function keeps one, which is why the
// bundled unwinders read each module's tables instead.
#include <profcore/profcore.h>
#include <string.h>

static bool read_copy(const pc_walk *walk, uint64_t abs_addr, void *bytes, size_t length)
{
	for (uint64_t i = 0; i < walk->memory_count; i++) {
		const pc_memory *copy = &walk->memory[i];
		if (copy->length >= length && abs_addr - copy->abs_addr <= copy->length - length) {
			memcpy(bytes, copy->bytes + (abs_addr - copy->abs_addr), length);
			return true;
		}
	}
	return walk->read && walk->read(walk->read_context, abs_addr, bytes, length);
}

static uint32_t walk_chain(void *walker, const pc_address_space *space, pc_walk *walk)
{
	unsigned pointer = walk->arch == PC_ARCH_ARM64 ? PC_ARM64_FP : PC_X86_64_RBP;
	if (walk->arch > PC_ARCH_ARM64 || !(walk->known >> pointer & 1))
		return PC_WALK_STUCK;
	for (; walk->frame_count < walk->frame_capacity; walk->frame_count++) {
		struct {
			uint64_t caller, return_address;
		} record;
		if (!read_copy(walk, walk->registers[pointer], &record, sizeof record) ||
		    !space->find(space, record.return_address))
			return PC_WALK_STUCK;
		walk->registers[pointer] = record.caller;
		walk->known = UINT64_C(1) << pointer;
		walk->pc = record.return_address;
		walk->frames[walk->frame_count] = (pc_frame){PC_FRAME_RETURN, {walk->pc}};
	}
	return PC_WALK_FULL;
}

// It keeps nothing between walks.
static void *open_walker(void *host)
{
	return host;
}

static void close_walker(void *walker)
{
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_unwinder unwinder = {sizeof unwinder, .open = open_walker, .walk = walk_chain,
	                                     .close = close_walker};
	static const pc_interface interfaces[] = {{PC_UNWINDER, &unwinder}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "unwind-chain",
		.summary = "Follows frame pointers",
		.interfaces = interfaces,
	};
	return &plugin;
}
