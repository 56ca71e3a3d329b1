/* The whole plugin ABI. Start with plugin.h. */
#ifndef PROFCORE_PROFCORE_H
#define PROFCORE_PROFCORE_H

#include "backend.h"
#include "command.h"
#include "host.h"
#include "importer.h"

#endif
