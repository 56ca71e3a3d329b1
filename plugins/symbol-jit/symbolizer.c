// Gives each piece of code that was sampled a stretch of rel_addrs of its own, and names those.
#include "plugin.h"

#define REL_ADDR_LIMIT (UINT64_C(1) << 31)
// How soon an address that no file names is worth another look at the files.
#define RETRY_NS (200 * NS_PER_MS)

enum {
	CODE_ALIGNMENT = 16
};

struct jit_module {
	struct processes *processes;
	uint64_t pid;
	VEC(struct process_code *) readers; // of those that had the pid, and of their parents
	VEC(struct code) placed;            // by rel_addr
	uint64_t next_rel_addr;
	struct text_table vague_names;
	VEC(uint32_t) vague_rel_addrs; // in step with vague_names
};

static void *open_module(void *self, const pc_module *module, pc_error *error)
{
	if (module->kind != PC_MODULE_JIT)
		return NULL;
	struct jit_module *jit = NEW(struct jit_module);
	*jit = (struct jit_module){&((struct plugin *)self)->processes, module->pid,
	                           .next_rel_addr = CODE_ALIGNMENT};
	return jit;
}

static struct jit_process *hold_process(struct jit_module *jit, struct jit_process *process)
{
	LOCKED(&jit->processes->mutex);
	return jit_process_hold(process);
}

static void release_process(struct jit_module *jit, struct jit_process *process)
{
	LOCKED(&jit->processes->mutex);
	jit_process_release(process);
}

static void close_module(void *handle)
{
	struct jit_module *jit = handle;
	vec_each (reader, &jit->readers) {
		release_process(jit, (*reader)->process);
		process_code_deinit(*reader);
		free(*reader);
	}
	vec_deinit(&jit->readers);
	vec_deinit(&jit->placed);
	text_table_deinit(&jit->vague_names);
	vec_deinit(&jit->vague_rel_addrs);
	free(jit);
}

static struct process_code *reader_of(struct jit_module *jit, struct jit_process *process)
{
	vec_each (reader, &jit->readers)
		if ((*reader)->process == process)
			return *reader;
	struct process_code *reader = NEW(struct process_code);
	reader->process = hold_process(jit, process);
	vec_push(&jit->readers, reader);
	process_code_update(reader, jit->processes);
	return reader;
}

// A jitdump says more than a perf map, and some runtimes write both.
static struct code_match search_tables(struct process_code *reader, uint64_t abs_addr, uint64_t time_ns)
{
	struct code_match match = code_table_find(&reader->dumped, abs_addr, time_ns);
	if (!match.count)
		match = code_table_find(&reader->mapped, abs_addr, time_ns);
	if (!reader->is_complete)
		match.until_ns = MIN(match.until_ns, reader->read_ns);
	return match;
}

static struct code_match search_process(struct jit_module *jit, struct process_code *reader,
                                        uint64_t abs_addr, uint64_t time_ns)
{
	const pc_host *host = jit->processes->host;
	struct code_match match = search_tables(reader, abs_addr, time_ns);
	if (reader->is_complete ||
	    (time_ns < reader->read_ns && (match.count || host->now_ns(host) - reader->read_ns < RETRY_NS)))
		return match;
	process_code_update(reader, jit->processes);
	return search_tables(reader, abs_addr, time_ns);
}

static struct code_match search_family(struct jit_module *jit, struct jit_process *process, uint64_t abs_addr,
                                       uint64_t time_ns)
{
	struct process_code *reader = reader_of(jit, process);
	struct code_match match = search_process(jit, reader, abs_addr, time_ns);
	// Until it runs another program, a forked process has the code that its parent had then.
	for (uint64_t at_ns = time_ns; !match.count && process->parent && at_ns < reader->exec_ns;) {
		at_ns = process->start_ns;
		process = process->parent;
		reader = reader_of(jit, process);
		match = search_process(jit, reader, abs_addr, at_ns);
		match.from_ns = time_ns;
		match.until_ns = time_ns + 1;
	}
	return match;
}

// Gives 0 when the addresses have run out.
static uint32_t add_placed(struct jit_module *jit, struct code code)
{
	uint64_t size = ALIGN_UP(code.end - code.start + 1, CODE_ALIGNMENT);
	if (size > REL_ADDR_LIMIT - jit->next_rel_addr)
		return 0;
	code.rel_addr = (uint32_t)jit->next_rel_addr;
	jit->next_rel_addr += size;
	vec_push(&jit->placed, code);
	return code.rel_addr;
}

// Where the times cannot tell which function ran, the frame's name says so: "second or first".
static uint32_t place_vague(struct jit_module *jit, const struct code_match *match)
{
	SCOPED(arena) texts = {0};
	SCOPED(text_table) names = {0};
	for (size_t i = 0; i < match->count; i++)
		text_table_add(&names, runtime_parse_name(match->candidates[i]->name, &texts).name);
	SCOPED(buffer) joined = {0};
	vec_each (name, &names.texts)
		buffer_format(&joined, "%s%s", joined.size ? " or " : "", *name);
	if (match->count == MAX_CANDIDATES)
		buffer_add_text(&joined, " or others");
	uint32_t index = text_table_add(&jit->vague_names, buffer_text(&joined));
	if (index == jit->vague_rel_addrs.count)
		vec_push(&jit->vague_rel_addrs,
		         add_placed(jit, (struct code){.end = 1, .name = jit->vague_names.texts.items[index]}));
	return jit->vague_rel_addrs.items[index];
}

static void warn_of_forgotten(struct processes *processes)
{
	if (!processes->has_warned)
		processes->host->log(processes->host, PC_LOG_WARNING,
		                     "a profile was made so late that the generated code of ended processes has no "
		                     "names in it; raise symbol-jit.grace");
	processes->has_warned = true;
}

// The process that had the pid at that time, and for how long it had it. The caller releases it.
static struct jit_process *find_process(struct jit_module *jit, uint64_t time_ns, pc_placement *placement)
{
	LOCKED(&jit->processes->mutex);
	struct jit_process *process = processes_find(jit->processes, jit->pid, time_ns);
	if (process)
		*placement = (pc_placement){.from_ns = process->start_ns, .until_ns = process->end_ns};
	else if (time_ns < jit->processes->forgotten_ns)
		warn_of_forgotten(jit->processes);
	return jit_process_hold(process);
}

static bool writes_snapshots(struct jit_module *jit, const struct jit_process *process)
{
	LOCKED(&jit->processes->mutex);
	return process->runtime && process->runtime->writes_snapshots;
}

static bool place(void *handle, uint64_t abs_addr, uint64_t time_ns, pc_placement *placement)
{
	struct jit_module *jit = handle;
	struct jit_process *process = find_process(jit, time_ns, placement);
	struct code_match match =
		process ? search_family(jit, process, abs_addr, time_ns) : (struct code_match){0};
	bool has_snapshots = process && writes_snapshots(jit, process);
	release_process(jit, process); // its reader holds it now
	if (!match.count)
		return false;
	placement->from_ns = MIN(MAX(placement->from_ns, match.from_ns), time_ns);
	placement->until_ns = MAX(MIN(placement->until_ns, match.until_ns), time_ns + 1);
	if (match.count > 1) {
		placement->rel_addr = place_vague(jit, &match);
		return placement->rel_addr;
	}
	struct code *code = match.candidates[0];
	// The JVM frees and reuses methods' code. Its stubs stay, and have no parameters in their names.
	code->is_unsure = has_snapshots && !code->log->is_jitdump && strchr(code->name, '(');
	if (!code->rel_addr)
		code->rel_addr = add_placed(jit, *code);
	placement->rel_addr = code->rel_addr + (abs_addr - code->start);
	return code->rel_addr;
}

static int compare_to_placed(const void *key, const void *item)
{
	uint64_t rel_addr = *(const uint64_t *)key;
	const struct code *code = item;
	return rel_addr < code->rel_addr ? -1 : rel_addr - code->rel_addr >= code->end - code->start;
}

static const struct code *find_placed(const struct jit_module *jit, uint64_t rel_addr)
{
	return jit->placed.count ? bsearch(&rel_addr, jit->placed.items, jit->placed.count, sizeof(struct code),
	                                   compare_to_placed)
	                         : NULL;
}

static void lookup(void *handle, const uint64_t *rel_addrs, size_t count, pc_answer_fn *answer, void *context)
{
	SCOPED(arena) texts = {0};
	const struct code *named = NULL;
	pc_symbol function = {0};
	for (size_t i = 0; i < count; i++) {
		const struct code *code = find_placed(handle, rel_addrs[i]);
		if (!code)
			continue;
		if (code != named)
			function = code->log ? runtime_parse_name(code->name, &texts) : (pc_symbol){code->name};
		if (code != named && code->is_unsure)
			function.name = arena_format(&texts, "%s" UNSURE_MARK, function.name);
		named = code;
		pc_symbol symbol = function;
		if (code->log)
			jitdump_find_line(code, rel_addrs[i] - code->rel_addr, &symbol.file, &symbol.line);
		pc_location location = {sizeof location, .function_start = code->rel_addr,
		                        .function_size = code->end - code->start, .symbols = &symbol,
		                        .symbol_count = 1};
		answer(context, i, &location);
	}
}

static size_t read_code(void *handle, uint64_t rel_addr, void *bytes, size_t capacity)
{
	const struct code *code = find_placed(handle, rel_addr);
	struct span all = code && code->log ? jitdump_code_bytes(code) : (struct span){0};
	if (!all.size)
		return 0;
	uint64_t offset = rel_addr - code->rel_addr;
	struct span part = span_slice(all, offset, MIN(all.size - offset, capacity));
	copy_bytes(bytes, part.data, part.size);
	return part.size;
}

const pc_symbolizer jit_symbolizer = {
	sizeof(pc_symbolizer), .open = open_module,    .lookup = lookup,
	.close = close_module, .read_code = read_code, .place = place,
};
