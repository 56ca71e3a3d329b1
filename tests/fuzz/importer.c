// Fuzzes the importer that it is linked with. The core's stand-in reads all that each event points
// to, so that the sanitizers see a dangling pointer, and stops at an event that breaks the ABI.
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include <profcore/profcore.h>

enum {
	PROBE_SIZE = 256 * 1024
};

struct fake_core {
	pc_host host;
	pc_sink sink;
	pc_input input;
	const pc_plugin *plugin;
	struct span bytes;
	size_t offset;
	struct arena locations;
	volatile uint64_t checksum;
};

static void require(bool condition, const char *rule)
{
	if (!condition) {
		fprintf(stderr, "the importer broke a rule: %s\n", rule);
		abort();
	}
}

static void touch(struct fake_core *core, const char *text)
{
	core->checksum += text ? strlen(text) : 0;
}

static void touch_required(struct fake_core *core, const char *text)
{
	require(text, "a required text is NULL");
	touch(core, text);
}

static void touch_module(struct fake_core *core, const pc_module *module)
{
	if (!module)
		return;
	require(module->size == sizeof *module, "a module has no size");
	const char *texts[] = {module->path,     module->name,       module->format,
	                       module->arch,     module->code_id,    module->debug_id,
	                       module->file_key, module->debug_path, module->root};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		touch(core, texts[i]);
	if (module->contents)
		core->checksum += hash_bytes(0, module->contents, module->contents_size);
}

static void touch_labels(struct fake_core *core, const pc_label *labels, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		touch_required(core, labels[i].key);
		touch(core, labels[i].text);
		touch(core, labels[i].unit);
	}
}

static void touch_sample(struct fake_core *core, const pc_sample_event *sample)
{
	require(sample->frame_count <= PC_MAX_FRAMES, "a stack has too many frames");
	for (uint32_t i = 0; i < sample->frame_count; i++) {
		require(sample->frames[i].kind <= PC_FRAME_LOCATION, "a frame has no kind");
		if (sample->frames[i].kind == PC_FRAME_LOCATION)
			core->checksum += sample->frames[i].location->size;
	}
	for (uint32_t i = 0; i < sample->value_count; i++) {
		touch_required(core, sample->values[i].name);
		touch(core, sample->values[i].unit);
	}
	touch_labels(core, sample->labels, sample->label_count);
}

static void emit(pc_sink *sink, const pc_event *event)
{
	struct fake_core *core = CONTAINER_OF(sink, struct fake_core, sink);
	core->checksum += hash_bytes(0, event, event->size);
	switch (event->type) {
	case PC_EVENT_RUN:
		touch(core, ((const pc_run_event *)event)->title);
		touch(core, ((const pc_run_event *)event)->default_value);
		break;
	case PC_EVENT_METADATA:
		touch_required(core, ((const pc_metadata_event *)event)->key);
		touch_required(core, ((const pc_metadata_event *)event)->value);
		break;
	case PC_EVENT_NOTE:
		touch_required(core, ((const pc_note_event *)event)->text);
		break;
	case PC_EVENT_PROCESS:
		touch(core, ((const pc_process_event *)event)->name);
		touch(core, ((const pc_process_event *)event)->arguments);
		break;
	case PC_EVENT_THREAD:
		touch(core, ((const pc_thread_event *)event)->name);
		break;
	case PC_EVENT_MAPPING:
		touch_module(core, ((const pc_mapping_event *)event)->module);
		break;
	case PC_EVENT_SAMPLE:
		touch_sample(core, (const pc_sample_event *)event);
		break;
	case PC_EVENT_MARKER:
		touch_required(core, ((const pc_marker_event *)event)->name);
		touch(core, ((const pc_marker_event *)event)->text);
		break;
	case PC_EVENT_COUNTER:
		touch_required(core, ((const pc_counter_event *)event)->name);
		touch(core, ((const pc_counter_event *)event)->unit);
		break;
	case PC_EVENT_VALUE:
		touch_required(core, ((const pc_value_event *)event)->name);
		touch_required(core, ((const pc_value_event *)event)->unit);
		break;
	case PC_EVENT_LOST:
		touch_required(core, ((const pc_lost_event *)event)->reason);
		break;
	case PC_EVENT_LABELS:
		touch_labels(core, ((const pc_labels_event *)event)->labels,
		             ((const pc_labels_event *)event)->label_count);
		break;
	case PC_EVENT_RELEASE:
		break;
	default:
		require(false, "an event has no type");
	}
}

// The copy keeps the numbers only, and equal locations do not share one.
static const pc_location *intern_location(pc_sink *sink, const pc_location *location)
{
	struct fake_core *core = CONTAINER_OF(sink, struct fake_core, sink);
	require(location->size == sizeof *location, "a location has no size");
	touch_module(core, location->module);
	for (uint32_t i = 0; i < location->symbol_count; i++) {
		touch(core, location->symbols[i].name);
		touch(core, location->symbols[i].linkage_name);
		touch(core, location->symbols[i].file);
	}
	pc_location copy = {sizeof copy, location->flags, .rel_addr = location->rel_addr,
	                    .category = location->category};
	return arena_copy(&core->locations, &copy, sizeof copy);
}

struct pc_stack {
	uint32_t depth;
};

static const pc_stack *add_stack(pc_sink *sink, const pc_stack *caller, const pc_location *location)
{
	struct fake_core *core = CONTAINER_OF(sink, struct fake_core, sink);
	core->checksum += location->size;
	pc_stack stack = {caller ? caller->depth + 1 : 1};
	return stack.depth < PC_MAX_FRAMES ? arena_copy(&core->locations, &stack, sizeof stack) : NULL;
}

static uint32_t unwind(pc_sink *sink, pc_walk *walk)
{
	struct fake_core *core = CONTAINER_OF(sink, struct fake_core, sink);
	for (uint64_t i = 0; i < walk->memory_count; i++)
		core->checksum += hash_bytes(0, walk->memory[i].bytes, walk->memory[i].length);
	core->checksum += hash_bytes(0, walk->chain, walk->chain_count * sizeof *walk->chain);
	if (walk->frame_count >= walk->frame_capacity)
		return PC_WALK_FULL;
	walk->frames[walk->frame_count++] = (pc_frame){PC_FRAME_INSTRUCTION, {walk->pc}};
	return walk->pc % 2 ? PC_WALK_STUCK : PC_WALK_COMPLETE;
}

static const pc_mapping *find_mapping(pc_sink *sink, uint64_t pid, uint64_t abs_addr)
{
	return NULL;
}

static void advance(pc_sink *sink, uint64_t time_ns)
{
}

static size_t read_input(pc_input *input, void *bytes, size_t capacity)
{
	struct fake_core *core = CONTAINER_OF(input, struct fake_core, input);
	size_t count = MIN(capacity, core->bytes.size - core->offset);
	copy_bytes(bytes, core->bytes.data + core->offset, count);
	core->offset += count;
	return count;
}

static bool map_input(pc_input *input, const uint8_t **bytes, size_t *length, pc_error *error)
{
	struct fake_core *core = CONTAINER_OF(input, struct fake_core, input);
	*bytes = core->bytes.data;
	*length = core->bytes.size;
	return true;
}

static const char *option_text(const pc_host *host, const char *name, size_t index)
{
	const pc_plugin *plugin = CONTAINER_OF(host, struct fake_core, host)->plugin;
	for (uint32_t i = 0; i < plugin->option_count && index == 0; i++)
		if (text_equal(plugin->options[i].name, name))
			return plugin->options[i].default_value;
	return NULL;
}

// Knows "yes" and plain numbers, not units.
static int64_t option_number(const pc_host *host, const char *name)
{
	const char *text = option_text(host, name, 0);
	return text ? text_equal(text, "yes") + strtoll(text, NULL, 10) : 0;
}

static void log_line(const pc_host *host, uint32_t level, const char *format, ...)
{
	SCOPED(buffer) line = {0};
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&line, format, arguments);
	va_end(arguments);
}

static uint64_t now_ns(const pc_host *host)
{
	return 1;
}

static bool interrupted(const pc_host *host)
{
	return false;
}

static const uint8_t *module_contents(const pc_host *host, const pc_module *module, size_t *length)
{
	return NULL;
}

static bool locate(const pc_host *host, const pc_file_query *query, pc_accept_fn *accept, void *context)
{
	return false;
}

static void symbolize(const pc_host *host, const pc_module *module, const uint64_t *rel_addrs, size_t count,
                      pc_answer_fn *answer, void *context)
{
	for (size_t i = 0; i < count; i++)
		answer(context, i, &(pc_location){sizeof(pc_location)});
}

static const pc_importer *importer_of(const pc_plugin *plugin)
{
	const pc_interface *interface = plugin->interfaces;
	while (interface->id && !text_equal(interface->id, PC_IMPORTER))
		interface++;
	require(interface->id, "the plugin is no importer");
	return interface->table;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fake_core core = {
		.host = {sizeof(pc_host), .version = "fuzz", .option_text = option_text,
	             .option_number = option_number, .log = log_line, .now_ns = now_ns,
	             .interrupted = interrupted, .module_contents = module_contents, .locate = locate,
	             .symbolize = symbolize},
		.sink = {sizeof(pc_sink), .emit = emit, .intern_location = intern_location, .unwind = unwind,
	             .find_mapping = find_mapping, .advance = advance, .add_stack = add_stack},
		.input = {sizeof(pc_input), .name = "input", .read = read_input, .map = map_input},
		.plugin = pc_plugin_entry(),
		.bytes = {data, size},
	};
	const pc_importer *importer = importer_of(core.plugin);
	pc_error error = {0};
	void *self = &core.host;
	require(!core.plugin->create || core.plugin->create(&core.host, &self, &error), error.message);

	size_t head_size = MIN(size, PROBE_SIZE);
	AUTO_FREE uint8_t *head = mem_alloc(head_size + 1, 1);
	copy_bytes(head, data, head_size);
	require(importer->probe(self, head, head_size) <= PC_CONFIDENCE_CERTAIN, "a rating is above 100");
	// Whatever the probe said: the user can name the format.
	require(importer->import(self, &core.input, &core.sink, &error) || error.message[0],
	        "a failure has no message");

	if (core.plugin->destroy)
		core.plugin->destroy(self);
	arena_deinit(&core.locations);
	return 0;
}
