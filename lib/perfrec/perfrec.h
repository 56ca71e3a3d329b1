// The records that Linux's perf events write, from a live ring or from a file of any machine. The
// layouts are those of perf_event_open(2). Whatever a reader gives points into the record's bytes.
#pragma once

#include "base/cursor.h"
#include <profcore/unwinder.h>

enum perfrec_type {
	PERFREC_MMAP = 1,
	PERFREC_LOST = 2,
	PERFREC_COMM = 3,
	PERFREC_EXIT = 4,
	PERFREC_THROTTLE = 5,
	PERFREC_UNTHROTTLE = 6,
	PERFREC_FORK = 7,
	PERFREC_SAMPLE = 9,
	PERFREC_MMAP2 = 10,
	PERFREC_LOST_SAMPLES = 13,
	PERFREC_SWITCH = 14,
	PERFREC_SWITCH_CPU_WIDE = 15,
	PERFREC_FIRST_TOOL_TYPE = 64, // from here on the perf tool's own, which have no origin
};

enum perfrec_misc {
	PERFREC_MODE_MASK = 7,
	PERFREC_MODE_KERNEL = 1,
	PERFREC_MODE_USER = 2,
	PERFREC_MODE_HYPERVISOR = 3,
	PERFREC_MODE_GUEST_KERNEL = 4,
	PERFREC_MODE_GUEST_USER = 5,
	PERFREC_MISC_MMAP_DATA = 1 << 13,
	PERFREC_MISC_COMM_EXEC = 1 << 13,
	PERFREC_MISC_FORK_EXEC = 1 << 13, // made up by the perf tool for a task that was running already
	PERFREC_MISC_SWITCH_OUT = 1 << 13,
	PERFREC_MISC_SWITCH_PREEMPTED = 1 << 14,
	PERFREC_MISC_MMAP_BUILD_ID = 1 << 14,
};

// The bits of sample_type.
enum perfrec_field {
	PERFREC_IP = 1 << 0,
	PERFREC_TID = 1 << 1,
	PERFREC_TIME = 1 << 2,
	PERFREC_ADDR = 1 << 3,
	PERFREC_READ = 1 << 4,
	PERFREC_CALLCHAIN = 1 << 5,
	PERFREC_ID = 1 << 6,
	PERFREC_CPU = 1 << 7,
	PERFREC_PERIOD = 1 << 8,
	PERFREC_STREAM_ID = 1 << 9,
	PERFREC_RAW = 1 << 10,
	PERFREC_BRANCH_STACK = 1 << 11,
	PERFREC_REGS_USER = 1 << 12,
	PERFREC_STACK_USER = 1 << 13,
	PERFREC_IDENTIFIER = 1 << 16,
	PERFREC_CGROUP = 1 << 21,
};

// The parts of a perf_event_attr that readers need.
struct perfrec_attr {
	uint32_t type;
	uint64_t config;
	uint64_t period; // samples a second, if is_frequency
	uint64_t sample_type, read_format, branch_sample_type, user_register_mask;
	bool is_frequency, sample_id_all, excludes_user, excludes_kernel, excludes_user_chain, has_switches;
	bool has_clock;
	int32_t clock;
};

// Takes an attr of any size, and moves past it.
bool perfrec_read_attr(struct cursor *cursor, struct perfrec_attr *attr);

enum {
	PERFREC_HEADER_SIZE = 8
};

struct perfrec {
	uint32_t type;
	uint16_t misc;
	struct cursor body; // what follows the header
};

// False when no whole record is left.
bool perfrec_next(struct cursor *records, struct perfrec *record);

// Who wrote a record, and when. Fields that sample_type lacks are zero.
struct perfrec_origin {
	uint32_t pid, tid, cpu;
	uint64_t time_ns, id;
};

// For any record of the kernel's. All attrs of one recording put the id in the same place, so any of
// them serves to find the record's own.
bool perfrec_read_origin(const struct perfrec *record, const struct perfrec_attr *attr,
                         struct perfrec_origin *origin);

struct perfrec_sample {
	struct perfrec_origin origin;
	uint64_t ip, data_addr;
	uint64_t period;        // from the attr, where it is fixed and the record has none
	struct cursor counters; // for perfrec_next_counter
	struct cursor chain;    // for perfrec_next_chain_part
	struct span raw;
	struct cursor branches;  // from, to and flags, 8 bytes each
	uint64_t register_abi;   // 0 without user registers, 1 for a 32-bit task, 2 for a 64-bit one
	struct cursor registers; // for perfrec_start_walk
	struct span stack;       // what was really copied, from the stack pointer up
	uint64_t cgroup_id;      // 0 too where it follows fields that this reader does not know
};

bool perfrec_read_sample(const struct perfrec *record, const struct perfrec_attr *attr,
                         struct perfrec_sample *sample);

// The next of the running totals that PERFREC_READ adds to a sample.
bool perfrec_next_counter(struct cursor *counters, const struct perfrec_attr *attr, uint64_t *total,
                          uint64_t *id);

// The next run of a call chain's 8-byte addresses that share a mode: an interrupted instruction, then
// return addresses. *mode is left as it is where the chain does not say, so start with the record's.
bool perfrec_next_chain_part(struct cursor *chain, unsigned *mode, struct cursor *addresses);

// Sets the arch, pid, pc, registers and known of a walk. `machine` is the pc_arch of the kernel that
// took the sample. False when the sample lacks the pc or the stack pointer.
bool perfrec_start_walk(const struct perfrec_sample *sample, const struct perfrec_attr *attr,
                        uint32_t machine, pc_walk *walk);
// The user_register_mask that holds all that unwinding can use.
uint64_t perfrec_unwind_registers(uint32_t machine);
// The DWARF number of a pc_arch's stack pointer.
unsigned perfrec_stack_register(uint32_t arch);

// MMAP and MMAP2. The latter has either the file's identity or its build id.
struct perfrec_mmap {
	uint32_t pid, tid;
	uint64_t start, length, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	struct span build_id;
	bool is_executable, is_shared;
	const char *path;
};

struct perfrec_comm {
	uint32_t pid, tid;
	bool is_exec;
	const char *name;
};

// FORK and EXIT.
struct perfrec_task {
	uint32_t pid, parent_pid, tid, parent_tid;
	uint64_t time_ns;
};

bool perfrec_read_mmap(const struct perfrec *record, struct perfrec_mmap *mmap);
bool perfrec_read_comm(const struct perfrec *record, struct perfrec_comm *comm);
bool perfrec_read_task(const struct perfrec *record, struct perfrec_task *task);
// LOST and LOST_SAMPLES.
bool perfrec_read_lost(const struct perfrec *record, uint64_t *count);
