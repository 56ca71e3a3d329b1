// Fuzzes what the timer backend makes of its shared memory.
#include "family.h"
#include "stand_ins.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct family family = {.receiver.channel.memory = memory_from(data, size),
	                        .interval_ns = 4 * NS_PER_MS,
	                        .tick_ns = 4 * NS_PER_MS};
	family_init(&family, NULL, &checking_sink);
	family.launched = family_add(&family, 4000000, NULL);
	receiver_read(&family.receiver);
	vec_each (member, &family.members) {
		family_settle(&family, *member, false);
		(*member)->is_gone = (*member)->pid % 2 == size % 2;
	}
	family_bury(&family);
	family_deinit(&family);
	return 0;
}
