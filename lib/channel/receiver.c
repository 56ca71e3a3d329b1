#include "channel/receiver.h"

#include "linux/proc.h"
#include "os/thread.h"
#include <errno.h>
#include <signal.h>

static const uint64_t sweep_interval_ns = 50 * NS_PER_MS;

static void emit(struct receiver *receiver, const pc_event *event)
{
	receiver->sink->emit(receiver->sink, event);
}

static void forget_regions(struct sender *sender)
{
	vec_each (region, &sender->regions)
		free((char *)region->path);
	vec_deinit(&sender->regions);
}

static void remove_sender(struct receiver *receiver, struct sender *sender, bool is_replaced)
{
	receiver->listener->end(receiver->context, sender, is_replaced);
	map_remove(&receiver->senders, sender->number);
	map_remove(&receiver->senders_by_pid, sender->pid);
	forget_regions(sender);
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
	struct sender *earlier = map_pointer(&receiver->senders_by_pid, sender->pid);
	if (earlier)
		remove_sender(receiver, earlier, !is_forked);
	map_insert(&receiver->senders, sender->number)->pointer = sender;
	map_insert(&receiver->senders_by_pid, sender->pid)->pointer = sender;
	receiver->listener->begin(receiver->context, sender, message->time_ns);
}

static int compare_starts(const void *left, const void *right)
{
	return COMPARE(((const struct code_region *)left)->start, ((const struct code_region *)right)->start);
}

static bool has_region(const struct sender *sender, const struct code_region *region)
{
	const struct code_region *same =
		sender->regions.count
			? bsearch(region, sender->regions.items, sender->regions.count, sizeof *region, compare_starts)
			: NULL;
	return same && same->end == region->end && same->file_offset == region->file_offset &&
	       same->inode == region->inode && text_equal(same->path, region->path);
}

static bool may_replace_file(const struct sender *sender, const struct code_region *region)
{
	vec_each (old, &sender->regions)
		if (old->inode && old->start < region->end && region->start < old->end)
			return true;
	return !sender->regions.count;
}

static void take_maps(struct receiver *receiver, struct sender *sender, uint64_t time_ns, struct span body)
{
	AUTO_FREE char *text = text_copy_n((const char *)body.data, body.size);
	struct sender fresh = {0};
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;) {
		struct code_region region = {.pid = (uint32_t)sender->pid, .mapped_ns = time_ns};
		if (!proc_parse_code_region(line, &region) || region.start >= region.end ||
		    (fresh.regions.count && region.start < vec_last(&fresh.regions)->end))
			continue;
		region.path = text_copy(region.path);
		vec_push(&fresh.regions, region);
	}
	if (!fresh.regions.count)
		return;
	// Generated code stays: some runtimes make theirs unexecutable for a moment while they change it.
	vec_each (region, &sender->regions)
		if (region->inode && !has_region(&fresh, region))
			emit(receiver, &(pc_mapping_event){PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, time_ns),
			                                   .pid = sender->pid, .start = region->start, .end = region->end}
			                    .header);
	vec_each (region, &fresh.regions) {
		if (has_region(sender, region))
			continue;
		region->replaces_file = code_region_is_anonymous(region) && may_replace_file(sender, region);
		pc_mapping_event added = code_files_describe(receiver->files, region, time_ns);
		added.pid = sender->pid;
		emit(receiver, &added.header);
		code_files_release(receiver->files);
		sender->maps_patience_ns = 0;
	}
	forget_regions(sender);
	sender->regions = fresh.regions;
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
		take_maps(receiver, sender, message.time_ns, body);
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
