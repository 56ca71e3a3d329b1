// A thread that reads the kernel's buffers does little, but must run promptly however busy the machine is.
#pragma once

// For the calling thread. Threads and programs that it starts do not inherit the change, and a niceness
// that the user chose is left alone.
void reader_priority_raise(void);
void reader_priority_restore(void);
