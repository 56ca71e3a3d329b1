#include "pdb.h"
#include "touch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	pc_error error;
	struct pdb *pdb = pdb_open((struct span){data, size}, &error);
	pc_location location;
	for (uint64_t rel_addr = 0xff0; pdb && rel_addr < 0x1500; rel_addr += 7)
		if (pdb_find(pdb, rel_addr, &location) != PDB_NOTHING)
			touch_symbols(location.symbols, location.symbol_count);
	pdb_close(pdb);
	return 0;
}
