#include "plans.h"

#include "base/words.h"
#include "os/file.h"

static int64_t number_of(const struct settings *settings, const char *name)
{
	return settings_find(settings, name)->number;
}

static const char *text_of(const struct settings *settings, const char *name)
{
	return setting_text(settings_find(settings, name), 0);
}

static struct record_plan record_plan_of(const struct settings *settings)
{
	const struct setting *processes = settings_find(settings, "record.pid"),
						 *all = settings_find(settings, "record.all");
	return (struct record_plan){
		.rate_hz = (uint64_t)number_of(settings, "record.rate"),
		.duration_ns = (uint64_t)number_of(settings, "record.duration"),
		.delay_ns = (uint64_t)number_of(settings, "record.delay"),
		.every_ns = (uint64_t)number_of(settings, "record.every"),
		.iteration_count = number_of(settings, "record.iteration_count"),
		.kills = number_of(settings, "record.kill"),
		.starts_paused = number_of(settings, "record.paused"),
		.has_off_cpu = number_of(settings, "record.off_cpu"),
		.ignores_exit_code = number_of(settings, "record.ignore_exit_code"),
		.backend = text_of(settings, "record.backend"),
		.processes = processes->texts,
		.processes_origin = processes->texts.count ? processes->origin : ORIGIN_DEFAULT,
		.all_origin = all->number ? all->origin : ORIGIN_DEFAULT,
	};
}

static struct profile_plan profile_plan_of(const struct settings *settings)
{
	return (struct profile_plan){
		.title = text_of(settings, "profcore.profile_name"),
		.value = text_of(settings, "profcore.value"),
		.processes = settings_find(settings, "filter.process")->texts,
		.threads = settings_find(settings, "filter.thread")->texts,
		.labels = settings_find(settings, "filter.label")->texts,
		.focus = settings_find(settings, "filter.focus")->texts,
		.ignore = settings_find(settings, "filter.ignore")->texts,
		.from_ns = (uint64_t)number_of(settings, "filter.from"),
		.to_ns = (uint64_t)number_of(settings, "filter.to"),
		.argument_count = number_of(settings, "filter.include_args"),
		.main_thread_only = number_of(settings, "filter.main_thread_only"),
		.reuses_threads = number_of(settings, "filter.reuse_threads"),
		.folds_recursion = number_of(settings, "filter.fold_recursive_prefix"),
	};
}

static enum serving serving_of(const struct settings *settings, bool has_terminal)
{
	const struct setting *serve = settings_find(settings, "profcore.serve"),
						 *save_only = settings_find(settings, "profcore.save_only");
	if (serve->number && (!save_only->number || save_only->origin < serve->origin))
		return SERVING_ALWAYS;
	return !serve->texts.count && !save_only->number && has_terminal ? SERVING_IF_WRITTEN : SERVING_NEVER;
}

static struct output_plan output_plan_of(const struct settings *settings, bool has_terminal)
{
	const struct setting *paths = settings_find(settings, "profcore.output");
	return (struct output_plan){
		.paths = paths->texts,
		.paths_origin = paths->texts.count ? paths->origin : ORIGIN_DEFAULT,
		.serving = serving_of(settings, has_terminal),
		.most_files = (uint64_t)number_of(settings, "record.keep"),
		.most_bytes = (uint64_t)number_of(settings, "record.keep_size"),
		.needs_times = number_of(settings, "filter.from") || number_of(settings, "filter.to"),
	};
}

// What an option's type alone cannot tell.
static bool check_plans(const struct plans *plans, pc_error *error)
{
	vec_each (rule, &plans->symbols.source_map)
		if (!strchr(*rule + 1, '='))
			return fail(error, "source_map takes FROM=TO, such as /build/app=/home/me/app, and not %s",
			            *rule);
	vec_each (rule, &plans->profile.labels)
		if (!strchr(*rule + 1, '='))
			return fail(error, "label takes KEY=PATTERN, such as service.name=web*, and not %s", *rule);
	if (plans->profile.to_ns && plans->profile.to_ns <= plans->profile.from_ns)
		return fail(error, "--to must be later than --from; both count from the profile's start");
	return true;
}

bool plans_init(struct plans *plans, const struct settings *settings, struct log *log, pc_error *error)
{
	log->most_detailed = number_of(settings, "profcore.verbose") ? PC_LOG_DETAIL
	                     : number_of(settings, "profcore.quiet") ? PC_LOG_WARNING
	                                                             : PC_LOG_INFO;
	*plans = (struct plans){
		record_plan_of(settings),
		{settings_find(settings, "profcore.source_map")->texts,
	     number_of(settings, "profcore.early_symbols")},
		profile_plan_of(settings),
		output_plan_of(settings, log->terminal_width),
	};
	const struct setting *folders = settings_find(settings, "profcore.symbol_dir");
	struct file_info info;
	vec_each (folder, &folders->texts)
		if (folders->origin == ORIGIN_COMMAND_LINE && !file_info_get(*folder, &info))
			log_line(log, PC_LOG_WARNING, "the symbol folder %s does not exist", *folder);
	return check_plans(plans, error);
}

void plans_warn_of_unused(const struct settings *settings, struct log *log, const char *keys,
                          const char *circumstance)
{
	vec_each (setting, &settings_find_section(settings, "record")->settings)
		if (setting->origin == ORIGIN_COMMAND_LINE && (!keys || words_contain(keys, setting->option->name)))
			log_line(log, PC_LOG_WARNING, "%s has no effect %s", strstr(setting->option->flag, "--"),
			         circumstance);
}
