#include "permission.h"

#include "linux/proc.h"
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// Yama's levels.
enum {
	SCOPE_ANY,
	SCOPE_CHILDREN,
	SCOPE_ADMINISTRATOR,
	SCOPE_NONE
};

static const char allow_in_container[] = "in a container, allow it with --cap-add SYS_PTRACE";

static int64_t ptrace_scope(void)
{
	int64_t scope = SCOPE_ANY;
	proc_read_number("/proc/sys/kernel/yama/ptrace_scope", &scope);
	return scope;
}

void explain_refusal(uint64_t pid, int reason, pc_error *error)
{
	uint64_t tracer = 0, owner = geteuid();
	proc_status_number((uint32_t)pid, "TracerPid", 10, &tracer);
	proc_status_number((uint32_t)pid, "Uid", 10, &owner);
	char state = proc_thread_state((uint32_t)pid, (uint32_t)pid);
	if (reason == ESRCH || !state || state == 'Z')
		error_set(error, "there is no such process, or it has ended; check the pid with ps");
	else if (tracer)
		error_set(error, "process %" PRIu64 " is tracing it already; detach that debugger first", tracer);
	else if (geteuid() != 0 && owner != geteuid())
		error_set(error, "it belongs to another user; run profcore as that user, or with sudo");
	else if (ptrace_scope() != SCOPE_ANY && (geteuid() != 0 || ptrace_scope() == SCOPE_NONE))
		error_set(error,
		          "kernel.yama.ptrace_scope forbids it; run profcore with sudo, or let it start the program");
	else
		error_set(error, "ptrace was refused (%s); %s", strerror(reason), allow_in_container);
	error_prefix(error, "cannot attach to process %" PRIu64, pid);
}

void note_lost_privilege(pc_sink *sink, uint32_t pid)
{
	AUTO_FREE char *path = text_format("/proc/%u/exe", pid);
	struct stat file;
	if (geteuid() == 0 || stat(path, &file) != 0)
		return;
	if (!((file.st_mode & S_ISUID) && file.st_uid != geteuid()) &&
	    !((file.st_mode & S_ISGID) && file.st_gid != getegid()))
		return;
	SCOPED(buffer) name = {0};
	proc_thread_name(pid, pid, &name);
	AUTO_FREE char *text = text_format(
		"%s ran without its setuid or setgid rights, as any traced program does; run profcore with sudo",
		buffer_text(&name));
	sink->emit(sink, &(pc_note_event){PC_EVENT(pc_note_event, PC_EVENT_NOTE, 0), text}.header);
}

static bool can_trace_child(void)
{
	pid_t child = fork();
	if (child == 0)
		_exit(pause());
	if (child < 0)
		return false;
	bool is_traced = ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0;
	kill(child, SIGKILL);
	waitpid(child, NULL, __WALL);
	return is_traced;
}

void examine_permission(void *self, pc_finding_fn *report, void *context)
{
	static const char lower_scope[] = "sudo sysctl kernel.yama.ptrace_scope=0";
	if (!can_trace_child())
		report(context, PC_VERDICT_MISSING,
		       "ptrace is forbidden; where perf events are too, only a launched program can be sampled",
		       ptrace_scope() >= SCOPE_ADMINISTRATOR ? lower_scope : allow_in_container);
	else if (ptrace_scope() != SCOPE_ANY && geteuid() != 0)
		report(context, PC_VERDICT_LIMITED, "ptrace can sample programs that profcore starts, but not attach",
		       lower_scope);
	else
		report(context, PC_VERDICT_GOOD,
		       "ptrace can start programs and attach to them where perf events are forbidden", NULL);
}
