// Works on two threads until its input ends, and answers each byte that comes.
#include "burn.h"
#include <pthread.h>
#include <unistd.h>

NOINLINE void *spin(void *unused)
{
	for (;;)
		burn(10);
	return unused;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, spin, NULL);
	for (char byte; read(0, &byte, 1) == 1 && write(1, &byte, 1) == 1;)
		continue;
	return 7;
}
