// Names from a PDB. Opening reads only its tables of contents; a compiland is read when an address falls
// inside it. A pdb is used by one thread at a time.
#pragma once

#include "base/error.h"
#include <profcore/module.h>

struct pdb;

// The caller keeps `file` alive.
struct pdb *pdb_open(struct span file, pc_error *error);
// Takes NULL too.
void pdb_close(struct pdb *pdb);
// The GUID and age, as in pc_module.debug_id.
const char *pdb_debug_id(const struct pdb *pdb);

enum pdb_finding {
	PDB_NOTHING,
	PDB_PROCEDURE,
	PDB_PUBLIC, // a linker's symbol, which has no size: the function is only known to end by the next one
};

// Fills in the symbols, which last until the next call, and the function's bounds.
enum pdb_finding pdb_find(struct pdb *pdb, uint64_t rel_addr, pc_location *location);
