#include "etl/record.h"

enum etl_group etl_group_of_guid(const uint8_t guid[ETL_GUID_SIZE])
{
	static const struct {
		uint32_t first;
		uint16_t second, third;
		uint64_t rest;
		enum etl_group group;
	} classes[] = {
		{0xce1dbfb4, 0x137e, 0x4da6, 0x87b03f59aa102cbc, ETL_GROUP_PROFILE},
		{0xdef2fe46, 0x7bd6, 0x4b80, 0xbd94f57fe20d0ce3, ETL_GROUP_STACK},
		{0x3d6fa8d1, 0xfe05, 0x11d0, 0x9dda00c04fd7ba7c, ETL_GROUP_THREAD},
		{0x3d6fa8d0, 0xfe05, 0x11d0, 0x9dda00c04fd7ba7c, ETL_GROUP_PROCESS},
		{0x2cb15d1d, 0x5fc1, 0x11d2, 0xabe100a0c911f518, ETL_GROUP_IMAGE},
		{0xb3e675d7, 0x2554, 0x4f18, 0x830b2762732560de, ETL_GROUP_IMAGE_ID},
		{0xe13c0d23, 0xccbc, 0x4e12, 0x931bd9cc2eee27e4, ETL_GROUP_DOTNET},
		{0xa669021c, 0xc450, 0x4609, 0xa0355af59af4df18, ETL_GROUP_DOTNET_RUNDOWN},
	};
	struct cursor cursor = cursor_of((struct span){guid, ETL_GUID_SIZE});
	uint32_t first = cursor_u32(&cursor);
	uint16_t second = cursor_u16(&cursor), third = cursor_u16(&cursor);
	cursor.big_endian = true;
	uint64_t rest = cursor_u64(&cursor);
	for (size_t i = 0; i < COUNT_OF(classes); i++)
		if (classes[i].first == first && classes[i].second == second && classes[i].third == third &&
		    classes[i].rest == rest)
			return classes[i].group;
	return ETL_GROUP_OTHER;
}
