// Tells profcore what is mapped. It could not look for itself: by then a library may have been unloaded,
// or the process may have ended.
#include "machine.h"
#include "preload.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

enum {
	MOST_LIBRARIES = 1 << 14
};

// What was so when the maps were last sent. Threads may race here, and then send them twice.
static struct {
	_Atomic uint32_t sender, unload_count, request;
	struct link_map *_Atomic last_library;
} sent;

static _Atomic uint32_t unload_count;
// The last of the libraries that came with the program, which are never unloaded.
static struct link_map *_Atomic last_permanent;

static struct link_map *first_library(void)
{
	const ElfW(Phdr) *headers = pointer_to(getauxval(AT_PHDR));
	const ElfW(Dyn) *entry = NULL;
	uint64_t bias = 0;
	for (size_t i = 0, count = getauxval(AT_PHNUM); i < count; i++) {
		if (headers[i].p_type == PT_PHDR)
			bias = (uint64_t)headers - headers[i].p_vaddr;
		else if (headers[i].p_type == PT_DYNAMIC)
			entry = pointer_to(bias + headers[i].p_vaddr);
	}
	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
			return ((struct r_debug *)pointer_to(entry->d_un.d_ptr))->r_map;
	return NULL;
}

// The loader's list is read without its lock, which could deadlock, so an entry may have been freed.
static struct link_map *library_after(struct link_map *library)
{
	struct link_map *next = NULL;
	if (library == last_permanent)
		return library->l_next;
	preload_read(&next, (uint64_t)&library->l_next, sizeof next);
	return next;
}

void preload_note_libraries(void)
{
	struct link_map *library = first_library();
	while (library && library->l_next)
		library = library->l_next;
	last_permanent = library;
}

static struct link_map *find_last_library(void)
{
	struct link_map *library = last_permanent;
	for (size_t i = 0; library && i < MOST_LIBRARIES; i++) {
		struct link_map *next = library_after(library);
		if (!next)
			break;
		library = next;
	}
	return library;
}

// False only for lack of room: without /proc or a descriptor, trying at every sample would not help.
static bool send_maps(void)
{
	long descriptor = SYSTEM_CALL(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	struct letter letter = {.message = {.type = MESSAGE_MAPS}};
	size_t size;
	for (uint8_t *room; descriptor >= 0 && (room = letter_room(&letter, &size));) {
		long count = SYSTEM_CALL(SYS_pread64, descriptor, (long)room, (long)size, letter.message.body_size);
		if (count <= 0)
			break;
		letter_advance(&letter, (size_t)count);
	}
	if (descriptor >= 0)
		SYSTEM_CALL(SYS_close, descriptor);
	return letter_send(&letter) && !letter.lacks_room;
}

void preload_update_maps(void)
{
	uint32_t sender = preload_sender(), unloads = unload_count;
	uint32_t request = mailbox_of(preload_channel, sender)->maps_request;
	struct link_map *last = sent.last_library;
	if (preload_is_confined || (sent.sender == sender && sent.unload_count == unloads &&
	                            sent.request == request && !(last && library_after(last))))
		return;
	last = find_last_library();
	if (!send_maps())
		return;
	sent.last_library = last;
	sent.unload_count = unloads;
	sent.request = request;
	sent.sender = sender;
}

// A new library shows at the end of the list, unless it takes the very place of one that was unloaded.
// dlopen itself cannot be wrapped, as it searches the paths of its caller.
EXPORTED int dlclose(void *handle)
{
	static void *_Atomic cache;
	int (*next)(void *) = preload_next(&cache, "dlclose");
	unload_count++;
	int result = next(handle);
	unload_count++;
	return result;
}
