// The events of the Windows kernel's tracer that a profile is made from. A file's buffers and a live
// session's callback both give these.
#pragma once

#include "base/cursor.h"

// The kernel's classes of events, and from 256 our numbers for other providers.
enum etl_group {
	ETL_GROUP_HEADER = 0,
	ETL_GROUP_PROCESS = 3,
	ETL_GROUP_THREAD = 5,
	ETL_GROUP_PROFILE = 15,
	ETL_GROUP_IMAGE = 20,
	ETL_GROUP_STACK = 24,
	ETL_GROUP_IMAGE_ID = 256, // what merging adds to a file
	ETL_GROUP_DOTNET,
	ETL_GROUP_DOTNET_RUNDOWN,
	ETL_GROUP_OTHER,
};

enum etl_opcode {
	// Processes, threads and images. A rundown lists those that exist as a trace begins or ends.
	ETL_START = 1,
	ETL_END = 2,
	ETL_OPENING_RUNDOWN = 3,
	ETL_CLOSING_RUNDOWN = 4,
	ETL_IMAGE_LOAD = 10,
	ETL_THREAD_SWITCH = 36,
	ETL_THREAD_NAME = 72,

	ETL_PROFILE_SAMPLE = 46,
	ETL_PROFILE_SET_INTERVAL = 72,
	ETL_PROFILE_START = 73,

	ETL_STACK_WALK = 32,
	ETL_STACK_KEY_EVICTED = 35,
	ETL_STACK_KEY_RUNDOWN = 36,
	ETL_STACK_KERNEL_KEY = 37,
	ETL_STACK_USER_KEY = 38,

	ETL_IMAGE_ID_CODE = 0,
	ETL_IMAGE_ID_DEBUG = 36,

	// Event ids. In a rundown they are the opening and the closing one.
	ETL_METHOD_LOAD = 143,
	ETL_METHOD_UNLOAD = 144,
};

struct etl_record {
	uint64_t ticks;
	uint16_t group, cpu;
	uint8_t opcode, version, pointer_size;
	struct span payload;
	uint32_t pid; // for .NET's events; the kernel's name their process in the payload
};

enum {
	ETL_GUID_SIZE = 16
};

// The group of the class with this GUID, given as Windows lays one out in memory.
enum etl_group etl_group_of_guid(const uint8_t guid[ETL_GUID_SIZE]);

static inline uint64_t etl_read_pointer(struct cursor *cursor, const struct etl_record *record)
{
	return cursor_uint(cursor, record->pointer_size);
}

static inline bool etl_is_kernel_address(uint64_t abs_addr, const struct etl_record *record)
{
	return abs_addr >> (record->pointer_size == 4 ? 31 : 63);
}
