// A reader does little, but must do it promptly however busy the machine is.
#pragma once

#include <stdbool.h>

// For the calling thread. Threads and programs that it starts do not inherit it, and a niceness that the
// user chose is left alone.
void urgency_set(bool is_urgent);
