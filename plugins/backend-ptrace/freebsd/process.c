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
	map->search_due_ns = 0;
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
	bool is_there = file_info_get(path, &info) && info.inode == range->file_id;
	struct objfile *file = is_there ? objfile_open_path(path, NULL, &ignored) : NULL;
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

// Those that overlap are equal.
static int compare_places(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;
	return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct code_range *find(const struct code_map *map, uint64_t abs_addr)
{
	struct code_range key = {abs_addr, abs_addr + 1};
	return map->ranges.count ? bsearch(&key, map->ranges.items, map->ranges.count, sizeof key, compare_places)
	                         : NULL;
}

static bool is_same(const struct code_range *a, const struct code_range *b)
{
	return a && memcmp(a, b, offsetof(struct code_range, index)) == 0;
}

struct map_entry {
	struct code_range range;
	bool is_code;
	char path[PATH_MAX];
};

// The kernel counts its way to each entry from the first, so reading all of them takes quadratic time.
static bool read_entry(pid_t pid, int index, struct map_entry *entry)
{
	struct ptrace_vm_entry asked = {
		.pve_entry = index, .pve_pathlen = sizeof entry->path, .pve_path = entry->path};
	entry->path[0] = '\0';
	if (ptrace(PT_VM_ENTRY, pid, (caddr_t)&asked, 0) != 0)
		return false;
	// pve_end is the last byte.
	entry->range = (struct code_range){
		asked.pve_start, asked.pve_end + 1,  asked.pve_offset, (uint64_t)asked.pve_fileid, asked.pve_fsid,
		index,           asked.pve_timestamp};
	entry->is_code = asked.pve_prot & PROT_EXEC;
	return true;
}

// A binary search, which starts where the range was last.
static bool is_still_mapped(const struct code_map *map, pid_t pid, struct code_range *known)
{
	struct map_entry entry;
	for (int low = 0, high = 2 * map->entry_count, at = known->index; low < high; at = (low + high) / 2) {
		if (!read_entry(pid, at, &entry) || entry.range.start > known->start) {
			high = at;
		} else if (entry.range.start < known->start) {
			low = at + 1;
		} else if (is_same(known, &entry.range)) {
			*known = entry.range;
			return true;
		} else {
			break;
		}
	}
	return false;
}

static bool read_all(struct code_map *map, pid_t pid, int version, pc_sink *sink)
{
	enum {
		REST_PER_SEARCH = 20
	};
	uint64_t start_ns = clock_now_ns();
	struct code_map now = {.version = version};
	VEC(char *) paths = {0};
	for (struct map_entry entry; read_entry(pid, now.entry_count, &entry); now.entry_count++) {
		if (entry.is_code) {
			vec_push(&now.ranges, entry.range);
			vec_push(&paths, text_copy(entry.path));
		}
	}
	now.search_due_ns = start_ns + (clock_now_ns() - start_ns) * REST_PER_SEARCH;

	bool has_changed = false;
	vec_each (old, &map->ranges) {
		if (!is_same(find(&now, old->start), old)) {
			pc_mapping_event event = event_for(pid, old);
			sink->emit(sink, &event.header);
			has_changed = true;
		}
	}
	for (size_t i = 0; i < paths.count; i++) {
		const struct code_range *range = &now.ranges.items[i];
		if (!is_same(find(map, range->start), range)) {
			emit_range(pid, range, paths.items[i], sink);
			has_changed = true;
		}
		free(paths.items[i]);
	}
	vec_deinit(&paths);
	code_map_deinit(map);
	*map = now;
	return has_changed;
}

// Any allocation may change the version, and the process stands still meanwhile. So only the ranges that
// the stack passes through are checked.
bool code_map_update(struct code_map *map, pid_t pid, const pc_frame *frames, size_t count, bool is_stuck,
                     pc_sink *sink)
{
	int version = ptrace(PT_VM_TIMESTAMP, pid, NULL, 0);
	if (map->search_due_ns && version == map->version)
		return false;
	bool holds = map->search_due_ns && (!is_stuck || clock_now_ns() < map->search_due_ns);
	for (size_t i = 0; holds && i < count; i++) {
		if (frames[i].kind == PC_FRAME_LOCATION)
			continue;
		struct code_range *range = find(map, frames[i].abs_addr - (frames[i].kind == PC_FRAME_RETURN));
		holds = range && (range->version == version || is_still_mapped(map, pid, range));
	}
	return !holds && read_all(map, pid, version, sink);
}
