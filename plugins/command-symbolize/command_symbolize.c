// `profcore symbolize BINARY [ADDRESS...]`: one line for each frame, for scripts and tests.
#include "base/vec.h"
#include "objfile/objfile.h"
#include "os/file.h"

enum {
	READ_SIZE = 1 << 20,
	MAX_WORD_LENGTH = 64,
};

// Addresses that are asked together, which is much faster than one by one.
struct batch {
	const pc_host *host;
	const pc_module *module;
	VEC(uint64_t) rel_addrs;
	VEC(const char *) spellings; // as the user wrote them
	struct arena texts;
	struct buffer lines;
};

static void batch_deinit(struct batch *batch)
{
	vec_deinit(&batch->rel_addrs);
	vec_deinit(&batch->spellings);
	arena_deinit(&batch->texts);
	buffer_deinit(&batch->lines);
}

static bool batch_add(struct batch *batch, const char *word, pc_error *error)
{
	uint64_t rel_addr;
	if (!text_to_number(word, 16, &rel_addr))
		return fail(error, "\"%.*s\" is not an address; write it in hex, such as 0x1a40", MAX_WORD_LENGTH,
		            word);
	vec_push(&batch->rel_addrs, rel_addr);
	vec_push(&batch->spellings, arena_text(&batch->texts, word));
	return true;
}

// C++ names run to kilobytes, and nearly all are plain ASCII.
static void add_printable(struct buffer *out, const char *text)
{
	size_t length = strlen(text);
	uint8_t is_odd = 0;
	for (size_t i = 0; i < length; i++)
		is_odd |= (uint8_t)(text[i] - ' ') > '~' - ' ';
	if (is_odd)
		text_add_printable(out, text);
	else
		buffer_add(out, text, length);
}

static void print_frames(void *context, size_t index, const pc_location *location)
{
	struct batch *batch = context;
	struct buffer *lines = &batch->lines;
	buffer_cut(lines, 0);
	for (uint32_t i = 0; i < MAX(location->symbol_count, 1); i++) {
		pc_symbol symbol = location->symbol_count ? location->symbols[i] : (pc_symbol){0};
		buffer_format(lines, "%s\t", batch->spellings.items[index]);
		add_printable(lines, symbol.name ? symbol.name : "??");
		buffer_add_char(lines, '\t');
		add_printable(lines, symbol.file ? symbol.file : "??");
		buffer_format(lines, ":%" PRIu32 "\n", symbol.line);
	}
	fwrite(lines->data, 1, lines->size, stdout);
}

static bool batch_answer(struct batch *batch, pc_error *error)
{
	if (batch->rel_addrs.count)
		batch->host->symbolize(batch->host, batch->module, batch->rel_addrs.items, batch->rel_addrs.count,
		                       print_frames, batch);
	batch_deinit(batch);
	*batch = (struct batch){batch->host, batch->module};
	return (fflush(stdout) == 0 && !ferror(stdout)) || fail(error, "cannot write to standard output");
}

// `word` carries an unfinished address from one piece of the input to the next.
static bool add_words(struct batch *batch, struct span text, struct buffer *word, pc_error *error)
{
	for (size_t i = 0; i < text.size; i++) {
		char character = (char)text.data[i];
		if (!strchr(" \t\r\n", character) && word->size <= MAX_WORD_LENGTH) {
			buffer_add_char(word, character);
		} else if (word->size) {
			if (!batch_add(batch, buffer_text(word), error))
				return false;
			buffer_cut(word, 0);
		}
	}
	return true;
}

// Answers whatever has arrived before it waits for more, so that a script can ask and read in turn.
static bool answer_standard_input(struct batch *batch, pc_error *error)
{
	SCOPED(file_reader) input = {0};
	SCOPED(buffer) word = {0};
	AUTO_FREE uint8_t *bytes = mem_resize(NULL, READ_SIZE, 1);
	if (!file_reader_init(&input, "-", error))
		return false;
	for (size_t count = 1; count;) {
		if (!file_reader_read(&input, bytes, READ_SIZE, &count, error))
			return false;
		struct span text = count ? (struct span){bytes, count} : (struct span){(const uint8_t *)"\n", 1};
		if (!add_words(batch, text, &word, error) || !batch_answer(batch, error))
			return false;
	}
	return true;
}

static bool answer_operands(struct batch *batch, const char *const *words, size_t count, pc_error *error)
{
	for (size_t i = 0; i < count; i++)
		if (!batch_add(batch, words[i], error))
			return false;
	return batch_answer(batch, error);
}

static bool symbolize(const pc_host *host, const char *const *operands, size_t count, pc_error *error)
{
	if (!count)
		return fail(error, "no binary was given; run profcore symbolize BINARY [ADDRESS...]");
	struct objfile *file = objfile_open_path(operands[0], host->option_text(host, "arch", 0), error);
	if (!file)
		return fail_within(error, "cannot symbolize %s", operands[0]);
	AUTO_FREE char *path = path_resolve(operands[0]);
	pc_module module = *objfile_identity(file);
	module.path = module.pin_path = path ? path : operands[0];
	SCOPED(batch) batch = {host, &module};
	bool is_done = count > 1 ? answer_operands(&batch, operands + 1, count - 1, error)
	                         : answer_standard_input(&batch, error);
	objfile_close(file);
	return is_done;
}

static int32_t run(void *self, const char *const *operands, size_t count, pc_error *error)
{
	return symbolize(self, operands, count, error) ? 0 : PC_EXIT_FAILURE;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {
		{"arch", "The slice to read in a fat Mach-O file; the first if unset", PC_OPTION_TEXT,
	     .choices = "x86_64 arm64 x86 arm", .flag = "--arch"},
	};
	static const pc_command command = {.size = sizeof command, .run = run};
	static const pc_interface interfaces[] = {{PC_COMMAND, &command}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "command-symbolize",
		.summary = "BINARY [ADDRESS...]: Name relative hex addresses, or those on standard input",
		.interfaces = interfaces,
		PC_OPTIONS(options),
	};
	return &plugin;
}
