#include "fields.h"

#include "lines/scan.h"

// Where digits alone do not say what a number is, the width that perf pads it to does.
enum {
	PERIOD_WIDTH = 10,
	ADDRESS_WIDTH = 16,
	MAX_COMM_WORDS = 16,
};

static bool ends_word(const char *text)
{
	return !*text || scan_is_blank(*text);
}

bool frame_is_valid(const char *text)
{
	size_t length = strspn(text, SCAN_HEX_DIGITS);
	return length && length <= ADDRESS_WIDTH && ends_word(text + length);
}

bool header_is_record(const char *line)
{
	return text_starts_with(line, "PERF_RECORD_") || strstr(line, " PERF_RECORD_");
}

const char *line_find_extras(const char *line)
{
	for (const char *at = line; (at = strchr(at, ' ')); at++)
		if (text_starts_with(at, " ABI:") || text_starts_with(at, " ilen: ") ||
		    text_starts_with(at, " insn: "))
			return line + scan_trimmed_length(line, (size_t)(at - line));
	return NULL;
}

// Each of these moves *text past its field and the blanks before it, or leaves it alone.

static bool scan_id(const char **text, uint64_t *id)
{
	*id = UINT32_MAX;
	return scan_literal(text, "-1") || text_read_number(text, 10, id);
}

static void scan_ids(const char **text, struct header *header)
{
	const char *at = scan_blanks(*text);
	uint64_t first, second;
	if (!scan_id(&at, &first) || at - *text >= PERIOD_WIDTH)
		return;
	bool has_both = scan_literal(&at, "/");
	if ((has_both && !scan_id(&at, &second)) || !ends_word(at))
		return;
	header->has_pid = has_both;
	header->has_tid = true;
	header->pid = first;
	header->tid = has_both ? second : first;
	*text = at;
}

static void scan_cpu(const char **text, struct header *header)
{
	const char *at = scan_blanks(*text);
	if (!scan_literal(&at, "["))
		return;
	header->has_cpu = text_read_number(&at, 10, &header->cpu);
	if ((header->has_cpu || scan_literal(&at, "-01") || scan_literal(&at, "-001")) && scan_literal(&at, "]"))
		*text = at;
	else
		header->has_cpu = false;
}

static void scan_time(const char **text, struct header *header)
{
	const char *at = scan_blanks(*text);
	// The processor's mode from -F misc, and the time of day from -F tod.
	size_t length = header->has_tid || header->has_cpu ? strspn(at, "KUHGgMESp") : 0;
	if (length && ends_word(at + length))
		at = scan_blanks(at + length);
	if (strspn(at, SCAN_DIGITS "-") == strlen("2000-01-01") && at[4] == '-' && at[10] == ' ')
		at = scan_blanks(at + 11 + strspn(at + 11, SCAN_DIGITS ":."));
	uint64_t seconds, fraction_ns = 0;
	if (!text_read_number(&at, 10, &seconds) || seconds > UINT32_MAX || !scan_literal(&at, "."))
		return;
	for (uint64_t place = NS_PER_SECOND / 10; scan_is_digit(*at); place /= 10)
		fraction_ns += place * (uint64_t)(*at++ - '0');
	if (!scan_literal(&at, ":") || !ends_word(at))
		return;
	header->has_time = true;
	header->time_ns = seconds * NS_PER_SECOND + fraction_ns;
	*text = at;
}

static void scan_period(const char **text, struct header *header)
{
	const char *at = scan_blanks(*text);
	uint64_t period;
	if (text_read_number(&at, 10, &period) && ends_word(at) && at - *text < ADDRESS_WIDTH &&
	    (header->has_time || at - *text >= PERIOD_WIDTH)) {
		header->period = period;
		*text = at;
	}
}

static void scan_event(const char **text, struct header *header)
{
	const char *at = scan_blanks(*text);
	size_t length = strcspn(at, " \t");
	if (length > 1 && at[length - 1] == ':' && strspn(at, SCAN_DIGITS ".") < length - 1) {
		header->event = at;
		header->event_length = length - 1;
		*text = at + length;
	}
}

// The frame is the last padded address, as a data address or a tracepoint's text may come first.
static const char *find_frame(const char *text, bool may_be_unpadded)
{
	const char *found = may_be_unpadded && frame_is_valid(scan_blanks(text)) && text_ends_with(text, ")")
	                        ? scan_blanks(text)
	                        : NULL;
	while (*text) {
		const char *word = scan_blanks(text), *end = word + strcspn(word, " \t");
		if (frame_is_valid(word) && end - text > ADDRESS_WIDTH)
			found = word;
		text = end;
	}
	return found;
}

// Reads the fields after a COMM that ends at `text`, and returns how well they fit.
static int parse_after_comm(const char *text, struct header *header)
{
	scan_ids(&text, header);
	scan_cpu(&text, header);
	scan_time(&text, header);
	scan_period(&text, header);
	scan_event(&text, header);
	bool is_anchored = header->has_time || header->event;
	const char *next = scan_blanks(text);
	if (is_anchored || frame_is_valid(next))
		header->frame = find_frame(text, is_anchored);
	if (header->has_time)
		return 5;
	if (header->event && header->has_tid)
		return 4;
	if (header->event)
		return header->has_cpu || header->period || header->frame || !*text ? 3 : 0;
	return header->frame ? 2 : !*text;
}

bool header_parse(const char *line, struct header *header)
{
	// A COMM can hold blanks and digits, so try each length and take the shortest that fits best.
	const char *comm = scan_blanks(line), *end = line;
	int best = 0;
	*header = (struct header){.comm = comm, .comm_length = strlen(comm)};
	for (int words = 0; words <= MAX_COMM_WORDS && best < 5; words++) {
		struct header candidate = {.comm = comm, .comm_length = words ? (size_t)(end - comm) : 0};
		int fit = parse_after_comm(end, &candidate);
		if (fit > best) {
			best = fit;
			*header = candidate;
		}
		if (!*end)
			break;
		end = scan_blanks(end);
		end += strcspn(end, " \t");
	}
	return best > 1;
}
