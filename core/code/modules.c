#include "modules.h"

#include "catalog/sized.h"

void modules_init(struct modules *modules, void (*close_symbols)(struct module *module))
{
	*modules = (struct modules){.close_symbols = close_symbols};
	mutex_init(&modules->mutex);
}

void modules_deinit(struct modules *modules)
{
	map_deinit(&modules->by_hash);
	map_deinit(&modules->by_id);
	mutex_deinit(&modules->mutex);
}

// What tells a file from others with the same ids.
static const char *distinction(const pc_module *about)
{
	return about->file_key ? about->file_key : about->path && *about->path ? about->path : about->name;
}

static bool is_same(const pc_module *a, const pc_module *b)
{
	return a->kind == b->kind && text_equal(a->code_id, b->code_id) && text_equal(a->debug_id, b->debug_id) &&
	       text_equal(distinction(a), distinction(b));
}

static struct module *add_module(struct modules *modules, const pc_module *about, uint64_t hash)
{
	struct module *module = NEW(struct module);
	struct arena *arena = &module->arena;
	module->about = (pc_module){
		.size = sizeof(pc_module),
		.kind = about->kind,
		.id = ++modules->last_id,
		.path = arena_text(arena, about->path),
		.name = arena_text(arena, about->name),
		.format = arena_text(arena, about->format),
		.arch = arena_text(arena, about->arch),
		.code_id = arena_text(arena, about->code_id),
		.debug_id = arena_text(arena, about->debug_id),
		.debug_path = arena_text(arena, about->debug_path),
		.file_key = arena_text(arena, about->file_key),
		.root = arena_text(arena, about->root),
		.image_base = about->image_base,
		.pid = about->pid,
	};
	module->registry = modules;
	module->hash = hash;
	mutex_init(&module->symbols_mutex);
	struct map_slot *chain = map_insert(&modules->by_hash, hash);
	module->same_hash = chain->pointer;
	chain->pointer = module;
	map_insert(&modules->by_id, module->about.id)->pointer = module;
	return module;
}

static void pin(struct module *module, const pc_module *about)
{
	pc_error ignored;                    // the locators may still find the file
	pinned_file_deinit(&module->pinned); // an earlier try may have found the file empty
	if (about->contents && about->contents_size) {
		module->contents = (struct span){arena_copy(&module->arena, about->contents, about->contents_size),
		                                 about->contents_size};
	} else if (about->pin_path &&
	           pinned_file_init(&module->pinned, about->pin_path, about->root, about->path, &ignored)) {
		module->contents = module->pinned.mapped.bytes;
		if (module->registry->is_live)
			pinned_file_spare_mount(&module->pinned);
	}
}

struct module *modules_intern(struct modules *modules, const pc_module *description)
{
	pc_module about;
	SIZED_COPY(&about, description);
	if (!about.name || !*about.name)
		about.name = about.path && *about.path ? text_file_name(about.path) : "[unknown]";
	if (!about.path)
		about.path = about.name;
	LOCKED(&modules->mutex);
	struct module *module = about.id ? map_pointer(&modules->by_id, about.id) : NULL;
	if (!module) {
		uint64_t hash = hash_text(hash_text(0, about.code_id), distinction(&about));
		module = map_pointer(&modules->by_hash, hash);
		while (module && !is_same(&module->about, &about))
			module = module->same_hash;
		module = module ? module : add_module(modules, &about, hash);
	}
	if (!module->contents.data)
		pin(module, &about);
	module->holders++;
	return module;
}

void modules_visit(struct modules *modules, void (*visit)(struct module *module, void *context),
                   void *context)
{
	VEC(struct module *) held = {0};
	mutex_lock(&modules->mutex);
	map_each (slot, &modules->by_id) {
		struct module *module = slot->pointer;
		module->holders++;
		vec_push(&held, module);
	}
	mutex_unlock(&modules->mutex);
	vec_each (module, &held) {
		visit(*module, context);
		module_release(*module);
	}
	vec_deinit(&held);
}

struct module *module_hold(struct module *module)
{
	if (module) {
		LOCKED(&module->registry->mutex);
		module->holders++;
	}
	return module;
}

// Whether the caller was the last holder, and the module can no longer be found.
static bool drop_holder(struct module *module)
{
	struct modules *modules = module->registry;
	LOCKED(&modules->mutex);
	if (--module->holders)
		return false;
	struct map_slot *chain = map_insert(&modules->by_hash, module->hash);
	struct module *first = chain->pointer, **link = &first;
	while (*link != module)
		link = &(*link)->same_hash;
	*link = module->same_hash;
	chain->pointer = first;
	if (!first)
		map_remove(&modules->by_hash, module->hash);
	map_remove(&modules->by_id, module->about.id);
	return true;
}

void module_release(struct module *module)
{
	if (!module || !drop_holder(module))
		return;
	if (module->symbols)
		module->registry->close_symbols(module);
	pinned_file_deinit(&module->pinned);
	mutex_deinit(&module->symbols_mutex);
	arena_deinit(&module->arena);
	free(module);
}

struct span module_contents(struct module *module)
{
	LOCKED(&module->registry->mutex);
	return pinned_file_was_overwritten(&module->pinned) ? (struct span){0} : module->contents;
}

size_t module_copied_size(struct module *module)
{
	LOCKED(&module->registry->mutex);
	return module->pinned.mapped.bytes.data && !module->pinned.is_copy ? 0 : module->contents.size;
}

bool module_is_in_the_way(struct module *module)
{
	LOCKED(&module->registry->mutex);
	return pinned_file_is_in_the_way(&module->pinned);
}

void module_let_go_of_file(struct module *module)
{
	LOCKED(&module->registry->mutex);
	if (module->holders > 1)
		pinned_file_let_go(&module->pinned);
}

void module_evict(struct module *module)
{
	LOCKED(&module->registry->mutex);
	mapped_file_evict(module->pinned.mapped.bytes);
}
