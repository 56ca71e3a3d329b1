// The layouts are those of dyld_all_image_infos and dyld_image_info in Apple's <mach-o/dyld_images.h>.
#include "darwin/dyld_images.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "darwin/load_commands.h"
#include "objfile/objfile.h"

enum {
	LIST_DYLD_OFFSET = 32,
	LIST_TIMESTAMP_OFFSET = 184,
	LIST_SIZE = 200,
	OLDEST_LIST_VERSION = 15, // macOS 10.12, the first with a time stamp
	ENTRY_SIZE = 24,
	MOST_IMAGES = 65536,
	LARGEST_COMMANDS = 1024 * 1024,
	LONGEST_PATH = 1024,
};

#define MAGIC_64 0xfeedfacf
#define FLAG_IN_SHARED_CACHE 0x80000000

static bool read_exactly(const struct dyld_images *images, uint64_t abs_addr, size_t size, struct buffer *out)
{
	return images->read(images->context, abs_addr, buffer_extend(out, size), size) == size;
}

static bool read_list(const struct dyld_images *images, uint64_t abs_addr, struct dyld_list *list)
{
	uint8_t bytes[LIST_SIZE];
	struct cursor cursor =
		cursor_of((struct span){bytes, images->read(images->context, abs_addr, bytes, LIST_SIZE)});
	uint32_t version = cursor_u32(&cursor);
	list->count = cursor_u32(&cursor);
	list->array = cursor_u64(&cursor); // null while dyld changes it
	cursor_seek(&cursor, LIST_DYLD_OFFSET);
	list->dyld = cursor_u64(&cursor);
	cursor_seek(&cursor, LIST_TIMESTAMP_OFFSET);
	list->changed_at = cursor_u64(&cursor);
	list->dyld_path = cursor_u64(&cursor);
	return !cursor.failed && version >= OLDEST_LIST_VERSION && list->array && list->count <= MOST_IMAGES;
}

static int compare_images(const void *a, const void *b)
{
	return COMPARE(((const struct dyld_image *)a)->start, ((const struct dyld_image *)b)->start);
}

// Fills in only where each image and its path are.
static bool read_entries(const struct dyld_images *images, uint64_t list_address, struct dyld_images *next)
{
	SCOPED(buffer) bytes = {0};
	struct dyld_list again;
	if (!read_exactly(images, next->list.array, next->list.count * ENTRY_SIZE, &bytes) ||
	    !read_list(images, list_address, &again) || memcmp(&again, &next->list, sizeof again) != 0)
		return false;
	for (struct cursor cursor = cursor_of(buffer_span(&bytes)); cursor_left(&cursor); cursor_u64(&cursor)) {
		uint64_t start = cursor_u64(&cursor);
		vec_push(&next->images, (struct dyld_image){start, .path_address = cursor_u64(&cursor)});
	}
	// dyld does not list itself.
	vec_push(&next->images, (struct dyld_image){next->list.dyld, .path_address = next->list.dyld_path});
	vec_sort(&next->images, compare_images);
	return true;
}

// Reads the header with the load commands, and from them the rest of `image`.
static bool read_header(const struct dyld_images *images, struct dyld_image *image, struct buffer *header)
{
	if (!read_exactly(images, image->start, MACH_HEADER_SIZE, header))
		return false;
	struct cursor cursor = cursor_of(buffer_span(header)), text;
	uint32_t magic = cursor_u32(&cursor);
	cursor_skip(&cursor, 16); // the CPU, the file's type and the count of commands
	uint32_t commands_size = cursor_u32(&cursor), flags = cursor_u32(&cursor);
	if (magic != MAGIC_64 || commands_size > LARGEST_COMMANDS ||
	    !read_exactly(images, image->start + MACH_HEADER_SIZE, commands_size, header) ||
	    !find_segment(buffer_span(header), "__TEXT", &text))
		return false;
	cursor_u64(&text); // its link-time address
	image->end = image->start + cursor_u64(&text);
	image->identity = hash_bytes(0, header->data, header->size);
	image->is_shared = flags & FLAG_IN_SHARED_CACHE;
	return image->end > image->start;
}

static void emit_mapping(const struct dyld_images *images, const struct dyld_image *image,
                         const pc_module *module, uint64_t time_ns)
{
	pc_mapping_event event = {PC_EVENT(pc_mapping_event, PC_EVENT_MAPPING, time_ns), .pid = images->pid,
	                          .start = image->start, .end = image->end, .module = module};
	images->sink->emit(images->sink, &event.header);
}

static void emit_image(const struct dyld_images *images, const struct dyld_image *image, struct span header,
                       uint64_t time_ns)
{
	char path[LONGEST_PATH + 1] = "";
	images->read(images->context, image->path_address, path, LONGEST_PATH);
	pc_error error;
	struct objfile *file = objfile_open(header, NULL, &error);
	pc_module module = file ? *objfile_identity(file) : (pc_module){sizeof module};
	module.path = *path ? path : "[unnamed image]";
	module.pin_path = *path == '/' && !image->is_shared ? path : NULL;
	emit_mapping(images, image, &module, time_ns);
	objfile_close(file);
}

static const struct dyld_image *image_at(const struct dyld_images *images, uint64_t start)
{
	const struct dyld_image key = {start};
	return images->images.count
	           ? bsearch(&key, images->images.items, images->images.count, sizeof key, compare_images)
	           : NULL;
}

// Completes a listed image, and emits it unless it is the one that was there. Returns whether it did.
static bool take_image(const struct dyld_images *images, struct dyld_image *image, uint64_t time_ns)
{
	const struct dyld_image *old = image_at(images, image->start);
	if (old && old->is_shared) {
		*image = *old;
		return false;
	}
	SCOPED(buffer) header = {0};
	if (!read_header(images, image, &header))
		*image = (struct dyld_image){image->start, image->start};
	if (image->identity == (old ? old->identity : 0))
		return false;
	if (old && old->end > old->start)
		emit_mapping(images, old, NULL, time_ns);
	if (image->end > image->start)
		emit_image(images, image, buffer_span(&header), time_ns);
	return true;
}

bool dyld_images_update(struct dyld_images *images, uint64_t list_address, uint64_t time_ns)
{
	SCOPED(dyld_images) next = {0};
	if (!read_list(images, list_address, &next.list) ||
	    memcmp(&next.list, &images->list, sizeof next.list) == 0 ||
	    !read_entries(images, list_address, &next))
		return false;
	bool has_changed = false;
	// What has gone goes first, as something new may lie across it.
	vec_each (old, &images->images) {
		if (old->end > old->start && !image_at(&next, old->start)) {
			emit_mapping(images, old, NULL, time_ns);
			has_changed = true;
		}
	}
	vec_each (image, &next.images)
		has_changed |= take_image(images, image, time_ns);
	vec_resize(&images->images, next.images.count);
	copy_bytes(images->images.items, next.images.items, next.images.count * sizeof(struct dyld_image));
	images->list = next.list;
	return has_changed;
}

bool dyld_images_overlap(const struct dyld_images *images, uint64_t start, uint64_t end)
{
	vec_each (image, &images->images)
		if (image->start < end && start < image->end)
			return true;
	return false;
}

void dyld_images_deinit(struct dyld_images *images)
{
	vec_deinit(&images->images);
}
