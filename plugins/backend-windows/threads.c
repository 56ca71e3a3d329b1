#include "threads.h"

#include "os/thread.h"

enum {
	THREAD_RIGHTS = THREAD_QUERY_INFORMATION | THREAD_GET_CONTEXT | THREAD_SUSPEND_RESUME | SYNCHRONIZE,
	QUERY_SYSTEM_THREAD_INFORMATION = 40,
};

// KTHREAD_STATE
enum {
	STATE_RUNNING = 2,
	STATE_WAITING = 5,
	STATE_UNKNOWN = 256,
};

// SYSTEM_THREAD_INFORMATION, whose fields winternl.h leaves partly unnamed.
struct scheduling {
	LARGE_INTEGER kernel_time, user_time, create_time;
	ULONG wait_time;
	void *start_address;
	HANDLE pid, tid;
	LONG priority, base_priority;
	ULONG context_switches, state, wait_reason;
};

// What a sleeping thread may spend on being suspended and resumed.
static const uint64_t cost_of_waking_ns = 100 * NS_PER_US;

// Windows counts a thread's cycles on the time stamp counter, whose rate is fixed but is told nowhere.
static double measure_cycle(void)
{
	enum {
		ATTEMPTS = 16
	};
	uint64_t time_ns[2], cycles[2];
	for (size_t end = 0; end < 2; end++) {
		clock_sleep(end ? 2 * NS_PER_MS : 0);
		// The quickest attempt is one that nothing interrupted.
		uint64_t quickest = UINT64_MAX;
		for (size_t i = 0; i < ATTEMPTS; i++) {
			uint64_t before = __builtin_ia32_rdtsc(), now_ns = clock_now_ns(), after = __builtin_ia32_rdtsc();
			if (i == 0 || after - before < quickest) {
				quickest = after - before;
				time_ns[end] = now_ns;
				cycles[end] = before;
			}
		}
	}
	return cycles[1] > cycles[0] ? (double)(time_ns[1] - time_ns[0]) / (double)(cycles[1] - cycles[0]) : 0;
}

bool thread_tools_init(struct thread_tools *tools, pc_error *error)
{
	// The documented way to list a process's threads lists the whole machine's, and takes milliseconds.
	*tools = (struct thread_tools){(void *)win32_function(L"ntdll.dll", "NtGetNextThread"),
	                               (void *)win32_function(L"ntdll.dll", "NtQueryInformationThread"),
	                               (void *)win32_function(L"kernelbase.dll", "GetThreadDescription")};
	ULONG64 cycles = 0;
	if (QueryThreadCycleTime(GetCurrentThread(), &cycles) && cycles)
		tools->ns_per_cycle = measure_cycle();
	return (tools->next_thread && tools->query) || fail(error, "this system cannot list a process's threads");
}

HANDLE thread_open_next(const struct thread_tools *tools, HANDLE process, HANDLE after)
{
	HANDLE next;
	return tools->next_thread(process, after, THREAD_RIGHTS, 0, 0, &next) == 0 ? next : NULL;
}

uint64_t thread_cpu_ns(const struct thread_tools *tools, HANDLE thread)
{
	ULONG64 cycles;
	if (tools->ns_per_cycle > 0)
		return QueryThreadCycleTime(thread, &cycles) ? (uint64_t)((double)cycles * tools->ns_per_cycle) : 0;
	// This clock advances only with the scheduler's tick.
	FILETIME unused, kernel, user;
	if (!GetThreadTimes(thread, &unused, &unused, &kernel, &user))
		return 0;
	return (filetime_ticks(kernel) + filetime_ticks(user)) * 100;
}

static ULONG state_of(const struct thread_tools *tools, HANDLE thread)
{
	struct scheduling answer;
	return tools->query(thread, QUERY_SYSTEM_THREAD_INFORMATION, &answer, sizeof answer, NULL) == 0
	           ? answer.state
	           : STATE_UNKNOWN;
}

struct thread_status thread_inspect(const struct thread_tools *tools, struct target_thread *thread,
                                    struct thread_status last)
{
	bool has_ended = WaitForSingleObject(thread->handle, 0) == WAIT_OBJECT_0;
	ULONG state = has_ended ? STATE_WAITING : state_of(tools, thread->handle);
	uint64_t total_ns = thread_cpu_ns(tools, thread->handle);
	uint64_t ran_ns = total_ns - MIN(total_ns, last.cpu_ns + thread->uncounted_ns);
	// Or a sleeping thread would seem to have moved each time that its stack was taken.
	if (thread->was_woken && state == STATE_WAITING && ran_ns < cost_of_waking_ns) {
		thread->uncounted_ns += ran_ns;
		ran_ns = 0;
	}
	thread->was_woken = false;
	struct thread_status now = {THREAD_BLOCKED, last.cpu_ns + ran_ns};
	if (has_ended && !ran_ns) // only once its last CPU time has been told
		now.activity = THREAD_GONE;
	else if (state == STATE_RUNNING || (state != STATE_WAITING && ran_ns))
		now.activity = THREAD_RUNNING;
	else if (state != STATE_WAITING && state != STATE_UNKNOWN)
		now.activity = THREAD_PREEMPTED;
	return now;
}

static void set_registers(pc_walk *walk, enum pc_arch arch, uint64_t pc, const uint64_t *registers,
                          size_t count)
{
	*walk = (pc_walk){sizeof *walk, arch, .pc = pc, .known = (UINT64_C(1) << count) - 1};
	memcpy(walk->registers, registers, count * sizeof *registers);
}

bool thread_read_registers(HANDLE thread, bool is_32_bit, pc_walk *walk)
{
	if (is_32_bit) {
		WOW64_CONTEXT c = {.ContextFlags = WOW64_CONTEXT_CONTROL | WOW64_CONTEXT_INTEGER};
		if (!Wow64GetThreadContext(thread, &c))
			return false;
		const uint64_t registers[] = {c.Eax, c.Ecx, c.Edx, c.Ebx, c.Esp, c.Ebp, c.Esi, c.Edi};
		set_registers(walk, PC_ARCH_X86, c.Eip, registers, COUNT_OF(registers));
		return true;
	}
	CONTEXT c = {.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER};
	if (!GetThreadContext(thread, &c))
		return false;
	const uint64_t registers[] = {c.Rax, c.Rdx, c.Rcx, c.Rbx, c.Rsi, c.Rdi, c.Rbp, c.Rsp,
	                              c.R8,  c.R9,  c.R10, c.R11, c.R12, c.R13, c.R14, c.R15};
	set_registers(walk, PC_ARCH_X86_64, c.Rip, registers, COUNT_OF(registers));
	return true;
}

char *thread_name_if_due(const struct thread_tools *tools, struct target_thread *thread)
{
	uint64_t now_ns = clock_now_ns();
	if (!tools->get_name || now_ns < thread->name_due_ns)
		return NULL;
	// Most threads are named as they begin.
	thread->name_interval_ns = MIN(2 * thread->name_interval_ns + NS_PER_MS, NS_PER_SECOND / 4);
	thread->name_due_ns = now_ns + thread->name_interval_ns;
	wchar_t *wide;
	if (FAILED(tools->get_name(thread->handle, &wide)))
		return NULL;
	char *name = *wide ? text_from_wide(wide) : NULL;
	LocalFree(wide);
	return name;
}
