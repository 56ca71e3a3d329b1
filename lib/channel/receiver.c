#include "channel/receiver.h"

#include "os/thread.h"
#include <errno.h>
#include <signal.h>

static const uint64_t sweep_interval_ns = 50 * NS_PER_MS;

static void remove_sender(struct receiver *receiver, struct sender *sender, bool is_replaced)
{
	receiver->listener->end(receiver->context, sender, is_replaced);
	map_remove(&receiver->senders, sender->number);
	map_remove(&receiver->senders_by_pid, sender->pid);
	regions_deinit(&sender->regions);
	free(sender->name);
	free(sender);
}

static void take_hello(struct receiver *receiver, const struct message *message, struct span body)
{
	bool is_apart = message->hello.flags & HELLO_OWN_PIDS, is_forked = message->hello.flags & HELLO_FORKED;
	if (map_find(&receiver->senders, message->sender) || !message->hello.pid ||
	    message->hello.pid >= APART_PIDS)
		return;
	AUTO_FREE char *path = text_copy_n((const char *)body.data, MIN(body.size, CHANNEL_BLOCK_SIZE));
	struct sender *sender = NEW(struct sender);
	*sender =
		(struct sender){message->sender, is_apart ? APART_PIDS + message->sender : message->hello.pid,
	                    is_apart ? 0 : message->hello.parent_pid, text_copy(text_file_name(path)), is_forked};
	sender->regions.pid = sender->pid;
	struct sender *earlier = map_pointer(&receiver->senders_by_pid, sender->pid);
	if (earlier)
		remove_sender(receiver, earlier, !is_forked);
	map_insert(&receiver->senders, sender->number)->pointer = sender;
	map_insert(&receiver->senders_by_pid, sender->pid)->pointer = sender;
	receiver->listener->begin(receiver->context, sender, message->time_ns);
}

static void take_maps(struct receiver *receiver, struct sender *sender, struct span body)
{
	if (regions_replace(&sender->regions, body, receiver->time_ns, receiver->files, receiver->sink))
		sender->maps_patience_ns = sender->maps_due_ns = 0;
}

static void take_message(void *context, const struct message *given, struct span body)
{
	struct receiver *receiver = context;
	struct message message = *given;
	// Threads may send out of turn, and a time namespace has a clock of its own.
	message.time_ns = receiver->time_ns = MAX(receiver->time_ns, MIN(message.time_ns, receiver->round_ns));
	struct sender *sender = map_pointer(&receiver->senders, message.sender);
	if (message.type == MESSAGE_HELLO)
		take_hello(receiver, &message, body);
	else if (sender && message.type == MESSAGE_MAPS)
		take_maps(receiver, sender, body);
	else if (sender)
		receiver->listener->take(receiver->context, sender, &message, body);
}

static void pass_on_plan(void *context, const pc_runtime_need *need)
{
	struct receiver *receiver = context;
	const struct sender *sender = map_pointer(&receiver->senders_by_pid, need->pid);
	if (!sender)
		return;
	struct mailbox *mailbox = mailbox_of(receiver->channel.memory, sender->number);
	if (!need->plan && mailbox->plan_sender != sender->number)
		return;
	mailbox->plan_sender = 0;
	mailbox->plan_version++;
	if (need->plan) {
		mailbox->plan = *need->plan;
		mailbox->plan_sender = sender->number;
	}
}

static void mark_gone(struct receiver *receiver)
{
	map_each (slot, &receiver->senders) {
		struct sender *sender = slot->pointer;
		sender->is_gone |= !sender_is_apart(sender) && kill((pid_t)sender->pid, 0) != 0 && errno == ESRCH;
	}
}

static void remove_senders(struct receiver *receiver, bool removes_all)
{
	VEC(struct sender *) gone = {0};
	map_each (slot, &receiver->senders)
		if (removes_all || ((struct sender *)slot->pointer)->is_gone)
			vec_push(&gone, slot->pointer);
	vec_each (sender, &gone)
		remove_sender(receiver, *sender, false);
	vec_deinit(&gone);
}

size_t receiver_read(struct receiver *receiver)
{
	// Before the read, which then has their last messages.
	bool sweeps = clock_now_ns() - receiver->swept_ns >= sweep_interval_ns;
	if (sweeps)
		mark_gone(receiver);
	receiver->round_ns = clock_now_ns();
	size_t count = channel_read(&receiver->channel, take_message, receiver);
	receiver->time_ns = MAX(receiver->time_ns, receiver->round_ns);
	if (sweeps) {
		receiver->swept_ns = receiver->round_ns;
		remove_senders(receiver, false);
	}
	if (receiver->needs)
		receiver->needs->changes(receiver->needs_self, &receiver->needs_seen, pass_on_plan, receiver);
	return count;
}

void receiver_init(struct receiver *receiver, const pc_host *host)
{
	receiver->files = code_files_create();
	receiver->frames = NEW_ARRAY(pc_frame, PC_MAX_FRAMES);
	receiver->time_ns = clock_now_ns();
	if (host)
		receiver->needs = host->find_interface(host, PC_RUNTIME_NEEDS, 0, &receiver->needs_self);
}

void receiver_deinit(struct receiver *receiver)
{
	remove_senders(receiver, true);
	map_deinit(&receiver->senders);
	map_deinit(&receiver->senders_by_pid);
	code_files_destroy(receiver->files);
	free(receiver->frames);
	vec_deinit(&receiver->stacks);
	vec_deinit(&receiver->captured);
	channel_deinit(&receiver->channel);
	*receiver = (struct receiver){0};
}
