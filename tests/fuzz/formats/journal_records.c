// Mutations never get past a chunk's checksum, so this target wraps its input in a sound chunk.
#define LLVMFuzzerTestOneInput fuzz_importer
#include "fuzz/importer.c" // NOLINT(bugprone-suspicious-include)
#undef LLVMFuzzerTestOneInput

#include "journal/journal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(buffer) journal = {0};
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	journal_add_header(&journal);
	chunk_pack(&journal, compressor, 0, (struct span){data, size});
	ZSTD_freeCCtx(compressor);
	return fuzz_importer((const uint8_t *)journal.data, journal.size);
}
