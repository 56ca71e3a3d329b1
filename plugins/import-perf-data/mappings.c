#include "mappings.h"

#define KERNEL_PATH "[kernel.kallsyms]"

enum {
	KSYMBOL_UNREGISTER = 1
};

static void emit_kernel_mapping(struct recording *recording, const struct file_mapping *mapping,
                                pc_sink *sink)
{
	bool is_kernel = text_starts_with(mapping->path, KERNEL_PATH);
	pc_module module = {sizeof module, PC_MODULE_KERNEL, .path = is_kernel ? KERNEL_PATH : mapping->path,
	                    .format = "elf", .image_base = mapping->start};
	module.code_id = mapping->build_id ? mapping->build_id : recording_build_id(recording, module.path);
	AUTO_FREE char *key =
		text_format("boot:%s:%s", recording->boot_id ? recording->boot_id : "unknown", module.path);
	module.file_key = module.code_id ? NULL : key;
	// The kernel's "offset" is the address of the symbol that ends its name: "[kernel.kallsyms]_text".
	if (is_kernel && mapping->file_offset >= mapping->start && mapping->file_offset < mapping->end)
		module.image_base = mapping->file_offset;
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, mapping->time_ns),
	                          .pid = PC_ALL_PROCESSES, .start = module.image_base, .end = mapping->end,
	                          .module = &module};
	struct simpleperf_file *file = simpleperf_file_of(&recording->simpleperf, module.path);
	if (file) {
		file->is_used = true;
		// simpleperf may map the kernel over all addresses.
		if (is_kernel && file->symbols.items[0].address > event.start)
			event.start = file->symbols.items[0].address;
		module.image_base = simpleperf_address_of(file, event.start, 0);
	}
	// A kernel that hides its addresses shows them as 0.
	if (event.start && event.start < event.end)
		sink->emit(sink, &event.header);
}

static void emit_user_mapping(struct recording *recording, struct binaries *binaries,
                              struct file_mapping mapping)
{
	struct simpleperf_file *file = simpleperf_file_of(&recording->simpleperf, mapping.path);
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, mapping.time_ns), PC_MAPPING_JIT,
	                          mapping.pid, mapping.start, mapping.end};
	if (!mapping.build_id)
		mapping.build_id = recording_build_id(recording, mapping.path);
	if ((file || !path_is_anonymous(mapping.path)) && !binaries_describe(binaries, &mapping, &event) &&
	    file) {
		file->is_used = true;
		event.rel_addr = simpleperf_address_of(file, mapping.start, mapping.file_offset);
	}
	binaries->sink->emit(binaries->sink, &event.header);
}

bool mappings_add(struct recording *recording, struct binaries *binaries, const struct perfrec *record,
                  uint64_t time_ns)
{
	struct perfrec_mmap mmap;
	if (!perfrec_read_mmap(record, &mmap))
		return false;
	SCOPED(buffer) build_id = {0};
	text_add_hex(&build_id, mmap.build_id, false);
	struct file_mapping mapping = {
		.pid = mmap.pid,
		.time_ns = time_ns,
		.start = mmap.start,
		.end = mmap.start + MIN(mmap.length, UINT64_MAX - mmap.start),
		.file_offset = mmap.file_offset,
		.path = mmap.path,
		.build_id = build_id.size ? build_id.data : NULL,
		.inode = mmap.inode ? mmap.inode : INODE_FOREIGN,
	};
	unsigned mode = record->misc & PERFREC_MODE_MASK;
	if (mapping.start == mapping.end || mode == PERFREC_MODE_GUEST_KERNEL || mode == PERFREC_MODE_GUEST_USER)
		return true;
	if (mode == PERFREC_MODE_KERNEL)
		emit_kernel_mapping(recording, &mapping, binaries->sink);
	else if (mmap.is_executable || simpleperf_file_of(&recording->simpleperf, mmap.path))
		emit_user_mapping(recording, binaries, mapping);
	return true;
}

bool mappings_add_kernel_code(pc_sink *sink, const struct perfrec *record, uint64_t time_ns)
{
	struct cursor body = record->body;
	uint64_t start = cursor_u64(&body), end = start + cursor_u32(&body);
	cursor_u16(&body); // the kind of code
	uint16_t flags = cursor_u16(&body);
	pc_module module = {sizeof module, PC_MODULE_KERNEL, .path = cursor_text(&body)};
	module.file_key = module.path;
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, time_ns), .pid = PC_ALL_PROCESSES,
	                          .start = start, .end = end,
	                          .module = flags & KSYMBOL_UNREGISTER ? NULL : &module};
	if (!body.failed && start && start < end)
		sink->emit(sink, &event.header);
	return !body.failed;
}
