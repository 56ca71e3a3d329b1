// Tells a program's own functions from those of the system and of its language.
#include "calltree/functions.h"

#include "base/text.h"

// clang-format off
static const char *const runtime_modules[] = {
	"libc.so*", "libc-*", "libpthread*", "librt.so*", "librt-*", "ld-*", "libgcc_s*", "libstdc++*", "libc++*",
	"libgomp*", "libasan*", "libstd-*", "*vdso*", "libthr.so*", "libsys.so*", "libsystem_*", "libdispatch*", "dyld",
	"ntdll.dll", "kernel32.dll", "KERNEL32.DLL", "KernelBase.dll", "kernelbase.dll", "KERNELBASE.dll", "win32u.dll",
	"ucrtbase.dll", "msvcrt.dll", "msvcp*.dll",
};

// For code that is linked into the program, and for profiles without modules.
static const char *const runtime_names[] = {
	"__*", "_IO_*", "pthread_*", "futex_*", "lll_*", "sem_wait", "sem_timedwait", "syscall", "read", "readv",
	"pread*", "write", "writev", "pwrite*", "recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg", "accept",
	"accept4", "connect", "fsync", "fdatasync", "flock", "poll", "ppoll", "select", "pselect", "epoll_*wait*",
	"kevent", "sleep", "usleep", "nanosleep", "clock_nanosleep", "pause", "sigsuspend", "wait", "wait4", "waitpid",
	"waitid",
	"std::*", "void std::*", "bool std::*", "<std::*", "<&std::*", "core::*", "<core::*", "alloc::*", "<alloc::*",
	"parking_lot*::*", "lock_api::*", "mio::*", "tokio::runtime::*", "crossbeam*::*",
	"runtime.*", "runtime/*", "internal/*", "syscall.*", "sync.*", "os.*", "os/*", "net.*", "time.*", "bufio.*", "io.*",
	"net/http.*", "net/textproto.*", "crypto/tls.*", "database/sql.*", "context.*", "bytes.*",
	"java.*", "java/*", "jdk.*", "jdk/*", "sun.*", "sun/*",
};

// The languages' standard libraries, and C++'s where it is inlined.
static const char *const runtime_files[] = {
	"*/lib*/python3*", "*/lib/ruby/*", "node:*", "<frozen *", "*/include/c++/*", "*/library/std/src/*",
	"*/library/core/src/*", "*/library/alloc/src/*",
};

static const char *const package_files[] = {"*/site-packages/*", "*/dist-packages/*", "*/node_modules/*", "*/gems/*"};

static const char *const library_paths[] = {"/usr/lib*.so*", "/lib*.so*", "/usr/lib/*.dylib", "/System/*"};

static const char *const wrapper_names[] = {
	"_start", "start", "_start_c", "*libc_start_*", "clone", "clone3", "__clone*", "__GI___clone*", "start_thread",
	"thread_start", "_pthread_start", "execute_native_thread_routine", "*std::thread::_*", "*std::__invoke*",
	"std::rt::*", "std::panic*::*", "*__rust_try", "*__rust_begin_short_backtrace*", "std::thread::Builder::*",
	"std::sys::*::thread_start", "core::ops::function::*", "<core::panic::*", "<alloc::boxed::Box<*>::call*",
	"runtime.goexit*", "runtime.main", "runtime.mstart*", "BaseThreadInitThunk", "RtlUserThreadStart",
	"*mainCRTStartup", "__scrt_common_main*", "ret_from_fork*", "kthread", "entry_SYSCALL*", "do_syscall_*",
	"x64_sys_call", PC_TRUNCATED,
};
// clang-format on

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
	for (size_t i = 0; text && i < count; i++)
		if (text_matches(text, patterns[i]))
			return true;
	return false;
}

#define MATCHES(text, patterns) matches_any(text, patterns, COUNT_OF(patterns))

enum function_role function_role(const struct function *function)
{
	const pc_module *module = function->module;
	if (MATCHES(function->file, package_files))
		return ROLE_LIBRARY;
	bool is_label = function->name[0] == '[' && text_ends_with(function->name, "]");
	if (is_label || function->category == PC_CATEGORY_KERNEL || function->category == PC_CATEGORY_OTHER ||
	    (module && MATCHES(module->name, runtime_modules)) || MATCHES(function->name, runtime_names) ||
	    MATCHES(function->file, runtime_files) || function_is_wrapper(function))
		return ROLE_RUNTIME;
	return module && MATCHES(module->path, library_paths) ? ROLE_LIBRARY : ROLE_PROGRAM;
}

bool function_is_wrapper(const struct function *function)
{
	// A program may well have a start or a clone of its own.
	bool is_common_word = text_equal(function->name, "start") || text_equal(function->name, "clone");
	if (is_common_word && !(function->module && MATCHES(function->module->name, runtime_modules)))
		return false;
	return MATCHES(function->name, wrapper_names);
}
