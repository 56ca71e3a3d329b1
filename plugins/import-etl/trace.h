// Imports a whole trace, for this plugin and for import-etl-zip. Both obey this plugin's options.
#pragma once

#include "base/error.h"
#include <profcore/profcore.h>

bool trace_import(const pc_host *host, struct span file, pc_sink *sink, pc_error *error);
