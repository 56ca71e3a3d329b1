#include "record.h"

#include "deliver/finisher.h"
#include "deliver/listeners.h"
#include "deliver/viewers.h"
#include "os/system.h"
#include "session.h"

static bool has_note(const struct window *window, const char *kind)
{
	vec_each (known, &window->note_kinds)
		if (text_equal(*known, kind))
			return true;
	return false;
}

// NULL when a plugin has said why.
static const char *why_no_samples(const struct timeline *timeline, const struct window *window,
                                  const char *program)
{
	if (timeline->times.duration_ns <= 1)
		return "the recording ended before its --delay did";
	if (timeline->pauses.was_ever_paused)
		return "the recording was paused while the target ran; SIGUSR2 resumes it";
	if (has_note(window, "unobserved"))
		return NULL;
	if (program && child_program_gains_rights(program))
		return "the program is setuid or setgid, so the system hides it; run profcore as its owner";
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

static void conclude(struct run *run, struct session *session, struct window *window)
{
	bool has_samples = run->live->plan.wants_samples, has_survivors = note_survivors(session, window);
	const char *why = why_no_samples(run->live, window, session->launcher->program);
	if (why && has_samples && !has_survivors && !window->samples.count && !session->plan->every_ns)
		window_add_note(window, "no sample was taken: %s", why);
	if (session->was_short_of_files)
		window_add_note(window,
		                "profcore ran out of descriptors, and what it could not open has cut stacks or no "
		                "names; raise ulimit -n");
	struct profile *profile = profile_create(&run->maker, window);
	if (has_samples)
		outputs_conclude(session->destinations, profile);
	else
		outputs_print_notes(&run->log, &profile->table);
	// Not after the viewer, which runs until the user stops it.
	if (session->kill_ns)
		session_await_program(session);
	struct requests requests = requests_get();
	if (!requests.stop_count || requests.from_terminal)
		viewers_serve(session->destinations, &profile->table);
	profile_destroy(profile);
}

// Returns whether anything was recorded.
static bool record(struct run *run, struct session *session, struct timeline *timeline, pc_error *error)
{
	struct destinations *destinations = session->destinations;
	struct timeline_plan *plan = &timeline->plan;
	struct finisher finisher = {0};
	if (!listeners_start(destinations, plan, error) ||
	    (plan->every_ns && !finisher_start(&finisher, destinations, &run->maker, plan, error)))
		return false;
	timeline->window->has_timeline = plan->wants_times;
	SCOPED(drain) drain;
	drain_init(&drain, &run->code, timeline, destinations->listeners);
	session->drain = &drain;
	bool recorded = session_run(session, error);
	requests_begin_step();
	listeners_stop(destinations, recorded);
	finisher_stop(&finisher);
	run->log.progress_muted = session->launcher->is_running;
	if (recorded) {
		error->message[0] = '\0';
		conclude(run, session, timeline_seal(timeline));
		session_await_program(session);
	}
	session->drain = NULL;
	return recorded;
}

int record_command(struct run *run, const char *const *words, size_t count, pc_error *error)
{
	const struct record_plan *plan = &run->plans.record;
	SCOPED(targets) targets = {0};
	if (!targets_init(&targets, plan, roster_team(&run->roster, PC_SELECTOR), count > 0, error))
		return PC_EXIT_FAILURE;
	if (!plan->every_ns && (run->plans.outputs.most_files || run->plans.outputs.most_bytes)) {
		error_set(error, "keep and keep_size apply to a continuous recording; add --every TIME");
		return PC_EXIT_FAILURE;
	}
	if (!count)
		plans_warn_of_unused(&run->settings, &run->log, "kill iteration_count ignore_exit_code",
		                     "without a command");
	SCOPED(launcher) launcher = {0};
	if (count && !launcher_init(&launcher, words, count, error)) {
		if (strchr(text_file_name(words[0]), '.') && file_is_regular(words[0]))
			error_set(error, "%s. If it is a profile, write: profcore load %s", error->message, words[0]);
		return launcher.exit_status;
	}
	SCOPED(destinations) destinations = {&run->roster, &run->plans.outputs, plan->every_ns};
	if (!destinations_choose(&destinations, NULL, 0, error))
		return PC_EXIT_FAILURE;

	requests_catch();
	// The session answers a stop request, by ending the recording.
	requests_defer();
	system_allow_many_files();
	run->maker.recording = plan;
	run->log.progress_muted = true;
	SCOPED(timeline) timeline;
	timeline_init(&timeline,
	              &(struct timeline_plan){true, .duration_ns = plan->duration_ns, .every_ns = plan->every_ns},
	              &run->code.locations);
	run->live = &timeline;
	struct session session = {plan, &targets, &launcher, &destinations,
	                          .is_told_to_end = &run->is_told_to_end};
	bool recorded = record(run, &session, &timeline, error);
	listeners_stop(&destinations, false);
	run->live = NULL;
	return count ? launcher.exit_status : recorded ? 0 : PC_EXIT_FAILURE;
}
