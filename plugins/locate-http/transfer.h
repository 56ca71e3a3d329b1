// One download, into a file that has no name until the caller publishes it.
#pragma once

#include "os/file.h"
#include <profcore/host.h>

enum transfer_result {
	TRANSFER_DONE,
	TRANSFER_MISSING,     // the server has no such file
	TRANSFER_FAILED,      // this file could not be had
	TRANSFER_UNLUCKY,     // not this time: the server is busy, or the connection broke
	TRANSFER_STALLED,     // the server fell silent
	TRANSFER_SERVER_DOWN, // it cannot be reached
	TRANSFER_INTERRUPTED,
};

struct transfer {
	const pc_host *host;
	const char *url, *path;
	const char *title; // for the progress line
	uint64_t timeout_ns, size_limit;
	struct new_file file;
};

// Once, before any thread transfers.
bool transfers_init(pc_error *error);
void transfers_deinit(void);
// Each result but DONE, MISSING and INTERRUPTED comes with an error.
enum transfer_result transfer_run(struct transfer *transfer, pc_error *error);
void transfer_deinit(struct transfer *transfer);
