// Where this V8 keeps things. Node exports some of that as v8dbg_* numbers, and the rest goes by the version.
#pragma once

#include "runtime/target.h"

// NEEDED or OPTIONAL, our name, and the names that follow "v8dbg_".
#define V8_NUMBERS(X) \
	X(NEEDED, integer_shift, "SmiShiftSize") \
	X(NEEDED, stub_frame, "frametype_StubFrame") \
	X(NEEDED, baseline_kind, "CodeKindBaseline") \
	X(NEEDED, closure_shared, "class_JSFunction__shared__SharedFunctionInfo") \
	X(NEEDED, shared_scope, "class_SharedFunctionInfo__name_or_scope_info__Object", \
	  "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_", \
	  "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_") \
	X(NEEDED, scope_locals, "scopeinfo_idx_first_vars") \
	X(NEEDED, bytecode_start, "class_BytecodeArray__data__uintptr_t") \
	X(NEEDED, bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE") \
	X(NEEDED, bytes_type, "type_ByteArray__BYTE_ARRAY_TYPE") \
	X(OPTIONAL, trusted_bytes_type, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE") \
	X(NEEDED, code_type, "type_Code__CODE_TYPE") \
	X(OPTIONAL, code_wrapper_type, "type_CodeWrapper__CODE_WRAPPER_TYPE") \
	X(OPTIONAL, stream_type, "type_InstructionStream__INSTRUCTION_STREAM_TYPE") \
	X(NEEDED, stream_start, "class_InstructionStream__instruction_start__uintptr_t", \
	  "class_Code__instruction_start__uintptr_t") \
	X(NEEDED, debug_type, "type_DebugInfo__DEBUG_INFO_TYPE") \
	X(NEEDED, interpreter_data_type, "type_InterpreterData__INTERPRETER_DATA_TYPE") \
	X(NEEDED, regexp_type, "type_JSRegExp__JS_REG_EXP_TYPE") \
	X(NEEDED, scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE") \
	X(NEEDED, script_type, "type_Script__SCRIPT_TYPE") \
	X(NEEDED, shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE") \
	X(OPTIONAL, shared_wrapper_type, "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE")

struct maglev_layout {
	const char *operand_counts; // a digit for each opcode of its translations; NULL if it is not read
	uint8_t begin_opcode;
	uint8_t table_length; // where its table of calls has that
};

// What is not exported, or not by every version.
struct version_layout {
	uint8_t major, minor;
	uint8_t stream_code;  // where the header of instructions points to their Code; 0 if it is the Code
	uint8_t code_details; // the deoptimization data, or the bytecode. The table of positions is next.
	uint8_t code_flags, code_size;
	uint8_t bytecode_positions;
	uint8_t details_literals; // an index, after which the others have kept their order
	struct maglev_layout maglev;
};

struct layout {
#define X(need, name, ...) uint32_t name;
	V8_NUMBERS(X)
#undef X
	struct version_layout fixed;
};

// Fails for a V8 that we do not know.
bool layout_read(const pc_runtime_process *process, struct layout *layout);
