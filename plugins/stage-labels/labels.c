#include "labels.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
	MOST_LABELS = 64,
	LONGEST_TEXT = 256,
	CONTAINER_ID_LENGTH = 64,
	ECS_TASK_LENGTH = 32,
	POD_UID_LENGTH = 36,
	STATIC_POD_UID_LENGTH = 32
};

void labels_deinit(struct labels *labels)
{
	vec_deinit(&labels->list);
	arena_deinit(&labels->arena);
}

const char *labels_find(const struct labels *labels, const char *key)
{
	vec_each (label, &labels->list)
		if (text_equal(label->key, key))
			return label->text;
	return NULL;
}

void labels_add(struct labels *labels, const char *key, const char *text, size_t length)
{
	if (*key && length && length <= LONGEST_TEXT && strlen(key) <= LONGEST_TEXT &&
	    labels->list.count < MOST_LABELS && !labels_find(labels, key))
		vec_push(&labels->list,
		         (pc_label){arena_text(&labels->arena, key), arena_text_n(&labels->arena, text, length)});
}

// Without the spaces around it, and with each %XX turned into its byte.
static char *decoded(const char *text, size_t length)
{
	struct buffer out = {0};
	while (length && text[length - 1] == ' ')
		length--;
	for (size_t i = strspn(text, " "); i < length; i++) {
		uint64_t byte;
		bool is_escape = text[i] == '%' && i + 2 < length &&
		                 text_to_number((char[]){text[i + 1], text[i + 2], 0}, 16, &byte);
		buffer_add_char(&out, is_escape ? (char)byte : text[i]);
		i += is_escape ? 2 : 0;
	}
	return buffer_take(&out);
}

// KEY=VALUE,KEY=VALUE
static void add_attributes(struct labels *labels, const char *text)
{
	for (size_t length; *text; text += length + (text[length] == ',')) {
		length = strcspn(text, ",");
		size_t key_length = strcspn(text, "=,");
		if (key_length == length)
			continue;
		AUTO_FREE char *key = decoded(text, key_length);
		AUTO_FREE char *value = decoded(text + key_length + 1, length - key_length - 1);
		labels_add(labels, key, value, strlen(value));
	}
}

void labels_from_environment(struct labels *labels, struct span environment)
{
	const char *service = NULL, *attributes = NULL, *entry;
	for (size_t offset = 0; (entry = span_text(environment, offset)); offset += strlen(entry) + 1) {
		service = service ? service : text_after(entry, "OTEL_SERVICE_NAME=");
		attributes = attributes ? attributes : text_after(entry, "OTEL_RESOURCE_ATTRIBUTES=");
	}
	if (service)
		labels_add(labels, "service.name", service, strlen(service));
	if (attributes)
		add_attributes(labels, attributes);
}

// "ID", or "docker-ID.scope" and the like. conmon, which watches a container, is not part of it.
static void add_container(struct labels *labels, const char *folder)
{
	size_t length = strlen(folder) - (text_ends_with(folder, ".scope") ? strlen(".scope") : 0);
	size_t start = length - MIN(length, CONTAINER_ID_LENGTH), digits = strspn(folder, HEX_DIGITS);
	if (strspn(folder + start, HEX_DIGITS) == CONTAINER_ID_LENGTH &&
	    (!start || strchr("-:", folder[start - 1])) && !strstr(folder, "conmon"))
		labels_add(labels, "container.id", folder + start, CONTAINER_ID_LENGTH);
	else if (digits == ECS_TASK_LENGTH && folder[digits] == '-' && folder[digits + 1] &&
	         !folder[digits + 1 + strspn(folder + digits + 1, "0123456789")])
		labels_add(labels, "container.id", folder, length);
}

// "podUID", or "kubepods-burstable-podUID.slice" with _ for each - of the UID.
static void add_pod(struct labels *labels, const char *folder)
{
	const char *dashed = strstr(folder, "-pod"),
			   *uid = dashed ? dashed + strlen("-pod") : text_after(folder, "pod");
	size_t length = uid ? strspn(uid, HEX_DIGITS "-_") : 0;
	if (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH)
		return;
	AUTO_FREE char *copy = text_copy_n(uid, length);
	for (char *at = copy; (at = strchr(at, '_'));)
		*at = '-';
	labels_add(labels, "k8s.pod.uid", copy, length);
}

void labels_from_cgroup(struct labels *labels, const char *path)
{
	AUTO_FREE char *rest = text_copy(path);
	bool is_in_pod = strstr(path, "kubepods"), is_in_scope = false;
	// From the innermost folder, as containers and units nest.
	for (char *slash; (slash = strrchr(rest, '/')); *slash = '\0') {
		const char *folder = slash + 1;
		add_container(labels, folder);
		if (is_in_pod)
			add_pod(labels, folder);
		// The service above a container, or above a terminal's scope, only started it.
		is_in_scope |= text_ends_with(folder, ".scope") || labels_find(labels, "container.id");
		if (!is_in_scope && text_ends_with(folder, ".service"))
			labels_add(labels, "systemd.unit", folder, strlen(folder));
	}
}

void labels_from_cgroups(struct labels *labels, const char *listing)
{
	// Each line reads NUMBER:CONTROLLERS:PATH. In version 1, systemd's own line and version 2's know units
	// best.
	for (int pass = 0; pass < 2; pass++) {
		for (const char *at = listing; *(at += strspn(at, "\n")); at += strcspn(at, "\n")) {
			AUTO_FREE char *line = text_copy_n(at, strcspn(at, "\n"));
			bool is_best = text_starts_with(line, "0::") || strstr(line, ":name=systemd:");
			if (is_best == !pass)
				labels_from_cgroup(labels, line);
		}
	}
}

// Adds the part of the name before the next _, and gives what follows that.
static const char *take_part(struct labels *labels, const char *key, const char *name)
{
	size_t length = strcspn(name, "_");
	labels_add(labels, key, name, length);
	return name + length + 1;
}

// POD_NAMESPACE_CONTAINER-ID.log
void labels_from_container_log(struct labels *labels, const char *name)
{
	const char *id = labels_find(labels, "container.id");
	AUTO_FREE char *ending = id ? text_format("-%s.log", id) : NULL;
	if (!ending || !text_ends_with(name, ending))
		return;
	AUTO_FREE char *names = text_copy_n(name, strlen(name) - strlen(ending));
	if (!text_matches(names, "?*_?*_?*"))
		return;
	const char *container = take_part(labels, "k8s.namespace.name", take_part(labels, "k8s.pod.name", names));
	labels_add(labels, "k8s.container.name", container, strlen(container));
}

// NAMESPACE_POD_UID
void labels_from_pod_folder(struct labels *labels, const char *name)
{
	const char *uid = labels_find(labels, "k8s.pod.uid");
	if (uid && text_matches(name, "?*_?*_?*") && text_equal(strrchr(name, '_') + 1, uid))
		take_part(labels, "k8s.pod.name", take_part(labels, "k8s.namespace.name", name));
}

void labels_name_service(struct labels *labels)
{
	const char *container = labels_find(labels, "k8s.container.name"),
			   *unit = labels_find(labels, "systemd.unit");
	if (container)
		labels_add(labels, "service.name", container, strlen(container));
	else if (unit && text_ends_with(unit, ".service"))
		labels_add(labels, "service.name", unit, strlen(unit) - strlen(".service"));
}
