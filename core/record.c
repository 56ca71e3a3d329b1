#include "record.h"

#include "finisher.h"
#include "os/system.h"
#include "session.h"
#include "summary.h"

static bool choose_target(const struct settings *settings, bool has_command, uint32_t *target,
                          pc_error *error)
{
	// A command on the command line wins over an INI's `pid` or `all`, as any flag would.
	const struct setting *pids = settings_find(settings, "record.pid"),
						 *all = settings_find(settings, "record.all");
	bool has_pids = pids->texts.count && (pids->source == SOURCE_COMMAND_LINE ||
	                                      (!has_command && !(all->number && all->source > pids->source)));
	bool has_all = all->number && (all->source == SOURCE_COMMAND_LINE ||
	                               (!has_command && !(has_pids && pids->source > all->source)));
	if (!has_command && !has_pids && !has_all)
		return fail(error, "nothing to record: give a command, -p PID or -a; see profcore --help");
	if (has_command + has_pids + has_all > 1)
		return fail(error,
		            "give only one of a command, -p and -a; --duration limits a recording without a command");
	if (!settings_number(settings, "record.every") &&
	    (settings_number(settings, "record.keep") || settings_number(settings, "record.keep_size")))
		return fail(error, "keep and keep_size apply to a continuous recording; add --every TIME");
	*target = has_command ? PC_TARGET_LAUNCH : has_pids ? PC_TARGET_PROCESSES : PC_TARGET_MACHINE;
	return true;
}

// Returns the last window, or NULL if nothing was recorded.
static struct window *record(struct session *session, struct drain *drain, uint32_t target, pc_error *error)
{
	struct finisher finisher = {0};
	drain->plan.every_ns = session->outputs->every_ns;
	if (!outputs_start(session->outputs, &drain->plan, error) ||
	    (drain->plan.every_ns && !finisher_start(&finisher, session->outputs, &drain->plan, error)))
		return NULL;
	drain->window->has_timeline = drain->plan.wants_timeline;
	session->sink = sink_create(drain, "profcore");
	bool is_draining = drain_start(drain, error);
	bool recorded = is_draining && session_run(session, target, error);
	if (is_draining)
		drain_finish(drain);
	else
		sink_destroy(session->sink);
	app_begin_step(session->app);
	outputs_stop_listeners(session->outputs, recorded);
	finisher_stop(&finisher);
	return recorded ? drain_seal(drain) : NULL;
}

static const char *why_no_samples(const struct drain *drain)
{
	if (drain->times.duration_ns <= 1)
		return "the recording ended before its --delay did";
	if (drain->was_ever_paused)
		return "the recording was paused while the target ran; SIGUSR2 resumes it";
	return "the target used almost no CPU time. --off-cpu shows where it waits; a short program needs a "
		   "higher --rate or --iteration-count";
}

// A script that starts its work in the background and returns would otherwise seem to have done none.
static bool note_survivors(const struct session *session, struct window *window)
{
	const struct launcher *launcher = session->launcher;
	if (!launcher->program || launcher->is_running || requests_get().stop_count || window->losses.count)
		return false;
	vec_each (task, &window->tasks) {
		if (task->process == PC_NO_ROW && task->end_ns == PC_NO_TIME && task->id != launcher->child.pid) {
			window_add_note(window,
			                "the recording ended with the program, though its child %" PRIu64
			                " ran on; have the program wait for its children, or attach with -p",
			                task->id);
			return true;
		}
	}
	return false;
}

static void conclude(struct session *session, struct window *window, bool has_samples)
{
	struct app *app = session->app;
	bool has_survivors = note_survivors(session, window);
	if (has_samples && !has_survivors && !window->samples.count && !session->outputs->every_ns)
		window_add_note(window, "no sample was taken: %s", why_no_samples(app->live));
	struct profile *profile = profile_create(app, window);
	if (has_samples)
		outputs_conclude(session->outputs, profile);
	else
		summary_print_notes(&app->log, &profile->table);
	// Not after the viewer, which runs until the user stops it.
	if (session->kill_ns)
		session_await_program(session);
	struct requests requests = requests_get();
	if (!requests.stop_count || requests.from_terminal)
		outputs_serve(session->outputs, profile);
	profile_destroy(profile);
}

int record_command(struct app *app, const char *const *words, size_t count, pc_error *error)
{
	uint32_t target;
	if (!choose_target(&app->settings, count > 0, &target, error))
		return PC_EXIT_FAILURE;
	if (!count)
		app_warn_of_unused(app, "kill iteration_count ignore_exit_code", "without a command");
	SCOPED(launcher) launcher = {0};
	if (count && !launcher_init(&launcher, words, count, error)) {
		if (strchr(text_file_name(words[0]), '.') && file_is_regular(words[0]))
			error_set(error, "%s. If it is a profile, write: profcore load %s", error->message, words[0]);
		return launcher.exit_status;
	}
	SCOPED(outputs) outputs = {0};
	if (!outputs_init(&outputs, app, (uint64_t)settings_number(&app->settings, "record.every"), NULL, 0,
	                  error))
		return PC_EXIT_FAILURE;

	requests_catch();
	system_allow_many_files();
	app->is_recording = true;
	app->log.progress_muted = true;
	// Sampling is what answers a stop request, so until it has, nothing else is interrupted.
	app->stops_handled = UINT32_MAX;
	struct drain *drain = app->live = drain_create(app, &(struct drain_plan){.is_live = true});
	struct session session = {.app = app, .launcher = &launcher, .outputs = &outputs};
	struct window *window = record(&session, drain, target, error);
	app->log.progress_muted = launcher.is_running;
	if (window) {
		error->message[0] = '\0';
		conclude(&session, window, drain->plan.wants_samples);
		session_await_program(&session);
	}
	outputs_stop_listeners(&outputs, false);
	app->live = NULL;
	drain_destroy(drain);
	return count ? launcher.exit_status : window ? 0 : PC_EXIT_FAILURE;
}
