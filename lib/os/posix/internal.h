// What the POSIX files share.
#pragma once

#include "os/file.h"

bool mapped_file_init_descriptor(struct mapped_file *file, int descriptor, pc_error *error);

// Between fork and exec: undoes requests_catch and system_allow_many_files.
void system_restore_for_child(void);
