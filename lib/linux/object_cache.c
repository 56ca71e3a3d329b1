#include "linux/object_cache.h"

#include "base/text.h"

static void free_identity(const pc_module *identity)
{
	const char *texts[] = {identity->format, identity->arch, identity->code_id, identity->debug_id,
	                       identity->debug_path};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		free((char *)texts[i]);
}

void object_cache_deinit(struct object_cache *cache)
{
	for (size_t i = 0; i < MOST_CACHED_OBJECTS; i++)
		free_identity(&cache->slots[i].identity);
}

struct cached_object *object_cache_find(struct object_cache *cache, const struct stat *status,
                                        uint64_t file_offset)
{
	for (struct cached_object *slot = cache->slots; slot < cache->slots + MOST_CACHED_OBJECTS; slot++)
		if (slot->last_use && slot->inode == status->st_ino && slot->device == status->st_dev &&
		    slot->file_offset == file_offset && slot->size == (uint64_t)status->st_size &&
		    slot->modified_ns == timespec_ns(status->st_mtim)) {
			slot->last_use = ++cache->use_count;
			return slot;
		}
	return NULL;
}

struct cached_object *object_cache_add(struct object_cache *cache, const struct stat *status,
                                       uint64_t file_offset, const struct objfile *object)
{
	uint64_t rel_addr;
	if (!objfile_rel_addr_of_offset(object, file_offset, &rel_addr))
		return NULL;
	struct cached_object *slot = cache->slots;
	for (size_t i = 1; i < MOST_CACHED_OBJECTS; i++)
		slot = cache->slots[i].last_use < slot->last_use ? &cache->slots[i] : slot;
	free_identity(&slot->identity);
	const pc_module *identity = objfile_identity(object);
	*slot = (struct cached_object){.device = status->st_dev,
	                               .inode = status->st_ino,
	                               .size = (uint64_t)status->st_size,
	                               .modified_ns = timespec_ns(status->st_mtim),
	                               .file_offset = file_offset,
	                               .rel_addr = rel_addr,
	                               .identity.image_base = identity->image_base,
	                               .last_use = ++cache->use_count};
	slot->identity.format = text_copy(identity->format);
	slot->identity.arch = text_copy(identity->arch);
	slot->identity.code_id = text_copy(identity->code_id);
	slot->identity.debug_id = text_copy(identity->debug_id);
	slot->identity.debug_path = text_copy(identity->debug_path);
	return slot;
}
