#include "sampling.h"

#include "preload/machine.h"

enum {
	BUCKET_BITS = 14,
	BUCKET_SIZE = 8,
	// In a count of the filter: an address did not fit its bucket, so all frees that hash here are reported.
	OVERFLOWED = 0x80,
	MOST_THINNING = 30,
	RETRY_DISTANCE = 1 << 20, // in bytes, after a hello that could not be sent
};

const char preload_variable[] = "PROFCORE_HEAP";
const int preload_signal = 0;

// With --backend timer, that library has to tell of a new process before we do.
void profcore_timer_join(void) __attribute__((weak, visibility("default")));

THREAD_LOCAL uint64_t bytes_to_sample, take_count;
_Atomic uint8_t sampled_filter[1 << FILTER_BITS];

// A forked child starts with none: what it inherits stays in its parent's account.
static struct sampled {
	_Atomic uint64_t buckets[1 << BUCKET_BITS][BUCKET_SIZE];
	_Atomic uint64_t last_serial;
} * sampled;

static bool has_started;
static THREAD_LOCAL uint64_t random_state;
static THREAD_LOCAL uint32_t seeded_sender;

// SplitMix64.
static uint64_t next_random(void)
{
	uint64_t bits = random_state += UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

// An exponential distance, so that no pattern in the program can keep in step with it. It is -ln(u) for a
// uniform u, in integers: floating point would raise the program's exception flags.
static uint64_t next_distance(uint64_t mean)
{
	if (mean <= 1)
		return 0;
	uint64_t bits = next_random() | 1;
	int zeros = __builtin_clzll(bits);
	uint64_t mantissa = bits << zeros >> 32, minus_log2 = (uint64_t)(zeros + 1) << 16;
	// Each squaring gives one more binary digit of the mantissa's logarithm.
	for (uint64_t digit = 1 << 15; digit; digit >>= 1) {
		mantissa = mantissa * mantissa >> 31;
		uint64_t carry = mantissa >> 32;
		mantissa >>= carry;
		minus_log2 -= carry * digit;
	}
	const uint64_t ln2 = 45426; // times 2^16
	return (uint64_t)((unsigned __int128)mean * (minus_log2 * ln2) >> 32) + 1;
}

static _Atomic uint64_t *bucket_of(const void *block)
{
	return sampled->buckets[address_hash(block) >> (FILTER_BITS - BUCKET_BITS)];
}

static bool replace_in_bucket(const void *block, uint64_t old, uint64_t fresh)
{
	_Atomic uint64_t *bucket = bucket_of(block);
	for (size_t i = 0; i < BUCKET_SIZE; i++) {
		uint64_t expected = old;
		if (bucket[i] == old && atomic_compare_exchange_strong(&bucket[i], &expected, fresh))
			return true;
	}
	return false;
}

static void remember(const void *block)
{
	_Atomic uint8_t *count = &sampled_filter[address_hash(block)];
	if (*count < OVERFLOWED && replace_in_bucket(block, 0, (uint64_t)block))
		++*count;
	else
		*count |= OVERFLOWED;
}

// Returns whether it may have been sampled.
static bool forget(const void *block)
{
	_Atomic uint8_t *count = &sampled_filter[address_hash(block)];
	if (!replace_in_bucket(block, (uint64_t)block, 0))
		return *count >= OVERFLOWED;
	--*count;
	return true;
}

// When profcore falls behind, fewer samples stand for more. That costs precision, but leaves no bias.
static uint32_t choose_thinning(void)
{
	const struct channel_memory *channel = preload_channel;
	const uint32_t free_share = CHANNEL_BLOCKS / 3, step = CHANNEL_BLOCKS / 32;
	uint32_t in_use = channel->block_pool.in_use;
	return in_use < free_share || channel->waits_for_room ? 0
	                                                      : MIN((in_use - free_share) / step, MOST_THINNING);
}

static void report(void *block, size_t size, struct stack_head *head)
{
	struct channel_memory *channel = preload_channel;
	preload_await_room();
	uint32_t thinning = choose_thinning();
	if (next_random() & ((UINT64_C(1) << thinning) - 1))
		return;
	// The other half is kept for frees.
	if (channel->message_pool.in_use > CHANNEL_MESSAGES / 2) {
		channel->lost_samples++;
		return;
	}
	preload_update_maps();
	struct letter letter = {.message = {.type = MESSAGE_ALLOCATION,
	                                    .block = {(uint64_t)block, size, ++sampled->last_serial, thinning}}};
	letter_add_stack(&letter, head);
	if (letter_send(&letter))
		remember(block);
	else
		channel->lost_samples++;
}

static bool join(void)
{
	if (!preload_sender() && profcore_timer_join)
		profcore_timer_join();
	return sampled && preload_join();
}

void *sampling_take(void *block, size_t size)
{
	uint64_t left = sampling_suspend();
	take_count++;
	if (!join()) {
		bool is_over = has_started && (!sampled || preload_channel->is_closed);
		sampling_resume(is_over ? UINT64_MAX : has_started ? RETRY_DISTANCE : 0);
		return block;
	}
	uint64_t interval = preload_channel->interval;
	if (seeded_sender != preload_sender()) {
		seeded_sender = preload_sender();
		random_state = preload_channel->token ^ ((uint64_t)seeded_sender << 32 | preload_tid());
		random_state = next_random();
		left = left ? left : next_distance(interval);
	}
	if (size < left) {
		sampling_resume(left - size);
		return block;
	}
	if (block) {
		struct stack_head head = {0};
		take_own_registers(&head);
		report(block, size, &head);
	}
	sampling_resume(next_distance(interval));
	return block;
}

uint64_t sampling_begin_free(void *block)
{
	return block && sampled && forget(block) ? sampled->last_serial : 0;
}

void sampling_end_free(void *block, uint64_t serial, bool was_freed)
{
	if (!serial || preload_channel->is_closed)
		return;
	if (!was_freed) {
		remember(block);
		return;
	}
	preload_await_room();
	struct letter letter = {.message = {.type = MESSAGE_FREE, .block = {(uint64_t)block, .serial = serial}}};
	if (!letter_send(&letter))
		preload_channel->lost_frees++;
}

void sampling_free(void *block)
{
	sampling_end_free(block, sampling_begin_free(block), true);
}

void preload_before_confinement(void)
{
	if (!join())
		return;
	preload_tid();
	preload_update_maps();
}

// Else every child of one parent would have the same distance to its first sample.
static void restart_in_child(void)
{
	if (bytes_to_sample < UINT64_MAX / 2)
		bytes_to_sample = 0;
}

void sampling_start(void)
{
	if (preload_attach())
		sampled = preload_unshared_memory(sizeof *sampled);
	has_started = true;
}

void sampling_announce(void)
{
	if (join())
		preload_on_fork(restart_in_child);
}
