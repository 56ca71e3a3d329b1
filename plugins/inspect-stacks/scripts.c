#include "scripts.h"

#include "base/text.h"

static const struct interpreter interpreters[] = {
	{{"python", "python?.*", "libpython*"}},
	{{"ruby", "ruby?.*", "libruby*"}},
	{{"php", "php?.*", "php-*"}},
	{{"perl", "perl5*", "libperl*"}},
	{{"luajit*", "libluajit*"},
     "Lua frames are missing, since profcore does not read LuaJIT; its own profiler shows them: luajit -jp"},
	{{"lua", "lua5*", "liblua*"},
     "Lua frames are missing, since profcore does not read Lua; a profiler that uses debug.sethook shows "
     "them"},
	{{"pypy*", "libpypy*"},
     "Python frames are missing, since profcore does not read PyPy; vmprof shows them"},
	{{"libR.so"}, "R frames are missing, since profcore does not read R; its own Rprof() shows them"},
};

const struct interpreter *interpreter_of(const pc_module *module)
{
	for (size_t i = 0; module && module->name && i < COUNT_OF(interpreters); i++)
		for (const char *const *pattern = interpreters[i].patterns; *pattern; pattern++)
			if (text_matches(module->name, *pattern))
				return &interpreters[i];
	return NULL;
}
