// The input is a cgroup listing, a log's name and an environment, between NULs.
#include "plugins/stage-labels/labels.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span input = {data, size};
	const char *listing = span_text(input, 0), *name = listing ? span_text(input, strlen(listing) + 1) : NULL;
	SCOPED(labels) labels = {0};
	labels_from_cgroups(&labels, listing ? listing : "");
	labels_from_container_log(&labels, name ? name : "");
	labels_from_pod_folder(&labels, name ? name : "");
	labels_from_environment(&labels, input);
	labels_name_service(&labels);
	return 0;
}
