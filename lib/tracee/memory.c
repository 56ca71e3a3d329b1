#include "tracee/memory.h"

#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

// For sandboxes that allow ptrace and not process_vm_readv.
static ssize_t read_through_proc(pid_t tid, uint64_t abs_addr, void *bytes, size_t size)
{
	AUTO_FREE char *path = text_format("/proc/%d/mem", tid);
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return -1;
	ssize_t count = pread(descriptor, bytes, size, (off_t)abs_addr);
	close(descriptor);
	return count;
}

size_t memory_read(pid_t tid, uint64_t abs_addr, void *bytes, size_t size)
{
	struct iovec local = {bytes, size}, remote = {(void *)(uintptr_t)abs_addr, size};
	ssize_t count = process_vm_readv(tid, &local, 1, &remote, 1, 0);
	if (count < 0 && (errno == EPERM || errno == ENOSYS))
		count = read_through_proc(tid, abs_addr, bytes, size);
	return (size_t)MAX(count, 0);
}
