#include "tracee/repair.h"

#include "linux/proc.h"
#include "os/thread.h"
#include "tracee/calls.h"
#include <errno.h>
#include <signal.h>

// The kernel's own codes for "restart this call", which a tracer sees and a program never does.
enum {
	FIRST_RESTART_CODE = 512,
	LAST_RESTART_CODE = 516
};
// A timeout may begin again this late, which is within what the scheduler adds anyway.
static const uint64_t timeout_slack_ns = NS_PER_MS;

static void begin(struct repair *repair, const struct call *call, uint64_t began_ns)
{
	*repair = (struct repair){.call = *call, .began_ns = began_ns, .is_cut_expected = true};
}

static void finish(struct repair *repair, pid_t tid, struct user_regs_struct *registers)
{
	cpu_return_from_call(registers, &repair->call, repair->stage == REPAIR_REWOUND);
	cpu_write(tid, registers);
	repair->stage = REPAIR_NONE;
	repair->deadline_ns = 0;
}

// If so, the call has the result that it would have had.
static bool has_timed_out(struct repair *repair, pid_t tid)
{
	uint64_t now_ns = clock_now_ns();
	struct call_timeout timeout;
	if (now_ns - repair->began_ns < timeout_slack_ns || !call_read_timeout(tid, &repair->call, &timeout))
		return false;
	repair->deadline_ns = repair->began_ns + timeout.length_ns;
	if (now_ns >= repair->deadline_ns && repair->call.result == -EINTR)
		repair->call.result = timeout.result;
	return now_ns >= repair->deadline_ns;
}

// For a thread that is just back from the call or from a piece of it. False if nothing is left to do.
static bool go_on(struct repair *repair, pid_t tid, struct user_regs_struct *registers)
{
	struct call rest;
	if (!call_find_rest(tid, &repair->call, &rest))
		return false;
	if (has_timed_out(repair, tid)) {
		finish(repair, tid, registers);
	} else {
		cpu_rewind_to_call(registers, &rest);
		cpu_write(tid, registers);
		repair->stage = REPAIR_REWOUND;
	}
	return true;
}

void repair_abandon(struct repair *repair, pid_t tid, struct user_regs_struct *registers)
{
	if (repair->stage != REPAIR_NONE)
		finish(repair, tid, registers);
}

bool repair_needs_tracer(const struct repair *repair)
{
	return repair->stage != REPAIR_NONE && repair->call.result > 0;
}

static void repair_cut(struct repair *repair, pid_t tid, struct user_regs_struct *registers,
                       uint64_t began_ns)
{
	struct call call;
	repair->is_cut_expected = true;
	if (!cpu_must_watch_calls && repair->stage == REPAIR_NONE && cpu_get_call(registers, &call)) {
		begin(repair, &call, began_ns);
		go_on(repair, tid, registers);
	}
}

// Only running threads are stopped, so a wait has just begun.
void repair_at_our_stop(struct repair *repair, pid_t tid, struct user_regs_struct *registers)
{
	repair_cut(repair, tid, registers, clock_now_ns());
}

static void end_piece(struct repair *repair, pid_t tid, struct user_regs_struct *registers, int64_t result,
                      bool was_interrupted)
{
	bool is_restart = result <= -FIRST_RESTART_CODE && result >= -LAST_RESTART_CODE;
	if (is_restart && repair->call.result == -EINTR) {
		// It is the program's very call, and the kernel sees to it.
		*repair = (struct repair){0};
		return;
	}
	// A signal's own stop comes only after this one. So a piece that seems cut for no reason gets one more
	// try, and then its result stands.
	bool seems_cut = is_restart || call_made_no_progress(&repair->call, result);
	bool may_go_on = result > 0 || (seems_cut && (was_interrupted || repair->is_cut_expected));
	repair->is_cut_expected = was_interrupted || result > 0;
	call_add_result(&repair->call, result);
	if (!may_go_on || !go_on(repair, tid, registers))
		finish(repair, tid, registers);
}

void repair_at_call_stop(struct repair *repair, pid_t tid, struct user_regs_struct *registers,
                         bool was_interrupted)
{
	struct call seen;
	cpu_get_call(registers, &seen);
	if (cpu_is_entering_call(registers)) {
		if (repair->stage == REPAIR_NONE)
			begin(repair, &seen, clock_now_ns());
		else
			repair->stage = REPAIR_IN_PIECE;
		repair->was_interrupted_on_entry = was_interrupted;
		return;
	}
	// An interruption that came just before the call began has cut it too.
	was_interrupted |= repair->was_interrupted_on_entry;
	if (repair->stage != REPAIR_NONE) {
		end_piece(repair, tid, registers, seen.result, was_interrupted);
	} else if (seen.number == repair->call.number && (was_interrupted || seen.result == -EINTR)) {
		repair->call.result = seen.result;
		go_on(repair, tid, registers);
	}
}

// The kernel drops such a signal at once, but wakes a traced thread for it.
static bool is_ignored(pid_t tid, int signal_number)
{
	uint64_t ignored, caught, bit = UINT64_C(1) << (signal_number - 1);
	bool is_harmless = signal_number == SIGCHLD || signal_number == SIGWINCH || signal_number == SIGURG ||
	                   signal_number == SIGCONT;
	return proc_status_number((uint32_t)tid, "SigIgn", 16, &ignored) &&
	       proc_status_number((uint32_t)tid, "SigCgt", 16, &caught) &&
	       ((ignored & bit) || (is_harmless && !(caught & bit)));
}

void repair_at_signal(struct repair *repair, pid_t tid, struct user_regs_struct *registers, int signal_number)
{
	struct call call, rest;
	bool was_cut = repair->stage != REPAIR_NONE || (!cpu_must_watch_calls && cpu_get_call(registers, &call) &&
	                                                call_find_rest(tid, &call, &rest));
	if (was_cut && is_ignored(tid, signal_number))
		repair_cut(repair, tid, registers,
		           repair->asleep_since_ns ? repair->asleep_since_ns : clock_now_ns());
	else
		repair_abandon(repair, tid, registers);
	repair->asleep_since_ns = 0;
}
