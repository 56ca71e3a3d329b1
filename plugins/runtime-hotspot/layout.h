// Where this JVM keeps things. It describes itself to debuggers in the tables gHotSpotVM*. Fields have moved
// between versions, so readers ask whether a field exists, and not which version this is.
#pragma once

#include "runtime/target.h"

// Of a static field, `offset` is the abs_addr; of a type, its size; of a constant, its value.
struct field {
	uint64_t offset;
	size_t size; // 0 if this JVM has no such field
};

// NEEDED or OPTIONAL, our name, and the JVM's names for it.
#define JVM_FIELDS(X) \
	X(NEEDED, version, "Abstract_VM_Version::_vm_major_version") \
	X(NEEDED, heaps, "CodeCache::_heaps") \
	X(NEEDED, code_low, "CodeCache::_low_bound") \
	X(NEEDED, code_high, "CodeCache::_high_bound") \
	X(NEEDED, list_length, "GrowableArrayBase::_len", "GenericGrowableArray::_len") \
	X(NEEDED, list_items, "GrowableArray<int>::_data") \
	X(NEEDED, heap_memory, "CodeHeap::_memory") \
	X(NEEDED, heap_segment_map, "CodeHeap::_segmap") \
	X(NEEDED, heap_segment_shift, "CodeHeap::_log2_segment_size") \
	X(NEEDED, space_start, "VirtualSpace::_low_boundary") \
	X(NEEDED, space_end, "VirtualSpace::_high_boundary") \
	X(NEEDED, block, "HeapBlock") \
	X(NEEDED, block_is_used, "HeapBlock::Header::_used") \
	X(NEEDED, blob_name, "CodeBlob::_name") \
	X(NEEDED, blob_size, "CodeBlob::_size") \
	X(NEEDED, blob_code, "CodeBlob::_code_begin", "CodeBlob::_code_offset") \
	X(NEEDED, blob_data, "CodeBlob::_data_offset") \
	X(NEEDED, blob_frame_words, "CodeBlob::_frame_size") \
	X(NEEDED, blob_frame_complete, "CodeBlob::_frame_complete_offset") \
	X(OPTIONAL, blob_mutable_data, "CodeBlob::_mutable_data") \
	X(OPTIONAL, blob_mutable_size, "CodeBlob::_mutable_data_size") \
	X(OPTIONAL, blob_relocation_size, "CodeBlob::_relocation_size") \
	X(NEEDED, nmethod, "nmethod") \
	X(NEEDED, nmethod_method, "nmethod::_method", "CompiledMethod::_method") \
	X(NEEDED, nmethod_id, "nmethod::_compile_id") \
	X(NEEDED, nmethod_entry, "nmethod::_verified_entry_point", "nmethod::_verified_entry_offset") \
	X(NEEDED, nmethod_loop_entry, "nmethod::_osr_entry_point") \
	X(NEEDED, nmethod_deopt, "CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset") \
	X(OPTIONAL, nmethod_handle_deopt, "CompiledMethod::_deopt_mh_handler_begin", \
	  "nmethod::_deopt_mh_handler_offset") \
	X(NEEDED, nmethod_original_pc, "nmethod::_orig_pc_offset") \
	X(NEEDED, nmethod_points, "nmethod::_scopes_pcs_offset") \
	X(NEEDED, nmethod_scopes, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset") \
	X(OPTIONAL, nmethod_metadata, "nmethod::_metadata_offset") \
	X(OPTIONAL, nmethod_dependencies, "nmethod::_dependencies_offset") \
	X(OPTIONAL, nmethod_immutable_data, "nmethod::_immutable_data") \
	X(OPTIONAL, nmethod_immutable_size, "nmethod::_immutable_data_size") \
	X(NEEDED, point, "PcDesc") \
	X(NEEDED, point_offset, "PcDesc::_pc_offset") \
	X(NEEDED, point_scope, "PcDesc::_scope_decode_offset") \
	X(NEEDED, method_body, "Method::_constMethod") \
	X(NEEDED, body, "ConstMethod") \
	X(NEEDED, body_pool, "ConstMethod::_constants") \
	X(NEEDED, body_words, "ConstMethod::_constMethod_size") \
	X(NEEDED, body_flags, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
	X(NEEDED, body_has_lines, "ConstMethod::_has_linenumber_table", \
	  "ConstMethodFlags::_misc_has_linenumber_table") \
	X(NEEDED, body_code_size, "ConstMethod::_code_size") \
	X(NEEDED, body_name, "ConstMethod::_name_index") \
	X(NEEDED, pool, "ConstantPool") \
	X(NEEDED, pool_class, "ConstantPool::_pool_holder") \
	X(OPTIONAL, pool_file, "ConstantPool::_source_file_name_index") \
	X(OPTIONAL, class_file, "InstanceKlass::_source_file_name_index") \
	X(NEEDED, class_name, "Klass::_name") \
	X(NEEDED, symbol_length, "Symbol::_length") \
	X(NEEDED, symbol_text, "Symbol::_body") \
	X(NEEDED, interpreter, "AbstractInterpreter::_code") \
	X(NEEDED, queue_start, "StubQueue::_stub_buffer") \
	X(NEEDED, queue_size, "StubQueue::_queue_end") \
	X(NEEDED, codelet_size, "InterpreterCodelet::_size") \
	X(NEEDED, codelet_name, "InterpreterCodelet::_description") \
	X(NEEDED, call_stub_return, "StubRoutines::_call_stub_return_address") \
	X(OPTIONAL, counters, "PerfMemory::_prologue") \
	X(OPTIONAL, java_heap, "Universe::_collectedHeap") \
	X(OPTIONAL, collection_count, "CollectedHeap::_total_collections") \
	X(OPTIONAL, call_wrapper_slot, "frame::entry_frame_call_wrapper_offset") \
	X(OPTIONAL, thread_object, "JavaThread::_threadObj") \
	X(OPTIONAL, object_handle, "OopHandle::_obj") \
	X(OPTIONAL, thread_class, "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]", \
	  "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]") \
	X(OPTIONAL, string_class, "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]", \
	  "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]") \
	X(OPTIONAL, class_pool, "InstanceKlass::_constants") \
	X(OPTIONAL, class_field_table, "InstanceKlass::_fields") \
	X(OPTIONAL, class_field_stream, "InstanceKlass::_fieldinfo_stream") \
	X(OPTIONAL, reference_base, "CompressedOops::_base", "CompressedOops::_narrow_oop._base", \
	  "Universe::_narrow_oop._base") \
	X(OPTIONAL, reference_shift, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift", \
	  "Universe::_narrow_oop._shift") \
	X(OPTIONAL, flag, "JVMFlag") \
	X(OPTIONAL, flags, "JVMFlag::flags") \
	X(OPTIONAL, flag_count, "JVMFlag::numFlags") \
	X(OPTIONAL, flag_name, "JVMFlag::_name") \
	X(OPTIONAL, flag_value, "JVMFlag::_addr")

struct layout {
#define X(need, name, ...) struct field name;
	JVM_FIELDS(X)
#undef X
};

// Fails if a field that is needed is missing.
bool layout_read(const pc_runtime_process *process, struct layout *layout);

// A field of the struct at `object`, or with 0 a static one. 0 if it cannot be read.
static inline uint64_t field_read(const pc_runtime_process *process, uint64_t object, struct field field)
{
	return field.size ? target_number(process, object + field.offset, field.size) : 0;
}

// The same, in a copy of the struct.
static inline uint64_t field_in(struct span object, struct field field)
{
	return field_of(object, field.offset, field.size);
}
