// The input is a byte for the CPU and the byte order, a perf_event_attr, and records.
#include "perfrec/perfrec.h"

#include "base/hash.h"

static uint64_t read_sample(const struct perfrec *record, const struct perfrec_attr *attr, uint32_t machine)
{
	struct perfrec_sample sample;
	if (!perfrec_read_sample(record, attr, &sample))
		return 0;
	uint64_t sum = hash_bytes(0, sample.stack.data, sample.stack.size), total, id;
	while (perfrec_next_counter(&sample.counters, attr, &total, &id))
		sum += total;
	unsigned mode = 0;
	for (struct cursor part; perfrec_next_chain_part(&sample.chain, &mode, &part);)
		sum = hash_bytes(sum, part.data, part.size);
	pc_walk walk = {0};
	return sum + perfrec_start_walk(&sample, attr, machine, &walk);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor cursor = cursor_of((struct span){data, size});
	uint8_t choice = cursor_u8(&cursor);
	cursor.big_endian = choice & 4;
	struct perfrec_attr attr;
	if (!perfrec_read_attr(&cursor, &attr))
		return 0;
	volatile uint64_t sum = 0;
	for (struct perfrec record; perfrec_next(&cursor, &record);) {
		struct perfrec_origin origin;
		struct perfrec_mmap mmap;
		struct perfrec_comm comm;
		struct perfrec_task task;
		uint64_t count;
		sum += read_sample(&record, &attr, PC_ARCH_X86_64 + choice % 4);
		sum += perfrec_read_origin(&record, &attr, &origin) + perfrec_read_task(&record, &task) +
		       perfrec_read_lost(&record, &count);
		if (perfrec_read_mmap(&record, &mmap))
			sum += hash_bytes(strlen(mmap.path), mmap.build_id.data, mmap.build_id.size);
		if (perfrec_read_comm(&record, &comm))
			sum += strlen(comm.name);
	}
	return 0;
}
