#include "live_stack.h"

#include "kernel_types.h"
#include "linux/proc.h"
#include "os/thread.h"
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	FEW_CPUS = 8,
	MIN_RING_SIZE = 1 << 20,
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
	size_t cpu_count, stride;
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
	if (kernel_types_init(&types) && kernel_types_offset(&types, "task_struct", "mm", &settings->task_mm) &&
	    kernel_types_offset(&types, "task_struct", THREAD_POINTER, &settings->task_thread_pointer) &&
	    kernel_types_offset(&types, "task_struct", "sas_ss_sp", &settings->task_signal_stack) &&
	    kernel_types_offset(&types, "task_struct", "sas_ss_size", &settings->task_signal_stack_size) &&
	    kernel_types_offset(&types, "mm_struct", "start_stack", &settings->mm_start_stack))
		return true;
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

static bool load(struct live_stacks *stacks, const struct copy_settings *settings)
{
	errno = -stacks->rings;
	if (stacks->rings < 0)
		return false;
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "profcore");
	size_t size = (uintptr_t)live_stack_object_end - (uintptr_t)live_stack_object;
	stacks->object = bpf_object__open_mem(live_stack_object, size, &options);
	if (!stacks->object)
		return false;
	struct bpf_map *rings = bpf_object__find_map_by_name(stacks->object, "rings");
	struct bpf_map *doorbell = bpf_object__find_map_by_name(stacks->object, "doorbell");
	struct bpf_map *constants = bpf_object__find_map_by_name(stacks->object, ".rodata");
	if (!constants || bpf_map__set_initial_value(constants, settings, sizeof *settings) ||
	    bpf_map__reuse_fd(rings, stacks->rings) ||
	    bpf_map__set_max_entries(doorbell, (uint32_t)sysconf(_SC_PAGESIZE)) ||
	    bpf_object__load(stacks->object))
		return false;
	size = stacks->cpu_count * stacks->stride;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, stacks->rings, 0);
	if (memory == MAP_FAILED)
		return false;
	madvise(memory, size, MADV_DONTFORK);
	stacks->memory = memory;
	stacks->doorbell = ring_buffer__new(bpf_map__fd(doorbell), ignore_ring, NULL, NULL);
	return stacks->doorbell;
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

struct live_stacks *live_stacks_create(uint64_t limit, pc_error *error)
{
	struct copy_settings settings = {.limit = (uint32_t)ALIGN_UP(limit, COPY_PAGE_SIZE)};
	if (!has_capabilities()) {
		error_set(error, "BPF needs root, or CAP_BPF and CAP_PERFMON");
		return NULL;
	}
	libbpf_set_print(NULL);
	struct live_stacks *stacks = NEW(struct live_stacks);
	stacks->rings = -1;
	stacks->cpu_count = cpu_limit();
	stacks->stride = MAX(settings.limit * (stacks->cpu_count <= FEW_CPUS ? 3 : 2), MIN_RING_SIZE);
	stacks->read_to = NEW_ARRAY(uint32_t, stacks->cpu_count);
	settings.ring_size = (uint32_t)(stacks->stride - sizeof(struct copy_ring));
	if (prepare(stacks, &settings, error) &&
	    (load(stacks, &settings) ||
	     fail(error, "the kernel refused the BPF program (%s); it needs Linux 5.18 or later, not locked down",
	          strerror(errno))))
		return stacks;
	live_stacks_destroy(stacks);
	return NULL;
}

void live_stacks_destroy(struct live_stacks *stacks)
{
	if (!stacks)
		return;
	ring_buffer__free(stacks->doorbell);
	if (stacks->memory)
		munmap(stacks->memory, stacks->cpu_count * stacks->stride);
	bpf_object__close(stacks->object);
	if (stacks->rings >= 0)
		close(stacks->rings);
	free(stacks->read_to);
	free(stacks);
}

int live_stacks_program(const struct live_stacks *stacks)
{
	return bpf_program__fd(bpf_object__next_program(stacks->object, NULL));
}

int live_stacks_doorbell(const struct live_stacks *stacks)
{
	return bpf_object__find_map_fd_by_name(stacks->object, "doorbell");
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

void live_stacks_release(struct live_stacks *stacks, uint64_t time_ns)
{
	for (size_t cpu = 0; cpu < stacks->cpu_count; cpu++) {
		struct copy_ring *ring = ring_of(stacks, cpu);
		for (const struct stack_copy *copy;
		     (copy = copy_at(ring, stacks->read_to[cpu])) && copy->end_ns + MAX_SKEW_NS < time_ns;)
			stacks->read_to[cpu] = copy->next;
		__atomic_store_n(&ring->tail, stacks->read_to[cpu], __ATOMIC_RELEASE);
	}
	ring_buffer__consume(stacks->doorbell);
}
