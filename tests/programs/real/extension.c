// A Tcl extension. `spin SCRIPT` works in C, and then calls back into the interpreter.
#include "burn.h"
#include <tcl/tcl.h>

static int spin(ClientData data, Tcl_Interp *interpreter, int count, Tcl_Obj *const words[])
{
	burn(2);
	int result = Tcl_EvalObjEx(interpreter, words[1], 0);
	KEEP_FRAME();
	return result;
}

int Extension_Init(Tcl_Interp *interpreter)
{
	Tcl_CreateObjCommand(interpreter, "spin", spin, NULL, NULL);
	return TCL_OK;
}
