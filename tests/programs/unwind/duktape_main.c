// Runs a script in Duktape that keeps the C library busy too: malloc, qsort, printf, strtod and libm.
#include "duktape.h"
#include <stdio.h>
#include <stdlib.h>

static duk_ret_t reformat(duk_context *context)
{
	char text[64];
	snprintf(text, sizeof text, "%.12g %s", duk_get_number(context, 0), "apples");
	duk_push_number(context, strtod(text, NULL));
	return 1;
}

int main(void)
{
	duk_context *context = duk_create_heap_default();
	duk_push_c_function(context, reformat, 1);
	duk_put_global_string(context, "reformat");
	duk_eval_string(context,
	                "for (var round = 0; round < 60; round++) {"
	                "  var list = [];"
	                "  for (var i = 0; i < 1000; i++) list.push({a: reformat(Math.pow(i, 1.3)), b: 'x' + i});"
	                "  try { JSON.parse(JSON.stringify(list)).join().replace(/o(b+)/g, '$1').none.none; }"
	                "  catch (error) {}"
	                "}");
	duk_destroy_heap(context);
	return 0;
}
