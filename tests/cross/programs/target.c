// A Windows program whose right profile is known. Its arguments are steps, taken in turn.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

// A fixed amount of work, as a thread's CPU time advances only in steps of 16 ms. The one loop is not
// inlined, so that it runs at one speed for all its callers.
static NOINLINE void spin(long units)
{
	unsigned long long state = 1;
	for (long i = 0; i < units * 1000000; i++) {
		state *= state | 3;
		__asm__ volatile("" : "+r"(state));
	}
}

#ifdef WORK
__declspec(dllexport) void WORK(long units)
{
	spin(units);
	KEEP_FRAME();
}
#else
ALWAYS_INLINE void inlined_sixty(void)
{
	spin(180); // the line of sixty
	KEEP_FRAME();
}

static NOINLINE void outer(void)
{
	inlined_sixty();
}

static NOINLINE void thirty(void)
{
	spin(90);
	KEEP_FRAME();
}

static NOINLINE void ten(void)
{
	spin(30);
	KEEP_FRAME();
}

static NOINLINE void split(void)
{
	for (int round = 0; round < 5; round++) {
		outer();
		thirty();
		ten();
	}
}

static NOINLINE void wait_timer(void)
{
	Sleep(1000);
	KEEP_FRAME();
}

static DWORD WINAPI worker(void *unused)
{
	HRESULT(WINAPI * set_name)
	(HANDLE, PCWSTR) = (void *)GetProcAddress(GetModuleHandleA("kernelbase.dll"), "SetThreadDescription");
	set_name(GetCurrentThread(), L"w\u00f6rker");
	spin(300);
	wait_timer();
	return 0;
}

static NOINLINE void load_and_run(const char *library, const char *function)
{
	HMODULE module = LoadLibraryA(library);
	((void (*)(long))(void *)GetProcAddress(module, function))(60);
	FreeLibrary(module);
}

static void run_child(void)
{
	wchar_t path[MAX_PATH], line[] = L"child thread";
	GetModuleFileNameW(NULL, path, MAX_PATH);
	STARTUPINFOW startup = {sizeof startup};
	PROCESS_INFORMATION child;
	if (CreateProcessW(path, line, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &child))
		WaitForSingleObject(child.hProcess, INFINITE);
}

// Prints its id, and works until the file "stop" appears.
static NOINLINE void serve(void)
{
	printf("%lu\n", GetCurrentProcessId());
	fflush(stdout);
	while (GetFileAttributesA("stop") == INVALID_FILE_ATTRIBUTES)
		spin(20);
}

int main(int count, char **steps)
{
	for (int i = 1; i < count; i++) {
		if (strcmp(steps[i], "split") == 0)
			split();
		else if (strcmp(steps[i], "thread") == 0)
			WaitForSingleObject(CreateThread(NULL, 0, worker, NULL, 0, NULL), INFINITE);
		else if (strcmp(steps[i], "child") == 0)
			run_child();
		else if (strcmp(steps[i], "serve") == 0)
			serve();
		else if (strcmp(steps[i], "alpha") == 0)
			load_and_run("alpha.dll", "work_alpha");
		else if (strcmp(steps[i], "beta") == 0)
			load_and_run("beta.dll", "work_beta");
		else
			return atoi(steps[i]);
	}
	return 0;
}
#endif
