/* Built twice, with -DWORK=work_alpha and -DWORK=work_beta, for reload.c. */
#include "burn.h"

static NOINLINE void WORK(double ms)
{
	burn(ms);
}
void run(double ms)
{
	WORK(ms);
	KEEP_FRAME();
}
