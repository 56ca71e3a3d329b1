// speedscope's JSON, as py-spy, rbspy and others write it. Each of its profiles becomes a thread.
#include "document.h"
#include "importing/call_tree.h"
#include "importing/namer.h"
#include "lines/banner.h"

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	const char *text = banner_end((const char *)head, '{');
	if (!text)
		return PC_CONFIDENCE_NONE;
	if (json_head_has_key(text, "\"$schema\"") && strstr(text, "speedscope.app"))
		return PC_CONFIDENCE_LIKELY + 2;
	bool has_parts = (json_head_has_key(text, "\"profiles\"") && json_head_has_key(text, "\"unit\"")) ||
	                 (json_head_has_key(text, "\"shared\"") && json_head_has_key(text, "\"frames\""));
	return has_parts ? PC_CONFIDENCE_WEAK + 1 : PC_CONFIDENCE_NONE;
}

// A frame may be a script's or native, even in one file.
static const char *language_of(const struct frame *frame, const char *exporter)
{
	static const char *const patterns[][2] = {
		{"*.py", PC_LANGUAGE_PYTHON}, {"*.rb", PC_LANGUAGE_RUBY},       {"*.php", PC_LANGUAGE_PHP},
		{"*.java", PC_LANGUAGE_JAVA}, {"*.js", PC_LANGUAGE_JAVASCRIPT},
	};
	const char *file = frame->file ? frame->file : "";
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (text_matches(file, patterns[i][0]))
			return patterns[i][1];
	if (exporter && text_starts_with(exporter, "rbspy"))
		return PC_LANGUAGE_RUBY;
	// Such as "<string>" and "<frozen importlib._bootstrap>".
	return exporter && text_starts_with(exporter, "py") && *file == '<' ? PC_LANGUAGE_PYTHON : NULL;
}

// The tree gets a row for each node, in the same order.
static bool build_tree(const struct document *document, struct call_tree *tree, pc_error *error)
{
	SCOPED(namer) namer = {.sink = tree->sink};
	SCOPED(frame_list) frames = {0};
	vec_each (frame, &document->frames) {
		const char *language = language_of(frame, document->exporter);
		vec_push(&frames,
		         namer_frame(&namer, &(struct printed_frame){frame->name, .language = language,
		                                                     .file = frame->file, .line = frame->line,
		                                                     .category = language ? PC_CATEGORY_JIT
		                                                                          : PC_CATEGORY_USER}));
	}
	vec_each (node, &document->nodes) {
		uint32_t row = node->parent;
		if (node->frame >= frames.count)
			return fail(error,
			            "it is %s: its stacks name frames that it does not have; copy or record it again",
			            document->json.is_cut ? "cut short" : "damaged");
		if (!call_tree_add(tree, &row, frames.items[node->frame].location, error))
			return false;
	}
	return true;
}

static void emit_totals(const struct document *document, struct call_tree *tree)
{
	enum {
		PID = 1
	};
	emit_process_name(tree->sink, PID, document->name);
	for (size_t i = 0; i < document->profiles.count; i++)
		emit_thread_name(tree->sink, PID, PID + i, document->profiles.items[i].name);
	vec_each (total, &document->totals) {
		const struct unit *unit = document->profiles.items[total->profile].unit;
		pc_value value = {unit->value_name, unit->value_unit, total->amount};
		pc_sample_event sample = {.pid = PID,
		                          .tid = PID + total->profile,
		                          .count = unit->value_name ? total->count : total->amount,
		                          .values = &value,
		                          .value_count = unit->value_name != NULL};
		if (sample.count || total->amount)
			call_tree_emit(tree, total->node, sample);
	}
	// Samples may differ in weight, so their count would mislead.
	if (document->profiles.count)
		emit_default_value(tree->sink, document->profiles.items[0].unit->value_name);
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	SCOPED(bannerless) text = bannerless_of(input, '{');
	SCOPED(document) document = {json_reader_of(&text.input)};
	document_read(&document);
	if (document.json.failed && !document.json.is_cut)
		return json_finish(&document.json, error);
	SCOPED(call_tree) tree = {sink};
	if (!build_tree(&document, &tree, error))
		return false;
	emit_no_timeline(sink, 0);
	emit_totals(&document, &tree);
	if (document.has_rounded)
		emit_note(sink,
		          "some weights have a fraction and were rounded; scale them to whole numbers to keep it");
	if (document.json.is_cut || document.has_open_frames)
		emit_note(sink, "the file is cut short; what comes before was imported");
	return true;
}

DEFINE_IMPORTER(probe, import, .name = "import-speedscope",
                .summary = "Reads speedscope's JSON, as py-spy and rbspy write it")
