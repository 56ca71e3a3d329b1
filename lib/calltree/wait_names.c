#include "calltree/wait_names.h"

#include "base/text.h"
#include "base/words.h"

// The first row that has one of a name's words decides: a condition's wait takes a lock as its argument,
// and a lock is made of a futex.
static const struct {
	enum wait_kind kind;
	const char *words;
} meanings[] = {
	{WAIT_CHILD, "wait3 wait4 waitpid waitid join clockjoin timedjoin pclose vfork"},
	{WAIT_CONDITION, "cond condvar condition park barrier"},
	{WAIT_LOCK,
     "lock mutex mtx rwlock rdlock wrlock timedlock clocklock rwsem flock lockf setlk gil critical"},
	{WAIT_SLEEP, "sleep usleep nanosleep delay pause sigsuspend sigwait sigtimedwait sigwaitinfo"},
	{WAIT_POLL, "poll ppoll epoll epollwait netpoll select pselect kevent accept accept4"},
	{WAIT_IO,
     "read readv pread pread64 preadv write writev pwrite pwrite64 pwritev recv recvfrom recvmsg send "
     "sendto sendmsg sendfile splice connect open open64 openat fsync fdatasync msync sync io fread "
     "fwrite fgets fflush folio"},
	{WAIT_CONDITION, "futex futexsleep notesleep notetsleep sem semop semtimedop semaphore umtx"},
};

static bool is_upper(char character)
{
	return character >= 'A' && character <= 'Z';
}

static bool is_lower(char character)
{
	return character >= 'a' && character <= 'z';
}

// "LWLockAcquire" and "lw_lock_acquire" both give "lw lock acquire".
static void add_words(struct buffer *out, const char *start, const char *end)
{
	for (const char *at = start; at < end; at++) {
		if (is_upper(*at) && at > start && (is_lower(at[-1]) || is_lower(at[1])))
			buffer_add_char(out, ' ');
		bool is_in_word = is_upper(*at) || is_lower(*at) || (*at >= '0' && *at <= '9');
		buffer_add_char(out, (char)(is_upper(*at) ? *at - 'A' + 'a' : is_in_word ? *at : ' '));
	}
}

static bool share_a_word(const char *words, const char *others)
{
	for (struct word word = {words}; word_next(&word);)
		for (struct word other = {others}; word_next(&other);)
			if (word.length == other.length && !memcmp(word.text, other.text, word.length))
				return true;
	return false;
}

static enum wait_kind kind_of_words(const char *words)
{
	for (size_t i = 0; i < COUNT_OF(meanings); i++)
		if (share_a_word(words, meanings[i].words))
			return meanings[i].kind;
	return WAIT_OTHER;
}

static const char *name_end(const char *name)
{
	const char *parameters = text_parameters(name);
	return parameters ? parameters : name + strlen(name);
}

enum wait_kind wait_kind_of_name(const char *name)
{
	SCOPED(buffer) words = {0};
	add_words(&words, name, name_end(name));
	return kind_of_words(buffer_text(&words));
}

bool name_is_about_waiting(const char *name, enum wait_kind *kind)
{
	const char *end = name_end(name), *start = end;
	while (start > name && !strchr(":.", start[-1]))
		start--;
	SCOPED(buffer) words = {0};
	add_words(&words, start, end);
	*kind = kind_of_words(buffer_text(&words));
	// A program's read_config or join_tables is about its work.
	if (*kind == WAIT_IO || *kind == WAIT_CHILD || *kind == WAIT_POLL)
		*kind = WAIT_OTHER;
	return *kind != WAIT_OTHER || share_a_word(buffer_text(&words), "wait poll epoll");
}
