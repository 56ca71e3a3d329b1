#include "session.h"

#include "backends.h"
#include "deliver/listeners.h"
#include "os/system.h"

static const uint64_t poll_ns = 100 * NS_PER_MS;
// How long a program that was told to end may take before profcore goes on without it.
static const uint64_t grace_ns = 2 * NS_PER_SECOND;

// The backend and each source get one.
struct shown_recording {
	pc_recording recording;
	struct session *session;
};

static struct session *session_of(const pc_recording *recording)
{
	return CONTAINER_OF(recording, struct shown_recording, recording)->session;
}

static const char *get_variable(const pc_recording *recording, const char *name)
{
	return launcher_get_variable(session_of(recording)->launcher, name);
}

static void set_variable(const pc_recording *recording, const char *name, const char *value)
{
	launcher_set_variable(session_of(recording)->launcher, name, value);
}

static void set_paused(const pc_recording *recording, uint64_t time_ns, bool is_paused)
{
	pauses_request(&session_of(recording)->drain->timeline->pauses, time_ns, is_paused);
}

static void reaped(const pc_recording *recording, uint64_t pid, int32_t exit_status)
{
	struct launcher *launcher = session_of(recording)->launcher;
	if (launcher->is_running && launcher->child.pid == pid) {
		launcher->child.has_ended = true;
		launcher->child.exit_status = exit_status;
	}
}

static void emit(struct session *session, const pc_event *event)
{
	session->sink->table.emit(&session->sink->table, event);
}

static void emit_metadata(struct session *session, const char *key, char *owned_value)
{
	if (owned_value)
		emit(
			session,
			&(pc_metadata_event){PC_EVENT(pc_metadata_event, PC_EVENT_METADATA, 0), key, owned_value}.header);
	free(owned_value);
}

static void announce(struct session *session)
{
	const struct launcher *launcher = session->launcher;
	uint64_t delay_ns = session->plan->delay_ns, duration_ns = session->plan->duration_ns;
	session->start_ns = clock_now_ns() + delay_ns;
	session->end_ns = duration_ns ? session->start_ns + duration_ns : UINT64_MAX;
	pc_run_event run = {
		PC_EVENT(pc_run_event, PC_EVENT_RUN, session->start_ns),
		.unix_time_ns = clock_unix_ns() + delay_ns,
		.title = launcher->program                                 ? text_file_name(launcher->program)
	             : session->recording->target == PC_TARGET_MACHINE ? "all processes"
	                                                               : NULL,
	};
	emit(session, &run.header);
	if (session->plan->starts_paused)
		set_paused(session->recording, 0, true);
}

// Before the backend starts, so that it can replace any of these.
static void describe(struct session *session)
{
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0),
	                    .interval_ns = NS_PER_SECOND / session->recording->rate_hz};
	emit(session, &run.header);
	emit_metadata(session, PC_META_COMMAND,
	              session->launcher->program ? launcher_describe(session->launcher) : NULL);
	emit_metadata(session, PC_META_OS, system_description());
	emit_metadata(session, PC_META_CPU_COUNT, text_format("%u", thread_cpu_count()));
}

static bool attach(struct session *session, uint64_t pid, pc_error *error)
{
	error_set(error, "%s could not attach, and gave no reason", session->backend->section->name);
	return session->backend->call->backend.attach(session->backend->self, pid, error) &&
	       sources_attach(&session->sources, pid, error);
}

static bool launch_held(struct session *session, pc_error *error)
{
	struct launcher *launcher = session->launcher;
	launcher->exit_status = PC_EXIT_FAILURE;
	session->runs_left--;
	if (!launcher_create(launcher, error))
		return false;
	if (attach(session, launcher->child.pid, error))
		return true;
	launcher_abandon(launcher);
	return false;
}

static bool attach_all(struct session *session, pc_error *error)
{
	if (session->recording->target == PC_TARGET_LAUNCH)
		return launch_held(session, error);
	// Those that were found by name or as children may have ended, or be another user's.
	bool has_any = session->recording->target == PC_TARGET_MACHINE;
	for (size_t i = 0; i < session->targets->pids.count; i++) {
		if (attach(session, session->targets->pids.items[i], error))
			has_any = true;
		else if (i < session->targets->numbered_count)
			return false;
		else
			sink_note(session->sink, "a process was left out: %s", error->message);
	}
	return has_any;
}

// The backend rests during the delay, and while paused from outside. A program that pauses itself
// expects the very next moment after its resume to count, so for that it goes on.
static void follow_pauses(struct session *session, uint64_t now_ns)
{
	struct requests requests = requests_get();
	bool has_changed = requests.pause_count != session->pause_count;
	session->pause_count = requests.pause_count;
	if (has_changed)
		set_paused(session->recording, now_ns, requests.paused);
	bool rests = requests.paused || now_ns + poll_ns < session->start_ns;
	const pc_backend *backend = &session->backend->call->backend;
	if (rests != session->is_backend_paused && backend->set_paused)
		backend->set_paused(session->backend->self, rests);
	session->is_backend_paused = rests;
	if (has_changed)
		log_line(session->log, PC_LOG_INFO, requests.paused ? "paused; SIGUSR2 resumes" : "resumed");
}

// A launched program decides for itself what a signal means, and its way out belongs in the profile.
// It gets until a second Ctrl+C for that, or a moment after any other signal.
static bool is_told_to_stop(struct session *session, uint64_t now_ns)
{
	if (!launcher_pass_signals(session->launcher))
		return false;
	struct requests requests = requests_get();
	session->runs_left = 0;
	if (!requests.from_terminal)
		session->end_ns = MIN(session->end_ns, now_ns + grace_ns);
	return !session->launcher->is_running || requests.stop_count > 1;
}

enum step {
	STEP_GO_ON,
	STEP_STOP,
	STEP_NEVER_STARTED
};

static enum step follow_program(struct session *session, pc_error *error)
{
	struct launcher *launcher = session->launcher;
	if (!launcher_check(launcher, error))
		return STEP_NEVER_STARTED;
	if (launcher->is_running)
		return STEP_GO_ON;
	if (session->runs_left && launcher->exit_status && !session->plan->ignores_exit_code)
		sink_note(session->sink,
		          "the program exited with status %d, so the remaining iterations were left out; "
		          "--ignore-exit-code runs them",
		          launcher->exit_status);
	else if (session->runs_left && !launch_held(session, error))
		log_failure(session->log, error);
	if (launcher->is_running)
		launcher_release(launcher);
	return launcher->is_running ? STEP_GO_ON : STEP_STOP;
}

static enum step poll_once(struct session *session, pc_error *error)
{
	struct instance *backend = session->backend;
	uint64_t now_ns = clock_now_ns();
	follow_pauses(session, now_ns);
	if (!session->has_begun &&
	    (!session->launcher->is_running || child_has_started(&session->launcher->child))) {
		session->has_begun = true;
		listeners_publish(session->destinations);
	}
	session->was_short_of_files |= system_is_short_of_files();
	error_set(error, "it gave no reason");
	uint32_t result =
		backend->call->backend.poll(backend->self, MIN(poll_ns, time_since(session->end_ns, now_ns)), error);
	sources_poll(&session->sources);
	sink_flush(session->sink);
	unwinding_let_go_of_files(&session->sink->unwinding);
	if (result != PC_POLL_MORE && result != PC_POLL_DONE) {
		error_prefix(error, "%s stopped early", backend->section->name);
		log_failure(session->log, error);
		sink_note(session->sink, "%s", error->message);
		return STEP_STOP;
	}
	now_ns = clock_now_ns();
	bool stops = is_told_to_stop(session, now_ns);
	session->timed_out = now_ns >= session->end_ns || *session->is_told_to_end;
	if (session->timed_out)
		session->runs_left = 0;
	bool is_launch = session->recording->target == PC_TARGET_LAUNCH;
	enum step step = is_launch                ? follow_program(session, error)
	                 : result == PC_POLL_DONE ? STEP_STOP
	                                          : STEP_GO_ON;
	// A program's events end a moment before it can be waited for.
	if (step == STEP_GO_ON && result == PC_POLL_DONE)
		clock_sleep(NS_PER_MS);
	return step == STEP_GO_ON && (stops || session->timed_out) ? STEP_STOP : step;
}

static bool sample(struct session *session, pc_error *error)
{
	if (!attach_all(session, error))
		return false;
	announce(session);
	if (session->launcher->is_running)
		launcher_release(session->launcher);
	else if (session->end_ns == UINT64_MAX)
		log_line(session->log, PC_LOG_INFO, "recording; stop with Ctrl+C");
	enum step step;
	do
		step = poll_once(session, error);
	while (step == STEP_GO_ON);
	// Before the backend's last events, so that they do not open another window.
	uint64_t duration_ns = time_since(MIN(clock_now_ns(), session->end_ns), session->start_ns);
	emit(session,
	     &(pc_run_event){PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), .duration_ns = MAX(duration_ns, 1)}.header);
	return step == STEP_STOP;
}

static pc_recording *new_recording(void *context)
{
	struct session *session = context;
	struct shown_recording shown = {
		.recording =
			{
				.size = sizeof(pc_recording),
				.target = session->targets->kind,
				.rate_hz = session->plan->rate_hz,
				.off_cpu = session->plan->has_off_cpu,
				.program = session->launcher->program,
				.command = session->launcher->command.items,
				.sink = &session->sink->table,
				.get_variable = get_variable,
				.set_variable = set_variable,
				.set_paused = set_paused,
				.reaped = reaped,
			},
		.session = session,
	};
	return arena_copy(&session->arena, &shown, sizeof shown);
}

static bool record(struct session *session, pc_error *error)
{
	const struct sink_plan *plan = &session->sink->plan;
	session->recording = new_recording(session);
	session->runs_left = session->plan->iteration_count;
	describe(session);
	sink_start_plugins(session->sink, session->recording);
	if (sources_start(&session->sources, *plan, new_recording, session, error))
		session->backend =
			backends_start(plan->roster, session->plan->backend, session->sink, session->recording, error);
	bool recorded = session->backend && sample(session, error);
	if (session->backend)
		session->backend->call->backend.stop(session->backend->self);
	// A source may still have much to emit, and must not wait for the backend's watermark.
	session->sink->table.advance(&session->sink->table, clock_now_ns());
	feed_publish(session->sink->feed);
	sources_stop(&session->sources);
	if (session->timed_out && session->plan->kills && session->launcher->is_running) {
		child_signal(&session->launcher->child, 0);
		session->kill_ns = clock_now_ns() + grace_ns;
	}
	return recorded;
}

bool session_run(struct session *session, pc_error *error)
{
	struct drain *drain = session->drain;
	const struct roster *roster = session->destinations->roster;
	session->log = roster->log;
	drain->code->modules.is_live = true;
	session->sink =
		sink_create((struct sink_plan){&drain->feeds, drain->code, roster, .is_live = true}, "profcore");
	bool is_draining = drain_start(drain, error), recorded = is_draining && record(session, error);
	sink_destroy(session->sink);
	if (is_draining)
		drain_join(drain);
	arena_deinit(&session->arena);
	return recorded;
}

void session_await_program(struct session *session)
{
	struct launcher *launcher = session->launcher;
	pc_error error;
	bool started = launcher_check(launcher, &error);
	if (launcher->is_running && !session->kill_ns)
		log_line(session->log, PC_LOG_INFO, "waiting for %s to end; --kill ends it with the recording",
		         text_file_name(launcher->program));
	if (!started || !launcher_wait(launcher, session->kill_ns ? session->kill_ns : UINT64_MAX, &error))
		log_line(session->log, PC_LOG_WARNING, "%s", error.message);
}
