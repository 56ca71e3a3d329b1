#include "live_stack.h"

#include "buffer_sizes.h"
#include "kernel_types.h"
#include "linux/proc.h"
#include "os/thread.h"
#include "other_stacks.h"
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
	PREALLOCATED_ORDERS = 256,
	// A sample and its copy are made in one interrupt, though a hypervisor can pause that.
	MAX_SKEW_NS = 20 * 1000 * 1000,
	CAPABILITY_PERFMON = 38,
	CAPABILITY_BPF = 39,
};

#if defined(__aarch64__)
#define THREAD_POINTER "thread.uw.tp_value"
#else
#define THREAD_POINTER "thread.fsbase"
#endif

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "live_stack_object: .incbin \"" LIVE_STACK_OBJECT "\"\n"
        "live_stack_object_end:\n"
        ".popsection");
extern const char live_stack_object[] __attribute__((visibility("hidden")));
extern const char live_stack_object_end[] __attribute__((visibility("hidden")));

struct live_stacks {
	struct bpf_object *object;
	struct ring_buffer *doorbell;
	int rings; // the map's descriptor, or minus errno
	uint8_t *memory;
	size_t cpu_count, stride, limit;
	struct family *family;
	int waits, other_stacks, bell; // the maps' descriptors
	VEC(struct bpf_link *) hooks;
	uint32_t *read_to; // for each CPU
};

static bool has_capabilities(void)
{
	return proc_has_capability(CAP_SYS_ADMIN) ||
	       (proc_has_capability(CAPABILITY_PERFMON) && proc_has_capability(CAPABILITY_BPF));
}

// libbpf could relocate these, but would take longer over the kernel's types than the rest of start-up.
static bool find_offsets(struct copy_settings *settings, pc_error *error)
{
	SCOPED(kernel_types) types = {0};
	errno = 0;
	if (kernel_types_init(&types) && kernel_types_offset(&types, "task_struct", "mm", &settings->task_mm) &&
	    kernel_types_offset(&types, "task_struct", THREAD_POINTER, &settings->task_thread_pointer) &&
	    kernel_types_offset(&types, "task_struct", "sas_ss_sp", &settings->task_signal_stack) &&
	    kernel_types_offset(&types, "task_struct", "sas_ss_size", &settings->task_signal_stack_size) &&
	    kernel_types_offset(&types, "task_struct", "tgid", &settings->task_pid) &&
	    kernel_types_offset(&types, "task_struct", "pid", &settings->task_tid) &&
	    kernel_types_offset(&types, "mm_struct", "arg_start", &settings->mm_arg_start) &&
	    kernel_types_offset(&types, "mm_struct", "arg_end", &settings->mm_arg_end) &&
	    kernel_types_offset(&types, "mm_struct", "end_code", &settings->mm_end_code) &&
	    kernel_types_offset(&types, "mm_struct", "exec_vm", &settings->mm_code_pages) &&
	    kernel_types_offset(&types, "mm_struct", "start_stack", &settings->mm_start_stack)) {
		kernel_types_offset(&types, "task_struct", "sched_info.run_delay", &settings->task_queued_time);
		return true;
	}
	if (errno == EMFILE || errno == ENFILE)
		return fail(error, "too many files are open to read the kernel's types; raise ulimit -n");
	return fail(error, "BPF needs /sys/kernel/btf/vmlinux; use a kernel built with CONFIG_DEBUG_INFO_BTF");
}

static int ignore_ring(void *context, void *bytes, size_t size)
{
	return 0;
}

static void create_rings(void *context)
{
	struct live_stacks *stacks = context;
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	stacks->rings = bpf_map_create(BPF_MAP_TYPE_ARRAY, "rings", sizeof(uint32_t), (uint32_t)stacks->stride,
	                               (uint32_t)stacks->cpu_count, &options);
}

// Zeroing the rings and reading the kernel's types each take a large part of start-up.
static bool prepare(struct live_stacks *stacks, struct copy_settings *settings, pc_error *error)
{
	struct thread creator;
	if (!thread_start(&creator, "create-rings", create_rings, stacks, error))
		return false;
	bool has_offsets = find_offsets(settings, error);
	thread_join(&creator);
	return has_offsets;
}

static struct bpf_map *map_named(const struct live_stacks *stacks, const char *name)
{
	return bpf_object__find_map_by_name(stacks->object, name);
}

static struct bpf_program *program_named(const struct live_stacks *stacks, const char *name)
{
	return bpf_object__find_program_by_name(stacks->object, name);
}

// NULL on failure.
static void *map_memory(int map, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

// Each program and map takes time to load, so those that are not needed are left out.
static void choose_parts(const struct live_stacks *stacks, const struct bpf_request *request)
{
	bpf_program__set_autoload(program_named(stacks, "follow_fork"), request->follows_family);
	bpf_program__set_autoload(program_named(stacks, "follow_switch"), request->sums_waits);
	bpf_program__set_autoload(program_named(stacks, "take_summed_wait"), request->sums_waits);
	bpf_program__set_autoload(program_named(stacks, "follow_exec"), request->reports_arguments);
	bpf_program__set_autoload(program_named(stacks, "follow_wake"), request->reports_wakes);
	bpf_map__set_autocreate(map_named(stacks, "wakes"), request->reports_wakes);
	bpf_map__set_autocreate(map_named(stacks, "wake_ticks"), request->reports_wakes);
	bpf_map__set_autocreate(map_named(stacks, "family"), request->follows_family);
	bpf_map__set_autocreate(map_named(stacks, "waits"), request->sums_waits);
	bpf_map__set_autocreate(map_named(stacks, "arguments"), request->reports_arguments);
	bpf_map__set_autocreate(map_named(stacks, "reports"), request->sums_waits || request->reports_arguments);
}

static bool attach_hooks(struct live_stacks *stacks)
{
	struct bpf_program *program;
	bpf_object__for_each_program(program, stacks->object)
	{
		if (bpf_program__type(program) != BPF_PROG_TYPE_RAW_TRACEPOINT || !bpf_program__autoload(program))
			continue;
		vec_push(&stacks->hooks, bpf_program__attach(program));
		if (!*vec_last(&stacks->hooks))
			return false;
	}
	return true;
}

// Before Linux 6.1, a program that runs with samples may use only maps that are allocated beforehand.
static void fit_orders_to_kernel(struct bpf_map *orders)
{
	struct utsname system;
	if (uname(&system) == 0 && strverscmp(system.release, "6.1") < 0) {
		bpf_map__set_map_flags(orders, 0);
		bpf_map__set_max_entries(orders, PREALLOCATED_ORDERS);
	}
}

static bool load(struct live_stacks *stacks, const struct bpf_request *request,
                 const struct copy_settings *settings)
{
	errno = -stacks->rings;
	if (stacks->rings < 0)
		return false;
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "profcore");
	size_t size = (uintptr_t)live_stack_object_end - (uintptr_t)live_stack_object;
	stacks->object = bpf_object__open_mem(live_stack_object, size, &options);
	if (!stacks->object)
		return false;
	choose_parts(stacks, request);
	fit_orders_to_kernel(map_named(stacks, "orders"));
	struct bpf_map *doorbell = map_named(stacks, "doorbell"), *constants = map_named(stacks, ".rodata");
	if (!constants || bpf_map__set_initial_value(constants, settings, sizeof *settings) ||
	    bpf_map__reuse_fd(map_named(stacks, "rings"), stacks->rings) ||
	    bpf_map__set_max_entries(doorbell, (uint32_t)sysconf(_SC_PAGESIZE)) ||
	    bpf_object__load(stacks->object))
		return false;
	stacks->bell = bpf_map__fd(doorbell);
	stacks->waits = bpf_map__fd(map_named(stacks, "waits"));
	stacks->other_stacks = bpf_map__fd(map_named(stacks, "other_stacks"));
	if (request->follows_family &&
	    !(stacks->family = map_memory(bpf_map__fd(map_named(stacks, "family")), sizeof *stacks->family)))
		return false;
	return (stacks->memory = map_memory(stacks->rings, stacks->cpu_count * stacks->stride)) &&
	       (stacks->doorbell = ring_buffer__new(bpf_map__fd(doorbell), ignore_ring, NULL, NULL)) &&
	       attach_hooks(stacks);
}

static bool explain_failure(const struct live_stacks *stacks, int reason, pc_error *error)
{
	if (reason == ENOMEM || reason == E2BIG)
		return fail(error,
		            "the kernel has no %zu MB to spare for BPF's buffers; lower --stack-limit or "
		            "backend-perf.stack_memory",
		            stacks->cpu_count * stacks->stride >> 20);
	if (reason == EMFILE || reason == ENFILE)
		return fail(error, "too many files are open to load the BPF program; raise ulimit -n");
	return fail(error,
	            "the kernel refused the BPF program (%s); it needs Linux 5.18 or later, not locked down",
	            strerror(reason));
}

// One more than the highest number of a CPU that is online.
static size_t cpu_limit(void)
{
	SCOPED(buffer) list = {0};
	if (!proc_read(&list, "/sys/devices/system/cpu/online"))
		return (size_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
	size_t at = list.size;
	while (at && list.data[at - 1] != '-' && list.data[at - 1] != ',')
		at--;
	uint64_t last = 0;
	text_to_number(buffer_text(&list) + at, 10, &last);
	return (size_t)last + 1;
}

struct live_stacks *live_stacks_create(const struct bpf_request *request, pc_error *error)
{
	if (!has_capabilities()) {
		error_set(error, "BPF needs root, or CAP_BPF and CAP_PERFMON");
		return NULL;
	}
	libbpf_set_print(NULL);
	struct live_stacks *stacks = NEW(struct live_stacks);
	stacks->rings = -1;
	stacks->cpu_count = cpu_limit();
	struct stack_buffers sizes =
		stack_buffers_plan(stacks->cpu_count, request->stack_limit, request->memory_limit);
	stacks->stride = sizes.ring_size;
	stacks->limit = sizes.stack_limit;
	stacks->read_to = NEW_ARRAY(uint32_t, stacks->cpu_count);
	struct copy_settings settings = {.ring_size = (uint32_t)(stacks->stride - sizeof(struct copy_ring)),
	                                 .limit = (uint32_t)stacks->limit,
	                                 .follows_family = request->follows_family,
	                                 .sums_waits = request->sums_waits};
	if (prepare(stacks, &settings, error) &&
	    (load(stacks, request, &settings) || explain_failure(stacks, errno, error)))
		return stacks;
	live_stacks_destroy(stacks);
	return NULL;
}

void live_stacks_destroy(struct live_stacks *stacks)
{
	if (!stacks)
		return;
	vec_each (hook, &stacks->hooks)
		bpf_link__destroy(*hook);
	vec_deinit(&stacks->hooks);
	ring_buffer__free(stacks->doorbell);
	if (stacks->family)
		munmap(stacks->family, sizeof *stacks->family);
	if (stacks->memory)
		munmap(stacks->memory, stacks->cpu_count * stacks->stride);
	bpf_object__close(stacks->object);
	if (stacks->rings >= 0)
		close(stacks->rings);
	free(stacks->read_to);
	free(stacks);
}

size_t live_stacks_limit(const struct live_stacks *stacks)
{
	return stacks->limit;
}

bool live_stacks_connect(const struct live_stacks *stacks, int event, enum role role, int cpu)
{
	if (role == ROLE_REPORTS || role == ROLE_WAKES)
		return !bpf_map_update_elem(bpf_map__fd(map_named(stacks, role == ROLE_WAKES ? "wakes" : "reports")),
		                            &cpu, &event, BPF_ANY);
	if (role < ROLE_SAMPLES)
		return true;
	struct bpf_program *program = program_named(stacks, "take_summed_wait");
	if (role < ROLE_WAITS || !bpf_program__autoload(program))
		program = program_named(stacks, "take_sample");
	return !ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program));
}

void live_stacks_add_process(struct live_stacks *stacks, uint32_t pid)
{
	__atomic_fetch_or(&stacks->family->words[pid % MAX_PID / 64], UINT64_C(1) << pid % 64, __ATOMIC_SEQ_CST);
}

bool live_stacks_has_process(const struct live_stacks *stacks, uint32_t pid)
{
	return pid < MAX_PID &&
	       __atomic_load_n(&stacks->family->words[pid / 64], __ATOMIC_RELAXED) >> pid % 64 & 1;
}

bool live_stacks_read_waits(const struct live_stacks *stacks, uint32_t tid, struct wait_sums *sums)
{
	return !bpf_map_lookup_elem(stacks->waits, &tid, sums);
}

bool live_stacks_copy_too(const struct live_stacks *stacks, uint32_t tid, uint64_t abs_addr)
{
	struct other_stacks others = {0};
	bpf_map_lookup_elem(stacks->other_stacks, &tid, &others);
	return other_stacks_cover(&others, abs_addr) &&
	       !bpf_map_update_elem(stacks->other_stacks, &tid, &others, BPF_ANY);
}

int live_stacks_doorbell(const struct live_stacks *stacks)
{
	return stacks->bell;
}

void live_stacks_set_order(struct live_stacks *stacks, const struct capture_key *key,
                           const struct capture_order *order)
{
	int orders = bpf_object__find_map_fd_by_name(stacks->object, "orders");
	if (order)
		bpf_map_update_elem(orders, key, order, BPF_ANY);
	else
		bpf_map_delete_elem(orders, key);
}

static struct copy_ring *ring_of(const struct live_stacks *stacks, size_t cpu)
{
	return (struct copy_ring *)(void *)(stacks->memory + cpu * stacks->stride);
}

// NULL at the head.
static const struct stack_copy *copy_at(const struct copy_ring *ring, uint32_t offset)
{
	if (offset == __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE))
		return NULL;
	return (const void *)((const uint8_t *)(ring + 1) + offset);
}

bool live_stacks_await_urgent(struct live_stacks *stacks)
{
	bool has_read_all = true;
	for (size_t cpu = 0; cpu < stacks->cpu_count; cpu++) {
		struct copy_ring *ring = ring_of(stacks, cpu);
		__atomic_store_n(&ring->awaits_urgent, true, __ATOMIC_SEQ_CST);
		has_read_all &= !copy_at(ring, stacks->read_to[cpu]);
	}
	return has_read_all;
}

static uint64_t distance_ns(const struct stack_copy *copy, uint64_t time_ns)
{
	if (time_ns < copy->start_ns)
		return copy->start_ns - time_ns;
	return time_ns > copy->end_ns ? time_ns - copy->end_ns : 0;
}

// Kernels differ on whether a sample gets its time before or after the program runs, and either ring
// can lose records. So a sample's copy is the nearest in time, and must agree with its registers.
struct live_stack live_stacks_take(struct live_stacks *stacks, const struct perfrec_origin *origin,
                                   uint64_t sp, uint64_t pc)
{
	if (origin->cpu >= stacks->cpu_count)
		return (struct live_stack){0};
	const struct copy_ring *ring = ring_of(stacks, origin->cpu);
	const struct stack_copy *best = NULL;
	for (const struct stack_copy *copy = copy_at(ring, stacks->read_to[origin->cpu]); copy;
	     copy = copy_at(ring, copy->next)) {
		uint64_t distance = distance_ns(copy, origin->time_ns);
		if (copy->sp == sp && copy->pc == pc &&
		    distance < (best ? distance_ns(best, origin->time_ns) : MAX_SKEW_NS))
			best = copy;
		if (copy->end_ns >= origin->time_ns)
			break;
	}
	if (best)
		stacks->read_to[origin->cpu] = best->next;
	return (struct live_stack){best, (const uint8_t *)(ring + 1)};
}

// So that a ring whose reader keeps up touches little of its memory, and of the program's caches.
static bool start_over(struct copy_ring *ring, uint32_t read_to)
{
	struct copy_ring idle = {.head = read_to};
	return __atomic_compare_exchange_n(&ring->writer_state, &idle.writer_state, 0, false, __ATOMIC_SEQ_CST,
	                                   __ATOMIC_SEQ_CST);
}

void live_stacks_release(struct live_stacks *stacks, uint64_t time_ns)
{
	ring_buffer__consume(stacks->doorbell);
	for (size_t cpu = 0; cpu < stacks->cpu_count; cpu++) {
		struct copy_ring *ring = ring_of(stacks, cpu);
		for (const struct stack_copy *copy;
		     (copy = copy_at(ring, stacks->read_to[cpu])) && copy->end_ns + MAX_SKEW_NS < time_ns;)
			stacks->read_to[cpu] = copy->next;
		if (stacks->read_to[cpu] > COPY_RESERVE * 2 && start_over(ring, stacks->read_to[cpu]))
			stacks->read_to[cpu] = 0;
		__atomic_store_n(&ring->tail, stacks->read_to[cpu], __ATOMIC_RELEASE);
		__atomic_store_n(&ring->awaits_urgent, false, __ATOMIC_RELEASE);
		__atomic_store_n(&ring->has_rung, false, __ATOMIC_RELEASE);
	}
}
