#include "lines/banner.h"

enum {
	HEAD_SIZE = 256 * 1024
};

const char *banner_end(const char *head, char opening)
{
	for (const char *line = head; *line; line += strcspn(line, "\r\n")) {
		line += strspn(line, " \t\r\n");
		bool has_objects = *line == '[' && line[1 + strspn(line + 1, " \t\r\n")] == '{';
		if (opening == '[' ? has_objects || *line == '{' : *line == opening)
			return line;
	}
	return NULL;
}

static size_t read_on(pc_input *input, void *bytes, size_t capacity)
{
	struct bannerless *self = CONTAINER_OF(input, struct bannerless, input);
	size_t count = MIN(capacity, self->head.size - self->offset);
	copy_bytes(bytes, self->head.data + self->offset, count);
	self->offset += count;
	return count == capacity
	           ? count
	           : count + self->source->read(self->source, (char *)bytes + count, capacity - count);
}

struct bannerless bannerless_of(pc_input *source, char opening)
{
	struct bannerless self = {{sizeof(pc_input), .name = source->name, .read = read_on}, source};
	buffer_cut(&self.head, source->read(source, buffer_extend(&self.head, HEAD_SIZE), HEAD_SIZE));
	const char *start = banner_end(buffer_text(&self.head), opening);
	self.offset = start ? (size_t)(start - self.head.data) : 0;
	return self;
}

void bannerless_deinit(struct bannerless *bannerless)
{
	buffer_deinit(&bannerless->head);
}
