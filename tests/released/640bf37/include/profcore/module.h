/* Code and its names: the terms that backends, symbolizers and outputs share.
 *
 * An `abs_addr` is an address in a running process. A `rel_addr` is a link-time address minus the
 * module's `image_base`, so it is the same in every process and on every machine. */
#ifndef PROFCORE_MODULE_H
#define PROFCORE_MODULE_H

#include "plugin.h"

enum pc_module_kind {
	PC_MODULE_FILE,   /* a program or library */
	PC_MODULE_KERNEL, /* the kernel or one of its drivers */
	PC_MODULE_JIT,    /* all the code that one process generated; the core makes these */
};

/* One file's contents. Two descriptions are one module when kind, code_id, debug_id and file_key
 * agree, and, unless there is a file_key, the path too. The core does not interpret the texts. */
typedef struct pc_module {
	uint32_t size;
	uint32_t kind;          /* pc_module_kind */
	uint64_t id;            /* zero in a plugin's own description; the core's are unique in a run */
	const char *path;       /* as the process saw it: a hint, never proof of identity */
	const char *name;       /* for display; the core defaults it to the last part of the path */
	const char *format;     /* "elf", "macho" or "pe" */
	const char *arch;       /* "x86_64", "x86", "arm64" or "arm" */
	const char *code_id;    /* hex: ELF build id (lower case), Mach-O UUID, or PE time stamp and size */
	const char *debug_id;   /* the Breakpad id: 32 upper-case hex digits, then the age */
	const char *debug_path; /* the PDB that a PE file names */
	const char *file_key;   /* tells files apart where ids are missing or collide */
	const char *root;       /* a folder that stands for the process's "/", if that is not ours */
	uint64_t image_base;    /* the link-time address of rel_addr 0 */
	uint64_t pid;           /* of a JIT module's process */
	/* Files get rebuilt and deleted, so whoever first describes a module may pin its bytes for
	 * pc_host.module_contents: the core maps `pin_path` or copies `contents` before the call
	 * returns. Both are NULL in the descriptions that the core hands out. */
	const char *pin_path;
	const void *contents;
	uint64_t contents_size;
} pc_module;

/* One function that is active at an address. */
typedef struct pc_symbol {
	const char *name;         /* demangled */
	const char *linkage_name; /* optional */
	const char *file;         /* optional: the file of `line` */
	uint32_t line;            /* the line running, or calling the next inlined function; 0 if unknown */
	uint32_t function_line;   /* where the function starts; 0 if unknown */
} pc_symbol;

enum pc_category {
	PC_CATEGORY_USER,
	PC_CATEGORY_KERNEL,
	PC_CATEGORY_JIT,
	PC_CATEGORY_OTHER, /* not code: a label such as [truncated] */
};

enum pc_location_flags {
	PC_LOCATION_HAS_ADDRESS = 1 << 0, /* rel_addr is meaningful */
};

/* A place in a program: an address, the functions there, or both. */
typedef struct pc_location {
	uint32_t size;
	uint32_t flags;          /* pc_location_flags */
	const pc_module *module; /* optional */
	uint64_t rel_addr;       /* already inside the call instruction, for a caller */
	uint64_t function_start; /* rel_addr of the machine-code function, if function_size is not 0 */
	uint64_t function_size;
	const pc_symbol *symbols; /* innermost inlined function first, the real function last */
	uint32_t symbol_count;
	uint32_t category; /* pc_category; USER defers to the module's kind */
} pc_location;

/* Receives the answer for the address at `index`. Only symbols and the function's bounds count,
 * and either may be absent. */
typedef void pc_answer_fn(void *context, size_t index, const pc_location *location);

#endif
