// What has been read of a runtime's code and functions, by address. The runtime frees these and reuses their
// addresses, so each fact has witnesses: a few pieces of memory that then change. To read them costs system
// calls, so the longer a fact has been in use, the less often it is checked.
#pragma once

#include "base/hash.h"
#include <profcore/host.h>
#include <profcore/runtime.h>

// Leads the struct of each kind of fact.
struct fact {
	uint64_t abs_addr;
	uint64_t serial; // no other fact has it
	uint64_t first_ns, checked_ns;
	uint64_t epoch, epoch_ns, used_ns; // samples have met it from the first of these times to the second
	uint64_t identity;                 // optional: is the same when the same thing is read again
	uint64_t doubted_until_ns;         // earlier samples may be of what was at this address before
	VEC(struct witness) witnesses;
	VEC(void *) parts;
	size_t size;
};

// Starts as {process, host}. Facts that fall out of use are dropped.
struct facts {
	const pc_runtime_process *process;
	const pc_host *host;
	uint64_t epoch; // when its owner changes this, every fact is checked again
	struct map recent, older;
	size_t recent_size;
	uint64_t last_serial;
	VEC(struct fact *) dropped;
};

// A time for facts_find that no check has reached, so that there is one.
#define FACTS_NOW UINT64_MAX

// NULL unless a fact of that kind is known and still held at `time_ns`. `kind` is the caller's, below 8.
// Once the process has ended, all that is known holds. Facts last until facts_tidy.
void *facts_find(struct facts *facts, unsigned kind, uint64_t abs_addr, uint64_t time_ns);
// A zeroed struct of `size` bytes. It is dropped unless facts_add follows.
ALLOCATES void *facts_begin(struct facts *facts, size_t size, uint64_t abs_addr);
void facts_add(struct facts *facts, unsigned kind, struct fact *fact);
void facts_tidy(struct facts *facts);
void facts_deinit(struct facts *facts);

// Makes a witness of memory that the caller has read.
void fact_witness(struct fact *fact, uint64_t abs_addr, struct span bytes);
void fact_witness_word(struct fact *fact, uint64_t abs_addr, uint64_t word);
// Makes it hold only while `other` does.
void fact_depend_on(struct fact *fact, const struct fact *other);
// Copies that last as long as the fact.
struct span fact_keep(struct fact *fact, const void *bytes, size_t size);
const char *fact_keep_text(struct fact *fact, const char *text);
// The same for the process's memory. Empty if it cannot be read, or is implausibly large.
struct span fact_read(struct fact *fact, const pc_runtime_process *process, uint64_t abs_addr, uint64_t size);
