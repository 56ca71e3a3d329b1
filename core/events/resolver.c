#include "resolver.h"

enum {
	MOST_KNOWN = 1 << 16
};

static const pc_location *location_at(struct resolver *resolver, const pc_module *module, uint64_t rel_addr)
{
	for (uint64_t key = hash_mix(hash_mix(0, module->id), rel_addr);; key++) {
		struct map_slot *slot = map_insert(&resolver->known, key);
		if (!slot->pointer)
			slot->pointer = (void *)locations_hold(
				resolver->locations,
				&(pc_location){sizeof(pc_location), PC_LOCATION_HAS_ADDRESS, module, rel_addr});
		const pc_location *location = slot->pointer;
		if (location->module == module && location->rel_addr == rel_addr)
			return location;
	}
}

void resolver_resolve(struct resolver *resolver, pc_sample_event *sample, const struct spaces *spaces,
                      struct feed *feed)
{
	if (resolver->known.count > MOST_KNOWN)
		resolver_reset(resolver, feed);
	const struct space *space = spaces_get(spaces, sample->pid);
	vec_resize(&resolver->frames, sample->frame_count);
	for (size_t i = 0; i < sample->frame_count; i++) {
		pc_frame frame = sample->frames[i];
		const pc_mapping *mapping =
			frame.kind == PC_FRAME_LOCATION ? NULL : spaces_find(spaces, space, frame_address(&frame));
		// Generated code is named later, by its address and the sample's time.
		if (mapping && mapping->module->kind != PC_MODULE_JIT)
			frame = (pc_frame){PC_FRAME_LOCATION,
			                   .location =
			                       location_at(resolver, mapping->module,
			                                   frame_address(&frame) - mapping->start + mapping->rel_addr)};
		resolver->frames.items[i] = frame;
	}
	sample->frames = resolver->frames.items;
}

void resolver_reset(struct resolver *resolver, struct feed *feed)
{
	map_each (slot, &resolver->known)
		feed_release_location(feed, slot->pointer);
	map_deinit(&resolver->known);
	vec_deinit(&resolver->frames);
}
