"""Recorded stacks are whole, and where they cannot be they say so."""
import platform
import shutil
import sys
from pathlib import Path

import pytest

from harness import AS_USER, PROGRAMS, ROOT, compile_c, profcore, run, share, statistical, tool, weight
from unwinding import TRUNCATED, assert_under, assert_whole, needs_x86_64, record

ONLY_LIBUNWIND = "[unwind-native]\nenabled = no\n"
users = pytest.mark.parametrize("user", [[], AS_USER], ids=["caller", "ordinary"])


@pytest.mark.parametrize("user, ini", [([], ""), (AS_USER, ""), ([], ONLY_LIBUNWIND)],
                         ids=["caller", "ordinary", "libunwind"])
def test_all_of_awkward_reaches_main(workloads, user, ini):
    Path("profile.ini").write_text(ini)
    stacks, _ = record(workloads / "awkward", user=user, options=["-c", "profile.ini"])
    for part in ("in_handler", "in_vdso", "in_callback", "in_alloca"):
        assert_under(stacks, part, "main", "_start")
    assert_under(stacks, "in_handler", "raise_signal")


@users
def test_deep_invents_nothing(workloads, user):
    stacks, has_any_size = record(workloads / "deep", user=user, options=["--rate", "200"])
    for side in ("left", "right"):
        bottoms = {stack: count for stack, count in stacks.items() if f"bottom_{side}" in stack}
        with statistical():
            assert bottoms
        for stack in bottoms:
            assert stack[0] == TRUNCATED or (f"via_{side}" in stack and stack.count("descend") == 401)
    if has_any_size:
        assert_whole(stacks)


@pytest.mark.parametrize("flags", [
    "-no-pie", "-static", "-static-pie", "-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold",
    "-fuse-ld=lld -no-pie", "-Wl,--no-eh-frame-hdr", "-fno-plt", "-fno-asynchronous-unwind-tables",
])
def test_each_layout_gives_the_same_stacks(flags):
    if flags.startswith("-fuse-ld="):
        tool("ld." + flags.split()[0].split("=")[1])
    stacks, _ = record(compile_c("unwind/layout.c", "layout", *flags.split()), options=["--rate", "4000"])
    assert_under(stacks, "through_stubs", "main", "_start")
    with statistical():
        assert share(stacks, "through_stubs") > 80
    assert_whole(stacks)


def test_debug_frame_in_a_separate_file():
    """libunwind and the reading of code cannot get past a function that has no way out."""
    Path("spin.c").write_text('#include "burn.h"\n#include <unistd.h>\n'
                              "NOINLINE void spin(void) { burn(100); _exit(0); }\nint main(void) { spin(); }\n")
    program = compile_c(Path("spin.c").resolve(), "spin", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                        "-Wl,--build-id")
    run("objcopy", "--only-keep-debug", program, "spin.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=spin.debug", program)
    assert_under(record(program)[0], "spin", "main", "_start")


@users
def test_other_stacks(user):
    stacks, has_any_size = record(compile_c("unwind/threads.c", "threads"), user=user)
    assert_under(stacks, "in_thread", "start_thread")
    with statistical():
        assert weight(stacks, "in_thread", TRUNCATED) <= 1
    assert weight(stacks, "in_coroutine", "main") == 0
    if platform.machine() == "x86_64":
        assert_under(stacks, "in_coroutine", "__start_context")
    # Without BPF the kernel copies only the stack that the thread is on.
    assert_under(stacks, "on_signal_stack", "main" if has_any_size else TRUNCATED)


@needs_x86_64
def test_32_bit_x86():
    program = compile_c("unwind/x86.c", "x86", "-m32", "-static", "-nostdlib", "-fno-pie")
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    stacks, _ = record(program)
    assert_under(stacks, "inner", "outer", "_start")
    assert_whole(stacks)


@needs_x86_64
def test_an_entry_point_that_ends_in_a_return():
    """Free Pascal's does, and has no table."""
    Path("entry.c").write_text('#include "burn.h"\n#include <unistd.h>\n'
                               "void work(void) { burn(100); _exit(0); }\n"
                               '__asm__(".globl _start; _start: pop %rsi; and $-16, %rsp; xor %rbp, %rbp;"\n'
                               '        "call work; ret");\n')
    assert_whole(record(compile_c(Path("entry.c").resolve(), "entry", "-nostartfiles"))[0])


@pytest.fixture
def sources():
    shutil.copytree(PROGRAMS / "real", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("command", [
    ["g++", "-O2", "-c", "-x", "c++", ROOT / "tests/programs/unwind/shapes.c", "-fpermissive", "-w",
     "-D_Alignas=alignas", "-include", "map"],
    [sys.executable, "work.py", "0.5"],
    ["sqlite3", ":memory:", ".read work.sql"],
    ["node", "--perf-basic-prof", "work.js", "0.5"],
], ids=["g++", "python", "sqlite3", "node"])
def test_real_programs(sources, command):
    stacks, has_any_size = record(tool(command[0]), *command[1:])
    with statistical():
        assert sum(stacks.values()) > 50
    assert_whole(stacks, 99 if has_any_size else 90)


def test_tcl_with_an_extension(sources):
    compile_c("real/extension.c", "extension.so", "-shared", "-fPIC")
    stacks, _ = record(tool("tclsh", "tclsh8.6"), "work.tcl", "50")
    assert_under(stacks, "spin", "Tcl_MainEx", "__libc_start_main")
    assert_whole(stacks)


def test_go_across_its_stack_switches(sources):
    run(tool("go"), "build", "-o", "work", "work.go", "work_cgo.go", env={"GOCACHE": str(Path("cache").resolve())})
    stacks, _ = record("./work", "20")
    assert_under(stacks, "in_c", "runtime.cgocall", "main.work", "runtime.goexit")
    assert_whole(stacks)


def test_setup_has_nothing_to_do_here():
    assert "Nothing needs setting up" in profcore("setup").stdout
    assert "no operands" in profcore("setup", "now", status=125).stderr
