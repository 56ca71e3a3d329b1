// Chooses where a run's results go, and sends them there. One that fails cancels no other.
#pragma once

#include "drain.h"
#include "profile.h"
#include "writer.h"

struct destination {
	struct instance *instance;
	char *path;            // NULL for a plugin that writes no file; a pattern in a continuous recording
	struct writer *stream; // a listener's open file
	bool is_output, is_listening, was_written;
};

struct outputs {
	struct app *app;
	VEC(struct destination) list;
	instances listeners;
	uint64_t every_ns;
	bool is_default;   // the user named none
	bool serves_input; // a profile is being loaded only to be looked at
};

// Chooses them, checks their paths and loads their plugins. `inputs` are files not to be replaced.
bool outputs_init(struct outputs *outputs, struct app *app, uint64_t every_ns, const char *const *inputs,
                  size_t input_count, pc_error *error);
void outputs_deinit(struct outputs *outputs);
// Starts the listeners, and says what the drain thread is to keep. Fails only if nothing is left.
bool outputs_start(struct outputs *outputs, struct drain_plan *plan, pc_error *error);
// Once the recording is sure to happen: the listeners' files replace the old ones.
void outputs_publish_streams(struct outputs *outputs);
// With `succeeded` false, files that were not yet published are discarded.
void outputs_stop_listeners(struct outputs *outputs, bool succeeded);
void outputs_write(struct outputs *outputs, const struct profile *profile);
// The summary, the files, the notes.
void outputs_conclude(struct outputs *outputs, const struct profile *profile);
// Shows the profile in a viewer if that is wanted, until the user interrupts.
void outputs_serve(struct outputs *outputs, const struct profile *profile);

// See pc_host.render.
bool outputs_render(struct app *app, const pc_profile *profile, const char *extension, pc_bytes_fn *take,
                    void *context, pc_error *error);
