// `profcore doctor`: each plugin knows what it needs, and this prints what they find.
#include "os/file.h"
#include "os/system.h"
#include <profcore/profcore.h>

struct examination {
	const char *heading; // printed before the first finding
	size_t finding_count;
};

static void print_finding(void *context, uint32_t verdict, const char *finding, const char *remedy)
{
	static const char *const verdicts[] = {"ok", "limited", "missing"};
	struct examination *examination = context;
	if (examination->heading) {
		print_safely(examination->heading);
		putchar('\n');
	}
	examination->heading = NULL;
	examination->finding_count++;
	printf("  %-8s ", verdicts[MIN(verdict, PC_VERDICT_MISSING)]);
	print_safely(finding ? finding : "");
	putchar('\n');
	if (remedy) {
		printf("  %8s ", "fix:");
		print_safely(remedy);
		putchar('\n');
	}
}

static bool examine_binary(const pc_host *host, const char *path, pc_error *error)
{
	SCOPED(mapped_file) readable = {0};
	if (!mapped_file_init(&readable, path, error))
		return false;
	struct examination examination = {path};
	const pc_doctor *doctor;
	void *self;
	for (size_t i = 0; (doctor = host->find_interface(host, PC_DOCTOR, i, &self)); i++)
		if (PC_HAS(pc_doctor, doctor, examine_binary) && doctor->examine_binary)
			doctor->examine_binary(self, path, print_finding, &examination);
	return examination.finding_count ||
	       fail(error,
	            "%s is not a program or library that any plugin reads; for a script, give its interpreter",
	            path);
}

struct absences {
	struct examination examination;
	const char *folder;
};

// The build leaves a file for an absent plugin. It names a library if that is all that was lacking.
static void examine_absence(void *context, const char *file_name)
{
	struct absences *absences = context;
	AUTO_FREE char *path = path_join(absences->folder, file_name);
	SCOPED(buffer) library = {0};
	pc_error ignored;
	if (!text_ends_with(file_name, PROFCORE_ABSENT_SUFFIX) || !file_read_all(path, &library, &ignored) ||
	    !library.size)
		return;
	AUTO_FREE char *finding = text_format("%.*s was left out, as it needs the library %s",
	                                      (int)strcspn(file_name, "."), file_name, buffer_text(&library));
	print_finding(&absences->examination, PC_VERDICT_MISSING, finding,
	              "use the .deb, or build from source after `scripts/install-packages build`");
}

static void examine_build(void)
{
	AUTO_FREE char *program = system_executable_path();
	if (!program)
		return;
	AUTO_FREE char *program_folder = path_folder(program);
	AUTO_FREE char *folder = path_join(program_folder, "../" PROFCORE_PLUGIN_DIR);
	folder_list(folder, examine_absence, &(struct absences){{"this build"}, folder});
}

static void examine_machine(const pc_host *host)
{
	const pc_run_service *run = pc_service(host, PC_RUN_SERVICE);
	const pc_doctor *doctor;
	void *self;
	for (size_t i = 0; (doctor = host->find_interface(host, PC_DOCTOR, i, &self)); i++)
		if (PC_HAS(pc_doctor, doctor, examine_machine) && doctor->examine_machine)
			doctor->examine_machine(self, print_finding,
			                        &(struct examination){run->plugin_name(host, doctor)});
	examine_build();
}

static int32_t run_doctor(void *host, const char *const *binaries, size_t count, pc_error *error)
{
	for (size_t i = 0; i < count; i++)
		if (!examine_binary(host, binaries[i], error))
			return PC_EXIT_FAILURE;
	if (!count)
		examine_machine(host);
	return 0;
}

const pc_plugin *pc_plugin_entry(void)
{
	static const pc_command command = {sizeof command, .run = run_doctor};
	static const pc_interface interfaces[] = {{PC_COMMAND, &command}, {0}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "command-doctor",
		.summary = "[BINARY]: Say what works on this machine, and how to get the rest",
		.interfaces = interfaces,
	};
	return &plugin;
}
