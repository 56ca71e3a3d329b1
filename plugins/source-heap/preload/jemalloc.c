// jemalloc's own functions, by which programs also free what malloc gave. Missing that would show as a leak.
//
// These must not be exported: a library that is loaded later with a jemalloc of its own would bind to ours.
// So where jemalloc is the program's allocator, the loaded modules' pointers to them are replaced.
#include "allocator.h"

#include "preload/machine.h"
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#ifdef __aarch64__
#define IS_FUNCTION_SLOT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#define IS_FUNCTION_SLOT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#endif

static void *(*next_mallocx)(size_t, int);
static void *(*next_rallocx)(void *, size_t, int);
static void (*next_dallocx)(void *, int);
static void (*next_sdallocx)(void *, size_t, int);

static void *hook_mallocx(size_t size, int flags)
{
	return sampling_count(next_mallocx(size, flags), size);
}

static void *hook_rallocx(void *block, size_t size, int flags)
{
	uint64_t serial = may_be_sampled(block) ? sampling_begin_free(block) : 0;
	void *fresh = next_rallocx(block, size, flags);
	sampling_end_free(block, serial, fresh);
	return sampling_count(fresh, size);
}

static void hook_dallocx(void *block, int flags)
{
	if (may_be_sampled(block))
		sampling_free(block);
	next_dallocx(block, flags);
}

static void hook_sdallocx(void *block, size_t size, int flags)
{
	if (may_be_sampled(block))
		sampling_free(block);
	next_sdallocx(block, size, flags);
}

static void *hook_for(const char *name)
{
	return !strcmp(name, "mallocx")    ? (void *)hook_mallocx
	       : !strcmp(name, "rallocx")  ? (void *)hook_rallocx
	       : !strcmp(name, "dallocx")  ? (void *)hook_dallocx
	       : !strcmp(name, "sdallocx") ? (void *)hook_sdallocx
	                                   : NULL;
}

struct module {
	uint64_t base;
	uint64_t tags[DT_NUM];
	uint64_t sealed_start, sealed_end; // the pages that the loader has made read-only
};

// glibc relocates these, and musl does not.
static void *address_in(const struct module *module, int tag)
{
	uint64_t value = module->tags[tag];
	return pointer_to(value < module->base ? module->base + value : value);
}

static void replace_slots(const struct module *module, int table_tag, int size_tag)
{
	const Elf64_Sym *symbols = address_in(module, DT_SYMTAB);
	const char *names = address_in(module, DT_STRTAB);
	const Elf64_Rela *entries = address_in(module, table_tag);
	for (size_t i = 0; i < module->tags[size_tag] / sizeof *entries; i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
		void *hook = IS_FUNCTION_SLOT(ELF64_R_TYPE(entries[i].r_info)) && symbol->st_shndx == SHN_UNDEF
		                 ? hook_for(names + symbol->st_name)
		                 : NULL;
		if (!hook)
			continue;
		uint64_t slot = module->base + entries[i].r_offset;
		bool is_sealed = slot >= module->sealed_start && slot < module->sealed_end;
		long start = (long)module->sealed_start, size = (long)(module->sealed_end - module->sealed_start);
		if (is_sealed && SYSTEM_CALL(SYS_mprotect, start, size, PROT_READ | PROT_WRITE) < 0)
			continue;
		*(void **)pointer_to(slot) = hook;
		if (is_sealed)
			SYSTEM_CALL(SYS_mprotect, start, size, PROT_READ);
	}
}

static int replace_in_module(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct module module = {info->dlpi_addr};
	uint64_t page_mask = -(uint64_t)getauxval(AT_PAGESZ);
	for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
		uint64_t start = module.base + header->p_vaddr;
		if (header->p_type == PT_GNU_RELRO) {
			module.sealed_start = start & page_mask;
			module.sealed_end = (start + header->p_memsz) & page_mask;
		}
		for (const Elf64_Dyn *entry = pointer_to(start); header->p_type == PT_DYNAMIC && entry->d_tag;
		     entry++)
			if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
				module.tags[entry->d_tag] = entry->d_un.d_val;
	}
	replace_slots(&module, DT_JMPREL, DT_PLTRELSZ);
	replace_slots(&module, DT_RELA, DT_RELASZ);
	return 0;
}

void jemalloc_hook(void)
{
	if ((next_sdallocx = preload_find_next("sdallocx")) && (next_dallocx = preload_find_next("dallocx")) &&
	    (next_rallocx = preload_find_next("rallocx")) && (next_mallocx = preload_find_next("mallocx")))
		dl_iterate_phdr(replace_in_module, NULL);
}
