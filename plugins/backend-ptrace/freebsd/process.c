#include "process.h"

#include "objfile/objfile.h"
#include "os/file.h"
#include "os/thread.h"
#include <sys/mman.h>
#include <sys/ptrace.h>

// The kernel's VNOVAL, as the id of the file behind memory that has none.
#define NO_FILE UINT64_MAX

bool process_read_registers(lwpid_t tid, pc_walk *walk)
{
	struct reg r;
	if (ptrace(PT_GETREGS, tid, (caddr_t)&r, 0) != 0)
		return false;
#ifdef __aarch64__
	*walk = (pc_walk){sizeof *walk, PC_ARCH_ARM64, .pc = r.elr, .known = UINT32_MAX};
	memcpy(walk->registers, r.x, sizeof r.x);
	walk->registers[PC_ARM64_LR] = r.lr;
	walk->registers[PC_ARM64_SP] = r.sp;
#else
	*walk = (pc_walk){sizeof *walk, PC_ARCH_X86_64, .pc = r.r_rip, .known = UINT16_MAX,
	                  .registers = {r.r_rax, r.r_rdx, r.r_rcx, r.r_rbx, r.r_rsi, r.r_rdi, r.r_rbp, r.r_rsp,
	                                r.r_r8, r.r_r9, r.r_r10, r.r_r11, r.r_r12, r.r_r13, r.r_r14, r.r_r15}};
#endif
	return true;
}

static bool read_whole(pid_t pid, uint64_t abs_addr, void *bytes, size_t size)
{
	struct ptrace_io_desc request = {PIOD_READ_D, (void *)abs_addr, bytes, size};
	return ptrace(PT_IO, pid, (caddr_t)&request, 0) == 0 && request.piod_len == size;
}

size_t process_read_memory(pid_t pid, uint64_t abs_addr, void *bytes, size_t size)
{
	if (read_whole(pid, abs_addr, bytes, size))
		return size;
	// A read that fails does not tell how far it got.
	size_t done = 0;
	for (size_t piece; done < size; done += piece) {
		piece = MIN(size - done, PAGE_SIZE - (abs_addr + done) % PAGE_SIZE);
		if (!read_whole(pid, abs_addr + done, (char *)bytes + done, piece))
			break;
	}
	return done;
}

void code_map_deinit(struct code_map *map)
{
	vec_deinit(&map->ranges);
	map->is_read = false;
}

static pc_mapping_event event_for(pid_t pid, const struct code_range *range)
{
	return (pc_mapping_event){PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, clock_now_ns()),
	                          .pid = (uint64_t)pid, .start = range->start, .end = range->end};
}

static void emit_range(pid_t pid, const struct code_range *range, const char *path, pc_sink *sink)
{
	pc_mapping_event event = event_for(pid, range);
	if (range->file_id == NO_FILE) {
		event.flags = PC_MAPPING_JIT;
		sink->emit(sink, &event.header);
		return;
	}
	// Another file may have taken the path since. Then the module has only a name.
	struct file_info info;
	pc_error ignored;
	bool is_same = file_info_get(path, &info) && info.inode == range->file_id;
	struct objfile *file = is_same ? objfile_open_path(path, NULL, &ignored) : NULL;
	bool is_usable = file && objfile_rel_addr_of_offset(file, range->file_offset, &event.rel_addr);
	AUTO_FREE char *key = text_format("%" PRIx64 "-%" PRIx64 "-%" PRIx64, range->file_system, range->file_id,
	                                  is_usable ? info.modified_ns : 0);
	pc_module module = is_usable ? *objfile_identity(file) : (pc_module){sizeof module};
	// The kernel knows a file's path only while its name cache does.
	module.name = *path ? text_file_name(path) : "[unnamed file]";
	module.path = module.pin_path = is_usable ? path : NULL;
	module.file_key = key;
	event.module = &module;
	sink->emit(sink, &event.header);
	objfile_close(file);
}

static bool holds(const struct code_map *map, const struct code_range *range)
{
	vec_each (known, &map->ranges)
		if (memcmp(known, range, sizeof *range) == 0)
			return true;
	return false;
}

void code_map_update(struct code_map *map, pid_t pid, pc_sink *sink)
{
	struct code_map now = {.version = ptrace(PT_VM_TIMESTAMP, pid, NULL, 0), .is_read = true};
	if (map->is_read && now.version == map->version)
		return;
	VEC(char *) paths = {0};
	char path[PATH_MAX];
	for (struct ptrace_vm_entry entry = {.pve_path = path};;) {
		path[0] = '\0';
		entry.pve_pathlen = sizeof path;
		if (ptrace(PT_VM_ENTRY, pid, (caddr_t)&entry, 0) != 0)
			break;
		if (!(entry.pve_prot & PROT_EXEC))
			continue;
		// pve_end is the last byte.
		struct code_range range = {entry.pve_start, entry.pve_end + 1, entry.pve_offset,
		                           (uint64_t)entry.pve_fileid, entry.pve_fsid};
		vec_push(&now.ranges, range);
		vec_push(&paths, text_copy(path));
	}

	vec_each (old, &map->ranges) {
		if (!holds(&now, old)) {
			pc_mapping_event event = event_for(pid, old);
			sink->emit(sink, &event.header);
		}
	}
	for (size_t i = 0; i < paths.count; i++) {
		if (!holds(map, &now.ranges.items[i]))
			emit_range(pid, &now.ranges.items[i], paths.items[i], sink);
		free(paths.items[i]);
	}
	vec_deinit(&paths);
	code_map_deinit(map);
	*map = now;
}
