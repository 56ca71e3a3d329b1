#include "tracee.h"

#include "base/text.h"
#include "host.h"
#include <dlfcn.h>
#include <err.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	LARGEST_COPY = 1024 * 1024
};

struct known_module {
	pc_module module;
	struct objfile *file;
	void *copy;
};

static const pc_mapping *find_mapping(const pc_address_space *space, uint64_t abs_addr)
{
	const struct tracee *tracee = (const struct tracee *)space;
	for (size_t low = 0, high = tracee->mappings.count; low < high;) {
		const pc_mapping *mapping = &tracee->mappings.items[(low + high) / 2];
		if (abs_addr < mapping->start)
			high = (low + high) / 2;
		else if (abs_addr >= mapping->end)
			low = (low + high) / 2 + 1;
		else
			return mapping;
	}
	return NULL;
}

void tracee_init(struct tracee *tracee, char **command)
{
	*tracee = (struct tracee){{sizeof tracee->space, .find = find_mapping}, fork()};
	if (tracee->pid == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(command[0], command);
		_exit(127);
	}
	if (tracee->pid < 0 || !tracee_wait(tracee) ||
	    ptrace(PTRACE_SETOPTIONS, tracee->pid, 0, PTRACE_O_EXITKILL))
		errx(1, "cannot trace %s", command[0]);
	tracee_read_mappings(tracee);
}

void tracee_deinit(struct tracee *tracee)
{
	vec_each (known, &tracee->modules) {
		objfile_close((*known)->file);
		free((*known)->copy);
		free((void *)(*known)->module.path);
		free(*known);
	}
	vec_deinit(&tracee->modules);
	vec_deinit(&tracee->mappings);
	vec_deinit(&tracee->writable);
}

int tracee_wait(struct tracee *tracee)
{
	int status;
	if (waitpid(tracee->pid, &status, 0) < 0 || (!WIFSTOPPED(status) && status != 0))
		errx(1, "the program failed");
	return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static pc_memory copy_memory(const struct tracee *tracee, uint64_t abs_addr, size_t size)
{
	struct iovec local = {mem_resize(NULL, 1, size), size}, remote = {(void *)abs_addr, size};
	if (process_vm_readv(tracee->pid, &local, 1, &remote, 1, 0) != (ssize_t)size)
		err(1, "cannot read the program's memory");
	return (pc_memory){abs_addr, size, local.iov_base};
}

static struct known_module *module_named(struct tracee *tracee, const char *path, const pc_mapping *mapping)
{
	vec_each (known, &tracee->modules)
		if (text_equal((*known)->module.path, path))
			return *known;
	struct known_module *known = NEW(struct known_module);
	pc_error error;
	if (*path == '/') {
		known->file = objfile_open_path(path, NULL, &error);
	} else if (text_equal(path, "[vdso]")) {
		pc_memory copy = copy_memory(tracee, mapping->start, mapping->end - mapping->start);
		known->copy = (void *)copy.bytes;
		known->file = objfile_open((struct span){copy.bytes, copy.length}, NULL, &error);
	}
	known->module = known->file ? *objfile_identity(known->file) : (pc_module){.kind = PC_MODULE_JIT};
	known->module.id = tracee->modules.count + 1;
	known->module.path = text_copy(path);
	if (known->file) {
		known->module.contents = objfile_bytes(known->file).data;
		known->module.contents_size = objfile_bytes(known->file).size;
	}
	vec_push(&tracee->modules, known);
	return known;
}

void tracee_read_mappings(struct tracee *tracee)
{
	AUTO_FREE char *name = text_format("/proc/%d/maps", tracee->pid);
	FILE *maps = fopen(name, "r");
	if (!maps)
		err(1, "%s", name);
	tracee->mappings.count = tracee->writable.count = 0;
	for (char line[1024]; fgets(line, sizeof line, maps);) {
		pc_mapping mapping = {0};
		uint64_t offset;
		char rights[5], path[sizeof line] = "";
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %1023[^\n]", &mapping.start,
		           &mapping.end, rights, &offset, path) < 4)
			continue;
		if (rights[1] == 'w')
			vec_push(&tracee->writable, (pc_memory){mapping.start, mapping.end - mapping.start});
		if (rights[2] != 'x')
			continue;
		struct known_module *known = module_named(tracee, path, &mapping);
		mapping.module = &known->module;
		// The tests map Mach-O and PE files whole, and lay them out so that offsets are addresses.
		if (known->file && objfile_format(known->file) == OBJFILE_ELF)
			objfile_rel_addr_of_offset(known->file, offset, &mapping.rel_addr);
		vec_push(&tracee->mappings, mapping);
	}
	fclose(maps);
}

pc_walk tracee_registers(const struct tracee *tracee)
{
	struct user_regs_struct r;
	if (ptrace(PTRACE_GETREGS, tracee->pid, 0, &r))
		err(1, "cannot read registers");
	return (pc_walk){sizeof(pc_walk), PC_ARCH_X86_64, .pc = r.rip, .known = 0xffff,
	                 .registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
	                               r.r11, r.r12, r.r13, r.r14, r.r15}};
}

pc_memory tracee_copy_stack(const struct tracee *tracee, uint64_t sp)
{
	vec_each (range, &tracee->writable)
		if (sp - range->abs_addr < range->length)
			return copy_memory(tracee, sp, MIN(range->abs_addr + range->length - sp, LARGEST_COPY));
	return (pc_memory){0};
}

void tracee_print_address(const struct tracee *tracee, uint64_t abs_addr)
{
	const pc_mapping *mapping = find_mapping(&tracee->space, abs_addr);
	printf(" %s+0x%" PRIx64, mapping ? text_file_name(mapping->module->path) : "",
	       mapping ? abs_addr - mapping->start + mapping->rel_addr : abs_addr);
}

struct loaded_unwinder unwinder_load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	const pc_plugin *(*entry)(void) = (const pc_plugin *(*)(void))dlsym(library, "pc_plugin_entry");
	const pc_unwinder *table = entry()->interfaces[0].table;
	return (struct loaded_unwinder){table, table->open((void *)&test_host)};
}

uint32_t unwinder_run(struct loaded_unwinder unwinder, const struct tracee *tracee, pc_walk *walk,
                      pc_frame *frames)
{
	frames[0] = (pc_frame){PC_FRAME_INSTRUCTION, {walk->pc}};
	walk->frames = frames;
	walk->frame_count = 1;
	walk->frame_capacity = MOST_FRAMES;
	return unwinder.table->walk(unwinder.walker, &tracee->space, walk);
}
