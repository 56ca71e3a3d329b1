// Amounts as people type them. Each function returns false if the text is anything else.
#pragma once

#include "base/common.h"

bool quantity_parse_bool(const char *text, int64_t *number);          // yes, off, 1
bool quantity_parse_integer(const char *text, int64_t *number);       // -3
bool quantity_parse_duration(const char *text, int64_t *duration_ns); // 10, 1.5s, 200 ms
bool quantity_parse_size(const char *text, int64_t *byte_count);      // 512, 64K, 10MB
