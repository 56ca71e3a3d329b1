// A stage that puts a label on every sample.
#include <profcore/profcore.h>
#include <stdlib.h>

enum {
	MOST_LABELS = 32
};

struct tagger {
	const char *tag;
	pc_label labels[MOST_LABELS];
};

static void *open_tagger(void *self, const pc_recording *recording, pc_sink *sink)
{
	const pc_host *host = self;
	struct tagger *tagger = host->option_text(host, "tag", 0) ? malloc(sizeof *tagger) : NULL;
	if (tagger)
		tagger->tag = host->option_text(host, "tag", 0);
	return tagger;
}

static void amend(void *state, pc_sample_event *sample)
{
	struct tagger *tagger = state;
	if (sample->label_count >= MOST_LABELS)
		return;
	for (size_t i = 0; i < sample->label_count; i++)
		tagger->labels[i] = sample->labels[i];
	tagger->labels[sample->label_count++] = (pc_label){"tag", tagger->tag};
	sample->labels = tagger->labels;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_option options[] = {{"tag", "The text of the label tag"}};
	static const pc_stage stage = {sizeof stage, .open = open_tagger, .amend = amend, .close = free};
	static const pc_interface interfaces[] = {{PC_STAGE, &stage}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "stage-tag", .summary = "Labels every sample",
		.interfaces = interfaces, PC_OPTIONS(options),
	};
	return &plugin;
}
