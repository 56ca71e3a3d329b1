// The field numbers of pprof's profile.proto, and what profcore's own files add by convention.
#pragma once

#include "base/common.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5
};

enum profile_field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_DROP_FRAMES,
	PROFILE_KEEP_FRAMES,
	PROFILE_TIME_NANOS,
	PROFILE_DURATION_NANOS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE
};

enum value_type_field {
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT
};

enum sample_field {
	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};

enum label_field {
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER,
	LABEL_UNIT
};

enum mapping_field {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_FILE_OFFSET,
	MAPPING_FILE_NAME,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILE_NAMES,
	MAPPING_HAS_LINE_NUMBERS,
	MAPPING_HAS_INLINE_FRAMES
};

enum location_field {
	LOCATION_ID = 1,
	LOCATION_MAPPING_ID,
	LOCATION_ADDRESS,
	LOCATION_LINE
};

enum line_field {
	LINE_FUNCTION_ID = 1,
	LINE_NUMBER
};

enum function_field {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE_NAME,
	FUNCTION_START_LINE
};

#define PPROF_LABEL_PID "pid"
#define PPROF_LABEL_TID "tid"
#define PPROF_LABEL_PROCESS "process_name"
#define PPROF_LABEL_THREAD "thread_name"

// The mapping of the frames that have a language and no module: "[language cpython]".
#define PPROF_LANGUAGE_MAPPING "[language "

// Processes share one mapping of each module, so its place is made up: 4 GB for each, where no system
// puts code. A rel_addr that is too large for that stays as it is.
static inline uint64_t pprof_made_up_address(uint32_t module, uint64_t rel_addr)
{
	return UINT64_C(1) << 56 | (uint64_t)module << 32 | rel_addr;
}

static inline uint64_t pprof_rel_addr(uint64_t address)
{
	return address >> 56 == 1 ? address & UINT32_MAX : address;
}
