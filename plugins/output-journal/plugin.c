// The drain thread only encodes. A thread of our own compresses, writes and waits for the disk.
#include "encoder.h"
#include "journal/journal.h"
#include "os/thread.h"

#define CHUNK_SIZE (1 << 20)
#define MAX_BACKLOG_SIZE (64 << 20)
// Ticks come at least every 250 ms, so a chunk is never older than twice this.
#define CHUNK_AGE_NS (250 * NS_PER_MS)
// An import outruns the disk and can wait for it. One that takes longer than this is stuck.
#define LONGEST_WAIT_NS (5 * NS_PER_SECOND)

struct journal {
	const pc_host *host;
	pc_writer *file;
	struct thread thread;

	// The drain thread's.
	struct encoder encoder;
	uint64_t sealed_ns;
	bool is_dropping;
	uint64_t unrecorded_drops, drop_count;

	struct mutex mutex; // for the rest
	struct condition changed;
	VEC(struct buffer) backlog;
	size_t backlog_size;
	bool is_stopping;
};

// Waits for records, and gives false when there will be no more.
static bool take_records(struct journal *journal, struct buffer *records, bool *is_last)
{
	LOCKED(&journal->mutex);
	while (!journal->backlog.count && !journal->is_stopping)
		condition_wait(&journal->changed, &journal->mutex);
	if (!journal->backlog.count)
		return false;
	*records = journal->backlog.items[0];
	memmove(journal->backlog.items, journal->backlog.items + 1, --journal->backlog.count * sizeof *records);
	journal->backlog_size -= records->size;
	*is_last = !journal->backlog.count;
	condition_wake_all(&journal->changed);
	return true;
}

static void write_chunks(void *context)
{
	struct journal *journal = context;
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	if (!compressor)
		mem_exhausted();
	SCOPED(buffer) chunk = {0};
	struct buffer records;
	uint64_t synced_ns = 0;
	bool is_last;
	for (uint32_t sequence = 0; take_records(journal, &records, &is_last); sequence++) {
		buffer_cut(&chunk, 0);
		chunk_pack(&chunk, compressor, sequence, buffer_span(&records));
		buffer_deinit(&records);
		journal->file->write(journal->file, chunk.data, chunk.size);
		if (is_last || clock_now_ns() - synced_ns >= CHUNK_AGE_NS) {
			journal->file->sync(journal->file);
			synced_ns = clock_now_ns();
		}
	}
	ZSTD_freeCCtx(compressor);
}

// Hands the records so far to the writing thread.
static void seal(struct journal *journal)
{
	if (journal->unrecorded_drops) {
		pc_lost_event lost = {PC_EVENT(pc_lost_event, PC_EVENT_LOST, 0), journal->unrecorded_drops,
		                      "the journal's disk was too slow; use a faster one or a lower --rate"};
		encoder_add(&journal->encoder, &lost.header);
		journal->unrecorded_drops = 0;
	}
	journal->sealed_ns = clock_now_ns();
	LOCKED(&journal->mutex);
	if (journal->encoder.records.size) {
		journal->backlog_size += journal->encoder.records.size;
		vec_push(&journal->backlog, journal->encoder.records);
		journal->encoder.records = (struct buffer){0};
		condition_wake_all(&journal->changed);
	}
	while (journal->backlog_size > MAX_BACKLOG_SIZE && !journal->is_dropping &&
	       clock_now_ns() - journal->sealed_ns < LONGEST_WAIT_NS)
		condition_wait_for(&journal->changed, &journal->mutex, CHUNK_AGE_NS);
	journal->is_dropping = journal->backlog_size > MAX_BACKLOG_SIZE / (journal->is_dropping ? 2 : 1);
}

static bool start(void *self, pc_writer *writer, pc_error *error)
{
	struct journal *journal = self;
	SCOPED(buffer) header = {0};
	journal_add_header(&header);
	writer->write(writer, header.data, header.size);
	journal->file = writer;
	if (!thread_start(&journal->thread, "journal", write_chunks, journal, error))
		journal->file = NULL;
	return journal->file;
}

static void hear(void *self, const pc_event *event)
{
	struct journal *journal = self;
	if (journal->is_dropping && event->type == PC_EVENT_SAMPLE) {
		journal->unrecorded_drops++;
		journal->drop_count++;
		return;
	}
	encoder_add(&journal->encoder, event);
	if (journal->encoder.records.size >= CHUNK_SIZE)
		seal(journal);
}

static void tick(void *self)
{
	struct journal *journal = self;
	if (clock_now_ns() - journal->sealed_ns >= CHUNK_AGE_NS)
		seal(journal);
}

static void finish_writing(struct journal *journal)
{
	mutex_lock(&journal->mutex);
	journal->is_stopping = true;
	condition_wake_all(&journal->changed);
	mutex_unlock(&journal->mutex);
	thread_join(&journal->thread);
	journal->file = NULL;
}

static bool stop(void *self, pc_error *error)
{
	struct journal *journal = self;
	if (journal->unrecorded_drops)
		seal(journal);
	encoder_end(&journal->encoder);
	seal(journal);
	finish_writing(journal);
	if (journal->drop_count)
		journal->host->log(journal->host, PC_LOG_WARNING,
		                   "the journal lacks %" PRIu64
		                   " samples, as its disk was too slow; use a faster one or a lower --rate",
		                   journal->drop_count);
	return true;
}

static bool create(const pc_host *host, void **self, pc_error *error)
{
	struct journal *journal = *self = NEW(struct journal);
	journal->host = journal->encoder.host = host;
	mutex_init(&journal->mutex);
	condition_init(&journal->changed);
	return true;
}

static void destroy(void *self)
{
	struct journal *journal = self;
	if (journal->file)
		finish_writing(journal);
	encoder_deinit(&journal->encoder);
	vec_deinit(&journal->backlog);
	condition_deinit(&journal->changed);
	mutex_deinit(&journal->mutex);
	free(journal);
}

static const pc_option options[] = {
	{.name = "path",
     .help = "The file to write",
     .type = PC_OPTION_PATH,
     .default_value = "profile.profcore"},
};

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_listener listener = {sizeof listener, .start = start, .event = hear,
	                                     .tick = tick,    .stop = stop,   .flags = PC_LISTENER_USES_IDS};
	static const pc_interface interfaces[] = {{PC_LISTENER, &listener}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "output-journal",
		.summary = "Writes every event as it happens, to survive a crash or be symbolized elsewhere",
		.interfaces = interfaces,
		.priority = 50,
		.extensions = ".profcore",
		PC_OPTIONS(options),
		.create = create,
		.destroy = destroy,
	};
	return &plugin;
}
