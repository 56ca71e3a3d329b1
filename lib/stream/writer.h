// The pc_writer that outputs get: buffered, compressed on request, to a file or a callback.
#pragma once

#include "os/file.h"
#include <profcore/host.h>

struct writer {
	pc_writer table;
	struct new_file file;
	pc_bytes_fn *take; // in place of the file
	void *take_context;
	struct buffer pending;
	struct z_stream_s *gzip;
	bool keeps_old;  // for the caller to set: a file that is in the way gets another name,
	char *kept_path; // which is then this
	bool has_failed;
	pc_error failure;
};

// After any of these, `writer` must stay where it is.
bool writer_init(struct writer *writer, const char *path, pc_error *error);
void writer_init_callback(struct writer *writer, const char *name, pc_bytes_fn *take, void *context);
void writer_init_buffer(struct writer *writer, const char *name, struct buffer *out);
// Gives the file its name early. Writing goes on.
bool writer_publish(struct writer *writer, pc_error *error);
// Writes the rest and publishes the file; again, if one that was published early is no longer there.
// Reports the first failure since init.
bool writer_finish(struct writer *writer, pc_error *error);
// Discards a file that was not published. Takes {0} too.
void writer_deinit(struct writer *writer);
