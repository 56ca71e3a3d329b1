#include "unwind/unwinder.h"

static void *open_unwinder(void *host)
{
	return unwinder_create(host);
}

static uint32_t walk_stack(void *unwinder, const pc_address_space *space, pc_walk *walk)
{
	return unwinder_walk(unwinder, space, walk);
}

static void forget_module(void *unwinder, const pc_module *module)
{
	unwinder_forget(unwinder, module);
}

static void close_unwinder(void *unwinder)
{
	unwinder_destroy(unwinder);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_unwinder unwinder = {sizeof unwinder, .open = open_unwinder, .walk = walk_stack,
	                                     .forget = forget_module, .close = close_unwinder};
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
