// A listener that lists each program as it starts.
#include <inttypes.h>
#include <profcore/profcore.h>
#include <stdlib.h>

static bool create(const pc_host *host, void **self, pc_error *error)
{
	return (*self = calloc(1, sizeof(pc_writer *))) || PC_FAIL(error, "out of memory");
}

static bool start(void *self, pc_writer *writer, pc_error *error)
{
	*(pc_writer **)self = writer;
	return true;
}

static void hear(void *self, const pc_event *event)
{
	pc_writer *out = *(pc_writer **)self;
	const pc_process_event *process = (const pc_process_event *)event;
	if (event->type != PC_EVENT_PROCESS || process->change != PC_CHANGE_EXEC || !process->name)
		return;
	out->print(out, "%" PRIu64 " ", process->pid);
	for (const char *at = process->name; *at; at++)
		out->print(out, "%c", (unsigned char)*at < ' ' ? '?' : *at);
	out->print(out, "\n");
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_listener listener = {sizeof listener, .start = start, .event = hear,
	                                     .flags = PC_LISTENER_USES_IDS};
	static const pc_interface interfaces[] = {{PC_LISTENER, &listener}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,           .name = "output-starts", .summary = "Lists programs as they start",
		.interfaces = interfaces, .extensions = ".starts", .create = create,
		.destroy = free,
	};
	return &plugin;
}
