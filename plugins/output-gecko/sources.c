// Embeds source files. Whoever gets the profile can read them, so a script, which only the profile names, is
// embedded only from a folder that the user has vouched for.
#include "gecko.h"
#include "listing/source.h"

enum {
	MAX_FILE_SIZE = 8 << 20,
	MAX_TOTAL_SIZE = 128 << 20
};

// By file, a frame that can show that the debug information names it.
static void find_witnesses(const pc_profile *profile, struct text_table *files,
                           struct source_request *requests)
{
	for (const pc_frame_row *frame = profile->frames; frame < profile->frames + profile->frame_count;
	     frame++) {
		for (uint32_t i = 0; has_address(frame) && i < frame->line_count; i++) {
			const char *file = profile->functions[profile->lines[frame->first_line + i].function].file;
			if (file)
				requests[text_table_add(files, file)] = (struct source_request){
					.module = profile->modules[frame->module], .rel_addr = frame->address};
		}
	}
}

void write_source_contents(struct gecko *gecko, struct text_table *files)
{
	const pc_host *host = gecko->host;
	bool is_wanted = host->option_number(host, "embed_sources");
	AUTO_FREE struct source_request *requests = NEW_ARRAY(struct source_request, files->texts.count);
	if (is_wanted)
		find_witnesses(gecko->profile, files, requests);
	size_t embedded_count = 0, room = MAX_TOTAL_SIZE;
	for (size_t i = 0; i < files->texts.count; i++) {
		requests[i].file = files->texts.items[i];
		requests[i].is_in_profile = true;
		SCOPED(buffer) text = {0};
		uint64_t modified_ns;
		pc_error ignored;
		if (is_wanted && source_read(host, &requests[i], &text, &modified_ns, &ignored) && text.size &&
		    text.size <= MIN(room, MAX_FILE_SIZE)) {
			json_text(&gecko->json, buffer_text(&text));
			room -= text.size;
			embedded_count++;
		} else {
			json_null(&gecko->json);
		}
	}
	if (is_wanted)
		host->log(host, PC_LOG_INFO, "embedded %zu of the %zu source files that the profile names%s",
		          embedded_count, files->texts.count,
		          gecko->has_scripts && !host->option_text(host, "source_dir", 0)
		              ? "; scripts need --source-dir"
		              : "");
}
