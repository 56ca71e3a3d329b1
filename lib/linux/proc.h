// What /proc tells of running processes. Any of them may end at any moment, so failures are plain.
#pragma once

#include "base/text.h"
#include "linux/code_files.h"

typedef void proc_id_fn(void *context, uint32_t id);
typedef void proc_region_fn(void *context, const struct code_region *region);
typedef void proc_event_fn(void *context, const pc_event *event);

// Replaces `out` with a file of /proc or /sys, less its last newline.
PRINTF_LIKE(2, 3) bool proc_read(struct buffer *out, const char *path_format, ...);
// A file that holds one number, such as a sysctl.
bool proc_read_number(const char *path, int64_t *number);
// The number after "KEY:" in /proc/TID/status, such as Tgid, PPid, Uid or TracerPid.
bool proc_status_number(uint32_t tid, const char *key, unsigned base, uint64_t *number);
// The first fields of /proc/PID/stat, at the indices that proc(5) gives them. Those that are no natural
// numbers are 0.
bool proc_stat_fields(uint32_t pid, uint64_t *fields, size_t count);
// Needs a kernel with CONFIG_SCHED_INFO.
bool proc_thread_times(uint32_t pid, uint32_t tid, int64_t *cpu_ns, uint64_t *queued_ns);
// Whether we ourselves have it now.
bool proc_has_capability(unsigned capability);
// The letter that ps shows, such as R, S or Z, or 0 when there is no such thread.
char proc_thread_state(uint32_t pid, uint32_t tid);
bool proc_thread_name(uint32_t pid, uint32_t tid, struct buffer *name);
// Those after the program's name, joined by spaces.
bool proc_arguments(uint32_t pid, struct buffer *arguments);
// The title that a process has written over its arguments, such as "nginx: worker process". False for none.
bool proc_title(uint32_t pid, struct buffer *title);

bool proc_each_process(proc_id_fn *visit, void *context);
bool proc_each_thread(uint32_t pid, proc_id_fn *visit, void *context);
bool proc_each_code_region(uint32_t pid, proc_region_fn *visit, void *context);
// Those that are not executable too.
bool proc_each_region(uint32_t pid, proc_region_fn *visit, void *context);
// A line of /proc/PID/maps, into which `region` then points. False unless it is executable.
bool proc_parse_code_region(const char *line, struct code_region *region);
// False unless all of it could be read.
bool proc_read_memory(uint32_t pid, uint64_t abs_addr, void *bytes, size_t length);

// These describe a process as it is now, in events with PC_CHANGE_NAME. False when it is not there, or
// for mappings, when it is not ours to read. With a name `expected`, false under any other, and while an
// exec has yet to put the arguments in place.
bool proc_scan_name(uint32_t pid, const char *expected, uint64_t time_ns, proc_event_fn *emit, void *context);
// As proc_scan_name, from the kernel's name for the process and a command line whose words each end in a NUL.
void proc_emit_name(uint32_t pid, const char *short_name, const struct buffer *line, uint64_t time_ns,
                    proc_event_fn *emit, void *context);
bool proc_scan_threads(uint32_t pid, uint64_t time_ns, proc_event_fn *emit, void *context);
bool proc_scan_mappings(struct code_files *files, uint32_t pid, uint64_t time_ns, proc_event_fn *emit,
                        void *context);
