/* What every plugin is: one exported function that returns a static descriptor.
 *
 * Rules for the whole ABI:
 * - A struct that leads with `size` grows only at its end, and zero in a new field means the old
 *   behaviour. Set `size` to the struct's sizeof. A struct without `size` never changes.
 * - Text is UTF-8 and ends in a NUL. NULL means "unknown" wherever text is optional.
 * - Pointers are borrowed for the length of the call, unless a comment gives them longer.
 * - Memory is freed by the binary that allocated it. A plugin never links against the core. */
#ifndef PROFCORE_PLUGIN_H
#define PROFCORE_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PC_ABI_VERSION 1

/* Whether the sized struct at `object` is recent enough to have `field`. */
#define PC_HAS(type, object, field) ((object)->size >= offsetof(type, field) + sizeof((object)->field))

/* Owned by the caller. A function that fails writes the cause and the remedy here. */
typedef struct pc_error {
	char message[1024];
} pc_error;

/* Formats the message and gives false: `return PC_FAIL(error, "no %s", name);` */
#define PC_FAIL(error, ...) (snprintf((error)->message, sizeof(error)->message, __VA_ARGS__), false)

enum pc_option_type {
	PC_OPTION_TEXT,
	PC_OPTION_PATH,     /* text; a relative path in an INI starts at the INI's folder */
	PC_OPTION_BOOL,     /* yes, true, on, 1 or their opposites; reads as 1 or 0 */
	PC_OPTION_INTEGER,  /* decimal */
	PC_OPTION_DURATION, /* 10, 1.5s, 200ms, 5m; reads as nanoseconds */
	PC_OPTION_SIZE,     /* 512, 64K, 10MB, 1G, in powers of 1024; reads as bytes */
};

enum pc_option_flags {
	PC_OPTION_LIST = 1 << 0,   /* may be given many times */
	PC_OPTION_SECRET = 1 << 1, /* the core never prints the value */
};

/* One key of the plugin's INI section. The core checks values before anything starts. */
typedef struct pc_option {
	const char *name; /* lower case with underscores */
	const char *help;
	uint32_t type;             /* pc_option_type */
	uint32_t flags;            /* pc_option_flags */
	const char *default_value; /* spelled as in an INI, or NULL for unset */
	const char *choices;       /* the valid texts, separated by spaces, or NULL for any */
	int64_t minimum, maximum;  /* bounds of a number; both zero for none */
	const char *flag;          /* command-line spellings, "-P --port"; a BOOL also gets --no-NAME */
	const char *environment;   /* a variable that overrides the default */
} pc_option;

/* A table of functions, such as a pc_output, under its id, such as PC_OUTPUT. */
typedef struct pc_interface {
	const char *id;
	const void *table;
} pc_interface;

enum pc_plugin_flags {
	/* Takes part without being named in the INI. Any other plugin takes part when it is named, or
	 * when one of its options is set by a flag or by the environment. Outputs are also picked by
	 * extension, importers by content and commands by name. */
	PC_PLUGIN_DEFAULT = 1 << 0,
};

typedef struct pc_host pc_host;

typedef struct pc_plugin {
	uint32_t size;
	uint32_t abi_version;
	const char *name;               /* KIND-NAME: its INI section, and its file's name */
	const char *summary;            /* one line */
	const pc_interface *interfaces; /* ends with a NULL id */
	uint32_t flags;                 /* pc_plugin_flags */
	int32_t priority;               /* among plugins of one interface, higher goes first */
	/* The file endings that an output or listener writes, or a viewer shows: ".pb .pprof". A plugin
	 * that writes files has the option `path` without declaring it. */
	const char *extensions;
	const pc_option *options; /* see PC_OPTIONS */
	uint32_t option_count;
	uint32_t option_size;
	/* Makes an instance, on any thread. *self is the first argument of the interfaces' functions,
	 * and `host` lasts until destroy returns. Without create, `self` is the host. */
	bool (*create)(const pc_host *host, void **self, pc_error *error);
	/* Optional. No other function of this instance is running, or will run. */
	void (*destroy)(void *self);
} pc_plugin;

/* Designated initializers for a descriptor. */
#define PC_PLUGIN_INIT .size = sizeof(pc_plugin), .abi_version = PC_ABI_VERSION
#define PC_OPTIONS(array) \
	.options = (array), .option_count = sizeof(array) / sizeof(pc_option), .option_size = sizeof(pc_option)

#ifdef _WIN32
#define PC_EXPORT __declspec(dllexport)
#else
#define PC_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Each plugin defines this. The descriptor lasts while the plugin is loaded. */
PC_EXPORT const pc_plugin *pc_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
