// Fuzzes what the heap's source makes of its shared memory.
#include "ledger.h"
#include "stand_ins.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ledger ledger = {.receiver.channel.memory = memory_from(data, size),
	                        .interval = size % 2 ? 1 : 1 << 19};
	ledger_init(&ledger, NULL, &checking_sink);
	ledger_read(&ledger);
	ledger_deinit(&ledger);
	return 0;
}
