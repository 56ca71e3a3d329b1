#include "python.h"

enum {
	FIRST_SELF_DESCRIBING = 13,
	// In _Py_DebugOffsets.
	FREE_THREADED_OFFSET = 16,
	DESCRIPTION_SIZE = 1024,
	PLAIN_OBJECT_SIZE = 16,
	FINAL_RELEASE = 0xf,
	RELEASE_CANDIDATE = 0xc,
};

// From print-layout. From 3.13 on, each number is that of the place in _Py_DebugOffsets that has the offset.
static const struct layout {
	unsigned minor;
	uint16_t at[PYTHON_FIELD_COUNT];
	uint16_t type_keys;
} layouts[] = {
	// clang-format off
	{9, {[RUNTIME_INTERPRETERS] = 32, [INTERPRETER_NEXT] = 0, [INTERPRETER_GC] = 616,
	      [GC_COLLECTING] = 200, [THREAD_NEXT] = 8, [THREAD_ID] = 176, [CODE_FIRST_LINE] = 40,
	      [CODE_FILE] = 104, [CODE_NAME] = 112, [OBJECT_SIZE] = 16, [RUNTIME_GIL_HOLDER] = 568,
	      [INTERPRETER_THREADS] = 8, [THREAD_FRAME] = 24, [FRAME_PREVIOUS] = 24, [FRAME_CODE] = 32,
	      [FRAME_POSITION] = 104, [FRAME_LOCALS] = 360, [CODE_FULL_NAME] = 112, [CODE_LINES] = 120}, 0},
	{10, {[RUNTIME_INTERPRETERS] = 32, [INTERPRETER_NEXT] = 0, [INTERPRETER_GC] = 616,
	      [GC_COLLECTING] = 200, [THREAD_NEXT] = 8, [THREAD_ID] = 176, [CODE_FIRST_LINE] = 40,
	      [CODE_FILE] = 104, [CODE_NAME] = 112, [OBJECT_SIZE] = 16, [RUNTIME_GIL_HOLDER] = 568,
	      [INTERPRETER_THREADS] = 8, [THREAD_FRAME] = 24, [FRAME_PREVIOUS] = 24, [FRAME_CODE] = 32,
	      [FRAME_POSITION] = 96, [FRAME_LOCALS] = 352, [CODE_FULL_NAME] = 112, [THREAD_CALL] = 48,
	      [CALL_PREVIOUS] = 8, [CODE_LINES] = 120}, 0},
	{11, {[RUNTIME_INTERPRETERS] = 40, [INTERPRETER_NEXT] = 0, [INTERPRETER_GC] = 648,
	      [GC_COLLECTING] = 200, [THREAD_NEXT] = 8, [THREAD_ID] = 152, [CODE_FIRST_LINE] = 72,
	      [CODE_FILE] = 112, [CODE_NAME] = 120, [OBJECT_SIZE] = 16, [RUNTIME_GIL_HOLDER] = 576,
	      [FRAME_ENTRY] = 68, [CALL_PREVIOUS] = 16, [INTERPRETER_THREADS] = 16, [THREAD_CALL] = 56,
	      [CALL_FRAME] = 8, [FRAME_PREVIOUS] = 48, [FRAME_CODE] = 32, [FRAME_POSITION] = 56,
	      [FRAME_LOCALS] = 72, [CODE_FULL_NAME] = 128, [CODE_LINES] = 136, [CODE_BYTECODE] = 184}, 872},
	{12, {[RUNTIME_INTERPRETERS] = 40, [INTERPRETER_NEXT] = 0, [INTERPRETER_GC] = 112,
	      [GC_COLLECTING] = 200, [THREAD_NEXT] = 8, [THREAD_ID] = 136, [CODE_FIRST_LINE] = 68,
	      [CODE_FILE] = 112, [CODE_NAME] = 120, [OBJECT_SIZE] = 16, [THREAD_STATUS] = 24,
	      [FRAME_ENTRY] = 70, [INTERPRETER_THREADS] = 72, [THREAD_CALL] = 56, [CALL_FRAME] = 0,
	      [FRAME_PREVIOUS] = 8, [FRAME_CODE] = 0, [FRAME_POSITION] = 56, [FRAME_LOCALS] = 72,
	      [CODE_FULL_NAME] = 128, [CODE_LINES] = 136, [CODE_BYTECODE] = 192}, 880},
	{13, {[RUNTIME_INTERPRETERS] = 40, [INTERPRETER_NEXT] = 64, [INTERPRETER_THREADS] = 72,
	      [INTERPRETER_GC] = 80, [GC_COLLECTING] = 576, [THREAD_NEXT] = 168, [THREAD_ID] = 192,
	      [THREAD_STATUS] = 216, [THREAD_FRAME] = 184, [FRAME_PREVIOUS] = 232, [FRAME_CODE] = 240,
	      [FRAME_POSITION] = 248, [FRAME_ENTRY] = 264, [FRAME_LOCALS] = 256, [CODE_FIRST_LINE] = 312,
	      [CODE_FILE] = 280, [CODE_NAME] = 288, [CODE_FULL_NAME] = 296, [CODE_LINES] = 304,
	      [CODE_BYTECODE] = 344, [OBJECT_SIZE] = 352}, 880},
	{14, {[RUNTIME_INTERPRETERS] = 40, [INTERPRETER_NEXT] = 64, [INTERPRETER_THREADS] = 72,
	      [INTERPRETER_GC] = 88, [GC_COLLECTING] = 656, [THREAD_NEXT] = 192, [THREAD_ID] = 216,
	      [THREAD_STATUS] = 240, [THREAD_FRAME] = 208, [FRAME_PREVIOUS] = 256, [FRAME_CODE] = 264,
	      [FRAME_POSITION] = 272, [FRAME_ENTRY] = 288, [FRAME_LOCALS] = 280, [CODE_FIRST_LINE] = 352,
	      [CODE_FILE] = 320, [CODE_NAME] = 328, [CODE_FULL_NAME] = 336, [CODE_LINES] = 344,
	      [CODE_BYTECODE] = 384, [OBJECT_SIZE] = 400, [FRAME_COPY] = 304, [CODE_COPIES] = 392}, 880},
	{15, {[RUNTIME_INTERPRETERS] = 40, [INTERPRETER_NEXT] = 64, [INTERPRETER_THREADS] = 72,
	      [INTERPRETER_GC] = 88, [GC_COLLECTING] = 760, [THREAD_NEXT] = 192, [THREAD_ID] = 240,
	      [THREAD_STATUS] = 264, [THREAD_FRAME] = 208, [FRAME_PREVIOUS] = 320, [FRAME_CODE] = 328,
	      [FRAME_POSITION] = 336, [FRAME_ENTRY] = 352, [FRAME_LOCALS] = 344, [CODE_FIRST_LINE] = 416,
	      [CODE_FILE] = 384, [CODE_NAME] = 392, [CODE_FULL_NAME] = 400, [CODE_LINES] = 408,
	      [CODE_BYTECODE] = 448, [OBJECT_SIZE] = 464, [FRAME_COPY] = 368, [CODE_COPIES] = 456}, 888},
	// clang-format on
};

// As PY_VERSION_HEX, or 0 if it cannot be read yet. Older versions are told by what they export.
static uint64_t find_version(const pc_runtime_process *process)
{
	uint64_t version = process->find_symbol(process, "Py_Version", NULL);
	if (version)
		return target_number(process, version, sizeof(uint32_t));
	unsigned minor = process->find_symbol(process, "Py_NewRef", NULL)       ? 10
	                 : process->find_symbol(process, "PyCMethod_New", NULL) ? 9
	                                                                        : 8;
	return 3 << 24 | minor << 16 | FINAL_RELEASE << 4;
}

static const struct layout *layout_of(uint64_t version)
{
	// Layouts still change between a version's alphas and betas.
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (version >> 16 == (3 << 8 | layouts[i].minor) && (version >> 4 & 0xf) >= RELEASE_CANDIDATE)
			return &layouts[i];
	return NULL;
}

static void note_unknown(const pc_runtime_process *process, uint64_t version)
{
	unsigned minor = version >> 16 & 0xff;
	if (minor < layouts[0].minor)
		target_note(process, "Python frames are missing, since profcore reads no Python older than 3.9");
	else
		target_note(process,
		            "Python frames are missing, since profcore does not know this release of Python 3.%u%s",
		            minor, minor >= 12 ? "; launch it with --perf-maps" : "");
}

static bool follow_description(struct python *python)
{
	uint8_t bytes[DESCRIPTION_SIZE];
	if (!python->process->read(python->process, python->runtime, bytes, sizeof bytes) ||
	    memcmp(bytes, "xdebugpy", 8) != 0)
		return false;
	struct span description = {bytes, sizeof bytes};
	for (size_t i = 0; i < PYTHON_FIELD_COUNT; i++)
		python->at[i] = python->at[i] ? field_of(description, python->at[i], sizeof(uint32_t)) : 0;
	python->is_free_threaded = field_of(description, FREE_THREADED_OFFSET, 1);
	python->type_keys += python->at[OBJECT_SIZE] - PLAIN_OBJECT_SIZE;
	return true;
}

static void find_extents(struct python *python)
{
	const uint64_t *at = python->at;
	// A field that a version lacks is at 0, and must not widen the extent.
	uint64_t frame = at[THREAD_FRAME] ? at[THREAD_FRAME] : at[THREAD_CALL];
	python->thread_extent =
		EXTENT_AROUND(at[THREAD_NEXT], at[THREAD_ID], frame, at[THREAD_STATUS] ? at[THREAD_STATUS] : frame);
	python->frame_extent =
		EXTENT_AROUND(at[FRAME_PREVIOUS], at[FRAME_CODE], at[FRAME_POSITION],
	                  MAX(at[FRAME_ENTRY], at[FRAME_POSITION]), MAX(at[FRAME_COPY], at[FRAME_CODE]));
	python->code_extent =
		EXTENT_AROUND(at[CODE_FIRST_LINE], at[CODE_FILE], at[CODE_NAME], at[CODE_FULL_NAME], at[CODE_LINES]);
}

bool python_find_layout(struct python *python)
{
	uint64_t version = find_version(python->process);
	const struct layout *layout = layout_of(version);
	if (!layout) {
		if (version)
			note_unknown(python->process, version);
		return false;
	}
	for (size_t i = 0; i < PYTHON_FIELD_COUNT; i++)
		python->at[i] = layout->at[i];
	python->type_keys = layout->type_keys;
	if (layout->minor >= FIRST_SELF_DESCRIBING && !follow_description(python))
		return false;
	// These two lie behind mutexes, whose size depends on the CPU.
	if (layout->minor < FIRST_SELF_DESCRIBING && python->process->arch != PC_ARCH_X86_64)
		python->at[INTERPRETER_GC] = python->at[RUNTIME_GIL_HOLDER] = 0;
	python->minor = layout->minor;
	find_extents(python);
	return true;
}
