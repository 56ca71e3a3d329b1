// The CPU profile of gperftools, described in its docs/cpuprofile-fileformat.html. It is made of words
// of the recording machine: a header, records of "count, depth, addresses", a trailer, and then text.
#include "base/cursor.h"
#include "importing/maps.h"
#include "os/file.h"

enum {
	PID = 1,
	MAX_RECORDED_DEPTH = 254, // where the profiler stops walking
	EVICTION_STEP = 16 << 20,
};

struct words {
	struct cursor cursor;
	size_t size;
};

struct record {
	uint64_t count, depth;
	struct words addresses;
};

static uint64_t next_word(struct words *words)
{
	return cursor_uint(&words->cursor, words->size);
}

// "0, 3, 0, microseconds between samples, 0" reads that way in only one word size and byte order.
static bool read_header(struct span bytes, struct words *words, uint64_t *period_ns)
{
	for (unsigned layout = 0; layout < 4; layout++) {
		*words = (struct words){cursor_of(bytes), layout < 2 ? 8 : 4};
		words->cursor.big_endian = layout % 2;
		uint64_t zero = next_word(words), length = next_word(words), version = next_word(words);
		uint64_t period_us = next_word(words);
		if (zero || length < 3 || length > 64 || version || period_us > UINT32_MAX)
			continue;
		cursor_skip(&words->cursor, (length - 2) * words->size);
		*period_ns = period_us * NS_PER_US;
		if (!words->cursor.failed && period_us)
			return true;
	}
	return false;
}

static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	struct words words;
	uint64_t period_ns;
	return read_header((struct span){head, length}, &words, &period_ns) ? PC_CONFIDENCE_LIKELY
	                                                                    : PC_CONFIDENCE_NONE;
}

// False at the trailer, "0, 1, 0", and where the file is cut or damaged, which fails the cursor.
static bool next_record(struct words *words, struct record *record)
{
	size_t offset = words->cursor.offset;
	record->count = next_word(words);
	record->depth = next_word(words);
	if (record->depth >= PC_MAX_FRAMES)
		cursor_fail(&words->cursor);
	record->addresses = (struct words){cursor_sub(&words->cursor, record->depth * words->size), words->size};
	if (!words->cursor.failed && offset / EVICTION_STEP != words->cursor.offset / EVICTION_STEP)
		mapped_file_evict((struct span){words->cursor.data, offset});
	return !words->cursor.failed && (record->count || record->depth != 1);
}

// Passes the records. Returns the caller that they all share, if they have several leaves; else 0.
static uint64_t survey(struct words *words)
{
	uint64_t first_leaf = 0, first_caller = 0;
	bool has_leaves = false, has_callers = false;
	for (struct record record; next_record(words, &record);) {
		uint64_t leaf = next_word(&record.addresses), caller = next_word(&record.addresses);
		if (!first_caller) {
			first_leaf = leaf;
			first_caller = caller;
		} else if (caller) {
			has_leaves |= leaf != first_leaf;
			has_callers |= caller != first_caller;
		}
	}
	return has_leaves && !has_callers ? first_caller : 0;
}

// Old versions leave the C library's return from their own signal handler in every stack.
static bool is_signal_trampoline(pc_sink *sink, uint64_t abs_addr)
{
	const pc_mapping *mapping = abs_addr % 8 ? NULL : sink->find_mapping(sink, PID, abs_addr);
	const char *name = mapping && mapping->module->path ? text_file_name(mapping->module->path) : "";
	return text_starts_with(name, "libpthread") || text_matches(name, "libc-*.so") ||
	       text_starts_with(name, "libc.so") || text_equal(name, "[vdso]");
}

static void emit_samples(struct words words, uint64_t period_ns, uint64_t trampoline, pc_sink *sink)
{
	SCOPED(frame_list) frames = {0};
	for (struct record record; next_record(&words, &record);) {
		frames.count = 0;
		for (uint64_t i = 0; i < record.depth; i++) {
			uint64_t abs_addr = next_word(&record.addresses);
			// The profiler takes the leaf from the signal, and its unwinder may find it once more.
			bool is_extra =
				frames.count == 1 && (abs_addr == trampoline || abs_addr == frames.items[0].abs_addr);
			if (!is_extra && (abs_addr || !i))
				vec_push(&frames, (pc_frame){i ? PC_FRAME_RETURN : PC_FRAME_INSTRUCTION, {abs_addr}});
		}
		pc_sample_event sample = {.flags = record.depth == MAX_RECORDED_DEPTH ? PC_SAMPLE_TRUNCATED : 0,
		                          .pid = PID,
		                          .tid = PID,
		                          .count = weight_times(1, record.count)};
		sample.cpu_ns = weight_times(sample.count, period_ns);
		if (sample.count)
			emit_sample(sink, &sample, &frames);
	}
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	struct span bytes;
	struct words records;
	uint64_t period_ns;
	if (!input->map(input, &bytes.data, &bytes.size, error))
		return false;
	if (!read_header(bytes, &records, &period_ns))
		return fail(error, "it lacks the header of a gperftools CPU profile");
	emit_no_timeline(sink, period_ns);

	struct words rest = records;
	uint64_t common_caller = survey(&rest);
	if (rest.cursor.failed)
		emit_note(sink,
		          "the file is cut short or damaged before its list of mappings, so no function has a name; "
		          "the program must exit normally or call ProfilerStop");
	else if (!cursor_left(&rest.cursor))
		emit_note(sink, "the file has no list of mappings, so no function has a name");
	SCOPED(maps) maps = {0};
	SCOPED(binaries) binaries = binaries_of(self, sink, input);
	if (!maps_read(&maps, cursor_span(&rest.cursor, cursor_left(&rest.cursor)), sink, error))
		return false;
	maps_emit(&maps, &binaries, sink, PID);
	emit_samples(records, period_ns, is_signal_trampoline(sink, common_caller) ? common_caller : 0, sink);
	return true;
}

DEFINE_IMPORTER(probe, import, .name = "import-gperftools", .summary = "Reads the CPU profiles of gperftools")
