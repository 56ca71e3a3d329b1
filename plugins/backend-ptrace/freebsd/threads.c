#include "threads.h"

#include <errno.h>
#include <stdio.h>
#include <sys/sysctl.h>
#include <sys/user.h>

static struct listed_thread describe(const struct kinfo_proc *entry)
{
	struct listed_thread thread = {entry->ki_tid, entry->ki_runtime * NS_PER_US, entry->ki_stat == SSTOP,
	                               entry->ki_stat == SRUN, entry->ki_oncpu != NOCPU};
	snprintf(thread.name, sizeof thread.name, "%s%s", entry->ki_tdname, entry->ki_moretdname);
	snprintf(thread.process_name, sizeof thread.process_name, "%s", entry->ki_comm);
	return thread;
}

void thread_list_read(struct thread_list *threads, pid_t pid)
{
	int query[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID | KERN_PROC_INC_THREAD, pid};
	size_t room = threads->count + 8;
	for (threads->count = 0;; room *= 2) {
		AUTO_FREE struct kinfo_proc *entries = NEW_ARRAY(struct kinfo_proc, room);
		size_t size = room * sizeof *entries;
		if (sysctl(query, COUNT_OF(query), entries, &size, NULL, 0) == 0) {
			for (size_t i = 0; i < size / sizeof *entries; i++)
				if (entries[i].ki_structsize == sizeof *entries && entries[i].ki_stat != SZOMB)
					vec_push(threads, describe(&entries[i]));
			return;
		}
		if (errno != ENOMEM)
			return;
	}
}
