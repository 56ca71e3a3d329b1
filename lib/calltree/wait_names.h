// What the words in a function's name tell of a wait inside it.
#pragma once

#include "calltree/waits.h"

// WAIT_OTHER when they tell nothing.
enum wait_kind wait_kind_of_name(const char *name);
// Whether the last part of the name marks a function that waits for its callers, such as WaitLatch or
// spin_lock. Sets *kind to what that part tells.
bool name_is_about_waiting(const char *name, enum wait_kind *kind);
