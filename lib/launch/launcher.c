#include "launcher.h"

#include "base/text.h"
#include "os/system.h"
#include "os/thread.h"
#include <profcore/command.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

static const char **find_variable(const struct launcher *launcher, const char *name)
{
	vec_each (entry, &launcher->environment) {
		const char *rest = *entry ? text_after(*entry, name) : NULL;
		if (rest && *rest == '=')
			return entry;
	}
	return NULL;
}

const char *launcher_get_variable(const struct launcher *launcher, const char *name)
{
	const char **entry = find_variable(launcher, name);
	return entry ? *entry + strlen(name) + 1 : NULL;
}

void launcher_set_variable(struct launcher *launcher, const char *name, const char *value)
{
	const char **entry = find_variable(launcher, name);
	if (!entry && !launcher->environment.count)
		return; // nothing is being launched
	if (!entry) {
		vec_push(&launcher->environment, NULL);
		entry = vec_last(&launcher->environment) - 1;
	}
	*entry = arena_format(&launcher->arena, "%s=%s", name, value);
}

bool launcher_init(struct launcher *launcher, const char *const *words, size_t count, pc_error *error)
{
	*launcher = (struct launcher){.exit_status = PC_EXIT_FAILURE};
	for (const char *const *entry = system_environment(); *entry; entry++)
		vec_push(&launcher->environment, *entry);
	vec_push(&launcher->environment, NULL);
	for (size_t i = 0; i < count; i++) {
		size_t length = strspn(words[i], NAME_LETTERS);
		if (!launcher->command.count && length && words[i][length] == '=')
			launcher_set_variable(launcher, arena_text_n(&launcher->arena, words[i], length),
			                      words[i] + length + 1);
		else
			vec_push(&launcher->command, words[i]);
	}
	if (!launcher->command.count)
		return fail(error, "there is no command after the variables; see profcore --help");
	vec_push(&launcher->command, NULL);
	const char *search_path = launcher_get_variable(launcher, "PATH");
	launcher->program =
		child_find_program(launcher->command.items[0], search_path ? search_path : system_variable("PATH"),
	                       &launcher->exit_status, error);
	return launcher->program;
}

bool launcher_init_with(struct launcher *launcher, const char *program, char **arguments, pc_error *error)
{
	VEC(const char *) words = {0};
	vec_push(&words, program);
	for (char **argument = arguments; *argument; argument++)
		vec_push(&words, *argument);
	bool is_ready = launcher_init(launcher, words.items, words.count, error);
	vec_deinit(&words);
	return is_ready;
}

void launcher_deinit(struct launcher *launcher)
{
	witness_stop(&launcher->witness);
	free(launcher->program);
	vec_deinit(&launcher->command);
	vec_deinit(&launcher->environment);
	arena_deinit(&launcher->arena);
}

char *launcher_describe(const struct launcher *launcher)
{
	struct buffer text = {0};
	for (const char *const *word = launcher->command.items; *word; word++) {
		bool is_plain = **word && !(*word)[strspn(*word, NAME_LETTERS "@%+=:,./-")];
		buffer_format(&text, "%s%s", text.size ? " " : "", is_plain ? "" : "'");
		for (const char *at = *word; *at; at++)
			buffer_add(&text, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
		buffer_add_text(&text, is_plain ? "" : "'");
	}
	return buffer_take(&text);
}

bool launcher_create(struct launcher *launcher, pc_error *error)
{
	launcher->is_running = child_create(&launcher->child, launcher->program, launcher->command.items,
	                                    launcher->environment.items, error);
	return launcher->is_running;
}

bool launcher_check(struct launcher *launcher, pc_error *error)
{
	if (!launcher->is_running || !child_has_ended(&launcher->child))
		return true;
	launcher->is_running = false;
	launcher->exit_status = launcher->child.exit_status;
	return child_finish(&launcher->child, error) || fail_within(error, "cannot run %s", launcher->program);
}

void launcher_abandon(struct launcher *launcher)
{
	child_abandon(&launcher->child);
	launcher->is_running = false;
}

void launcher_release(struct launcher *launcher)
{
	if (!launcher->witness.pid)
		witness_start(&launcher->witness);
	child_release(&launcher->child);
}

bool launcher_pass_signals(struct launcher *launcher)
{
	struct requests requests = requests_get();
	bool is_new = requests.stop_count != launcher->signals_passed;
	launcher->signals_passed = requests.stop_count;
	if (!launcher->is_running)
		return is_new;
	if (is_new) {
		bool was_for_group = witness_got_signal(&launcher->witness) || requests.from_terminal;
		if (!was_for_group || !job_includes(launcher->child.pid))
			child_signal(&launcher->child, requests.stop_signal);
	} else {
		witness_tend(&launcher->witness);
		child_follow_suspension(&launcher->child);
	}
	return is_new;
}

bool launcher_wait(struct launcher *launcher, uint64_t kill_ns, pc_error *error)
{
	while (launcher_check(launcher, error)) {
		if (!launcher->is_running)
			return true;
		launcher_pass_signals(launcher);
		if (clock_now_ns() >= kill_ns)
			child_kill(&launcher->child);
		clock_sleep(10 * NS_PER_MS);
	}
	return false;
}

bool launcher_run(struct launcher *launcher, uint64_t end_ns, pc_error *error)
{
	if (!launcher_create(launcher, error))
		return false;
	child_release(&launcher->child);
	return launcher_wait(launcher, end_ns, error);
}
