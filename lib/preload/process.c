// Finding the channel, and this process's place in it.
#include "machine.h"
#include "preload.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

extern char **environ;
// glibc exports only the first, and musl only the second.
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));
int pthread_atfork(void (*)(void), void (*)(void), void (*)(void)) __attribute__((weak));

struct channel_memory *preload_channel;

// A forked child finds this zeroed, however it was made.
static struct identity {
	_Atomic uint32_t sender;
	_Atomic bool is_joining;
	uint32_t pid;
} * identity;

static char *first_variable; // its value, where the kernel put it
static bool has_joined_before;
static THREAD_LOCAL uint32_t own_tid, own_tid_sender;

// Not getenv, which some programs replace with one that is not ready yet.
static char *find_variable(void)
{
	for (char **entry = environ; entry && *entry; entry++) {
		size_t length = 0;
		while (preload_variable[length] && (*entry)[length] == preload_variable[length])
			length++;
		if (!preload_variable[length] && (*entry)[length] == '=')
			return *entry + length + 1;
	}
	return NULL;
}

static uint64_t read_number(const char **text)
{
	uint64_t number = 0;
	for (; **text >= '0' && **text <= '9'; ++*text)
		number = number * 10 + (uint64_t)(**text - '0');
	*text += **text == ':';
	return number;
}

// The variable is "ID:TOKEN". Once profcore has gone, the id may be somebody else's.
static struct channel_memory *open_channel(const char *text)
{
	long id = (long)read_number(&text);
	uint64_t token = read_number(&text);
	struct shmid_ds status = {0};
	if (!token || SYSTEM_CALL(SYS_shmctl, id, IPC_STAT, (long)&status) < 0 ||
	    status.shm_segsz != sizeof(struct channel_memory))
		return NULL;
	long address = SYSTEM_CALL(SYS_shmat, id);
	if (address < 0)
		return NULL;
	struct channel_memory *channel = pointer_to((uint64_t)address);
	if (channel->magic != CHANNEL_MAGIC || channel->token != token || channel->is_closed) {
		SYSTEM_CALL(SYS_shmdt, address);
		return NULL;
	}
	SYSTEM_CALL(SYS_madvise, address, sizeof *channel, MADV_DONTDUMP);
	return channel;
}

void *preload_unshared_memory(size_t size)
{
	long address = SYSTEM_CALL(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
	                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	if (address < 0 || SYSTEM_CALL(SYS_madvise, address, (long)size, MADV_WIPEONFORK) < 0)
		return NULL;
	return pointer_to((uint64_t)address);
}

bool preload_attach(void)
{
	const char *text = first_variable = find_variable();
	if (!text || !(identity = preload_unshared_memory(sizeof *identity)))
		return false;
	// The kernel puts these bytes above the first frame.
	if (SYSTEM_CALL(SYS_gettid, 0) == SYSTEM_CALL(SYS_getpid, 0))
		preload_set_stack_top(pointer_to(getauxval(AT_RANDOM)), true);
	preload_note_libraries();
	preload_find_clock();
	preload_channel = open_channel(text);
	return preload_channel;
}

void preload_hide_channel(void)
{
	if (first_variable)
		*first_variable = '-';
}

static bool has_own_pids(void)
{
	struct stat status = {0};
	return SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, (long)"/proc/self/ns/pid", (long)&status) == 0 &&
	       status.st_ino != preload_channel->pid_namespace;
}

static void add_program_name(struct letter *letter)
{
	const char *path = pointer_to(getauxval(AT_EXECFN));
	size_t length = 0;
	while (path && path[length])
		length++;
	letter_add(letter, path, length);
}

static void say_hello(void)
{
	struct letter letter = {.message = {.type = MESSAGE_HELLO, .sender = ++preload_channel->last_sender}};
	identity->pid = letter.message.hello.pid = (uint32_t)SYSTEM_CALL(SYS_getpid, 0);
	letter.message.hello.parent_pid = (uint32_t)SYSTEM_CALL(SYS_getppid, 0);
	// A forked child in a namespace of its own has no parent there, or one that had a namespace already.
	static bool is_apart;
	if (!has_joined_before)
		is_apart = has_own_pids();
	is_apart |= has_joined_before && !letter.message.hello.parent_pid;
	letter.message.hello.flags = (has_joined_before ? HELLO_FORKED : 0) | (is_apart ? HELLO_OWN_PIDS : 0);
	has_joined_before = true;
	add_program_name(&letter);
	if (letter_send(&letter))
		identity->sender = letter.message.sender;
}

bool preload_join(void)
{
	if (!preload_channel || preload_channel->is_closed)
		return false;
	if (!identity->sender && !preload_is_confined && !atomic_exchange(&identity->is_joining, true)) {
		if (!identity->sender)
			say_hello();
		identity->is_joining = false;
	}
	return identity->sender;
}

uint32_t preload_sender(void)
{
	return identity ? identity->sender : 0;
}

bool preload_is_own_process(void)
{
	return preload_sender() && !preload_is_confined && identity->pid == SYSTEM_CALL(SYS_getpid, 0);
}

uint32_t preload_tid(void)
{
	if (own_tid && own_tid_sender == identity->sender)
		return own_tid;
	if (!preload_is_own_process())
		return identity->pid;
	own_tid_sender = identity->sender;
	return own_tid = (uint32_t)SYSTEM_CALL(SYS_gettid, 0);
}

void preload_on_fork(void (*in_child)(void))
{
	if (__register_atfork)
		__register_atfork(NULL, NULL, in_child, NULL);
	else if (pthread_atfork)
		pthread_atfork(NULL, NULL, in_child);
}

// AddressSanitizer refuses to start unless its library is the first. It works behind ours.
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}

void *preload_find_next(const char *name)
{
	void *next = dlsym(RTLD_NEXT, name);
	if (!next)
		dlerror(); // the program must not find our error
	return next;
}
