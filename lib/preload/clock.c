// The kernel's clocks. The C library's function will not do, as faketime and its like stand in front of it.
#include "machine.h"
#include "preload.h"
#include <elf.h>
#include <sys/auxv.h>
#include <time.h>

#ifdef __aarch64__
static const char wanted[] = "__kernel_clock_gettime";
#else
static const char wanted[] = "__vdso_clock_gettime";
#endif

static int (*quick_clock)(clockid_t, struct timespec *);

static bool is_wanted(const char *name)
{
	size_t same = 0;
	while (wanted[same] && name[same] == wanted[same])
		same++;
	return name[same] == wanted[same];
}

// The kernel maps the whole file of its vDSO, with the table of sections.
void preload_find_clock(void)
{
	uint64_t base = getauxval(AT_SYSINFO_EHDR);
	const Elf64_Ehdr *file = pointer_to(base);
	const Elf64_Shdr *sections = file ? pointer_to(base + file->e_shoff) : NULL;
	for (size_t i = 0; file && i < file->e_shnum; i++) {
		if (sections[i].sh_type != SHT_DYNSYM)
			continue;
		const Elf64_Sym *symbols = pointer_to(base + sections[i].sh_offset);
		const char *names = pointer_to(base + sections[sections[i].sh_link].sh_offset);
		for (const Elf64_Sym *symbol = symbols; symbol < symbols + sections[i].sh_size / sizeof *symbol;
		     symbol++)
			if (symbol->st_shndx < file->e_shnum && is_wanted(names + symbol->st_name))
				quick_clock = pointer_to(base + symbol->st_value - sections[symbol->st_shndx].sh_addr +
				                         sections[symbol->st_shndx].sh_offset);
	}
}

uint64_t preload_clock_ns(int clock)
{
	struct timespec time = {0};
	if (clock == CLOCK_MONOTONIC && quick_clock)
		quick_clock(clock, &time);
	else if (!preload_is_confined)
		SYSTEM_CALL(SYS_clock_gettime, clock, (long)&time);
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}
