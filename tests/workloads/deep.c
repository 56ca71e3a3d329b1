/* Stacks far larger than the 64 KB that the kernel copies with a sample.
 * Half of the time is main > via_left > descend x 401 > bottom_left, half the same with "right".
 * A stack that joins via_left to bottom_right, or the reverse, was invented. */
#include "burn.h"

NOINLINE void bottom_left(void)
{
	burn(23.1);
}
NOINLINE void bottom_right(void)
{
	burn(23.2);
}

NOINLINE void descend(int depth, void (*bottom)(void))
{
	volatile char locals[1024];
	locals[0] = (char)depth;
	if (depth > 0)
		descend(depth - 1, bottom);
	else
		bottom();
	locals[1] = locals[0];
}

NOINLINE void via_left(void)
{
	descend(400, bottom_left);
	KEEP_FRAME();
}
NOINLINE void via_right(void)
{
	descend(400, bottom_right);
	KEEP_FRAME();
}

int main(void)
{
	for (int round = 0; round < 25; round++) {
		via_left();
		via_right();
	}
	return 0;
}
