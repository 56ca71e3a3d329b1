// The Firefox Profiler's three requests. A failure is the reply {"error": TEXT}, which the viewer shows.
#include "site.h"

#include "base/text.h"
#include "listing/disassembly.h"
#include "listing/source.h"
#include "roundtrip/firefox.h"
#include "json/writer.h"
#include <cjson/cJSON.h>

#define MAX_REPLY_SIZE (256U << 20)

static const cJSON *member(const cJSON *object, const char *key)
{
	return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const cJSON *first_item(const cJSON *array)
{
	return array && cJSON_IsArray(array) ? array->child : NULL;
}

static const char *text_of(const cJSON *value)
{
	return value && cJSON_IsString(value) ? value->valuestring : NULL;
}

static bool read_hex(const cJSON *value, uint64_t *number)
{
	return text_of(value) && text_to_number(text_of(value), 16, number);
}

static bool read_whole(const cJSON *value, uint64_t *number)
{
	if (!cJSON_IsNumber(value) || !(value->valuedouble >= 0 && value->valuedouble <= 0x1p53))
		return false;
	*number = (uint64_t)value->valuedouble;
	return true;
}

static void write_hex(struct json_writer *json, uint64_t number)
{
	char text[24];
	snprintf(text, sizeof text, "0x%" PRIx64, number);
	json_text(json, text);
}

// Only the profile's own modules can be asked about. Two that the request cannot tell apart give none.
static const pc_module *find_module(const pc_profile *profile, const char *debug_name, const char *debug_id)
{
	const pc_module *found = NULL;
	for (uint32_t i = 0; i < profile->module_count; i++) {
		const pc_module *module = profile->modules[i];
		if (!text_equal(debug_id, module->debug_id ? module->debug_id : FIREFOX_NO_DEBUG_ID) ||
		    !text_equal(debug_name, module->debug_path ? text_file_name(module->debug_path) : module->name))
			continue;
		if (found && !module->debug_id)
			return NULL;
		found = found ? found : module;
	}
	return found;
}

static const pc_module *requested_module(const struct site *site, const cJSON *request)
{
	return find_module(site->profile, text_of(member(request, "debugName")),
	                   text_of(member(request, "debugId")));
}

static void find_in_profile(const pc_profile *profile, struct source_request *source)
{
	for (uint32_t i = 0; i < profile->frame_count && !source->language; i++) {
		const pc_line_row *lines = &profile->lines[profile->frames[i].first_line];
		for (uint32_t depth = 0; depth < profile->frames[i].line_count; depth++) {
			if (text_equal(profile->functions[lines[depth].function].file, source->file)) {
				source->is_in_profile = true;
				source->language = pc_frame_language(profile, i);
			}
		}
	}
}

static bool answer_source(const struct site *site, const cJSON *request, struct json_writer *json,
                          pc_error *error)
{
	const char *address = text_of(member(request, "file"));
	AUTO_FREE char *file = address ? firefox_file_of_address(address) : NULL;
	struct source_request source = {file ? file : address, requested_module(site, request)};
	if (!address || !read_hex(member(request, "moduleOffset"), &source.rel_addr))
		return fail(error, "the request needs file and moduleOffset");
	find_in_profile(site->profile, &source);
	SCOPED(buffer) text = {0};
	uint64_t modified_ns;
	if (!source_read(site->host, &source, &text, &modified_ns, error))
		return false;
	if (source_is_newer(site->profile, modified_ns))
		site->host->log(site->host, PC_LOG_WARNING,
		                "%s has changed since the recording, so its lines may not match", source.file);
	json_text(json_key(json, "file"), address);
	json_text(json_key(json, "source"), buffer_text(&text));
	return true;
}

static void take_function_end(void *context, size_t index, const pc_location *location)
{
	if (location->function_size)
		*(uint64_t *)context = location->function_start + location->function_size;
}

static bool answer_assembly(const struct site *site, const cJSON *request, struct json_writer *json,
                            pc_error *error)
{
	uint64_t start, size, end = 0;
	if (!read_hex(member(request, "startAddress"), &start) || !read_hex(member(request, "size"), &size))
		return fail(error, "the request needs startAddress and size");
	const pc_module *module = requested_module(site, request);
	if (!module)
		return fail(error, "the profile has no one module with that debugName and debugId");
	if (cJSON_IsTrue(member(request, "continueUntilFunctionEnd")))
		site->host->symbolize(site->host, module, &start, 1, take_function_end, &end);
	SCOPED(disassembly) code = {0};
	if (!disassembly_init(&code, site->host, module, start, end > start ? MAX(size, end - start) : size,
	                      error))
		return false;

	write_hex(json_key(json, "startAddress"), start);
	write_hex(json_key(json, "size"), code.size);
	json_text(json_key(json, "arch"), code.arch);
	json_begin_array(json_key(json, "syntax"));
	json_text(json, code.syntax);
	json_end_array(json);
	json_begin_array(json_key(json, "instructions"));
	vec_each (instruction, &code.instructions) {
		json_begin_array(json);
		json_integer(json, (int64_t)(instruction->rel_addr - start));
		json_text(json, instruction->text);
		json_end_array(json);
	}
	json_end_array(json);
	return true;
}

// One entry of a job's memory map, with the addresses asked of it in the order of the request.
struct library {
	const char *name, *id;
	const pc_module *module; // optional
	VEC(uint64_t) addresses;
	const char **answers; // for each address: members of a JSON object, or NULL
	size_t written_count;
	struct job *job;
	bool is_found;
};

struct job {
	VEC(struct library) libraries;
	struct arena arena;
	size_t answers_size;
};

static void job_deinit(struct job *job)
{
	vec_each (library, &job->libraries)
		vec_deinit(&library->addresses);
	vec_deinit(&job->libraries);
	arena_deinit(&job->arena);
}

static void write_symbol(struct json_writer *json, const pc_symbol *symbol)
{
	json_text(json_key(json, "function"), symbol->name);
	if (symbol->file)
		json_text(json_key(json, "file"), symbol->file);
	if (symbol->line)
		json_integer(json_key(json, "line"), symbol->line);
}

static void take_answer(void *context, size_t index, const pc_location *location)
{
	struct library *library = context;
	uint32_t count = location->symbol_count;
	if (!count || !location->symbols[count - 1].name || library->job->answers_size > MAX_REPLY_SIZE)
		return;
	SCOPED(json_writer) json = {0};
	write_symbol(&json, &location->symbols[count - 1]);
	uint64_t offset = library->addresses.items[index] - location->function_start;
	write_hex(json_key(&json, "function_offset"), location->function_size ? offset : 0);
	if (location->function_size)
		write_hex(json_key(&json, "function_size"), location->function_size);
	if (count > 1) {
		json_begin_array(json_key(&json, "inlines"));
		for (uint32_t i = 0; i + 1 < count; i++) {
			json_begin_object(&json);
			write_symbol(&json, &location->symbols[i]);
			json_end_object(&json);
		}
		json_end_array(&json);
	}
	library->answers[index] = arena_text(&library->job->arena, buffer_text(&json.pending));
	library->job->answers_size += json.pending.size;
	library->is_found = true;
}

// A frame is [index in the memory map, address].
static struct library *read_frame(struct job *job, const cJSON *frame, uint64_t *address)
{
	uint64_t index;
	bool is_valid = read_whole(cJSON_GetArrayItem(frame, 0), &index) && index < job->libraries.count &&
	                read_whole(cJSON_GetArrayItem(frame, 1), address);
	return is_valid ? &job->libraries.items[index] : NULL;
}

static bool read_job(struct job *job, const struct site *site, const cJSON *request, pc_error *error)
{
	const cJSON *map = member(request, "memoryMap"), *stacks = member(request, "stacks");
	if (!cJSON_IsArray(map) || !cJSON_IsArray(stacks))
		return fail(error, "each job needs memoryMap and stacks");
	for (const cJSON *entry = first_item(map); entry; entry = entry->next) {
		const char *name = text_of(cJSON_GetArrayItem(entry, 0)), *id = text_of(cJSON_GetArrayItem(entry, 1));
		if (!name || !id)
			return fail(error, "each entry of memoryMap must be [debugName, breakpadId]");
		vec_push(&job->libraries,
		         (struct library){name, id, find_module(site->profile, name, id), .job = job});
	}
	for (const cJSON *stack = first_item(stacks); stack; stack = stack->next) {
		for (const cJSON *frame = first_item(stack); frame; frame = frame->next) {
			uint64_t address;
			struct library *library = read_frame(job, frame, &address);
			if (!library)
				return fail(error, "each frame must be [index in memoryMap, address]");
			vec_push(&library->addresses, address);
		}
	}
	return true;
}

static void write_stack(struct job *job, const cJSON *stack, struct json_writer *json)
{
	int64_t position = 0;
	json_begin_array(json);
	for (const cJSON *frame = first_item(stack); frame; frame = frame->next) {
		uint64_t address;
		struct library *library = read_frame(job, frame, &address);
		if (!library || json->pending.size > MAX_REPLY_SIZE)
			break;
		json_begin_object(json);
		json_integer(json_key(json, "frame"), position++);
		json_text(json_key(json, "module"), library->name);
		write_hex(json_key(json, "module_offset"), address);
		const char *answer = library->answers[library->written_count++];
		if (answer)
			json_raw(json, answer);
		json_end_object(json);
	}
	json_end_array(json);
}

static bool answer_job(const struct site *site, const cJSON *request, struct json_writer *json,
                       pc_error *error)
{
	SCOPED(job) job = {0};
	if (!read_job(&job, site, request, error))
		return false;
	json_begin_object(json);
	json_begin_object(json_key(json, "found_modules"));
	vec_each (library, &job.libraries) {
		size_t count = library->addresses.count;
		library->answers = arena_alloc(&job.arena, count + 1, sizeof *library->answers);
		if (library->module && count)
			site->host->symbolize(site->host, library->module, library->addresses.items, count, take_answer,
			                      library);
		json_bool(json_key(json, arena_format(&job.arena, "%s/%s", library->name, library->id)),
		          library->is_found);
	}
	json_end_object(json);
	const cJSON *stacks = member(request, "stacks");
	json_begin_array(json_key(json, "stacks"));
	for (const cJSON *stack = first_item(stacks); stack; stack = stack->next)
		write_stack(&job, stack, json);
	json_end_array(json);
	json_end_object(json);
	if (MAX(json->pending.size, job.answers_size) > MAX_REPLY_SIZE)
		return fail(error, "the reply would be over %u MiB; ask about fewer addresses", MAX_REPLY_SIZE >> 20);
	return true;
}

static bool answer_symbols(const struct site *site, const cJSON *request, struct json_writer *json,
                           pc_error *error)
{
	const cJSON *jobs = member(request, "jobs");
	json_begin_array(json_key(json, "results"));
	if (!jobs && !answer_job(site, request, json, error)) // a lone job may stand for the whole request
		return false;
	for (const cJSON *job = first_item(jobs); job; job = job->next)
		if (!answer_job(site, job, json, error))
			return false;
	json_end_array(json);
	return true;
}

bool api_answer(const struct site *site, const char *name, struct span request, struct buffer *reply)
{
	bool (*answer)(const struct site *, const cJSON *, struct json_writer *, pc_error *) =
		text_equal(name, "source/v1")        ? answer_source
		: text_equal(name, "asm/v1")         ? answer_assembly
		: text_equal(name, "symbolicate/v5") ? answer_symbols
											 : NULL;
	if (!answer)
		return false;
	// With its NUL, since some releases of cJSON read one byte too far without.
	AUTO_FREE char *text = text_copy_n(request.size ? (const char *)request.data : "", request.size);
	cJSON *parsed = cJSON_Parse(text);
	pc_error error = {"the request is not a JSON object"};
	SCOPED(json_writer) json = {0};
	json_begin_object(&json);
	if (!cJSON_IsObject(parsed) || !answer(site, parsed, &json, &error)) {
		json_writer_deinit(&json);
		json = (struct json_writer){0};
		json_begin_object(&json);
		json_text(json_key(&json, "error"), error.message);
	}
	json_end_object(&json);
	buffer_add(reply, json.pending.data, json.pending.size);
	cJSON_Delete(parsed);
	return true;
}
