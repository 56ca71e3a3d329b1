#include "rings.h"

#include "linux/proc.h"
#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	MAX_RECORD_SIZE = 1 << 16,
	TASK_RING_SIZE = 256 * 1024,
	FREE_RING_SIZE = 512 * 1024, // what any user may lock for each CPU, by default
};

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

// Gives errno. The reader wakes once `wake_size` bytes wait.
static int ring_init(struct ring *ring, const struct plan *plan, int cpu, size_t size, size_t wake_size)
{
	struct perf_event_attr attr = quiet_attr();
	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)wake_size;
	int descriptor = event_open(&attr, plan->opens_cpus ? -1 : 0, cpu, 0);
	if (descriptor < 0)
		return errno;
	uint8_t *memory = mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	if (memory == MAP_FAILED) {
		close(descriptor);
		return ENOMEM;
	}
	*ring = (struct ring){descriptor, (void *)memory, memory + page_size(), size};
	return 0;
}

static void ring_deinit(struct ring *ring)
{
	if (!ring->size)
		return;
	munmap(ring->control, page_size() + ring->size);
	close(ring->descriptor);
	free(ring->joined);
}

void rings_deinit(struct rings *rings)
{
	vec_each (cpu, &rings->cpus) {
		ring_deinit(&cpu->samples);
		ring_deinit(&cpu->tasks);
	}
	vec_deinit(&rings->cpus);
	vec_deinit(&rings->records);
}

// Saves trying sizes that cannot fit, which the kernel would first allocate for several CPUs.
static uint64_t lockable_size(const struct plan *plan)
{
	int64_t free_kb = 0;
	struct rlimit limit;
	if (proc_has_capability(CAP_IPC_LOCK) || perf_event_paranoid() < 0 ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
	    !proc_read_number("/proc/sys/kernel/perf_event_mlock_kb", &free_kb))
		return UINT64_MAX;
	return (uint64_t)free_kb * 1024 + limit.rlim_cur / plan->cpus.count;
}

static int try_sizes(struct rings *rings, const struct plan *plan, size_t sample_size, size_t task_size)
{
	int reason = 0;
	vec_resize(&rings->cpus, plan->cpus.count);
	for (size_t i = 0; i < plan->cpus.count && !reason; i++) {
		struct cpu_rings *cpu = &rings->cpus.items[i];
		cpu->cpu = plan->cpus.items[i];
		reason = ring_init(&cpu->samples, plan, cpu->cpu, sample_size, sample_size / 4);
		if (!reason && task_size)
			reason =
				ring_init(&cpu->tasks, plan, cpu->cpu, task_size, plan->follows_family ? task_size / 4 : 1);
	}
	if (reason)
		rings_deinit(rings);
	return reason;
}

bool rings_init(struct rings *rings, const struct plan *plan, size_t wanted_size, pc_error *error)
{
	int reason = ENOMEM;
	uint64_t lockable = lockable_size(plan);
	for (size_t size = wanted_size; reason == ENOMEM && size >= page_size(); size /= 2) {
		size_t task_size = MAX(MIN(size / 2, TASK_RING_SIZE), page_size());
		if (size + task_size < lockable)
			reason = try_sizes(rings, plan, size, task_size);
		if (reason == ENOMEM && size <= FREE_RING_SIZE)
			reason = try_sizes(rings, plan, size, 0);
	}
	if (reason == ENOMEM)
		return fail(error, "no memory can be locked for perf's buffers, which this user's other recordings "
		                   "share; raise ulimit -l or kernel.perf_event_mlock_kb");
	if (reason)
		explain_refusal(reason, error);
	return !reason;
}

const struct ring *rings_for_role(const struct cpu_rings *rings, enum role role)
{
	return role == ROLE_TASKS && rings->tasks.size ? &rings->tasks : &rings->samples;
}

static struct span next_record(struct ring *ring)
{
	size_t offset = ring->read_to & (ring->size - 1), before_end = ring->size - offset;
	struct perf_event_header header;
	memcpy(&header, ring->data + offset, sizeof header);
	if (header.size <= before_end)
		return (struct span){ring->data + offset, header.size};
	if (!ring->joined)
		ring->joined = mem_resize(NULL, MAX_RECORD_SIZE, 1);
	memcpy(ring->joined, ring->data + offset, before_end);
	memcpy(ring->joined + before_end, ring->data, header.size - before_end);
	return (struct span){ring->joined, header.size};
}

static void gather(struct rings *rings, struct ring *ring, int cpu, const struct perfrec_attr *layout,
                   uint64_t time_ns)
{
	if (!ring->size)
		return;
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	bool is_full = head - ring->read_to + MIN(MAX_RECORD_SIZE, ring->size / 2) > ring->size;
	while (ring->read_to < head) {
		struct span bytes = next_record(ring);
		struct cursor cursor = cursor_of(bytes);
		struct perfrec record;
		struct ring_record entry = {
			.bytes = bytes.data, .size = (uint32_t)bytes.size, .order = (uint32_t)rings->records.count};
		if (!perfrec_next(&cursor, &record)) {
			ring->read_to = head;
			return;
		}
		perfrec_read_origin(&record, layout, &entry.origin);
		if (entry.origin.time_ns > time_ns)
			return;
		entry.origin.cpu = (uint32_t)cpu;
		ring->read_to += bytes.size;
		entry.ends_full_ring = is_full && ring->read_to == head;
		vec_push(&rings->records, entry);
	}
}

static int compare_records(const void *left, const void *right)
{
	const struct ring_record *a = left, *b = right;
	return a->origin.time_ns != b->origin.time_ns ? COMPARE(a->origin.time_ns, b->origin.time_ns)
	                                              : COMPARE(a->order, b->order);
}

void rings_gather(struct rings *rings, const struct perfrec_attr *layout, uint64_t time_ns)
{
	rings->records.count = 0;
	vec_each (cpu, &rings->cpus) {
		gather(rings, &cpu->tasks, cpu->cpu, layout, time_ns);
		gather(rings, &cpu->samples, cpu->cpu, layout, time_ns);
	}
	vec_sort(&rings->records, compare_records);
}

static void release(struct ring *ring)
{
	if (ring->size)
		__atomic_store_n(&ring->control->data_tail, ring->read_to, __ATOMIC_RELEASE);
}

void rings_release(struct rings *rings)
{
	vec_each (cpu, &rings->cpus) {
		release(&cpu->tasks);
		release(&cpu->samples);
	}
}
