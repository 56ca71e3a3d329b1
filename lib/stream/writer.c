#include "writer.h"

#include "base/words.h"
#include "places.h"
#include <zlib.h>

// Level 2 takes a third of the default's time, and profiles come out about a fifth larger.
enum {
	FLUSH_SIZE = 64 * 1024,
	GZIP_LEVEL = 2,
	GZIP_WINDOW = 16 + MAX_WBITS,
	GZIP_MEMORY = 8
};

static struct writer *writer_of(pc_writer *table)
{
	return CONTAINER_OF(table, struct writer, table);
}

static void deliver(struct writer *writer, const void *bytes, size_t size)
{
	if (writer->take && size)
		writer->take(writer->take_context, bytes, size);
	else if (size && !writer->has_failed)
		writer->has_failed = !new_file_write(&writer->file, bytes, size, &writer->failure);
}

static void flush(struct writer *writer, int gzip_mode)
{
	z_stream *gzip = writer->gzip;
	if (gzip) {
		uint8_t packed[FLUSH_SIZE / 2];
		gzip->next_in = (Bytef *)writer->pending.data;
		gzip->avail_in = (uInt)writer->pending.size;
		do {
			gzip->next_out = packed;
			gzip->avail_out = sizeof packed;
			deflate(gzip, gzip_mode);
			deliver(writer, packed, sizeof packed - gzip->avail_out);
		} while (!gzip->avail_out);
		gzip->next_out = NULL;
	} else {
		deliver(writer, writer->pending.data, writer->pending.size);
	}
	buffer_cut(&writer->pending, 0);
}

static void write_bytes(pc_writer *table, const void *bytes, size_t length)
{
	struct writer *writer = writer_of(table);
	for (size_t done = 0; done < length; done += FLUSH_SIZE) {
		buffer_add(&writer->pending, (const char *)bytes + done, MIN(length - done, FLUSH_SIZE));
		if (writer->pending.size >= FLUSH_SIZE)
			flush(writer, Z_NO_FLUSH);
	}
}

PRINTF_LIKE(2, 3) static void print(pc_writer *table, const char *format, ...)
{
	struct writer *writer = writer_of(table);
	va_list arguments;
	va_start(arguments, format);
	buffer_vformat(&writer->pending, format, arguments);
	va_end(arguments);
	if (writer->pending.size >= FLUSH_SIZE)
		flush(writer, Z_NO_FLUSH);
}

static void start_gzip(pc_writer *table)
{
	struct writer *writer = writer_of(table);
	if (writer->gzip)
		return;
	writer->gzip = NEW(z_stream);
	if (deflateInit2(writer->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		mem_exhausted();
}

static void sync_file(pc_writer *table)
{
	struct writer *writer = writer_of(table);
	flush(writer, Z_SYNC_FLUSH);
	if (!writer->take && !writer->has_failed)
		writer->has_failed = !new_file_sync(&writer->file, &writer->failure);
}

void writer_init_callback(struct writer *writer, const char *name, pc_bytes_fn *take, void *context)
{
	*writer = (struct writer){
		.table = {sizeof(pc_writer), 0, name, write_bytes, print, start_gzip, sync_file},
		.take = take,
		.take_context = context,
	};
	const char *dot = strrchr(name, '.');
	if (dot && names_match(dot, ".gz"))
		start_gzip(&writer->table);
}

static void add_to_buffer(void *buffer, const void *bytes, size_t length)
{
	buffer_add(buffer, bytes, length);
}

void writer_init_buffer(struct writer *writer, const char *name, struct buffer *out)
{
	writer_init_callback(writer, name, add_to_buffer, out);
}

bool writer_init(struct writer *writer, const char *path, pc_error *error)
{
	writer_init_callback(writer, path, NULL, NULL);
	return new_file_init(&writer->file, path, NEW_FILE_FOR_CALLER, error);
}

bool writer_publish(struct writer *writer, pc_error *error)
{
	bool keeps_old = writer->keeps_old && !writer->file.is_published;
	return (!keeps_old || place_clear(writer->file.path, &writer->kept_path, error)) &&
	       new_file_publish(&writer->file, error);
}

// The program may have removed the file or its folder, and what is still open is then the only copy.
static bool publish_again(struct writer *writer, pc_error *error)
{
	const char *path = writer->file.path;
	SCOPED(mapped_file) written = {0};
	struct file_info there;
	bool is_there = file_info_get(path, &there);
	if (!new_file_map(&writer->file, &written, error))
		return is_there || fail(error, "%s was removed while it was being written", path);
	if (is_there && there.device == written.info.device && there.inode == written.info.inode)
		return true;
	SCOPED(new_file) copy = {0};
	return (new_file_init(&copy, path, NEW_FILE_FOR_CALLER, error) &&
	        new_file_write(&copy, written.bytes.data, written.bytes.size, error) &&
	        place_clear(copy.path, &writer->kept_path, error) && new_file_publish(&copy, error)) ||
	       fail_within(error, "%s was removed while it was being written", path);
}

bool writer_finish(struct writer *writer, pc_error *error)
{
	flush(writer, Z_FINISH);
	if (writer->has_failed)
		return fail(error, "%s", writer->failure.message);
	if (writer->take)
		return true;
	// A pipe or a device counts as published from the start, and never had another name.
	if (writer->file.is_published)
		return !writer->file.temporary_path || publish_again(writer, error);
	return writer_publish(writer, error);
}

void writer_deinit(struct writer *writer)
{
	if (writer->gzip)
		deflateEnd(writer->gzip);
	free(writer->gzip);
	writer->gzip = NULL;
	free(writer->kept_path);
	writer->kept_path = NULL;
	buffer_deinit(&writer->pending);
	new_file_deinit(&writer->file);
}
