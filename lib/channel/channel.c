#include "channel/channel.h"

#include "os/file.h"
#include "os/system.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

// System V's kind needs no descriptor, which a program could close, and no file, which could be left behind.
bool channel_init(struct channel *channel, pc_error *error)
{
	channel->id = shmget(IPC_PRIVATE, sizeof *channel->memory, IPC_CREAT | SHM_NORESERVE | 0600);
	void *memory = channel->id < 0 ? MAP_FAILED : shmat(channel->id, NULL, 0);
	int cause = errno;
	if (channel->id >= 0)
		shmctl(channel->id, IPC_RMID, NULL);
	if (memory == MAP_FAILED)
		return fail(error, "cannot make %zu MB of System V shared memory: %s; see `ipcs -l` for its limits",
		            sizeof *channel->memory >> 20, strerror(cause));
	channel->memory = memory;
	if (madvise(memory, sizeof *channel->memory, MADV_KEEPONFORK) != 0)
		return fail(error, "it needs Linux 4.14 or later");
	struct file_info namespace = {0};
	file_info_get("/proc/self/ns/pid", &namespace);
	channel->memory->pid_namespace = namespace.inode;
	channel->memory->magic = CHANNEL_MAGIC;
	if (!system_random(&channel->memory->token, sizeof channel->memory->token))
		return fail(error, "the system gives no random numbers");
	channel->memory->token |= 1;
	return true;
}

static char *find_library(struct channel *channel, const char *name, pc_error *error)
{
	Dl_info plugin;
	AUTO_FREE char *folder =
		path_folder(dladdr((const void *)find_library, &plugin) ? plugin.dli_fname : ".");
	AUTO_FREE char *wanted = text_format("%s/preload/libprofcore-%s.so", folder, name);
	AUTO_FREE char *path = path_resolve(wanted);
	if (!path || access(path, R_OK) != 0) {
		error_set(error, "cannot read %s; install profcore again", wanted);
		return NULL;
	}
	// LD_PRELOAD cannot quote these.
	if (!strpbrk(path, " :$"))
		return text_copy(path);
	channel->library_descriptor = open(path, O_RDONLY | O_CLOEXEC);
	return text_format("/proc/%d/fd/%d", getpid(), channel->library_descriptor);
}

bool channel_preload(struct channel *channel, const pc_recording *recording, const char *name,
                     const char *variable, pc_error *error)
{
	AUTO_FREE char *library = find_library(channel, name, error);
	if (!library)
		return false;
	const char *others = recording->get_variable(recording, "LD_PRELOAD");
	AUTO_FREE char *libraries =
		others && *others ? text_format("%s:%s", library, others) : text_copy(library);
	AUTO_FREE char *address = text_format("%d:%" PRIu64, channel->id, channel->memory->token);
	recording->set_variable(recording, "LD_PRELOAD", libraries);
	recording->set_variable(recording, variable, address);
	return true;
}

void channel_deinit(struct channel *channel)
{
	if (channel->memory) {
		channel->memory->is_closed = true;
		shmdt(channel->memory);
	}
	if (channel->library_descriptor > 0)
		close(channel->library_descriptor);
	buffer_deinit(&channel->body);
	free(channel->order);
	*channel = (struct channel){0};
}

// Copies it out, and gives its blocks back. A damaged one comes out empty.
static void take_body(struct channel *channel, const struct message *message)
{
	struct channel_memory *memory = channel->memory;
	buffer_cut(&channel->body, 0);
	if (!message->block_count || message->block_count > CHANNEL_LARGEST_BODY / CHANNEL_BLOCK_SIZE)
		return;
	uint32_t block = message->first_block, last = 0;
	for (uint32_t i = 0; i < message->block_count; i++) {
		if (!block || block >= CHANNEL_BLOCKS) {
			buffer_cut(&channel->body, 0);
			return;
		}
		buffer_add(&channel->body, memory->blocks[block],
		           MIN(CHANNEL_BLOCK_SIZE, message->body_size - channel->body.size));
		last = block;
		block = memory->next_block[block];
	}
	pool_give(&memory->block_pool, memory->next_block, message->first_block, last, message->block_count);
}

size_t channel_read(struct channel *channel, channel_message_fn *visit, void *context)
{
	struct channel_memory *memory = channel->memory;
	if (!memory->last_sent)
		return 0;
	if (!channel->order)
		channel->order = NEW_ARRAY(uint32_t, CHANNEL_MESSAGES);
	memory->is_reading = true;
	size_t count = 0;
	for (uint32_t item = atomic_exchange(&memory->last_sent, 0); item && item < CHANNEL_MESSAGES;
	     item = atomic_exchange(&memory->next_message[item], 0)) { // so that a loop in the list ends
		channel->order[count++] = item;
		if (count == CHANNEL_MESSAGES)
			break;
	}
	for (size_t i = count; i--;) {
		uint32_t item = channel->order[i];
		struct message message = memory->messages[item];
		atomic_signal_fence(memory_order_seq_cst); // the compiler must not read the original again
		take_body(channel, &message);
		pool_give(&memory->message_pool, memory->next_message, item, item, 1);
		visit(context, &message, buffer_span(&channel->body));
	}
	memory->is_reading = false;
	return count;
}
