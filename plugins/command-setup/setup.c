// macOS gives a running process's task port only to a program signed as a debugger.
#include "darwin/signature.h"
#include "os/child.h"
#include "os/file.h"
#include "os/system.h"
#include "os/thread.h"
#include <profcore/profcore.h>

#ifdef __APPLE__
static const bool needs_signing = true;
#else
static const bool needs_signing = false;
#endif

// The hardened runtime would otherwise refuse profcore's own plugins, and drop the DYLD_ variables that
// launched programs should inherit.
static const char entitlements[] = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
								   "<plist version=\"1.0\"><dict>\n"
								   "<key>" DEBUGGER_ENTITLEMENT "</key><true/>\n"
								   "<key>" ANY_LIBRARY_ENTITLEMENT "</key><true/>\n"
								   "<key>" DYLD_VARIABLES_ENTITLEMENT "</key><true/>\n"
								   "</dict></plist>\n";

static bool write_entitlements(const char *path, pc_error *error)
{
	SCOPED(new_file) file = {0};
	return new_file_init(&file, path, NEW_FILE_PRIVATE, error) &&
	       new_file_write(&file, entitlements, sizeof entitlements - 1, error) &&
	       new_file_publish(&file, error);
}

static bool run_codesign(const char *program, const char *entitlements_path, pc_error *error)
{
	const char *command[] = {"/usr/bin/codesign", "--force",         "--options", "runtime", "--sign", "-",
	                         "--entitlements",    entitlements_path, program,     NULL};
	struct child child;
	if (!child_create(&child, command[0], command, system_environment(), error))
		return false;
	child_release(&child);
	while (!child_has_ended(&child))
		clock_sleep(10 * NS_PER_MS);
	if (!child_finish(&child, error))
		return fail_within(error, "cannot run %s", command[0]);
	return child.exit_status == 0 ||
	       fail(error, "codesign could not sign %s; if that file is not yours, run `sudo profcore setup`",
	            program);
}

static bool sign_self(pc_error *error)
{
	AUTO_FREE char *program = system_executable_path();
	AUTO_FREE char *folder = path_of_cache();
	if (!program || !folder)
		return fail(error, "cannot find %s", program ? "a home folder; set HOME" : "profcore's own file");
	AUTO_FREE char *path = path_join(folder, "entitlements.plist");
	bool is_signed =
		folder_create(folder, error) && write_entitlements(path, error) && run_codesign(program, path, error);
	file_remove(path);
	if (is_signed)
		printf("profcore can now attach to your processes with -p. Run this again after each update.\n");
	return is_signed;
}

static bool set_up(size_t operand_count, pc_error *error)
{
	if (operand_count)
		return fail(error, "`profcore setup` takes no operands");
	if (needs_signing)
		return sign_self(error);
	printf("Nothing needs setting up on this system. `profcore doctor` shows what it allows.\n");
	return true;
}

static int32_t run(void *self, const char *const *operands, size_t count, pc_error *error)
{
	return set_up(count, error) ? 0 : PC_EXIT_FAILURE;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_command command = {.size = sizeof command, .run = run};
	static const pc_interface interfaces[] = {{PC_COMMAND, &command}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "command-setup",
		.summary = "Sign profcore, on macOS, so that it may attach to running programs",
		.interfaces = interfaces,
	};
	return &plugin;
}
