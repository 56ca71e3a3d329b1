/* A tiny runtime. It generates one function, always at the same address, which calls back into this
 * file, and logs it as its arguments say:
 *   map NAME    a line in its perf map       dump NAME   a jitdump record, with line 42 of script.toy
 *   many N      N other jitdump records      text TEXT   any text in the perf map
 *   first       run it, down to first()      second      likewise
 *   give UID    hand the perf map over       fork        go on in a child
 *   orphan      go on in a child, whose parent ends at once
 *   unmapped    do not map the jitdump, as on macOS
 *   wait        say "ready", and run until standard input ends
 * It prints its perf map's path. */
#include "burn.h"
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __aarch64__
/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#endif

static void (*generated)(void (*)(void));
static char map_path[64];
static FILE *dump;
static int maps_dump = 1;

NOINLINE static void first(void)
{
	burn(100);
}

NOINLINE static void second(void)
{
	burn(101);
}

static void add_to_map(const char *text)
{
	int map = open(map_path, O_WRONLY | O_CREAT | O_APPEND, 0644);
	if (write(map, text, strlen(text)) < 0 || close(map))
		exit(1);
}

static void add_record(uint32_t type, const uint64_t *words, size_t count, const char *text, size_t code_size)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t size = 16 + count * 8 + strlen(text) + 1 + code_size;
	fwrite((uint64_t[]){type | size << 32, now.tv_sec * 1000000000ULL + now.tv_nsec}, 8, 2, dump);
	fwrite(words, 8, count, dump);
	fwrite(text, 1, strlen(text) + 1, dump);
	fwrite(code, 1, code_size, dump);
}

static void add_to_dump(const char *name, uint64_t address)
{
	static uint64_t index, pid;
	if (!dump) {
		char path[64];
		sprintf(path, "jit-%d.dump", (int)(pid = getpid()));
		dump = fopen(path, "w+");
		fwrite((uint32_t[]){0x4a695444, 1, 40, 0, 0, pid, 0, 0, 0, 0}, 4, 10, dump);
		if (maps_dump)
			mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
	}
	add_record(2, (uint64_t[]){address, 1, address, 42}, 4, "script.toy", 0);
	add_record(0, (uint64_t[]){pid | pid << 32, address, address, sizeof code, index++}, 5, name,
	           sizeof code);
}

static void obey(const char *command, char ***words)
{
	char text[256];
	if (!strcmp(command, "map")) {
		snprintf(text, sizeof text, "%lx %zx %s\n", (long)generated, sizeof code, *(*words)++);
		add_to_map(text);
	} else if (!strcmp(command, "text")) {
		add_to_map(*(*words)++);
	} else if (!strcmp(command, "dump")) {
		add_to_dump(*(*words)++, (uintptr_t)generated);
	} else if (!strcmp(command, "unmapped")) {
		maps_dump = 0;
	} else if (!strcmp(command, "many")) {
		for (long left = atol(*(*words)++); left; left--) {
			sprintf(text, "filler_%ld", left);
			add_to_dump(text, (uintptr_t)generated + 16 * left);
		}
	} else if (!strcmp(command, "give")) {
		/* Under another name until then, so that it is never seen with our own owner. */
		int map = open("given.map", O_WRONLY | O_CREAT, 0644);
		dprintf(map, "%lx %zx planted\n", (long)generated, sizeof code);
		if (fchown(map, atoi(*(*words)++), -1) || rename("given.map", map_path))
			exit(1);
	} else if (!strcmp(command, "fork")) {
		if (fork())
			exit(wait(NULL) < 0);
	} else if (!strcmp(command, "orphan")) {
		if (fork())
			exit(0);
	} else if (!strcmp(command, "wait")) {
		dprintf(STDOUT_FILENO, "ready\n");
		while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0))
			generated(first);
	} else {
		generated(strcmp(command, "first") ? second : first);
		KEEP_FRAME();
	}
}

int main(int count, char **words)
{
	char *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(memory, code, sizeof code);
	__builtin___clear_cache(memory, memory + sizeof code);
	generated = (void (*)(void (*)(void)))memory;
	sprintf(map_path, "/tmp/perf-%d.map", getpid());
	unlink(map_path); /* an earlier process with this id may have left one */
	dprintf(STDOUT_FILENO, "%s\n", map_path);
	for (words++; *words;) {
		const char *command = *words++;
		obey(command, &words);
	}
	return 0;
}
