// The symbols of the kernel that this machine is running.
#pragma once

#include "os/file.h"
#include "os/thread.h"
#include <profcore/module.h>

struct running_kernel {
	const char *root;   // the folder that holds proc and sys, without its final slash
	char *cache_folder; // NULL for none
	struct mutex mutex;
	struct buffer driver_lines; // of kallsyms, which is too slow to read once for each driver
	uint64_t driver_lines_ns;
};

// A table in the format of kallsyms.h, and what holds its bytes.
struct kernel_table {
	struct span bytes;
	struct mapped_file cached;
	struct buffer made;
};

void running_kernel_init(struct running_kernel *kernel, const char *root);
void running_kernel_deinit(struct running_kernel *kernel);
// Fails unless `module` is provably what runs here. `driver` is its name, or NULL for the kernel itself.
bool running_kernel_load(struct running_kernel *kernel, const pc_module *module, const char *driver,
                         struct kernel_table *table, pc_error *error);
void kernel_table_deinit(struct kernel_table *table);
