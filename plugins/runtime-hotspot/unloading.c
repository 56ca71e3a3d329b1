// When a class is unloaded, another may soon have its very addresses. So all that is known is then checked
// again, and a method that is first read afterwards is not trusted for samples from before.
#include "jvm.h"

#include "base/text.h"

enum {
	MOST_COUNTERS = 1024,
	LONGEST_NAME = 64,
	// The counters that jstat reads have a fixed format: a header, and a row of entries.
	HEADER_FIRST_ENTRY = 24,
	HEADER_ENTRY_COUNT = 28,
	ENTRY_NAME = 4,
	ENTRY_VALUE = 16,
};

static uint64_t find_counter(const struct jvm *jvm, const char *wanted)
{
	const pc_runtime_process *process = jvm->process;
	uint64_t header = field_read(process, 0, jvm->layout.counters);
	uint64_t entry = header + target_number(process, header + HEADER_FIRST_ENTRY, 4);
	uint64_t count = MIN(target_number(process, header + HEADER_ENTRY_COUNT, 4), MOST_COUNTERS);
	for (; count; count--, entry += target_number(process, entry, 4)) {
		SCOPED(buffer) name = {0};
		if (!target_text(process, entry + target_number(process, entry + ENTRY_NAME, 4), LONGEST_NAME, &name))
			break;
		if (text_equal(buffer_text(&name), wanted))
			return entry + target_number(process, entry + ENTRY_VALUE, 4);
	}
	return 0;
}

// Where the counters are switched off, any collection may have unloaded classes.
void unloading_find(struct jvm *jvm)
{
	struct unloading *own = &jvm->unloading;
	own->collections_addr =
		field_read(jvm->process, 0, jvm->layout.java_heap) + jvm->layout.collection_count.offset;
	own->count_addr = find_counter(jvm, "java.cls.unloadedClasses");
	if (!own->count_addr)
		own->count_addr = own->collections_addr;
	own->count = (uint32_t)target_number(jvm->process, own->count_addr, 4);
	own->found_ns = jvm->facts.host->now_ns(jvm->facts.host);
	// The latest of those classes may have gone after the first samples were taken.
	own->seen_ns = own->count ? own->found_ns : 0;
}

void unloading_check(struct jvm *jvm)
{
	struct unloading *own = &jvm->unloading;
	uint32_t count;
	own->checked_ns = jvm->facts.host->now_ns(jvm->facts.host);
	if (!jvm->process->read(jvm->process, own->count_addr, &count, sizeof count))
		return;
	if (count != own->count)
		own->seen_ns = jvm->facts.host->now_ns(jvm->facts.host);
	own->count = count;
	// Collections also free compiled code.
	jvm->facts.epoch = target_number(jvm->process, own->collections_addr, 4) << 32 | count;
}
