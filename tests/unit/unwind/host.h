// The little of the core that an unwinder uses, for modules that carry their `contents`.
#pragma once

#include <profcore/profcore.h>

static inline const uint8_t *test_module_contents(const pc_host *host, const pc_module *module,
                                                  size_t *length)
{
	*length = (size_t)module->contents_size;
	return module->contents;
}

static inline bool test_locate(const pc_host *host, const pc_file_query *query, pc_accept_fn *accept,
                               void *context)
{
	return false;
}

static inline void test_log(const pc_host *host, uint32_t level, const char *format, ...)
{
}

static const pc_host test_host = {sizeof test_host, .log = test_log, .module_contents = test_module_contents,
                                  .locate = test_locate};
