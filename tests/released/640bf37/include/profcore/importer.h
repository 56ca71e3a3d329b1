/* Importers turn a file into events. The core has already undone gzip, converted UTF-16 text to
 * UTF-8 and dropped a byte order mark. */
#ifndef PROFCORE_IMPORTER_H
#define PROFCORE_IMPORTER_H

#include "sink.h"

#define PC_IMPORTER "profcore.importer/1"

typedef struct pc_input pc_input;

/* Use read or map, not both. */
struct pc_input {
	uint32_t size;
	uint32_t reserved;
	const char *name; /* the path as the user gave it, or "standard input" */
	/* Returns fewer bytes than asked only at the end. The core reports a read error or a cut gzip
	 * stream itself, and both look like the end. */
	size_t (*read)(pc_input *input, void *bytes, size_t capacity);
	/* The whole file, until import returns. A stream is first copied to a temporary file. */
	bool (*map)(pc_input *input, const uint8_t **bytes, size_t *length, pc_error *error);
};

enum pc_confidence {
	PC_CONFIDENCE_NONE = 0,
	PC_CONFIDENCE_WEAK = 10,     /* fits a loose text format */
	PC_CONFIDENCE_LIKELY = 50,   /* has the format's structure */
	PC_CONFIDENCE_CERTAIN = 100, /* has its magic number or banner */
};

/* Both run on the main thread. One instance may import several files in turn. */
typedef struct pc_importer {
	uint32_t size;
	uint32_t reserved;
	/* Rates the file's first bytes, up to 256 KB and followed by a NUL, from 0 to 100. */
	uint32_t (*probe)(void *self, const uint8_t *head, size_t length);
	/* Emits what is sound and notes what is not. Failing discards the file; so does emitting no
	 * sample. The core puts the file's name before the message. */
	bool (*import)(void *self, pc_input *input, pc_sink *sink, pc_error *error);
} pc_importer;

#endif
