#include "machine.h"
#include "preload.h"
#include <time.h>

// profcore beats ten times as often, unless it is dead or stopped.
static const uint64_t longest_silence_ns = NS_PER_SECOND;

// Returns 0 when the pool is empty. The program may have damaged the memory, so no number is trusted.
static uint32_t pool_take(struct pool *pool, _Atomic uint32_t *next, uint32_t capacity)
{
	uint64_t seen = pool->free_list;
	uint32_t item;
	while ((item = (uint32_t)seen) && item < capacity &&
	       !atomic_compare_exchange_weak(&pool->free_list, &seen, pool_changed(seen, next[item])))
		continue;
	if (!item && pool->ever_used < capacity)
		item = ++pool->ever_used;
	if (!item || item >= capacity)
		return 0;
	pool->in_use++;
	return item;
}

uint8_t *letter_room(struct letter *letter, size_t *size)
{
	struct channel_memory *channel = preload_channel;
	if (letter->lacks_room)
		return NULL;
	if (letter->message.body_size == letter->message.block_count * CHANNEL_BLOCK_SIZE) {
		uint32_t block = letter->message.body_size < CHANNEL_LARGEST_BODY
		                     ? pool_take(&channel->block_pool, channel->next_block, CHANNEL_BLOCKS)
		                     : 0;
		letter->lacks_room = !block;
		if (!block)
			return NULL;
		if (letter->message.block_count++)
			atomic_store_explicit(&channel->next_block[letter->last_block], block, memory_order_relaxed);
		else
			letter->message.first_block = block;
		letter->last_block = block;
	}
	size_t used = letter->message.body_size % CHANNEL_BLOCK_SIZE;
	*size = CHANNEL_BLOCK_SIZE - used;
	return channel->blocks[letter->last_block] + used;
}

void letter_add(struct letter *letter, const void *bytes, size_t size)
{
	size_t room_size;
	for (uint8_t *room; size && (room = letter_room(letter, &room_size));) {
		size_t part = MIN(size, room_size);
		copy_memory(room, bytes, part);
		letter_advance(letter, part);
		bytes = (const uint8_t *)bytes + part;
		size -= part;
	}
}

void letter_drop_body(struct letter *letter)
{
	if (letter->message.block_count)
		pool_give(&preload_channel->block_pool, preload_channel->next_block, letter->message.first_block,
		          letter->last_block, letter->message.block_count);
	letter->message.block_count = letter->message.body_size = 0;
}

bool letter_send(struct letter *letter)
{
	struct channel_memory *channel = preload_channel;
	uint32_t item = pool_take(&channel->message_pool, channel->next_message, CHANNEL_MESSAGES);
	if (!item || letter->lacks_room)
		letter_drop_body(letter);
	if (!item)
		return false;
	if (letter->message.type != MESSAGE_HELLO) {
		letter->message.sender = preload_sender();
		letter->message.tid = preload_tid();
	}
	letter->message.time_ns = preload_clock_ns(CLOCK_MONOTONIC);
	channel->messages[item] = letter->message;
	uint32_t last = channel->last_sent;
	do
		atomic_store_explicit(&channel->next_message[item], last, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&channel->last_sent, &last, item));
	return true;
}

void preload_await_room(void)
{
	const struct channel_memory *channel = preload_channel;
	while (channel->waits_for_room && !channel->is_closed && !preload_is_confined &&
	       (channel->block_pool.in_use > CHANNEL_BLOCKS / 4 ||
	        channel->message_pool.in_use > CHANNEL_MESSAGES / 4)) {
		uint64_t heartbeat_ns = channel->heartbeat_ns;
		if (!channel->last_sent && !channel->is_reading)
			return; // what is in use belongs to writers, who may be stopped or dead
		if (preload_clock_ns(CLOCK_MONOTONIC) - heartbeat_ns > longest_silence_ns)
			return;
		SYSTEM_CALL(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = NS_PER_MS});
	}
}
