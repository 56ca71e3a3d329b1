#include "images.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "objfile/objfile.h"
#include "os/thread.h"
#include <psapi.h>

enum {
	SEARCH_COST_RATIO = 20,
	HEADERS_SIZE = 1024,
	LONGEST_DEVICE_PATH = 2048,
	EXECUTABLE = PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY,
};

struct sighting {
	struct image image; // with no size if there is none at this base
	wchar_t device_path[LONGEST_DEVICE_PATH];
};

void images_deinit(struct images *images)
{
	vec_deinit(&images->known);
}

static void look_at(const struct images *images, uint64_t base, struct sighting *seen)
{
	uint8_t headers[HEADERS_SIZE];
	seen->image = (struct image){base, .checked_in = images->check_count};
	DWORD length =
		K32GetMappedFileNameW(images->process, (void *)base, seen->device_path, LONGEST_DEVICE_PATH);
	if (!length || length >= LONGEST_DEVICE_PATH ||
	    !ReadProcessMemory(images->process, (void *)base, headers, sizeof headers, NULL))
		return;
	seen->device_path[length] = L'\0';
	struct cursor cursor =
		cursor_at((struct span){headers, sizeof headers}, offsetof(IMAGE_DOS_HEADER, e_lfanew));
	cursor_seek(&cursor, cursor_u32(&cursor) + offsetof(IMAGE_NT_HEADERS64, OptionalHeader.SizeOfImage));
	seen->image.size = cursor_u32(&cursor);
	seen->image.fingerprint =
		hash_bytes(hash_bytes(0, headers, sizeof headers), seen->device_path, length * sizeof(wchar_t));
}

static void emit_mapping(struct images *images, uint64_t start, uint64_t size, const pc_module *module,
                         uint64_t flags)
{
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, clock_now_ns()),
	                          flags,
	                          images->pid,
	                          start,
	                          start + size,
	                          .module = module};
	images->sink->emit(images->sink, &event.header);
}

// Windows lets no one write to a file that is mapped as an image, and follows it if it is renamed.
static void add_image(struct images *images, const struct sighting *seen)
{
	AUTO_FREE char *device_path = text_from_wide(seen->device_path);
	AUTO_FREE char *path = path_from_device_path(device_path);
	pc_error ignored;
	struct objfile *file = path ? objfile_open_path(path, NULL, &ignored) : NULL;
	pc_module module = file ? *objfile_identity(file) : (pc_module){sizeof module, .format = "pe"};
	module.path = path ? path : device_path;
	module.pin_path = file ? path : NULL;
	emit_mapping(images, seen->image.base, seen->image.size, &module, 0);
	objfile_close(file);
	vec_push(&images->known, seen->image);
}

static struct image *image_holding(struct images *images, uint64_t abs_addr)
{
	vec_each (image, &images->known)
		if (abs_addr - image->base < image->size)
			return image;
	return NULL;
}

static bool is_current(struct images *images, struct image *image)
{
	if (image->checked_in == images->check_count)
		return true;
	struct sighting seen;
	look_at(images, image->base, &seen);
	if (!seen.image.size || seen.image.fingerprint != image->fingerprint)
		return false;
	image->checked_in = images->check_count;
	return true;
}

bool images_scan(struct images *images)
{
	size_t kept = 0;
	vec_each (image, &images->known)
		if (is_current(images, image))
			images->known.items[kept++] = *image;
		else
			emit_mapping(images, image->base, image->size, NULL, 0);
	bool any_gone = kept < images->known.count;
	images->known.count = kept;

	MEMORY_BASIC_INFORMATION region;
	for (uint64_t at = 0; VirtualQueryEx(images->process, (void *)at, &region, sizeof region);) {
		uint64_t start = (uint64_t)region.BaseAddress;
		if (region.Type == MEM_IMAGE && region.BaseAddress == region.AllocationBase &&
		    !image_holding(images, start)) {
			struct sighting seen;
			look_at(images, start, &seen);
			if (seen.image.size)
				add_image(images, &seen);
		}
		const struct image *image = image_holding(images, start);
		at = MAX(start + region.RegionSize, image ? image->base + image->size : 0);
	}
	return any_gone || kept < images->known.count;
}

// For an address in no known image. Returns whether it emitted anything.
static bool check_stranger(struct images *images, uint64_t abs_addr)
{
	MEMORY_BASIC_INFORMATION region;
	if (!VirtualQueryEx(images->process, (void *)abs_addr, &region, sizeof region) ||
	    region.State != MEM_COMMIT)
		return false;
	if (region.Type == MEM_IMAGE) {
		struct sighting seen;
		look_at(images, (uint64_t)region.AllocationBase, &seen);
		return seen.image.size && images_scan(images); // DLLs come in groups
	}
	if (!(region.Protect & EXECUTABLE) || images->sink->find_mapping(images->sink, images->pid, abs_addr))
		return false;
	emit_mapping(images, (uint64_t)region.BaseAddress, region.RegionSize, NULL, PC_MAPPING_JIT);
	return true;
}

// Some stacks stay stuck whatever is known, so searches that find nothing get a small part of the time.
static bool search_for_caller(struct images *images)
{
	uint64_t began_ns = clock_now_ns();
	if (began_ns < images->next_search_ns)
		return false;
	if (images_scan(images))
		return true;
	images->next_search_ns = began_ns + (clock_now_ns() - began_ns) * SEARCH_COST_RATIO;
	return false;
}

bool images_check(struct images *images, const pc_frame *frames, size_t count, bool is_stuck)
{
	images->check_count++;
	bool changed = false;
	for (size_t i = 0; i < count; i++) {
		struct image *image = image_holding(images, frames[i].abs_addr);
		if (!image) {
			changed |= check_stranger(images, frames[i].abs_addr);
		} else if (!is_current(images, image)) {
			images_scan(images);
			return true;
		}
	}
	return changed || (is_stuck && search_for_caller(images));
}
