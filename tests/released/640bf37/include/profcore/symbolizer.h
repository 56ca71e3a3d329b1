/* Symbolizers name addresses; locators find the files that they need. */
#ifndef PROFCORE_SYMBOLIZER_H
#define PROFCORE_SYMBOLIZER_H

#include "module.h"

#define PC_SYMBOLIZER "profcore.symbolizer/1"
#define PC_LOCATOR "profcore.locator/1"

/* Where generated code stood during a span of time. */
typedef struct pc_placement {
	uint64_t rel_addr; /* below 2^31, and unique to this code for the whole run */
	uint64_t from_ns, until_ns;
} pc_placement;

/* Different modules are opened and used on several threads at once; one handle, by one at a time.
 * Addresses that a symbolizer leaves without a name or a line go to the next. */
typedef struct pc_symbolizer {
	uint32_t size;
	uint32_t reserved;
	/* Often runs while the recording goes on. `module` lasts until close. Returns NULL with no
	 * message for a module that is not its kind, and with one for a module that it cannot read. */
	void *(*open)(void *self, const pc_module *module, pc_error *error);
	/* Answers what it knows of sorted, distinct addresses. May come any number of times. */
	void (*lookup)(void *handle, const uint64_t *rel_addrs, size_t count, pc_answer_fn *answer,
	               void *context);
	void (*close)(void *handle);
	/* Optional: copies machine code, and returns how many bytes there were. */
	size_t (*read_code)(void *handle, uint64_t rel_addr, void *bytes, size_t capacity);
	/* For JIT modules, whose addresses get reused: which code was at `abs_addr` at `time_ns`. Runs
	 * once the samples are in, before any lookup of them. False when that is unknown. */
	bool (*place)(void *handle, uint64_t abs_addr, uint64_t time_ns, pc_placement *placement);
} pc_symbolizer;

enum pc_file_kind {
	PC_FILE_BINARY,   /* the module itself */
	PC_FILE_DEBUG,    /* its ELF debug file, the DWARF file in its dSYM, or its PDB */
	PC_FILE_BREAKPAD, /* its .sym file */
	PC_FILE_RELATED,  /* a file that its debug information names: .dwo, .dwp, dwz, an object file */
};

enum pc_query_flags {
	PC_QUERY_LOCAL = 1 << 0, /* the asker cannot wait: offer only what is on this machine already */
};

typedef struct pc_file_query {
	uint32_t size;
	uint32_t kind; /* pc_file_kind */
	const pc_module *module;
	const char *name;    /* optional: an ELF debug link, or a RELATED file's path as recorded */
	const char *beside;  /* optional: the file that named it, where a relative name starts */
	const char *code_id; /* optional: a RELATED file's own build id */
	uint64_t flags;      /* pc_query_flags */
} pc_file_query;

/* Opens a candidate and checks its identity. Returns true to end the search, or else says why not. */
typedef bool pc_accept_fn(void *context, const char *path, pc_error *refusal);

typedef struct pc_locator {
	uint32_t size;
	uint32_t reserved;
	/* Offers local paths, which need not exist, until one is accepted, and returns whether one was.
	 * Runs on several threads at once. */
	bool (*find)(void *self, const pc_file_query *query, pc_accept_fn *accept, void *context);
} pc_locator;

#endif
