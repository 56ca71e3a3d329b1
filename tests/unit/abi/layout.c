// Pins the ABI's layout on 64-bit systems. A plugin built against any release depends on each line here:
// add lines for what is new, and never change one.
#include "unit.h"

#include <profcore/profcore.h>

struct pin {
	const char *name;
	size_t actual, pinned;
};

// clang-format off
// A field's offset and size. Only structs that never grow have their own size pinned.
#define AT(type, field, offset, size) \
	{#type "." #field, offsetof(type, field), offset}, {"size of " #type "." #field, sizeof(((type *)0)->field), size}
#define SIZE(type, size) {"size of " #type, sizeof(type), size}
#define IS(constant, value) {#constant, constant, value}

static const struct pin pins[] = {
	IS(PC_ABI_VERSION, 1),
	SIZE(pc_error, 1024), AT(pc_error, message, 0, 1024),
	AT(pc_option, name, 0, 8), AT(pc_option, help, 8, 8), AT(pc_option, type, 16, 4),
	AT(pc_option, flags, 20, 4), AT(pc_option, default_value, 24, 8), AT(pc_option, choices, 32, 8),
	AT(pc_option, minimum, 40, 8), AT(pc_option, maximum, 48, 8), AT(pc_option, flag, 56, 8),
	AT(pc_option, environment, 64, 8),
	SIZE(pc_interface, 16), AT(pc_interface, id, 0, 8), AT(pc_interface, table, 8, 8),
	AT(pc_plugin, size, 0, 4), AT(pc_plugin, abi_version, 4, 4), AT(pc_plugin, name, 8, 8),
	AT(pc_plugin, summary, 16, 8), AT(pc_plugin, interfaces, 24, 8), AT(pc_plugin, flags, 32, 4),
	AT(pc_plugin, priority, 36, 4), AT(pc_plugin, extensions, 40, 8), AT(pc_plugin, options, 48, 8),
	AT(pc_plugin, option_count, 56, 4), AT(pc_plugin, option_size, 60, 4), AT(pc_plugin, create, 64, 8),
	AT(pc_plugin, destroy, 72, 8),
	AT(pc_module, size, 0, 4), AT(pc_module, kind, 4, 4), AT(pc_module, id, 8, 8),
	AT(pc_module, path, 16, 8), AT(pc_module, name, 24, 8), AT(pc_module, format, 32, 8),
	AT(pc_module, arch, 40, 8), AT(pc_module, code_id, 48, 8), AT(pc_module, debug_id, 56, 8),
	AT(pc_module, debug_path, 64, 8), AT(pc_module, file_key, 72, 8), AT(pc_module, root, 80, 8),
	AT(pc_module, image_base, 88, 8), AT(pc_module, pid, 96, 8), AT(pc_module, pin_path, 104, 8),
	AT(pc_module, contents, 112, 8), AT(pc_module, contents_size, 120, 8),
	SIZE(pc_symbol, 32), AT(pc_symbol, name, 0, 8), AT(pc_symbol, linkage_name, 8, 8),
	AT(pc_symbol, file, 16, 8), AT(pc_symbol, line, 24, 4), AT(pc_symbol, function_line, 28, 4),
	AT(pc_location, size, 0, 4), AT(pc_location, flags, 4, 4), AT(pc_location, module, 8, 8),
	AT(pc_location, rel_addr, 16, 8), AT(pc_location, function_start, 24, 8),
	AT(pc_location, function_size, 32, 8), AT(pc_location, symbols, 40, 8),
	AT(pc_location, symbol_count, 48, 4), AT(pc_location, category, 52, 4),
	SIZE(pc_event, 16), AT(pc_event, size, 0, 4), AT(pc_event, type, 4, 4), AT(pc_event, time_ns, 8, 8),
	AT(pc_run_event, header, 0, 16), AT(pc_run_event, flags, 16, 8), AT(pc_run_event, unix_time_ns, 24, 8),
	AT(pc_run_event, duration_ns, 32, 8), AT(pc_run_event, interval_ns, 40, 8),
	AT(pc_run_event, title, 48, 8), AT(pc_run_event, default_value, 56, 8),
	AT(pc_metadata_event, header, 0, 16), AT(pc_metadata_event, key, 16, 8),
	AT(pc_metadata_event, value, 24, 8),
	AT(pc_note_event, header, 0, 16), AT(pc_note_event, text, 16, 8),
	AT(pc_process_event, header, 0, 16), AT(pc_process_event, change, 16, 8),
	AT(pc_process_event, pid, 24, 8), AT(pc_process_event, parent_pid, 32, 8),
	AT(pc_process_event, name, 40, 8), AT(pc_process_event, arguments, 48, 8),
	AT(pc_thread_event, header, 0, 16), AT(pc_thread_event, change, 16, 8), AT(pc_thread_event, pid, 24, 8),
	AT(pc_thread_event, tid, 32, 8), AT(pc_thread_event, name, 40, 8),
	AT(pc_mapping_event, header, 0, 16), AT(pc_mapping_event, flags, 16, 8),
	AT(pc_mapping_event, pid, 24, 8), AT(pc_mapping_event, start, 32, 8), AT(pc_mapping_event, end, 40, 8),
	AT(pc_mapping_event, rel_addr, 48, 8), AT(pc_mapping_event, module, 56, 8),
	SIZE(pc_frame, 16), AT(pc_frame, kind, 0, 8), AT(pc_frame, abs_addr, 8, 8), AT(pc_frame, location, 8, 8),
	SIZE(pc_label, 32), AT(pc_label, key, 0, 8), AT(pc_label, text, 8, 8), AT(pc_label, unit, 16, 8),
	AT(pc_label, number, 24, 8),
	SIZE(pc_value, 24), AT(pc_value, name, 0, 8), AT(pc_value, unit, 8, 8), AT(pc_value, amount, 16, 8),
	AT(pc_sample_event, header, 0, 16), AT(pc_sample_event, flags, 16, 4), AT(pc_sample_event, cpu, 20, 4),
	AT(pc_sample_event, pid, 24, 8), AT(pc_sample_event, tid, 32, 8), AT(pc_sample_event, count, 40, 8),
	AT(pc_sample_event, cpu_ns, 48, 8), AT(pc_sample_event, off_cpu_ns, 56, 8),
	AT(pc_sample_event, frames, 64, 8), AT(pc_sample_event, values, 72, 8),
	AT(pc_sample_event, labels, 80, 8), AT(pc_sample_event, frame_count, 88, 4),
	AT(pc_sample_event, value_count, 92, 2), AT(pc_sample_event, label_count, 94, 2),
	AT(pc_marker_event, header, 0, 16), AT(pc_marker_event, pid, 16, 8), AT(pc_marker_event, tid, 24, 8),
	AT(pc_marker_event, start_ns, 32, 8), AT(pc_marker_event, end_ns, 40, 8),
	AT(pc_marker_event, name, 48, 8), AT(pc_marker_event, text, 56, 8),
	AT(pc_counter_event, header, 0, 16), AT(pc_counter_event, pid, 16, 8), AT(pc_counter_event, name, 24, 8),
	AT(pc_counter_event, unit, 32, 8), AT(pc_counter_event, level, 40, 8),
	AT(pc_lost_event, header, 0, 16), AT(pc_lost_event, count, 16, 8), AT(pc_lost_event, reason, 24, 8),
	SIZE(pc_memory, 24), AT(pc_memory, abs_addr, 0, 8), AT(pc_memory, length, 8, 8),
	AT(pc_memory, bytes, 16, 8),
	AT(pc_walk, size, 0, 4), AT(pc_walk, arch, 4, 4), AT(pc_walk, pid, 8, 8), AT(pc_walk, pc, 16, 8),
	AT(pc_walk, registers, 24, 256), AT(pc_walk, known, 280, 8), AT(pc_walk, address_mask, 288, 8),
	AT(pc_walk, memory, 296, 8), AT(pc_walk, memory_count, 304, 8), AT(pc_walk, read, 312, 8),
	AT(pc_walk, read_context, 320, 8), AT(pc_walk, chain, 328, 8), AT(pc_walk, chain_count, 336, 8),
	AT(pc_walk, frames, 344, 8), AT(pc_walk, frame_count, 352, 4), AT(pc_walk, frame_capacity, 356, 4),
	SIZE(pc_mapping, 32), AT(pc_mapping, start, 0, 8), AT(pc_mapping, end, 8, 8),
	AT(pc_mapping, rel_addr, 16, 8), AT(pc_mapping, module, 24, 8),
	AT(pc_address_space, size, 0, 4), AT(pc_address_space, reserved, 4, 4), AT(pc_address_space, find, 8, 8),
	AT(pc_unwinder, size, 0, 4), AT(pc_unwinder, reserved, 4, 4), AT(pc_unwinder, open, 8, 8),
	AT(pc_unwinder, walk, 16, 8), AT(pc_unwinder, forget, 24, 8), AT(pc_unwinder, close, 32, 8),
	AT(pc_sink, size, 0, 4), AT(pc_sink, reserved, 4, 4), AT(pc_sink, emit, 8, 8),
	AT(pc_sink, intern_location, 16, 8), AT(pc_sink, unwind, 24, 8), AT(pc_sink, find_mapping, 32, 8),
	AT(pc_sink, advance, 40, 8), AT(pc_sink, split, 48, 8), AT(pc_sink, track, 56, 8),
	AT(pc_recording, size, 0, 4), AT(pc_recording, target, 4, 4), AT(pc_recording, rate_hz, 8, 8),
	AT(pc_recording, off_cpu, 16, 8), AT(pc_recording, program, 24, 8), AT(pc_recording, command, 32, 8),
	AT(pc_recording, sink, 40, 8), AT(pc_recording, get_variable, 48, 8),
	AT(pc_recording, set_variable, 56, 8), AT(pc_recording, set_paused, 64, 8),
	AT(pc_recording, reaped, 72, 8),
	AT(pc_backend, size, 0, 4), AT(pc_backend, reserved, 4, 4), AT(pc_backend, start, 8, 8),
	AT(pc_backend, attach, 16, 8), AT(pc_backend, poll, 24, 8), AT(pc_backend, set_paused, 32, 8),
	AT(pc_backend, stop, 40, 8),
	AT(pc_companion, size, 0, 4), AT(pc_companion, reserved, 4, 4), AT(pc_companion, start, 8, 8),
	AT(pc_companion, observe, 16, 8), AT(pc_companion, poll, 24, 8), AT(pc_companion, stop, 32, 8),
	AT(pc_input, size, 0, 4), AT(pc_input, reserved, 4, 4), AT(pc_input, name, 8, 8),
	AT(pc_input, read, 16, 8), AT(pc_input, map, 24, 8),
	AT(pc_importer, size, 0, 4), AT(pc_importer, reserved, 4, 4), AT(pc_importer, probe, 8, 8),
	AT(pc_importer, import, 16, 8),
	SIZE(pc_placement, 24), AT(pc_placement, rel_addr, 0, 8), AT(pc_placement, from_ns, 8, 8),
	AT(pc_placement, until_ns, 16, 8),
	AT(pc_symbolizer, size, 0, 4), AT(pc_symbolizer, reserved, 4, 4), AT(pc_symbolizer, open, 8, 8),
	AT(pc_symbolizer, lookup, 16, 8), AT(pc_symbolizer, close, 24, 8), AT(pc_symbolizer, read_code, 32, 8),
	AT(pc_symbolizer, place, 40, 8),
	AT(pc_file_query, size, 0, 4), AT(pc_file_query, kind, 4, 4), AT(pc_file_query, module, 8, 8),
	AT(pc_file_query, name, 16, 8), AT(pc_file_query, beside, 24, 8), AT(pc_file_query, code_id, 32, 8),
	AT(pc_file_query, flags, 40, 8),
	AT(pc_locator, size, 0, 4), AT(pc_locator, reserved, 4, 4), AT(pc_locator, find, 8, 8),
	SIZE(pc_function_row, 32), AT(pc_function_row, name, 0, 8), AT(pc_function_row, linkage_name, 8, 8),
	AT(pc_function_row, file, 16, 8), AT(pc_function_row, line, 24, 4), AT(pc_function_row, module, 28, 4),
	SIZE(pc_line_row, 8), AT(pc_line_row, function, 0, 4), AT(pc_line_row, line, 4, 4),
	SIZE(pc_frame_row, 40), AT(pc_frame_row, address, 0, 8), AT(pc_frame_row, function_start, 8, 8),
	AT(pc_frame_row, function_size, 16, 8), AT(pc_frame_row, module, 24, 4),
	AT(pc_frame_row, first_line, 28, 4), AT(pc_frame_row, line_count, 32, 4),
	AT(pc_frame_row, category, 36, 2), AT(pc_frame_row, flags, 38, 2),
	SIZE(pc_stack_row, 8), AT(pc_stack_row, parent, 0, 4), AT(pc_stack_row, frame, 4, 4),
	SIZE(pc_process_row, 32), AT(pc_process_row, pid, 0, 8), AT(pc_process_row, name, 8, 8),
	AT(pc_process_row, start_ns, 16, 8), AT(pc_process_row, end_ns, 24, 8),
	SIZE(pc_thread_row, 40), AT(pc_thread_row, tid, 0, 8), AT(pc_thread_row, name, 8, 8),
	AT(pc_thread_row, start_ns, 16, 8), AT(pc_thread_row, end_ns, 24, 8), AT(pc_thread_row, process, 32, 4),
	AT(pc_thread_row, is_main, 36, 4),
	SIZE(pc_label_set_row, 16), AT(pc_label_set_row, labels, 0, 8), AT(pc_label_set_row, label_count, 8, 8),
	SIZE(pc_sample_row, 24), AT(pc_sample_row, time_ns, 0, 8), AT(pc_sample_row, thread, 8, 4),
	AT(pc_sample_row, stack, 12, 4), AT(pc_sample_row, label_set, 16, 4), AT(pc_sample_row, cpu, 20, 4),
	SIZE(pc_value_column, 32), AT(pc_value_column, name, 0, 8), AT(pc_value_column, unit, 8, 8),
	AT(pc_value_column, amounts, 16, 8), AT(pc_value_column, total, 24, 8),
	SIZE(pc_marker_row, 40), AT(pc_marker_row, name, 0, 8), AT(pc_marker_row, text, 8, 8),
	AT(pc_marker_row, start_ns, 16, 8), AT(pc_marker_row, end_ns, 24, 8), AT(pc_marker_row, thread, 32, 8),
	SIZE(pc_counter_point, 16), AT(pc_counter_point, time_ns, 0, 8), AT(pc_counter_point, level, 8, 8),
	SIZE(pc_counter_row, 32), AT(pc_counter_row, name, 0, 8), AT(pc_counter_row, unit, 8, 8),
	AT(pc_counter_row, points, 16, 8), AT(pc_counter_row, point_count, 24, 4),
	AT(pc_counter_row, process, 28, 4),
	SIZE(pc_metadata_row, 16), AT(pc_metadata_row, key, 0, 8), AT(pc_metadata_row, value, 8, 8),
	AT(pc_profile, size, 0, 4), AT(pc_profile, flags, 4, 4), AT(pc_profile, title, 8, 8),
	AT(pc_profile, unix_time_ns, 16, 8), AT(pc_profile, duration_ns, 24, 8),
	AT(pc_profile, interval_ns, 32, 8), AT(pc_profile, lost_count, 40, 8), AT(pc_profile, modules, 48, 8),
	AT(pc_profile, functions, 56, 8), AT(pc_profile, lines, 64, 8), AT(pc_profile, frames, 72, 8),
	AT(pc_profile, stacks, 80, 8), AT(pc_profile, processes, 88, 8), AT(pc_profile, threads, 96, 8),
	AT(pc_profile, label_sets, 104, 8), AT(pc_profile, samples, 112, 8), AT(pc_profile, values, 120, 8),
	AT(pc_profile, markers, 128, 8), AT(pc_profile, counters, 136, 8), AT(pc_profile, metadata, 144, 8),
	AT(pc_profile, notes, 152, 8), AT(pc_profile, module_count, 160, 4),
	AT(pc_profile, function_count, 164, 4), AT(pc_profile, line_count, 168, 4),
	AT(pc_profile, frame_count, 172, 4), AT(pc_profile, stack_count, 176, 4),
	AT(pc_profile, process_count, 180, 4), AT(pc_profile, thread_count, 184, 4),
	AT(pc_profile, label_set_count, 188, 4), AT(pc_profile, sample_count, 192, 4),
	AT(pc_profile, value_count, 196, 4), AT(pc_profile, marker_count, 200, 4),
	AT(pc_profile, counter_count, 204, 4), AT(pc_profile, metadata_count, 208, 4),
	AT(pc_profile, note_count, 212, 4), AT(pc_profile, default_value, 216, 4),
	AT(pc_profile, reserved, 220, 4),
	AT(pc_writer, size, 0, 4), AT(pc_writer, reserved, 4, 4), AT(pc_writer, path, 8, 8),
	AT(pc_writer, write, 16, 8), AT(pc_writer, print, 24, 8), AT(pc_writer, compress, 32, 8),
	AT(pc_writer, sync, 40, 8),
	AT(pc_output, size, 0, 4), AT(pc_output, flags, 4, 4), AT(pc_output, write, 8, 8),
	AT(pc_output, wants_timeline, 16, 8),
	AT(pc_listener, size, 0, 4), AT(pc_listener, reserved, 4, 4), AT(pc_listener, start, 8, 8),
	AT(pc_listener, event, 16, 8), AT(pc_listener, tick, 24, 8), AT(pc_listener, stop, 32, 8),
	AT(pc_viewer, size, 0, 4), AT(pc_viewer, reserved, 4, 4), AT(pc_viewer, serve, 8, 8),
	AT(pc_command, size, 0, 4), AT(pc_command, reserved, 4, 4), AT(pc_command, run, 8, 8),
	AT(pc_doctor, size, 0, 4), AT(pc_doctor, reserved, 4, 4), AT(pc_doctor, examine_machine, 8, 8),
	AT(pc_doctor, examine_binary, 16, 8),
	AT(pc_host, size, 0, 4), AT(pc_host, reserved, 4, 4), AT(pc_host, version, 8, 8),
	AT(pc_host, option_text, 16, 8), AT(pc_host, option_number, 24, 8), AT(pc_host, log, 32, 8),
	AT(pc_host, now_ns, 40, 8), AT(pc_host, interrupted, 48, 8), AT(pc_host, module_contents, 56, 8),
	AT(pc_host, locate, 64, 8), AT(pc_host, symbolize, 72, 8), AT(pc_host, read_code, 80, 8),
	AT(pc_host, load_profile, 88, 8), AT(pc_host, capture_profile, 96, 8),
	AT(pc_host, release_profile, 104, 8), AT(pc_host, render, 112, 8), AT(pc_host, write_file, 120, 8),
	IS(PC_OPTION_TEXT, 0), IS(PC_OPTION_PATH, 1), IS(PC_OPTION_BOOL, 2), IS(PC_OPTION_INTEGER, 3),
	IS(PC_OPTION_DURATION, 4), IS(PC_OPTION_SIZE, 5), IS(PC_OPTION_LIST, 1), IS(PC_OPTION_SECRET, 2),
	IS(PC_PLUGIN_DEFAULT, 1), IS(PC_MODULE_FILE, 0), IS(PC_MODULE_KERNEL, 1), IS(PC_MODULE_JIT, 2),
	IS(PC_CATEGORY_USER, 0), IS(PC_CATEGORY_KERNEL, 1), IS(PC_CATEGORY_JIT, 2), IS(PC_CATEGORY_OTHER, 3),
	IS(PC_LOCATION_HAS_ADDRESS, 1), IS(PC_EVENT_RUN, 1), IS(PC_EVENT_METADATA, 2), IS(PC_EVENT_NOTE, 3),
	IS(PC_EVENT_PROCESS, 4), IS(PC_EVENT_THREAD, 5), IS(PC_EVENT_MAPPING, 6), IS(PC_EVENT_SAMPLE, 7),
	IS(PC_EVENT_MARKER, 8), IS(PC_EVENT_COUNTER, 9), IS(PC_EVENT_LOST, 10), IS(PC_RUN_NO_TIMELINE, 1),
	IS(PC_CHANGE_NAME, 0), IS(PC_CHANGE_START, 1), IS(PC_CHANGE_END, 2), IS(PC_CHANGE_FORK, 3),
	IS(PC_CHANGE_EXEC, 4), IS(PC_MAPPING_JIT, 1), IS(PC_FRAME_INSTRUCTION, 0), IS(PC_FRAME_RETURN, 1),
	IS(PC_FRAME_LOCATION, 2), IS(PC_SAMPLE_TRUNCATED, 1), IS(PC_SAMPLE_HAS_CPU, 2), IS(PC_ARCH_X86_64, 1),
	IS(PC_ARCH_ARM64, 2), IS(PC_ARCH_X86, 3), IS(PC_ARCH_ARM, 4), IS(PC_X86_64_RBP, 6), IS(PC_X86_64_RSP, 7),
	IS(PC_X86_ESP, 4), IS(PC_X86_EBP, 5), IS(PC_ARM64_FP, 29), IS(PC_ARM64_LR, 30), IS(PC_ARM64_SP, 31),
	IS(PC_REGISTER_COUNT, 32), IS(PC_WALK_COMPLETE, 0), IS(PC_WALK_STUCK, 1), IS(PC_WALK_NO_MEMORY, 2),
	IS(PC_WALK_FULL, 3), IS(PC_TARGET_LAUNCH, 0), IS(PC_TARGET_PROCESSES, 1), IS(PC_TARGET_MACHINE, 2),
	IS(PC_TARGET_FILE, 3), IS(PC_POLL_MORE, 0), IS(PC_POLL_DONE, 1), IS(PC_POLL_FAILED, 2),
	IS(PC_CONFIDENCE_NONE, 0), IS(PC_CONFIDENCE_WEAK, 10), IS(PC_CONFIDENCE_LIKELY, 50),
	IS(PC_CONFIDENCE_CERTAIN, 100), IS(PC_FILE_BINARY, 0), IS(PC_FILE_DEBUG, 1), IS(PC_FILE_BREAKPAD, 2),
	IS(PC_FILE_RELATED, 3), IS(PC_QUERY_LOCAL, 1), IS(PC_FRAME_HAS_ADDRESS, 1), IS(PC_FRAME_UNNAMED, 2),
	IS(PC_PROFILE_TIMELINE, 1), IS(PC_OUTPUT_TIMELINE, 1), IS(PC_VERDICT_GOOD, 0), IS(PC_VERDICT_LIMITED, 1),
	IS(PC_VERDICT_MISSING, 2), IS(PC_LOG_WARNING, 0), IS(PC_LOG_INFO, 1), IS(PC_LOG_DETAIL, 2),
	IS(PC_LOG_PROGRESS, 3),
};
// clang-format on

static void layouts_are_as_released(void **state)
{
	if (sizeof(void *) != 8) {
		print_message("skipped: the layout is pinned for 64-bit systems only\n");
		skip();
	}
	size_t changed_count = 0;
	for (const struct pin *pin = pins; pin < pins + sizeof pins / sizeof *pins; pin++) {
		if (pin->actual != pin->pinned) {
			print_error("%s is %zu, and was released as %zu\n", pin->name, pin->actual, pin->pinned);
			changed_count++;
		}
	}
	assert_int_equal(changed_count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(layouts_are_as_released)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
