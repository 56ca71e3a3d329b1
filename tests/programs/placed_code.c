// Programs whose code is not where its file was mapped, or whose file has no name. Each works for 150 ms
// between two lines of input, and says "ready" before each. Build with -fno-toplevel-reorder.
//
//     placed_code fixed|moved|writable|changed    its own text, in anonymous memory
//     placed_code unlinked|memfd|memfd_closed LIBRARY
//     placed_code generated shared|private        x86-64 code in an unlinked file, with a perf map
#define _GNU_SOURCE
#include "burn.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
	HUGE_PAGE = 2 << 20,
	WORK_MS = 150
};

extern char __start_hot[];

__asm__(".section hot,\"ax\"\n.balign 2097152\n.text");
__attribute__((noinline, section("hot"))) void serve(double ms)
{
	burn(ms);
}
__asm__(".section hot,\"ax\"\n.balign 4096\n.fill 2097152,1,0xcc\n.text");

static void await_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

static void move_text(const char *how)
{
	int anonymous = MAP_PRIVATE | MAP_ANONYMOUS, writable = PROT_READ | PROT_WRITE;
	char *copy = memcpy(mmap(NULL, HUGE_PAGE, writable, anonymous, -1, 0), __start_hot, HUGE_PAGE);
	copy[HUGE_PAGE - 1] ^= !strcmp(how, "changed");
	if (!strcmp(how, "moved")) {
		mprotect(copy, HUGE_PAGE, PROT_READ | PROT_EXEC);
		mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, __start_hot);
	} else if (!strcmp(how, "writable")) {
		mmap(__start_hot, HUGE_PAGE, writable | PROT_EXEC, anonymous | MAP_FIXED, -1, 0);
		usleep(50000); // the profiler sees it while it is empty
		memcpy(__start_hot, copy, HUGE_PAGE);
	} else {
		memcpy(mmap(__start_hot, HUGE_PAGE, writable, anonymous | MAP_FIXED, -1, 0), copy, HUGE_PAGE);
		mprotect(__start_hot, HUGE_PAGE, PROT_READ | PROT_EXEC);
	}
	__builtin___clear_cache(__start_hot, __start_hot + HUGE_PAGE);
}

static int unlinked_file(void)
{
	int file = open("unlinked", O_RDWR | O_CREAT | O_EXCL, 0700);
	unlink("unlinked");
	return file;
}

static void *load_nameless(const char *how, const char *library)
{
	int file = !strcmp(how, "unlinked") ? unlinked_file() : memfd_create("library", 0);
	sendfile(file, open(library, O_RDONLY), NULL, 1 << 30);
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", file);
	void *handle = dlopen(path, RTLD_NOW);
	if (strcmp(how, "memfd") != 0)
		close(file);
	return dlsym(handle, "run");
}

static void *generate(const char *how)
{
	// push rbp; mov rbp, rsp; count ecx down from 0x18000000; pop rbp; ret
	static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xb9, 0,    0,   0,
	                                     0x18, 0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3};
	int file = unlinked_file();
	if (write(file, code, sizeof code) != sizeof code)
		exit(1);
	void *start =
		mmap(NULL, 4096, PROT_READ | PROT_EXEC, strcmp(how, "shared") ? MAP_PRIVATE : MAP_SHARED, file, 0);
	char path[32];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx %zx jitted_kernel\n", (unsigned long)start, sizeof code);
	fclose(map);
	return start;
}

int main(int argc, char **argv)
{
	void (*work)(double) = serve;
	if (argc == 2)
		move_text(argv[1]);
	else if (argc == 3)
		work = !strcmp(argv[1], "generated") ? generate(argv[2]) : load_nameless(argv[1], argv[2]);
	await_line();
	work(WORK_MS);
	await_line();
	return 0;
}
