// Samples with Event Tracing for Windows. The kernel samples every CPU and walks the stacks; the decoder
// keeps what belongs to the targets.
#include "base/vec.h"
#include "etl/decoder.h"
#include "importing/importing.h"
#include "objfile/objfile.h"
#include "session.h"

// How far behind the present the decoder runs: to let every buffer arrive, and then for user stacks.
// A scraper such as Parca gives up on a profile that is three seconds late.
enum {
	ARRIVAL_SECONDS = 1,
	SETTLING_SECONDS = ARRIVAL_SECONDS + 1,
	FLUSHES_PER_SECOND = 4,
};

struct backend {
	const pc_recording *recording;
	struct session session;
	struct mutex lock; // of the decoder
	struct etl_decoder *decoder;
	uint64_t ticks_per_second, flushed_ticks;
	VEC(HANDLE) targets;
	// What the module that was described last points into.
	char *module_path;
	struct objfile *module_file;
};

static void forget_module(struct backend *backend)
{
	free(backend->module_path);
	objfile_close(backend->module_file);
	backend->module_path = NULL;
	backend->module_file = NULL;
}

// A live trace has only the kernel's name for each image, and none of the ids that merging adds to a file.
static void describe_module(void *context, pc_module *module)
{
	struct backend *backend = context;
	forget_module(backend);
	backend->module_path = path_from_device_path(module->path);
	if (!backend->module_path)
		return;
	module->path = backend->module_path;
	pc_error ignored;
	backend->module_file = objfile_open_path(module->path, NULL, &ignored);
	const pc_module *identity = backend->module_file ? objfile_identity(backend->module_file) : NULL;
	if (!identity || (module->code_id && !text_equal(module->code_id, identity->code_id)))
		return; // the file has been replaced since it was loaded
	pc_module described = *identity;
	described.kind = module->kind;
	described.path = module->path;
	*module = described;
}

static void take_record(void *context, const struct etl_record *record)
{
	struct backend *backend = context;
	LOCKED(&backend->lock);
	etl_decoder_add(backend->decoder, record);
}

static void release(struct backend *backend)
{
	etl_decoder_destroy(backend->decoder);
	forget_module(backend);
	vec_each (target, &backend->targets)
		win32_close(target);
	vec_deinit(&backend->targets);
}

static bool start(void *self, const pc_recording *recording, pc_error *error)
{
	struct backend *backend = self;
	LARGE_INTEGER frequency;
	QueryPerformanceFrequency(&frequency);
	uint64_t asked_ns = NS_PER_SECOND / recording->rate_hz;
	backend->recording = recording;
	backend->ticks_per_second = (uint64_t)frequency.QuadPart;
	backend->decoder =
		etl_decoder_create(&(struct etl_settings){.sink = recording->sink,
	                                              .ticks_per_second = backend->ticks_per_second,
	                                              .follows_all = recording->target == PC_TARGET_MACHINE,
	                                              .keeps_waits = recording->off_cpu,
	                                              .describe_module = describe_module,
	                                              .context = backend});
	backend->session = (struct session){take_record, backend, asked_ns, recording->off_cpu};
	if (!session_start(&backend->session, error)) {
		session_stop(&backend->session);
		release(backend);
		return false;
	}
	LOCKED(&backend->lock);
	uint64_t granted_ns = backend->session.interval_ns;
	etl_decoder_set_interval(backend->decoder, granted_ns);
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, 0), .interval_ns = granted_ns};
	recording->sink->emit(recording->sink, &run.header);
	emit_metadata(recording->sink, PC_META_METHOD, "ETW, with stacks walked by the kernel");
	if (granted_ns > asked_ns + asked_ns / 100)
		emit_note(backend->recording->sink, "Windows samples at no more than %" PRIu64 " Hz",
		          NS_PER_SECOND / granted_ns);
	return true;
}

static bool attach(void *self, uint64_t pid, pc_error *error)
{
	struct backend *backend = self;
	HANDLE process = pid <= UINT32_MAX ? OpenProcess(SYNCHRONIZE, FALSE, (DWORD)pid) : NULL;
	// The kernel traces even a process that may not be opened. Only its end goes unseen.
	if (!process && (pid > UINT32_MAX || GetLastError() != ERROR_ACCESS_DENIED))
		return fail(error, "there is no process %" PRIu64 "; tasklist shows the ids", pid);
	vec_push(&backend->targets, process);
	LOCKED(&backend->lock);
	etl_decoder_follow(backend->decoder, (uint32_t)pid);
	return true;
}

static bool targets_have_ended(const struct backend *backend)
{
	vec_each (target, &backend->targets)
		if (!*target || WaitForSingleObject(*target, 0) != WAIT_OBJECT_0)
			return false;
	return backend->targets.count > 0;
}

static uint32_t poll(void *self, uint64_t timeout_ns, pc_error *error)
{
	struct backend *backend = self;
	clock_sleep(timeout_ns);
	LARGE_INTEGER counter;
	QueryPerformanceCounter(&counter);
	uint64_t now = (uint64_t)counter.QuadPart, second = backend->ticks_per_second;
	if (now - backend->flushed_ticks >= second / FLUSHES_PER_SECOND) {
		backend->flushed_ticks = now;
		session_flush(&backend->session);
	}
	uint64_t settled = now - MIN(now, SETTLING_SECONDS * second);
	LOCKED(&backend->lock);
	etl_decoder_flush(backend->decoder, now - MIN(now, ARRIVAL_SECONDS * second), settled);
	backend->recording->sink->advance(backend->recording->sink, etl_ticks_to_ns(settled, second));
	if (!session_is_alive(&backend->session, error))
		return PC_POLL_FAILED;
	return targets_have_ended(backend) ? PC_POLL_DONE : PC_POLL_MORE;
}

static void stop(void *self)
{
	struct backend *backend = self;
	const struct session *session = &backend->session;
	session_stop(&backend->session);
	etl_decoder_finish(backend->decoder);
	if (session->events_lost || session->buffers_lost)
		emit_note(backend->recording->sink,
		          "Windows lost %" PRIu32 " events and %" PRIu32
		          " buffers of the whole machine's trace; lower --rate",
		          session->events_lost, session->buffers_lost);
	release(backend);
}

static void ignore_record(void *context, const struct etl_record *record)
{
}

static bool kernel_tables_stay_resident(void)
{
	DWORD value = 0, size = sizeof value;
	RegGetValueW(HKEY_LOCAL_MACHINE,
	             L"SYSTEM\\CurrentControlSet\\Control\\Session Manager\\Memory Management",
	             L"DisablePagingExecutive", RRF_RT_REG_DWORD, NULL, &value, &size);
	return value;
}

static void examine_machine(void *self, pc_finding_fn *report, void *context)
{
	struct session session = {ignore_record, .interval_ns = NS_PER_MS};
	pc_error error;
	bool works = session_start(&session, &error);
	session_stop(&session);
	if (!works) {
		AUTO_FREE char *finding = text_format("no kernel stacks and no -a: %s", error.message);
		report(context, PC_VERDICT_MISSING, finding, NULL);
		return;
	}
	report(context, PC_VERDICT_GOOD, "kernel tracing works, with kernel stacks and -a", NULL);
	if (!kernel_tables_stay_resident())
		report(context, PC_VERDICT_LIMITED,
		       "kernel stacks may stop at code whose unwind tables are paged out",
		       "wpr -disablepagingexecutive on, and restart");
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct backend *backend = *self = NEW(struct backend);
	mutex_init(&backend->lock);
	return true;
}

static void destroy(void *self)
{
	struct backend *backend = self;
	mutex_deinit(&backend->lock);
	free(backend);
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_backend backend = {
		.size = sizeof backend, .start = start, .attach = attach, .poll = poll, .stop = stop};
	static const pc_doctor doctor = {.size = sizeof doctor, .examine_machine = examine_machine};
	static const pc_interface interfaces[] = {{PC_BACKEND, &backend}, {PC_DOCTOR, &doctor}, {0}};
	static const pc_plugin plugin = {PC_PLUGIN_INIT,
	                                 .name = "backend-etw",
	                                 .summary =
	                                     "Samples with the Windows kernel's tracer; needs an administrator",
	                                 .interfaces = interfaces,
	                                 .flags = PC_PLUGIN_DEFAULT,
	                                 .priority = 100,
	                                 .create = create,
	                                 .destroy = destroy};
	return &plugin;
}
