// The field numbers of OpenTelemetry's profiles.v1development, as of opentelemetry-proto 1.10 and 1.11. The
// protocol is in alpha and has been renumbered before, so every number is here. Row 0 of each table is empty.
#pragma once

enum otlp_field {
	OTLP_DATA_RESOURCE_PROFILES = 1,
	OTLP_DATA_DICTIONARY = 2,

	OTLP_TABLE_MAPPINGS = 1,
	OTLP_TABLE_LOCATIONS = 2,
	OTLP_TABLE_FUNCTIONS = 3,
	OTLP_TABLE_LINKS = 4,
	OTLP_TABLE_STRINGS = 5,
	OTLP_TABLE_ATTRIBUTES = 6,
	OTLP_TABLE_STACKS = 7,
	OTLP_TABLE_END,

	OTLP_RESOURCE_PROFILES_RESOURCE = 1,
	OTLP_RESOURCE_PROFILES_SCOPES = 2,
	OTLP_RESOURCE_ATTRIBUTES = 1,
	OTLP_SCOPE_PROFILES_SCOPE = 1,
	OTLP_SCOPE_PROFILES_PROFILES = 2,
	OTLP_SCOPE_NAME = 1,
	OTLP_SCOPE_VERSION = 2,
	OTLP_SCOPE_ATTRIBUTES = 3,

	OTLP_PROFILE_SAMPLE_TYPE = 1,
	OTLP_PROFILE_SAMPLES = 2,
	OTLP_PROFILE_TIME = 3,
	OTLP_PROFILE_DURATION = 4,
	OTLP_PROFILE_PERIOD_TYPE = 5,
	OTLP_PROFILE_PERIOD = 6,
	OTLP_PROFILE_ATTRIBUTES = 11,
	OTLP_VALUE_TYPE_NAME = 1,
	OTLP_VALUE_TYPE_UNIT = 2,

	OTLP_SAMPLE_STACK = 1,
	OTLP_SAMPLE_ATTRIBUTES = 2,
	OTLP_SAMPLE_VALUES = 4,
	OTLP_SAMPLE_TIMES = 5,
	OTLP_STACK_LOCATIONS = 1,

	OTLP_LOCATION_MAPPING = 1,
	OTLP_LOCATION_ADDRESS = 2,
	OTLP_LOCATION_LINES = 3,
	OTLP_LOCATION_ATTRIBUTES = 4,
	OTLP_LINE_FUNCTION = 1,
	OTLP_LINE_NUMBER = 2,
	OTLP_FUNCTION_NAME = 1,
	OTLP_FUNCTION_SYSTEM_NAME = 2,
	OTLP_FUNCTION_FILE = 3,
	OTLP_FUNCTION_START_LINE = 4,
	OTLP_MAPPING_START = 1,
	OTLP_MAPPING_LIMIT = 2,
	OTLP_MAPPING_FILE_OFFSET = 3,
	OTLP_MAPPING_FILE = 4,
	OTLP_MAPPING_ATTRIBUTES = 5,
	OTLP_LINK_TRACE_ID = 1,
	OTLP_LINK_SPAN_ID = 2,

	// A resource's attribute has its key as text, and one in the table as a string's row.
	OTLP_ATTRIBUTE_KEY = 1,
	OTLP_ATTRIBUTE_VALUE = 2,
	OTLP_ATTRIBUTE_UNIT = 3,    // in the table
	OTLP_ATTRIBUTE_KEY_ROW = 3, // of a resource
	OTLP_ANY_TEXT = 1,
	OTLP_ANY_BOOL = 2,
	OTLP_ANY_INTEGER = 3,
	OTLP_ANY_ARRAY = 5,
	OTLP_ANY_TEXT_ROW = 8,
	OTLP_ARRAY_VALUES = 1,

	OTLP_RESPONSE_PARTIAL_SUCCESS = 1,
	OTLP_PARTIAL_REJECTED = 1,
	OTLP_PARTIAL_MESSAGE = 2,
};

// Keys of the semantic conventions.
#define OTLP_KEY_SERVICE "service.name"
#define OTLP_KEY_PID "process.pid"
#define OTLP_KEY_PROCESS "process.executable.name"
#define OTLP_KEY_TID "thread.id"
#define OTLP_KEY_THREAD "thread.name"
#define OTLP_KEY_FRAME_TYPE "profile.frame.type"
#define OTLP_KEY_BUILD_ID "process.executable.build_id.gnu"
#define OTLP_KEY_COMMENTS "pprof.profile.comment"
#define OTLP_KEY_DEFAULT_VALUE "pprof.scope.default_sample_type"
// What the conventions call a service that has no name, before its program's.
#define OTLP_UNKNOWN_SERVICE "unknown_service:"
