#include "space.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "os/file.h"
#include "plugins/stage-runtimes/exports.h"
#include "tracee/cpu.h"
#include "tracee/memory.h"
#include <profcore/capture.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
	// More would make a walk round a cycle too slow.
	MAX_PIECES = 8192
};

static struct {
	pc_memory pieces[MAX_PIECES];
	size_t count, last;
} fake;

static struct {
	struct space_setting setting;
	struct mapped_file file;
	struct exports exports;
	struct map written; // by a hash of each piece
} real;

void space_load(struct span pieces)
{
	fake.count = fake.last = 0;
	for (size_t at = 0; fake.count < MAX_PIECES && at + 8 <= pieces.size;) {
		struct cursor cursor = cursor_at(pieces, at);
		uint64_t header = cursor_u64(&cursor), length = MIN(PC_PIECE_LENGTH(header), cursor_left(&cursor));
		fake.pieces[fake.count++] = (pc_memory){
			.abs_addr = PC_PIECE_ADDRESS(header), .bytes = pieces.data + at + 8, .length = length};
		at += PC_PIECE_SIZE(length);
	}
}

void space_record(uint64_t tid, const char *module_path, uint64_t module_start)
{
	struct user_regs_struct registers;
	pc_error error;
	if (!mapped_file_init(&real.file, module_path, &error) || ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, NULL) ||
	    ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL) || waitpid((pid_t)tid, NULL, __WALL) < 0 ||
	    !cpu_read((pid_t)tid, &registers)) {
		perror("cannot record");
		exit(1);
	}
	exports_init(&real.exports, real.file.bytes);
	pc_walk walk;
	cpu_fill_walk(&registers, &walk);
	real.setting = (struct space_setting){module_start, real.file.bytes.size,
	                                      walk.arch,    tid,
	                                      tid,          walk.pc,
	                                      walk.known,   cpu_thread_pointer((pid_t)tid, &registers)};
	memcpy(real.setting.registers, walk.registers, sizeof walk.registers);
}

static bool write_piece(uint64_t abs_addr, const void *bytes, size_t length)
{
	uint64_t header = PC_PIECE_HEADER(abs_addr, length), padding = 0;
	if (length > UINT16_MAX ||
	    map_insert(&real.written, hash_bytes(hash_mix(0, header), bytes, length))->number++)
		return true;
	fwrite(&header, sizeof header, 1, stdout);
	fwrite(bytes, 1, length, stdout);
	fwrite(&padding, 1, PC_PIECE_SIZE(length) - sizeof header - length, stdout);
	return true;
}

bool space_read(uint64_t abs_addr, void *bytes, size_t length)
{
	if (real.setting.tid)
		return memory_read((pid_t)real.setting.tid, abs_addr, bytes, length) == length &&
		       write_piece(abs_addr, bytes, length);
	for (size_t tries = 0; tries < fake.count; tries++) {
		fake.last = fake.last + 1 < fake.count ? fake.last + 1 : 0;
		const pc_memory *piece = &fake.pieces[fake.last];
		if (length <= piece->length && abs_addr - piece->abs_addr <= piece->length - length) {
			copy_bytes(bytes, piece->bytes + (abs_addr - piece->abs_addr), length);
			return true;
		}
	}
	return false;
}

// While recording, `bytes` holds the answer already.
static bool read_named(const char *name, void *bytes, size_t length)
{
	uint64_t abs_addr = PC_PIECE_ADDRESS(hash_text(0, name));
	return real.setting.tid ? write_piece(abs_addr, bytes, length) : space_read(abs_addr, bytes, length);
}

bool space_read_setting(struct space_setting *setting)
{
	*setting = real.setting;
	return read_named("the setting", setting, sizeof *setting);
}

uint64_t space_find_symbol(const char *name, uint64_t *size)
{
	struct {
		uint64_t abs_addr, size;
	} symbol = {0};
	if (real.setting.tid && (symbol.abs_addr = exports_find_any(&real.exports, name, &symbol.size)))
		symbol.abs_addr += real.setting.module_start;
	read_named(name, &symbol, sizeof symbol);
	*size = symbol.size;
	return symbol.abs_addr;
}
