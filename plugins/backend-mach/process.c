#include "process.h"

#include "base/text.h"
#include "os/thread.h"
#include <libproc.h>
#include <sys/sysctl.h>

#define REGION_SCAN_INTERVAL_NS (100 * NS_PER_MS)

enum {
	SMALLEST_PAGE = 4096,
	DEFAULT_ADDRESS_BITS = 47,
};

struct thread_handle {
	struct process *process;
	thread_act_t port;
};

static size_t read_memory(void *context, uint64_t abs_addr, void *bytes, size_t size)
{
	const struct process *process = context;
	// A read fails whole if any of it is unmapped, so it is halved until it fits.
	size_t done = 0;
	for (size_t wanted = size; done < size; wanted = MIN(wanted, size - done)) {
		vm_size_t length = 0;
		size_t page_left = SMALLEST_PAGE - (abs_addr + done) % SMALLEST_PAGE;
		if (vm_read_overwrite(process->task, abs_addr + done, wanted, (vm_address_t)bytes + done, &length) ==
		        KERN_SUCCESS &&
		    length)
			done += length;
		else if (wanted <= page_left)
			break;
		else
			wanted = MAX(wanted / 2, page_left);
	}
	return done;
}

static bool update_images(struct process *process)
{
	task_dyld_info_data_t dyld;
	mach_msg_type_number_t count = TASK_DYLD_INFO_COUNT;
	// Asked each time: the list moves when dyld hands over to its copy in the shared cache.
	return task_info(process->task, TASK_DYLD_INFO, (task_info_t)&dyld, &count) == KERN_SUCCESS &&
	       dyld.all_image_info_format == TASK_DYLD_ALL_IMAGE_INFO_64 &&
	       dyld_images_update(&process->images, dyld.all_image_info_addr, clock_now_ns());
}

// Executable memory that no image accounts for is generated code.
static bool find_generated_code(struct process *process)
{
	pc_sink *sink = process->images.sink;
	bool has_found = false;
	vm_size_t size;
	for (vm_address_t start = 0;; start += size) {
		vm_region_basic_info_data_64_t region;
		mach_msg_type_number_t count = VM_REGION_BASIC_INFO_COUNT_64;
		mach_port_t unused; // the kernel always gives MACH_PORT_NULL
		if (vm_region_64(process->task, &start, &size, VM_REGION_BASIC_INFO_64, (vm_region_info_t)&region,
		                 &count, &unused) != KERN_SUCCESS ||
		    start + size <= start)
			return has_found;
		if (!(region.protection & VM_PROT_EXECUTE) ||
		    dyld_images_overlap(&process->images, start, start + size) ||
		    (sink->find_mapping(sink, process->pid, start) &&
		     sink->find_mapping(sink, process->pid, start + size - 1)))
			continue;
		pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, clock_now_ns()),
		                          PC_MAPPING_JIT, (uint64_t)process->pid, start, start + size};
		sink->emit(sink, &event.header);
		has_found = true;
	}
}

bool process_update_mappings(void *self, struct sampled_thread *thread, const pc_frame *frames, size_t count,
                             bool is_stuck)
{
	struct process *process = ((struct thread_handle *)thread->handle)->process;
	if (update_images(process))
		return true;
	// Going through every region is slow.
	if (!is_stuck || !process->images.images.count || clock_now_ns() < process->next_region_scan_ns)
		return false;
	bool has_found = find_generated_code(process);
	process->next_region_scan_ns = clock_now_ns() + REGION_SCAN_INTERVAL_NS;
	return has_found;
}

size_t process_read(void *self, struct sampled_thread *thread, uint64_t abs_addr, void *bytes, size_t size)
{
	return read_memory(((struct thread_handle *)thread->handle)->process, abs_addr, bytes, size);
}

static bool describe_thread(thread_act_t port, thread_extended_info_data_t *info)
{
	mach_msg_type_number_t count = THREAD_EXTENDED_INFO_COUNT;
	return thread_info(port, THREAD_EXTENDED_INFO, (thread_info_t)info, &count) == KERN_SUCCESS;
}

struct thread_status process_inspect(void *self, struct sampled_thread *thread, struct thread_status last)
{
	const struct thread_handle *handle = thread->handle;
	thread_extended_info_data_t info;
	if (!describe_thread(handle->port, &info))
		return (struct thread_status){THREAD_GONE};
	info.pth_name[sizeof info.pth_name - 1] = 0;
	sampler_name_thread(handle->process->sampler, thread, info.pth_name);
	// The times are in nanoseconds. They may stand still for a thread that is on another CPU, so they cannot
	// show that a runnable one is only waiting for its turn.
	return (struct thread_status){info.pth_run_state == TH_STATE_RUNNING ? THREAD_RUNNING : THREAD_BLOCKED,
	                              info.pth_user_time + info.pth_system_time};
}

#ifdef __arm64__
static bool read_registers(thread_act_t port, pc_walk *walk)
{
	arm_thread_state64_t state;
	mach_msg_type_number_t count = ARM_THREAD_STATE64_COUNT;
	if (thread_get_state(port, ARM_THREAD_STATE64, (thread_state_t)&state, &count) != KERN_SUCCESS)
		return false;
	// In an arm64e process, all four of these may be signed.
	walk->arch = PC_ARCH_ARM64;
	walk->pc = arm_thread_state64_get_pc(state) & walk->address_mask;
	memcpy(walk->registers, state.__x, sizeof state.__x);
	walk->registers[PC_ARM64_FP] = arm_thread_state64_get_fp(state) & walk->address_mask;
	walk->registers[PC_ARM64_LR] = arm_thread_state64_get_lr(state) & walk->address_mask;
	walk->registers[PC_ARM64_SP] = arm_thread_state64_get_sp(state) & walk->address_mask;
	walk->known = UINT32_MAX;
	return true;
}
#else
static bool read_registers(thread_act_t port, pc_walk *walk)
{
	x86_thread_state64_t s;
	mach_msg_type_number_t count = x86_THREAD_STATE64_COUNT;
	if (thread_get_state(port, x86_THREAD_STATE64, (thread_state_t)&s, &count) != KERN_SUCCESS)
		return false;
	const uint64_t registers[] = {s.__rax, s.__rdx, s.__rcx, s.__rbx, s.__rsi, s.__rdi, s.__rbp, s.__rsp,
	                              s.__r8,  s.__r9,  s.__r10, s.__r11, s.__r12, s.__r13, s.__r14, s.__r15};
	walk->arch = PC_ARCH_X86_64;
	walk->pc = s.__rip;
	memcpy(walk->registers, registers, sizeof registers);
	walk->known = UINT16_MAX;
	return true;
}
#endif

void process_request_stack(void *self, struct sampled_thread *thread, bool is_blocked)
{
	struct thread_handle handle = *(struct thread_handle *)thread->handle;
	// Returns once the thread is off its CPU. A system call that it is in goes on undisturbed.
	if (thread_suspend(handle.port) != KERN_SUCCESS)
		return;
	pc_walk walk = {sizeof walk, .address_mask = handle.process->address_mask};
	if (read_registers(handle.port, &walk))
		sampler_take_stack(handle.process->sampler, thread, &walk, true);
	thread_resume(handle.port);
}

void process_release(void *self, struct sampled_thread *thread)
{
	struct thread_handle *handle = thread->handle;
	map_remove(&handle->process->threads, handle->port);
	mach_port_deallocate(mach_task_self(), handle->port);
	free(handle);
}

// Takes over the right, unless the thread is known or has ended already.
static bool add_thread(struct process *process, thread_act_t port, uint32_t change)
{
	thread_identifier_info_data_t identity;
	mach_msg_type_number_t count = THREAD_IDENTIFIER_INFO_COUNT;
	thread_extended_info_data_t info;
	if (map_find(&process->threads, port) || !describe_thread(port, &info) ||
	    thread_info(port, THREAD_IDENTIFIER_INFO, (thread_info_t)&identity, &count) != KERN_SUCCESS)
		return false;
	struct thread_handle *handle = NEW(struct thread_handle);
	*handle = (struct thread_handle){process, port};
	// A process's first thread has spent time in dyld, or in its parent's program, where no sample could be.
	bool is_first = process->threads.count == 0;
	uint64_t earlier_ns =
		change == PC_CHANGE_NAME || is_first ? info.pth_user_time + info.pth_system_time : 0;
	sampler_add_thread(process->sampler, change, (uint64_t)process->pid, identity.thread_id, handle,
	                   earlier_ns);
	map_insert(&process->threads, port);
	return true;
}

bool process_find_threads(struct process *process, uint32_t change)
{
	thread_act_array_t ports;
	mach_msg_type_number_t count;
	if (task_threads(process->task, &ports, &count) != KERN_SUCCESS)
		return false;
	for (mach_msg_type_number_t i = 0; i < count; i++)
		if (MACH_PORT_VALID(ports[i]) && !add_thread(process, ports[i], change))
			mach_port_deallocate(mach_task_self(), ports[i]);
	vm_deallocate(mach_task_self(), (vm_address_t)ports, count * sizeof *ports);
	return true;
}

static uint64_t address_mask(void)
{
	uint32_t bits = 0;
	size_t size = sizeof bits;
	if (sysctlbyname("machdep.virtual_address_size", &bits, &size, NULL, 0) != 0 || bits < 32 || bits > 64)
		bits = DEFAULT_ADDRESS_BITS;
	return UINT64_MAX >> (64 - bits);
}

struct process *process_create(struct sampler *sampler, pc_sink *sink, pid_t pid, task_t task,
                               uint32_t change)
{
	struct process *process = NEW(struct process);
	*process = (struct process){pid, task, sampler, .images = {sink, (uint64_t)pid, read_memory, process},
	                            .address_mask = address_mask()};
	char path[PROC_PIDPATHINFO_MAXSIZE];
	bool has_path = proc_pidpath(pid, path, sizeof path) > 0;
	sampler_add_process(sampler, change, (uint64_t)pid, has_path ? text_file_name(path) : NULL, NULL);
	update_images(process);
	process_find_threads(process, change);
	return process;
}

void process_destroy(struct process *process)
{
	mach_port_deallocate(mach_task_self(), process->task);
	dyld_images_deinit(&process->images);
	map_deinit(&process->threads);
	free(process);
}
