/* CPU time: main > outer > inlined_sixty 60%, main > thirty 30%, main > ten 10%. */
#include "burn.h"

ALWAYS_INLINE void inlined_sixty(void)
{
	burn(61.8);
}
NOINLINE void outer(void)
{
	inlined_sixty();
	KEEP_FRAME();
}
NOINLINE void thirty(void)
{
	burn(30.9);
}
NOINLINE void ten(void)
{
	burn(10.3);
}

int main(void)
{
	for (int round = 0; round < 15; round++) {
		outer();
		thirty();
		ten();
	}
	return 0;
}
