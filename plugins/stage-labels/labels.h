// A process's labels, from the texts that tell of them. All of those texts come from outside.
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include <profcore/profcore.h>

struct labels {
	VEC(pc_label) list;
	struct arena arena;
};

void labels_deinit(struct labels *labels);
// NULL if there is none.
const char *labels_find(const struct labels *labels, const char *key);
// Each of these keeps the labels that are there already, so the most trusted text goes first.
void labels_add(struct labels *labels, const char *key, const char *text, size_t length);
// OpenTelemetry's two variables, and nothing else, from entries that each end in a NUL.
void labels_from_environment(struct labels *labels, struct span environment);
// container.id, k8s.pod.uid and systemd.unit, from one cgroup's path or from all of /proc/PID/cgroup.
void labels_from_cgroup(struct labels *labels, const char *path);
void labels_from_cgroups(struct labels *labels, const char *listing);
// The pod's, the namespace's and the container's name, if this entry of the kubelet's folders is about this
// process.
void labels_from_container_log(struct labels *labels, const char *name);
void labels_from_pod_folder(struct labels *labels, const char *name);
// Names the service after its container, or else its unit.
void labels_name_service(struct labels *labels);
