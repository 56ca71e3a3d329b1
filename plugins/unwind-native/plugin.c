#include "unwind/walker.h"

static void *open_walker(void *host)
{
	return walker_create(host);
}

static uint32_t walk_stack(void *walker, const pc_address_space *space, pc_walk *walk)
{
	return walker_walk(walker, space, walk);
}

static void forget_module(void *walker, const pc_module *module)
{
	walker_forget(walker, module);
}

static void close_walker(void *walker)
{
	walker_destroy(walker);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_unwinder unwinder = {sizeof unwinder, .open = open_walker, .walk = walk_stack,
	                                     .forget = forget_module, .close = close_walker};
	static const pc_interface interfaces[] = {{PC_UNWINDER, &unwinder}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "unwind-native",
		.summary = "Walks stacks by the unwind tables of ELF, Mach-O and PE files, and by frame pointers",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 100,
	};
	return &plugin;
}
