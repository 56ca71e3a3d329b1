// What `plugins --check` puts each interface through: the inputs that authors tend to forget.
#include "check.h"

#include "base/words.h"
#include "os/system.h"
#include "run/session.h"
#include "window/merge.h"

static const char awkward_name[] =
	"a \"name\"; with <markup>, 100%s%n \\ \x1b[0m\nand a second line \xe2\x9c\x93";

// Two threads, an inlined frame, an address, a wait, a deep stack and a cut one.
static void emit_specimen(pc_sink *sink, bool has_times)
{
	enum {
		DEPTH = 5000
	};
	pc_module module = {sizeof module, .path = "/no/such/folder/program"};
	pc_symbol symbols[] = {{"inlined", NULL, "a.h", 3}, {awkward_name, NULL, awkward_name, 9, 7}};
	pc_location location = {sizeof location, PC_LOCATION_HAS_ADDRESS, &module,
	                        0x1234,          .symbols = symbols,      .symbol_count = 2};
	AUTO_FREE pc_frame *frames = NEW_ARRAY(pc_frame, DEPTH);
	frames[0] = (pc_frame){PC_FRAME_INSTRUCTION, {UINT64_MAX}};
	for (size_t i = 1; i < DEPTH; i++)
		frames[i] = (pc_frame){PC_FRAME_LOCATION, .location = sink->intern_location(sink, &location)};
	sink->emit(sink, &(pc_thread_event){PC_EVENT(pc_thread_event, PC_EVENT_THREAD, 0), PC_CHANGE_NAME, 1, 2,
	                                    awkward_name}
	                      .header);
	for (uint32_t i = 0; i < 4; i++) {
		pc_sample_event sample = {PC_EVENT(pc_sample_event, PC_EVENT_SAMPLE, has_times * (i + 1) * NS_PER_MS),
		                          i == 1 ? PC_SAMPLE_TRUNCATED : 0,
		                          .pid = 1,
		                          .tid = 1 + i % 2,
		                          .count = i < 3,
		                          .cpu_ns = has_times && i < 3 ? NS_PER_MS : 0,
		                          .off_cpu_ns = i < 3 ? 0 : NS_PER_MS,
		                          .frames = frames,
		                          .frame_count = i ? i : DEPTH};
		sink->emit(sink, &sample.header);
	}
}

enum specimen {
	SPECIMEN_TIMED,
	SPECIMEN_UNTIMED,
	SPECIMEN_EMPTY,
	SPECIMEN_COUNT
};

static struct profile *make_specimen(struct run *run, enum specimen kind, instances listeners,
                                     pc_error *error)
{
	SCOPED(timeline) timeline;
	timeline_init(&timeline, &(struct timeline_plan){.wants_times = true, .wants_samples = true},
	              &run->code.locations);
	SCOPED(drain) drain;
	drain_init(&drain, &run->code, &timeline, listeners);
	struct sink *sink = sink_create((struct sink_plan){&drain.feeds, &run->code, &run->roster}, "the check");
	bool is_draining = drain_start(&drain, error);
	if (is_draining && kind != SPECIMEN_EMPTY)
		emit_specimen(&sink->table, kind == SPECIMEN_TIMED);
	sink_destroy(sink);
	if (!is_draining)
		return NULL;
	drain_join(&drain);
	struct merge merge = {0};
	merge_end_file(&merge, &timeline);
	merge_finish(&merge, &timeline);
	return profile_create(&run->maker, timeline_seal(&timeline));
}

static bool explain(pc_error *error, const char *step)
{
	return error->message[0] ? fail_within(error, "%s failed", step)
	                         : fail(error, "%s failed without a message", step);
}

static bool check_writing(struct instance *instance, const pc_profile *profile, const char *what,
                          pc_error *error)
{
	for (struct word word = {instance->section->plugin->about.extensions}; word_next(&word);) {
		AUTO_FREE char *name = text_format("check%.*s", (int)word.length, word.text);
		SCOPED(buffer) bytes = {0};
		SCOPED(writer) writer = {0};
		writer_init_buffer(&writer, name, &bytes);
		error->message[0] = '\0';
		if (!instance->call->output.write(instance->self, profile, &writer.table, error) ||
		    !writer_finish(&writer, error))
			return explain(error, what);
		if (!bytes.size && profile->sample_count)
			return fail(error, "%s gave an empty %s", what, name);
	}
	return true;
}

// An output without extensions sends its profiles somewhere, so it is only started.
static bool check_output(struct run *run, struct instance *instance, pc_error *error)
{
	static const char *const steps[] = {"writing a profile with awkward names and a deep stack",
	                                    "writing a profile without times",
	                                    "writing a profile without samples"};
	bool is_sound = true;
	for (enum specimen kind = 0; is_sound && kind < SPECIMEN_COUNT; kind++) {
		struct profile *profile = make_specimen(run, kind, (instances){0}, error);
		is_sound = profile && check_writing(instance, &profile->table, steps[kind], error);
		if (profile)
			profile_destroy(profile);
	}
	return is_sound;
}

static bool check_listener(struct run *run, struct instance *instance, pc_error *error)
{
	const pc_listener *listener = &instance->call->listener;
	if (!plugin_writes_files(instance->section->plugin))
		return true;
	SCOPED(buffer) bytes = {0};
	SCOPED(writer) writer = {0};
	writer_init_buffer(&writer, "check", &bytes);
	error->message[0] = '\0';
	if (!listener->start(instance->self, &writer.table, error))
		return explain(error, "start");
	if (listener->event)
		listener->event(instance->self, &(pc_lost_event){PC_EVENT(pc_lost_event, UINT16_MAX, 0)}.header);
	struct profile *profile = make_specimen(run, SPECIMEN_TIMED, (instances){&instance, 1}, error);
	if (profile)
		profile_destroy(profile);
	error->message[0] = '\0';
	return !listener->stop || listener->stop(instance->self, error) || explain(error, "stop");
}

static bool check_importer(struct instance *instance, pc_error *error)
{
	uint8_t noise[4097] = {0};
	for (size_t length = 0; length < sizeof noise; length += length + 1) {
		for (size_t i = 0; i < length; i++)
			noise[i] = (uint8_t)hash_mix(1, i);
		AUTO_FREE uint8_t *head = mem_copy(noise, length + 1);
		uint32_t confidence = instance->call->importer.probe(instance->self, head, length);
		if (confidence >= PC_CONFIDENCE_LIKELY)
			return fail(error, "probe rates %zu random bytes at %u, and would take other formats' files",
			            length, confidence);
	}
	return true;
}

struct answers {
	size_t count;
	const char *fault;
};

static void check_answer(void *context, size_t index, const pc_location *location)
{
	struct answers *answers = context;
	if (index >= answers->count)
		answers->fault = "lookup answered for an index that was not asked";
	else if (!location || !PC_HAS(pc_location, location, symbol_count))
		answers->fault = "lookup gave no location, or one whose size is not set";
	else if (location->symbol_count && (!location->symbols || !location->symbols[0].name))
		answers->fault = "lookup gave a symbol without a name";
}

static bool check_symbolizer(struct run *run, struct instance *instance, pc_error *error)
{
	const pc_symbolizer *symbolizer = &instance->call->symbolizer;
	AUTO_FREE char *program = system_executable_path();
	const pc_module modules[] = {
		{sizeof(pc_module), .path = program, .pin_path = program},
		{sizeof(pc_module), .path = "/no/such/folder/program"},
		{sizeof(pc_module), .path = awkward_name, .contents = awkward_name,
	     .contents_size = sizeof awkward_name},
		{sizeof(pc_module), PC_MODULE_JIT, .path = "[jit]"},
	};
	uint64_t rel_addrs[100];
	for (size_t i = 0; i < COUNT_OF(rel_addrs); i++)
		rel_addrs[i] = i + 1 < COUNT_OF(rel_addrs) ? i * 1000 : UINT64_MAX;
	struct answers answers = {COUNT_OF(rel_addrs)};
	for (size_t i = 0; i < COUNT_OF(modules); i++) {
		struct module *module = modules_intern(&run->code.modules, &modules[i]);
		void *handle = symbolizer->open(instance->self, &module->about, error);
		for (int round = 0; handle && round < 2; round++)
			symbolizer->lookup(handle, rel_addrs, answers.count, check_answer, &answers);
		if (handle)
			symbolizer->close(handle);
		module_release(module);
	}
	return !answers.fault || fail(error, "%s", answers.fault);
}

static bool refuse(void *context, const char *path, pc_error *refusal)
{
	return fail(refusal, "this is a check");
}

static bool check_locator(struct instance *instance, pc_error *error)
{
	pc_module module = {sizeof module, .path = "/no/such/folder/program", .name = "program"};
	for (uint32_t kind = PC_FILE_BINARY; kind <= PC_FILE_RELATED; kind++)
		if (instance->call->locator.find(
				instance->self,
				&(pc_file_query){sizeof(pc_file_query), kind, &module, .flags = PC_QUERY_LOCAL}, refuse,
				NULL))
			return fail(error, "find returned true, though no candidate was accepted");
	return true;
}

static const pc_mapping *find_nothing(const pc_address_space *space, uint64_t abs_addr)
{
	return NULL;
}

static bool check_unwinder(struct instance *instance, pc_error *error)
{
	const pc_unwinder *unwinder = &instance->call->unwinder;
	void *walker = unwinder->open(instance->self);
	bool has_guessed = false;
	for (uint32_t arch = PC_ARCH_X86_64; walker && arch <= PC_ARCH_ARM; arch++) {
		pc_frame frames[4] = {{PC_FRAME_INSTRUCTION, {0x1000}}};
		pc_walk walk = {sizeof walk,      arch,
		                .pc = 0x1000,     .frames = frames,
		                .frame_count = 1, .frame_capacity = COUNT_OF(frames)};
		uint32_t result =
			unwinder->walk(walker, &(pc_address_space){sizeof(pc_address_space), 0, find_nothing}, &walk);
		has_guessed |= result == PC_WALK_COMPLETE || walk.frame_count != 1;
	}
	if (walker)
		unwinder->close(walker);
	return !has_guessed ||
	       fail(error, "with no code, registers or stack, walk still found frames or an entry point");
}

static bool check_recorded(const struct timeline *timeline, pc_error *error)
{
	vec_each (note, &timeline->window->notes)
		if (strstr(*note, "malformed") || strstr(*note, "stopped early"))
			return fail(error, "%s", *note);
	if (!timeline->window->samples.count)
		return fail(error, "a busy program gave no sample; a live event's time is pc_host.now_ns");
	return true;
}

// Records the checker at work, with this backend, or with the usual one and this plugin beside it.
static bool check_recording(struct run *run, struct instance *instance, const char *interface,
                            pc_error *error)
{
	vec_each (team, &run->roster.teams)
		if (text_equal(team->interface, interface))
			team->members.count = 0;
	roster_enlist(&run->roster, interface, instance);
	AUTO_FREE char *program = system_executable_path();
	const char *words[] = {"PROFCORE_CHECK=work", program, "plugins", "--check",
	                       instance->section->plugin->path};
	SCOPED(launcher) launcher = {0};
	if (!launcher_init(&launcher, words, COUNT_OF(words), error))
		return false;
	requests_catch();
	SCOPED(timeline) timeline;
	timeline_init(&timeline, &(struct timeline_plan){.is_live = true, .wants_samples = true},
	              &run->code.locations);
	SCOPED(drain) drain;
	drain_init(&drain, &run->code, &timeline, (instances){0});
	struct session session = {&run->plans.record,
	                          &(struct targets){PC_TARGET_LAUNCH},
	                          &launcher,
	                          &(struct destinations){&run->roster},
	                          &drain,
	                          &run->is_told_to_end};
	if (!session_run(&session, error) || !check_recorded(&timeline, error))
		return false;
	for (size_t i = 0; i < drain.feeds.count; i++)
		if (drain.feeds.list[i]->order_ns > clock_now_ns())
			return fail(error, "its events lie in the future; a live event's time is pc_host.now_ns");
	return true;
}

bool check_interface(struct run *run, struct instance *instance, const char *interface, pc_error *error)
{
	if (words_contain(PC_BACKEND " " PC_COMPANION " " PC_SOURCE " " PC_STAGE, interface))
		return check_recording(run, instance, interface, error);
	if (text_equal(interface, PC_IMPORTER))
		return check_importer(instance, error);
	if (text_equal(interface, PC_UNWINDER))
		return check_unwinder(instance, error);
	if (text_equal(interface, PC_LOCATOR))
		return check_locator(instance, error);
	if (text_equal(interface, PC_SYMBOLIZER))
		return check_symbolizer(run, instance, error);
	if (text_equal(interface, PC_OUTPUT))
		return check_output(run, instance, error);
	// The others wait for the user, print, or serve other plugins, so they are only started.
	return !text_equal(interface, PC_LISTENER) || check_listener(run, instance, error);
}
