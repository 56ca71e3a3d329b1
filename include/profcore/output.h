/* Outputs write or send finished profiles, listeners follow a run as it happens, and viewers show
 * the result. One that fails cancels no other. Inspectors add notes, and a summary is printed at the end. */
#ifndef PROFCORE_OUTPUT_H
#define PROFCORE_OUTPUT_H

#include "profile.h"

#define PC_OUTPUT "profcore.output/1"
#define PC_LISTENER "profcore.listener/1"
#define PC_VIEWER "profcore.viewer/1"
#define PC_INSPECTOR "profcore.inspector/1"
#define PC_SUMMARY "profcore.summary/1"

typedef struct pc_writer pc_writer;

/* A buffered file. The core remembers and reports a failure, so there is nothing to check. It
 * compresses a file whose name ends in ".gz". */
struct pc_writer {
	uint32_t size;
	uint32_t reserved;
	const char *path; /* its ending tells which of the plugin's extensions was asked for */
	void (*write)(pc_writer *writer, const void *bytes, size_t length);
	void (*print)(pc_writer *writer, const char *format, ...);
	/* Asks for gzip whatever the name. Call it before the first byte. */
	void (*compress)(pc_writer *writer);
	/* Puts what a listener has written on the disk. */
	void (*sync)(pc_writer *writer);
};

enum pc_output_flags {
	PC_OUTPUT_TIMELINE = 1 << 0, /* wants each sample's time, markers and counters */
};

typedef struct pc_output {
	uint32_t size;
	uint32_t flags; /* pc_output_flags */
	/* Once for each window, on any thread, one call at a time. The file appears whole, and only if
	 * this succeeds. `writer` is NULL for a plugin without extensions. */
	bool (*write)(void *self, const pc_profile *profile, pc_writer *writer, pc_error *error);
	/* Optional: in place of PC_OUTPUT_TIMELINE, where only some of its extensions show times. */
	bool (*wants_timeline)(const char *path);
} pc_output;

enum pc_listener_flags {
	/* Knows a location by its id and keeps no pointer to it, so the core may forget those out of use. */
	PC_LISTENER_USES_IDS = 1 << 0,
	PC_LISTENER_WANTS_TOTALS = 1 << 1, /* will capture with a duration of 0; see pc_run_service */
};

/* All but start are optional. */
typedef struct pc_listener {
	uint32_t size;
	uint32_t reserved;
	/* Before the recording starts, on the main thread. `writer` appends to the file in place and
	 * lasts until stop returns; it is NULL for a plugin without extensions. */
	bool (*start)(void *self, pc_writer *writer, pc_error *error);
	/* Each event before symbols and filters, on the thread that drains the rings: be quick. Skip
	 * types that you do not know. Locations last for the whole run, unless `flags` waives that. */
	void (*event)(void *self, const pc_event *event);
	/* At least four times a second, on that same thread. */
	void (*tick)(void *self);
	/* After the last event, on the main thread. */
	bool (*stop)(void *self, pc_error *error);
	uint64_t flags; /* pc_listener_flags */
} pc_listener;

typedef struct pc_viewer {
	uint32_t size;
	uint32_t reserved;
	/* Runs on the main thread until pc_host.interrupted. `path` is a file just written with one of
	 * the plugin's extensions, or NULL, and then pc_host.render makes the bytes. */
	bool (*serve)(void *self, const pc_profile *profile, const char *path, pc_error *error);
} pc_viewer;

typedef void pc_note_fn(void *context, const char *kind, const char *text);

typedef struct pc_inspector {
	uint32_t size;
	uint32_t reserved;
	/* Optional: the kinds of note that it works out anew for each profile, separated by spaces. An
	 * imported file's notes of these kinds are dropped, as their figures may no longer hold. */
	const char *kinds;
	/* For each profile, before any output sees it. Runs on several threads at once. */
	void (*inspect)(void *self, const pc_profile *profile, pc_note_fn *add, void *context);
} pc_inspector;

/* Each summary in use has its turn, by priority. */
typedef struct pc_summary {
	uint32_t size;
	uint32_t reserved;
	/* Writes whole lines for standard error, in which it has made names safe for a terminal. `width`
	 * is the terminal's, or 0. The core prints the notes afterwards. */
	void (*write)(void *self, const pc_profile *profile, pc_writer *writer, uint32_t width);
} pc_summary;

#endif
