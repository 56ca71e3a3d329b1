"""Real programs under the preloaded libraries: they run unchanged, and their profiles are whole."""
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import (AS_USER, PROFCORE, PROGRAMS, fold, profcore, run, share, start, statistical, tool, wait_until,
                     weight)
from preloading import system_library
from readers import read_pprof

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the preloaded libraries are for Linux")
BOTH = ("--heap", "--backend", "timer", "-o", "both.pb.gz")
MB = 10 ** 6
QUERY = """with recursive c(x) as (select 1 union all select x + 1 from c where x < 20000)
           select count(distinct hex(x)) from c"""


def test_exact_mode_agrees_with_heaptrack():
    command = [tool("sqlite3"), ":memory:", QUERY]
    run(tool("heaptrack"), "-o", "theirs", *command)
    report = run("heaptrack_print", "--print-histogram", "sizes", *Path().glob("theirs.*")).stdout
    theirs = {int(size): int(count) for size, count in map(str.split, Path("sizes").read_text().splitlines())}
    profcore("--heap-interval", "1", "-o", "ours.pb.gz", *command)
    ours = {}
    for sample in read_pprof("ours.pb.gz").samples:
        if sample.values["alloc_objects"]:
            size = sample.labels.get("bytes", 0)
            ours[size] = ours.get(size, 0) + sample.values["alloc_objects"]
    # heaptrack brings the C++ library along, which allocates once as it starts.
    assert sum(abs(ours.get(size, 0) - theirs.get(size, 0)) for size in {*ours, *theirs}) <= 3
    their_count = int(re.search(r"calls to allocation functions: (\d+)", report)[1])
    assert sum(ours.values()) == pytest.approx(their_count, abs=3)


@pytest.mark.parametrize("allocator", [None, "libjemalloc.so.2"])
def test_clang_writes_the_same_object(allocator):
    command = [tool("clang++", "clang++-19"), "-c", shutil.copy(PROGRAMS / "preload/templates.cc", "."), "-o"]
    run(*command, "alone.o")
    variables = [f"LD_PRELOAD={system_library(allocator)}"] if allocator else []
    profcore(*BOTH, *variables, *command, "profiled.o", prefix=AS_USER)
    assert Path("profiled.o").read_bytes() == Path("alone.o").read_bytes()
    allocated = fold("both.pb.gz", "alloc_space")
    assert sum(allocated.values()) > 100 * MB > sum(fold("both.pb.gz", "inuse_space").values())
    with statistical():
        assert share(allocated, "[truncated]") < 1 and share(fold("both.pb.gz", "cpu"), "[truncated]") < 2


def test_python_with_threads_extensions_and_children():
    Path("work.py").write_text("""
import concurrent.futures, ctypes, hashlib, os, sqlite3, subprocess, zlib
def hoard():
    return [zlib.decompress(zlib.compress(bytes(2000000))) for _ in range(25)]
with concurrent.futures.ThreadPoolExecutor(2) as pool:
    kept = list(pool.map(lambda _: hoard(), range(2)))
print(hashlib.sha1(kept[1][3]).hexdigest(), subprocess.getoutput("echo child"), flush=True)
os._exit(0)
""")
    assert profcore(*BOTH, sys.executable, "work.py").stdout == run(sys.executable, "work.py").stdout
    live = fold("both.pb.gz", "inuse_space")
    with statistical():
        assert sum(live.values()) == pytest.approx(100 * MB, rel=0.15)
        assert share(live, "[truncated]") < 2 and share(live, "hoard") + share(live, "py::hoard") > 80


def test_rust():
    Path("app.rs").write_text("""
#[inline(never)] fn hoard() -> usize { (0..50).map(|_| vec![1u8; 2_000_000].leak().len()).sum() }
fn main() { println!("{}", std::thread::spawn(hoard).join().unwrap()); }
""")
    run(tool("rustc"), "-g", "app.rs")
    result = profcore(*BOTH, "./app")
    assert result.stdout == "100000000\n"
    with statistical():
        assert weight(fold("both.pb.gz", "inuse_space"), "app::hoard") == pytest.approx(100 * MB, rel=0.1)


def test_make_with_two_jobs():
    for name in "abcd":
        Path(f"{name}.c").write_text(f"#include <stdio.h>\nint {name}(void) {{ return puts(\"{name}\"); }}\n")
    Path("main.c").write_text("int a(void), d(void); int main(void) { a(); d(); }\n")
    Path("Makefile").write_text("main: main.o a.o b.o c.o d.o\n")
    result = profcore(*BOTH, "--heap-interval", "64K", tool("make"), "-j2")
    assert run("./main").stdout == "a\nd\n"
    assert "lacks" not in result.stderr and "could not follow" not in result.stderr
    assert {"cc1", "as"} <= {label for sample in read_pprof("both.pb.gz").samples if sample.values["alloc_space"]
                             for label in sample.labels.values()}


def test_redis_keeps_only_what_was_not_deleted():
    def ask(*words):
        return run(tool("redis-cli"), "-s", "socket", *words, status=None).stdout.strip()

    with start(PROFCORE, *BOTH, tool("redis-server"), "--port", "0", "--unixsocket", "socket", "--save", "",
               "--enable-debug-command", "yes", "--logfile", "log") as process:
        try:
            wait_until(lambda: ask("ping") == "PONG")
            assert ask("debug", "populate", "20000", "gone", "5000") == ask("flushall", "async") == "OK"
            assert ask("debug", "populate", "10000", "kept", "5000") == "OK"
            assert "started" in ask("bgsave")
            wait_until(lambda: {"rdb_bgsave_in_progress:0", "lazyfree_pending_objects:0"} <= set(ask("info").split()))
            assert ask("dbsize") == "10000" and Path("dump.rdb").exists()
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    with statistical():
        assert sum(fold("both.pb.gz", "inuse_space").values()) == pytest.approx(52 * MB, rel=0.4)
        assert sum(fold("both.pb.gz", "alloc_space").values()) > 120 * MB


def test_the_timer_works_under_a_debugger(workloads):
    result = profcore("--backend", "timer", "-o", "cpu.pb.gz", tool("gdb"), "-nx", "-batch", "-ex", "run",
                      workloads / "split")
    assert "exited normally" in result.stdout
    with statistical():
        assert weight(fold("cpu.pb.gz", "cpu"), "_start", "main", "burn") > 10 ** 9
