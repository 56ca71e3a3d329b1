// Samples on Windows without an administrator, by suspending each running thread for a moment.
//
// Windows tells only debuggers of new threads and processes, so both are looked for between ticks. Each
// target is put in a job without limits, which its descendants join by themselves.
#include "images.h"
#include "importing/importing.h"
#include "os/thread.h"
#include "threads.h"

enum {
	PROCESS_RIGHTS = PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | SYNCHRONIZE,
	MOST_PROCESSES = 4096, // in one job at one time
	SCAN_COST_RATIO = 10,  // scans get at most one part in this many of the time
};

static const uint64_t shortest_scan_interval_ns = 2 * NS_PER_MS;

struct target_process {
	struct images images; // with the handle and the id
	bool is_32_bit;
};

struct backend {
	const pc_recording *recording;
	struct sampler *sampler;
	struct thread_tools tools;
	VEC(struct target_process *) processes;
	VEC(HANDLE) jobs;
	uint64_t joined_count; // of the processes in jobs that were sampled
	uint64_t next_scan_ns;
	int original_priority;
};

static bool has_ended(HANDLE handle)
{
	return WaitForSingleObject(handle, 0) == WAIT_OBJECT_0;
}

static void scan_threads(struct backend *backend, struct target_process *process, enum pc_change change)
{
	AUTO_CLOSE HANDLE listed = NULL;
	for (HANDLE next; (next = thread_open_next(&backend->tools, process->images.process, listed));) {
		win32_close(&listed);
		listed = next;
		// An id is not used again while its handle is held.
		DWORD tid = GetThreadId(listed);
		HANDLE self = GetCurrentProcess(), kept;
		if (sampler_find_thread(backend->sampler, tid) || has_ended(listed) ||
		    !DuplicateHandle(self, listed, self, &kept, 0, FALSE, DUPLICATE_SAME_ACCESS))
			continue;
		struct target_thread *thread = NEW(struct target_thread);
		*thread = (struct target_thread){kept, process};
		sampler_add_thread(backend->sampler, change, process->images.pid, tid, thread,
		                   change == PC_CHANGE_NAME ? thread_cpu_ns(&backend->tools, kept) : 0);
	}
}

static bool is_sampled(const struct backend *backend, uint64_t pid)
{
	vec_each (process, &backend->processes)
		if ((*process)->images.pid == pid)
			return true;
	return false;
}

// Takes over the handle.
static void add_process(struct backend *backend, HANDLE handle, enum pc_change change)
{
	wchar_t wide[2048] = L"";
	DWORD length = COUNT_OF(wide);
	QueryFullProcessImageNameW(handle, 0, wide, &length);
	AUTO_FREE char *path = text_from_wide(wide);
	BOOL is_32_bit = FALSE;
	IsWow64Process(handle, &is_32_bit);
	struct target_process *process = NEW(struct target_process);
	*process = (struct target_process){{backend->recording->sink, handle, GetProcessId(handle)}, is_32_bit};
	vec_push(&backend->processes, process);
	sampler_add_process(backend->sampler, change, process->images.pid, *path ? text_file_name(path) : NULL,
	                    NULL);
	images_scan(&process->images);
	scan_threads(backend, process, change);
}

static void process_destroy(struct target_process *process)
{
	win32_close(&process->images.process);
	images_deinit(&process->images);
	free(process);
}

static void scan_job(struct backend *backend, HANDLE job)
{
	struct {
		DWORD assigned_count, count;
		ULONG_PTR pids[MOST_PROCESSES];
	} members; // JOBOBJECT_BASIC_PROCESS_ID_LIST
	if (!QueryInformationJobObject(job, JobObjectBasicProcessIdList, &members, sizeof members, NULL))
		return;
	for (size_t i = 0; i < members.count; i++) {
		if (is_sampled(backend, members.pids[i]))
			continue;
		HANDLE handle = OpenProcess(PROCESS_RIGHTS, FALSE, (DWORD)members.pids[i]);
		BOOL is_member = FALSE; // the id may have passed to a stranger by now
		if (handle && !has_ended(handle) && IsProcessInJob(handle, job, &is_member) && is_member) {
			add_process(backend, handle, PC_CHANGE_START);
			backend->joined_count++;
		} else {
			win32_close(&handle);
		}
	}
}

// Returns whether a process has ended.
static bool scan(struct backend *backend)
{
	uint64_t began_ns = clock_now_ns();
	size_t count = backend->processes.count, kept = 0;
	for (size_t i = 0; i < count; i++) {
		struct target_process *process = backend->processes.items[i];
		if (has_ended(process->images.process)) {
			sampler_remove_process(backend->sampler, process->images.pid);
			process_destroy(process);
		} else {
			scan_threads(backend, process, PC_CHANGE_START);
			backend->processes.items[kept++] = process;
		}
	}
	backend->processes.count = kept;
	// Before new processes are added, as that is a cost that does not come again.
	uint64_t cost_ns = clock_now_ns() - began_ns;
	vec_each (job, &backend->jobs)
		scan_job(backend, *job);
	backend->next_scan_ns =
		began_ns + MIN(MAX(cost_ns * SCAN_COST_RATIO, shortest_scan_interval_ns), 100 * NS_PER_MS);
	return kept < count;
}

static bool wait_and_scan(void *self, uint64_t timeout_ns)
{
	struct backend *backend = self;
	uint64_t end_ns = clock_now_ns() + timeout_ns;
	if (clock_now_ns() >= backend->next_scan_ns && scan(backend))
		return false;
	uint64_t now_ns = clock_now_ns(), until_ns = MIN(end_ns, backend->next_scan_ns);
	if (now_ns < until_ns)
		clock_sleep(until_ns - now_ns);
	return true;
}

static struct thread_status inspect(void *self, struct sampled_thread *thread, struct thread_status last)
{
	struct backend *backend = self;
	return thread_inspect(&backend->tools, thread->handle, last);
}

static void request_stack(void *self, struct sampled_thread *sampled, bool is_blocked)
{
	struct backend *backend = self;
	struct target_thread *thread = sampled->handle;
	if (SuspendThread(thread->handle) == (DWORD)-1)
		return;
	pc_walk walk;
	if (thread_read_registers(thread->handle, thread->process->is_32_bit, &walk))
		sampler_take_stack(backend->sampler, sampled, &walk, true);
	ResumeThread(thread->handle);
	thread->was_woken = is_blocked;
	AUTO_FREE char *name = thread_name_if_due(&backend->tools, thread);
	sampler_name_thread(backend->sampler, sampled, name);
}

static size_t read_memory(void *self, struct sampled_thread *sampled, uint64_t abs_addr, void *bytes,
                          size_t size)
{
	HANDLE process = ((struct target_thread *)sampled->handle)->process->images.process;
	// One unreadable page fails the whole read, and most stacks end within the range.
	MEMORY_BASIC_INFORMATION region;
	if (!VirtualQueryEx(process, (void *)abs_addr, &region, sizeof region) || region.State != MEM_COMMIT ||
	    (region.Protect & PAGE_GUARD)) // reading one would disarm it
		return 0;
	size = MIN(size, (uint64_t)region.BaseAddress + region.RegionSize - abs_addr);
	return ReadProcessMemory(process, (void *)abs_addr, bytes, size, NULL) ? size : 0;
}

static bool update_mappings(void *self, struct sampled_thread *sampled, const pc_frame *frames, size_t count,
                            bool is_stuck)
{
	return images_check(&((struct target_thread *)sampled->handle)->process->images, frames, count, is_stuck);
}

static void release_thread(void *self, struct sampled_thread *sampled)
{
	struct backend *backend = self;
	struct target_thread *thread = sampled->handle;
	win32_close(&thread->handle);
	free(thread);
	backend->next_scan_ns = 0; // it may have left a successor, and the sampler stops when it knows of none
}

static bool start(void *self, const pc_recording *recording, pc_error *error)
{
	static const struct sampler_system system = {wait_and_scan, inspect,         request_stack,
	                                             read_memory,   update_mappings, release_thread};
	struct backend *backend = self;
	if (recording->target == PC_TARGET_MACHINE)
		return fail(error, "it cannot sample the whole machine; name processes with -p");
	*backend = (struct backend){recording, .original_priority = GetThreadPriority(GetCurrentThread())};
	if (!thread_tools_init(&backend->tools, error))
		return false;
	backend->sampler =
		sampler_create(recording, &system, backend, "suspending threads, with no kernel stacks");
	if (backend->tools.ns_per_cycle <= 0) {
		sampler_distrust_clocks(backend->sampler);
		emit_note(recording->sink,
		          "this system counts a thread's CPU time only in steps of 10 ms or more, so "
		          "there are fewer samples, and a short burst may be charged to the wait after it");
	}
	// A thread is suspended for as long as this one waits for a CPU.
	SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
	return true;
}

static void follow_children(struct backend *backend, DWORD pid)
{
	AUTO_CLOSE HANDLE process = OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, FALSE, pid);
	HANDLE job = process ? CreateJobObjectW(NULL, NULL) : NULL; // whose success clears the last error
	// Without this, a program that asks to start a child outside any job would be refused.
	JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
	                                                   JOB_OBJECT_LIMIT_BREAKAWAY_OK};
	if (job && SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits) &&
	    AssignProcessToJobObject(job, process)) {
		vec_push(&backend->jobs, job);
		backend->joined_count++;
		return;
	}
	emit_note(backend->recording->sink,
	          "the children of process %lu are not sampled: %s; run as an administrator", pid,
	          win32_message(GetLastError()).text);
	win32_close(&job);
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	struct backend *backend = self;
	if (pid == GetCurrentProcessId())
		return fail(error, "process %" PRIu64 " is profcore itself", pid);
	if (is_sampled(backend, pid))
		return true;
	HANDLE handle = pid <= UINT32_MAX ? OpenProcess(PROCESS_RIGHTS, FALSE, (DWORD)pid) : NULL;
	if (!handle && pid <= UINT32_MAX && GetLastError() == ERROR_ACCESS_DENIED)
		return fail(error,
		            "process %" PRIu64 " is elevated, protected or another user's; run as an administrator",
		            pid);
	if (!handle || has_ended(handle)) {
		win32_close(&handle);
		return fail(error, "there is no process %" PRIu64 "; tasklist shows the ids", pid);
	}
	follow_children(backend, (DWORD)pid);
	add_process(backend, handle,
	            backend->recording->target == PC_TARGET_LAUNCH ? PC_CHANGE_START : PC_CHANGE_NAME);
	return true;
}

static uint32_t poll(void *self, uint64_t timeout_ns, pc_error *error)
{
	struct backend *backend = self;
	return sampler_poll(backend->sampler, timeout_ns);
}

static void set_paused(void *self, bool is_paused)
{
	struct backend *backend = self;
	sampler_set_paused(backend->sampler, is_paused);
}

static void stop(void *self)
{
	struct backend *backend = self;
	sampler_destroy(backend->sampler);
	uint64_t member_count = 0;
	vec_each (job, &backend->jobs) {
		JOBOBJECT_BASIC_ACCOUNTING_INFORMATION totals;
		if (QueryInformationJobObject(*job, JobObjectBasicAccountingInformation, &totals, sizeof totals,
		                              NULL))
			member_count += totals.TotalProcesses;
		win32_close(job);
	}
	if (member_count > backend->joined_count)
		emit_note(backend->recording->sink,
		          "%" PRIu64 " child processes were too brief, or could not be opened, and have no samples; "
		          "run as an administrator",
		          member_count - backend->joined_count);
	vec_each (process, &backend->processes)
		process_destroy(*process);
	vec_deinit(&backend->processes);
	vec_deinit(&backend->jobs);
	SetThreadPriority(GetCurrentThread(), backend->original_priority);
}

static void examine_machine(void *self, pc_finding_fn *report, void *context)
{
	struct thread_tools tools;
	pc_error error;
	if (!thread_tools_init(&tools, &error))
		report(context, PC_VERDICT_MISSING, error.message, NULL);
	else if (tools.ns_per_cycle <= 0)
		report(context, PC_VERDICT_LIMITED, "your own programs can be sampled, but at no more than 100 Hz",
		       NULL);
	else
		report(context, PC_VERDICT_GOOD, "your own programs can be sampled, without kernel stacks", NULL);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	*self = NEW(struct backend);
	return true;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_backend backend = {sizeof backend, 0, start, attach, poll, set_paused, stop};
	static const pc_doctor doctor = {.size = sizeof doctor, .examine_machine = examine_machine};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {PC_PLUGIN_INIT,
	                                 .name = "backend-windows",
	                                 .summary = "Samples by suspending threads; needs no administrator",
	                                 .interfaces = interfaces,
	                                 .flags = PC_PLUGIN_DEFAULT,
	                                 .priority = 50,
	                                 .create = create,
	                                 .destroy = free};
	return &plugin;
}
