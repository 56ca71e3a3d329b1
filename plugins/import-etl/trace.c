#include "trace.h"

#include "etl/decoder.h"
#include "etl/file.h"
#include "importing/importing.h"

static void describe_trace(pc_sink *sink, const struct etl_header *header, struct etl_damage damage)
{
	uint64_t start_ns = etl_ticks_to_ns(header->start_ticks, header->ticks_per_second);
	pc_run_event run = {PC_EVENT(pc_run_event, PC_EVENT_RUN, start_ns), .unix_time_ns = header->start_unix_ns,
	                    .title = "Windows trace"};
	sink->emit(sink, &run.header);
	AUTO_FREE char *system = text_format("Windows build %" PRIu32, header->windows_build);
	AUTO_FREE char *cpu_count = text_format("%" PRIu32, header->cpu_count);
	emit_metadata(sink, PC_META_OS, system);
	emit_metadata(sink, PC_META_CPU_COUNT, cpu_count);
	if (header->events_lost || header->buffers_lost)
		emit_note(sink,
		          "Windows lost %" PRIu32 " events and %" PRIu32 " buffers while it recorded; "
		          "record with more or larger buffers",
		          header->events_lost, header->buffers_lost);
	if (damage.bad_buffers)
		emit_note(sink, "%" PRIu64 " of the trace's buffers are damaged, so events are missing",
		          damage.bad_buffers);
	if (damage.unread_bytes)
		emit_note(sink, "the trace is cut short or damaged: its last %" PRIu64 " bytes are left out",
		          damage.unread_bytes);
}

static void add_record(void *decoder, const struct etl_record *record)
{
	etl_decoder_add(decoder, record);
}

bool trace_import(const pc_host *host, struct span file, pc_sink *sink, pc_error *error)
{
	struct etl_header header;
	if (!etl_header_read(file, &header, error))
		return false;
	struct etl_decoder *decoder = etl_decoder_create(
		&(struct etl_settings){.sink = sink,
	                           .ticks_per_second = header.ticks_per_second,
	                           .follows_all = true,
	                           .keeps_idle = host->option_number(host, "import-etl.idle"),
	                           .keeps_waits = host->option_number(host, "import-etl.waits")});
	struct etl_damage damage = etl_file_read(file, add_record, decoder);
	describe_trace(sink, &header, damage);
	uint64_t sample_count = etl_decoder_finish(decoder);
	etl_decoder_destroy(decoder);
	if (sample_count)
		return true;
	if (damage.bad_buffers || damage.unread_bytes)
		return fail(error, "the trace is cut short or damaged before its first sample; copy it again");
	return fail(error, "the trace holds no CPU samples; record one with wpr -start CPU");
}
