// `profcore doctor`: each plugin knows what it needs, and this prints what they find.
#include "describe.h"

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

static bool examine_binary(struct app *app, const char *path, pc_error *error)
{
	SCOPED(mapped_file) readable = {0};
	if (!mapped_file_init(&readable, path, error))
		return false;
	struct examination examination = {path};
	vec_each (doctor, &app->active[INTERFACE_DOCTOR])
		if (instance_try_start(*doctor) && (*doctor)->call->doctor.examine_binary)
			(*doctor)->call->doctor.examine_binary((*doctor)->self, path, print_finding, &examination);
	return examination.finding_count ||
	       fail(error,
	            "%s is not a program or library that any plugin reads; for a script, give its interpreter",
	            path);
}

int doctor_command(struct app *app, const char *const *binaries, size_t count, pc_error *error)
{
	for (size_t i = 0; i < count; i++)
		if (!examine_binary(app, binaries[i], error))
			return PC_EXIT_FAILURE;
	vec_each (doctor, &app->active[INTERFACE_DOCTOR])
		if (!count && instance_try_start(*doctor) && (*doctor)->call->doctor.examine_machine)
			(*doctor)->call->doctor.examine_machine((*doctor)->self, print_finding,
			                                        &(struct examination){(*doctor)->section->name});
	return 0;
}
