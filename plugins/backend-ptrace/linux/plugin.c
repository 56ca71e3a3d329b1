// The backend's functions, each handed to the tracer's thread while the main thread waits for it.
#include "base/mem.h"
#include "os/file.h"
#include "os/thread.h"
#include "permission.h"
#include "tracer.h"
#include <signal.h>

enum errand {
	ERRAND_NONE,
	ERRAND_ATTACH,
	ERRAND_POLL,
	ERRAND_PAUSE,
	ERRAND_STOP
};

struct backend {
	struct tracer *tracer;
	sigset_t awaited;
	struct thread thread;
	struct mutex mutex;
	struct condition changed;
	enum errand errand;
	uint64_t argument, result;
	pc_error *error;
};

static void serve(void *context)
{
	struct backend *backend = context;
	LOCKED(&backend->mutex);
	for (enum errand errand = ERRAND_NONE; errand != ERRAND_STOP;) {
		while (!(errand = backend->errand))
			condition_wait(&backend->changed, &backend->mutex);
		if (errand == ERRAND_ATTACH)
			backend->result = tracer_attach(backend->tracer, backend->argument, backend->error);
		else if (errand == ERRAND_POLL)
			backend->result = tracer_poll(backend->tracer, backend->argument);
		else if (errand == ERRAND_PAUSE)
			tracer_set_paused(backend->tracer, backend->argument);
		else
			tracer_destroy(backend->tracer);
		backend->errand = ERRAND_NONE;
		condition_wake_all(&backend->changed);
	}
}

static uint64_t hand_over(struct backend *backend, enum errand errand, uint64_t argument, pc_error *error)
{
	LOCKED(&backend->mutex);
	backend->errand = errand;
	backend->argument = argument;
	backend->error = error;
	condition_wake_all(&backend->changed);
	while (backend->errand)
		condition_wait(&backend->changed, &backend->mutex);
	return backend->result;
}

static bool start(void *self, const pc_recording *recording, pc_error *error)
{
	struct backend *backend = self;
	if (recording->target == PC_TARGET_MACHINE)
		return fail(error, "it cannot record the whole machine; name processes with -p");
	if (!file_is_regular("/proc/self/maps"))
		return fail(error, "/proc is not mounted; mount -t proc proc /proc");
	if (!thread_start(&backend->thread, "tracer", serve, backend, error))
		return false;
	backend->awaited = tracer_awaited_signals(recording);
	pthread_sigmask(SIG_BLOCK, &backend->awaited, NULL);
	backend->tracer = tracer_create(recording);
	return true;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	return hand_over(self, ERRAND_ATTACH, pid, error);
}

static uint32_t poll_tracees(void *self, uint64_t timeout_ns, pc_error *error)
{
	return (uint32_t)hand_over(self, ERRAND_POLL, timeout_ns, error);
}

static void set_paused(void *self, bool paused)
{
	hand_over(self, ERRAND_PAUSE, paused, NULL);
}

static void stop(void *self)
{
	struct backend *backend = self;
	hand_over(backend, ERRAND_STOP, 0, NULL);
	thread_join(&backend->thread);
	pthread_sigmask(SIG_UNBLOCK, &backend->awaited, NULL);
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct backend *backend = *self = NEW(struct backend);
	mutex_init(&backend->mutex);
	condition_init(&backend->changed);
	return true;
}

static void destroy(void *self)
{
	struct backend *backend = self;
	condition_deinit(&backend->changed);
	mutex_deinit(&backend->mutex);
	free(backend);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_backend backend = {sizeof backend, 0, start, attach, poll_tracees, set_paused, stop};
	static const pc_doctor doctor = {sizeof doctor, .examine_machine = examine_permission};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "backend-ptrace",
		.summary = "Samples by pausing threads, where perf events are forbidden",
		.interfaces = interfaces,
		.flags = PC_PLUGIN_DEFAULT,
		.priority = 50,
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
