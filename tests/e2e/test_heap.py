"""--heap, on programs whose allocations are known."""
import gzip
import math
import os
import re
import shutil
import signal
import sys
import urllib.request
from pathlib import Path

import pytest

from harness import (AS_USER, BUILD, ROOT, fold, profcore, run, share, start, statistical, suspend, tool, wait_until,
                     weight)
from preloading import await_ready, both_libraries, built, converse, finish, go_on, system_library
from readers import Pprof, go_pprof, read_pprof
from receivers import needs_curl, no_proxy  # noqa: F401
from test_pipelines import pyroscope

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="--heap is for Linux")
MB = 10 ** 6
EXACT = ("--heap-interval", "1")


@pytest.fixture
def allocating(session_folder):
    return built(session_folder, "allocating.c")


def record(*arguments, **options):
    """Returns the live bytes by stack, and the messages."""
    result = profcore("--heap", "-o", "heap.pb.gz", *arguments, **options)
    return fold("heap.pb.gz", "inuse_space"), result.stderr


def test_sampled_sums_are_right_beside_cpu_time(session_folder):
    live, messages = record(built(session_folder, ROOT / "tests/workloads/heap.c"), prefix=AS_USER)
    profile, allocated = read_pprof("heap.pb.gz"), fold("heap.pb.gz", "alloc_space")
    assert profile.types[-4:] == [("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"),
                                  ("inuse_space", "bytes")]
    assert profile.total("cpu") > 0
    sizes = {sample.labels["bytes"] for sample in profile.samples if sample.values["alloc_space"]}
    assert sizes >= {100, 4000, 10 * MB}
    assert not weight(allocated, "[truncated]")
    assert weight(allocated, "_start", "main", "churn_large", "take") == pytest.approx(1000 * MB, abs=1000)
    assert all(stack[-1] == "take" for stack, amount in allocated.items() if amount and "churn_small" in stack)
    assert "leak_sessions" in go_pprof("-inuse_space", "-top", "-cum", "heap.pb.gz")
    assert re.search(r"live at the end .*\n +\d+ MiB \+-[\d.]+% +[\d,]+  take < leak_sessions", messages)
    with statistical():
        for name, amount in ("churn_small", 2000 * MB), ("leak_sessions", 200 * MB):
            assert weight(allocated, name) == pytest.approx(amount, abs=4 * math.sqrt(amount * 512 * 1024))
        assert weight(fold("heap.pb.gz", "alloc_objects"), "churn_small") == pytest.approx(20e6, rel=0.07)
        assert share(live, "leak_sessions") == 100
        assert re.search(r"\+-1\.[5-7]% .* take < churn_small < main", messages)


FAMILY = {"by_malloc": 1001, "by_calloc": 1002, "by_realloc": 1003, "by_reallocarray": 1004, "by_memalign": 1005,
          "by_posix_memalign": 1006, "by_valloc": 1007, "by_aligned_alloc": 1008, "by_strdup": 13, "freed_again": 0,
          "failing": 1009, "freed_after_failure": 0}


@pytest.mark.parametrize("libc, allocator", [("glibc", None), ("musl", None), ("glibc", "libjemalloc.so.2")])
def test_each_call_of_the_malloc_family_counts_once(session_folder, libc, allocator):
    variables = [f"LD_PRELOAD={system_library(allocator)}"] if allocator else []
    live, _ = record(*EXACT, *variables, built(session_folder, "allocating.c", libc), "family")
    assert {name: weight(live, name) for name in FAMILY} == FAMILY
    objects = fold("heap.pb.gz", "alloc_objects")
    assert [weight(objects, name) for name in ("by_calloc", "by_realloc", "by_posix_memalign", "failing")] == \
        [1, 2, 1, 1]


@pytest.mark.parametrize("how", ["linked", "loaded by C", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_each_operator_counts_once(session_folder, how):
    command = [built(session_folder, "operators.cc")]
    if how == "loaded by C":
        command = [built(session_folder, "loader.c"),
                   built(session_folder, "operators.cc", "glibc", "-shared", "-fPIC")]
    elif how != "linked":
        command.insert(0, f"LD_PRELOAD={system_library(how)}")
    live, _ = record(*EXACT, *command)
    expected = {"by_new": 1001, "by_array_new": 1002, "by_nothrow_new": 1003, "by_aligned_new": 1280, "deleted": 0}
    assert {name: weight(live, "main", name) for name in expected} == expected
    assert weight(fold("heap.pb.gz", "alloc_objects"), "deleted") == 3


@pytest.mark.parametrize("how", ["linked", "loaded later"])
def test_jemallocs_own_calls_free_what_malloc_gave(session_folder, how):
    flags = ["-Wl,-z,now", "-l:libjemalloc.so.2"]
    if how == "linked":
        live, _ = record(*EXACT, built(session_folder, "jemalloc.c", "glibc", "-DMIXES", *flags))
        assert [weight(live, name) for name in ("by_mallocx", "by_rallocx", "freed_again")] == [1001, 1002, 0]
    else:
        record(*EXACT, "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=65536", built(session_folder, "loader.c"),
               built(session_folder, "jemalloc.c", "glibc", "-shared", "-fPIC", *flags))


@pytest.mark.parametrize("libc, backend", [("glibc", "timer"), ("glibc", "ptrace"), ("musl", "timer")])
def test_each_process_has_its_own_blocks(session_folder, libc, backend):
    live, messages = record("--backend", backend, *EXACT, built(session_folder, "allocating.c", libc), "children")
    assert [weight(live, name) / MB for name in ("in_parent", "in_child", "after_exec", "in_raw_child")] == \
        [10, 20, 30, 40]
    assert "lacks" not in messages


@pytest.mark.parametrize("interval", ["1", "16K"])
def test_blocks_that_threads_pass_around_never_leak(allocating, interval):
    live, _ = record("--heap-interval", interval, allocating, "threads")
    assert not weight(live, "trade")
    with statistical():
        assert weight(fold("heap.pb.gz", "alloc_objects"), "trade") == pytest.approx(20000, rel=0.2 * (interval != "1"))


@both_libraries
def test_errno_flags_and_descriptors_stay_the_programs(session_folder, libc):
    live, _ = record(*EXACT, built(session_folder, "allocating.c", libc), "unchanged")
    assert weight(live, "after_closing") == 50 * MB


def test_a_coroutines_stack_is_copied_without_a_fault(allocating):
    assert weight(record(*EXACT, allocating, "coroutine")[0], "on_coroutine", "leak") == 60 * MB


def test_a_seccomp_filter_sees_no_call_of_ours(allocating):
    assert weight(record(*EXACT, allocating, "confined")[0], "main", "leak") == 20 * MB


def test_a_sanitized_program_still_runs(session_folder):
    program = built(session_folder, "allocating.c", "glibc", "-fsanitize=address")
    live, _ = record("--backend", "timer", "ASAN_OPTIONS=detect_leaks=0", program, "after_exec")
    assert weight(live, "after_exec") == 30 * MB


def test_the_summary_names_who_held_the_peak(allocating):
    for messages in (record(allocating, "peak")[1],
                     profcore("--heap", "-o", "heap.profcore", allocating, "peak").stderr,
                     profcore("import", "heap.profcore", "-o", "again.pb.gz").stderr):
        assert re.search(r"live at the peak .*\n +286 MiB .* churn < spike", messages)
        assert re.search(r"live at the end .*\n +9.54 MiB .* leak < in_parent", messages)


def test_memory_from_mmap_is_called_unexplained(allocating):
    with converse("--heap", "--every", "100ms", "-o", "window.pb.gz", allocating, "unexplained") as process:
        await_ready(process)
        seen = len(os.listdir())
        wait_until(lambda: len(os.listdir()) > seen + 2)
        finish(process)
    last = max(Path().glob("window*.pb.gz"), key=lambda path: int(re.search(r"\d+", path.name)[0]))
    [unexplained] = re.findall(r"heap_resident_unexplained\W+(\d+)", "\n".join(read_pprof(last).comments))
    assert 100 * MB <= int(unexplained) < 110 * MB


def test_live_bytes_are_levels_across_windows(allocating):
    def levels():
        return [tuple(weight(fold(path, "inuse_space"), name) // (MB - 1) for name in ("in_parent", "in_child"))
                for path in sorted(Path().glob("window*.pb.gz"))]

    with converse("--heap", "--every", "100ms", "-o", "window.pb.gz", allocating, "steps") as process:
        wait_until(lambda: levels().count((10, 0)) >= 2)
        go_on(process)
        wait_until(lambda: levels().count((0, 20)) >= 2)
        finish(process)
    assert set(levels()) <= {(0, 0), (10, 0), (0, 20)}
    assert sum(weight(fold(path, "alloc_objects"), "in_parent") for path in Path().glob("window*.pb.gz")) == 1


def test_a_scrape_gives_the_levels_and_the_sums_since_the_start(allocating):
    def scrape(path):
        with urllib.request.urlopen(f"{server}/debug/pprof/{path}") as answer:
            samples = Pprof(gzip.decompress(answer.read())).samples
        return [sum(sample.values[value] for sample in samples if name in [frame.name for frame in sample.frames]) // MB
                for value in ("inuse_space", "alloc_space") for name in ("in_parent", "in_child")]

    with converse("--heap", "--listen", "0", allocating, "steps") as process:
        server = re.search(r"http://127.0.0.1:\d+", process.stderr.readline())[0]
        await_ready(process)
        assert scrape("heap") == [10, 0, 10, 0]
        go_on(process)
        await_ready(process)
        assert scrape("heap") == scrape("allocs") == [0, 20, 10, 20]
        assert scrape("allocs?seconds=1")[2:] == [0, 0]
        finish(process)


@needs_curl
def test_pushed_windows_have_levels_and_their_own_allocations(allocating):
    def megabytes(value):
        return [upload.profile.total(value) // MB for upload in list(server.uploads)
                if value in dict(upload.profile.types)]

    with pyroscope() as server:
        with converse("--heap", "--every", "100ms", "--push", server.url, allocating, "steps") as process:
            await_ready(process)
            wait_until(lambda: megabytes("inuse_space").count(10) >= 2)
            go_on(process)
            await_ready(process)
            wait_until(lambda: megabytes("inuse_space").count(20) >= 2)
            finish(process)
    assert max(megabytes("inuse_space")) == 20 and sum(megabytes("alloc_space")) == 30


def test_text_and_diff_show_what_has_grown(allocating):
    profcore(*EXACT, "-o", "before.pb.gz", allocating, "steps", input="\n\n")
    profcore(*EXACT, "-o", "after.pb.gz", allocating, "children")
    profcore("import", "before.pb.gz", "--value", "inuse_space", "-o", "live.txt")
    live = Path("live.txt").read_text().split("== inuse_space")[1]
    assert re.search(r"19\.1 MiB +in_child", live) and "in_parent" not in live
    growth = profcore("diff", "before.pb.gz", "after.pb.gz", "--value", "inuse_space").stdout
    assert re.search(r"\+9\.54 MiB.*in_parent", growth)


def test_frees_that_a_stopped_profcore_missed_are_no_leak(allocating):
    with converse("--backend", "timer", *EXACT, "-o", "heap.pb.gz", allocating, "many_frees") as process:
        await_ready(process)
        suspend(process)
        go_on(process)
        await_ready(process)
        process.send_signal(signal.SIGCONT)
        messages = finish(process)
    assert "some frees were lost" in messages
    assert not weight(fold("heap.pb.gz", "inuse_space"), "freed_unseen")


def test_a_flood_is_thinned_and_never_waits(allocating):
    with converse("--backend", "timer", "--heap", "-o", "heap.pb.gz", allocating, "flood") as process:
        await_ready(process)
        suspend(process)
        go_on(process)
        await_ready(process)
        process.send_signal(signal.SIGCONT)
        assert "took fewer samples" in finish(process)
    assert not weight(fold("heap.pb.gz", "inuse_space"), "churn")
    with statistical():
        assert weight(fold("heap.pb.gz", "alloc_objects"), "churn") == pytest.approx(100000, rel=0.2)


def test_the_program_outlives_a_killed_profcore(allocating):
    with converse("--backend", "timer", *EXACT, "-o", "heap.pb.gz", allocating, "flood") as process:
        await_ready(process)
        process.kill()
        go_on(process)
        await_ready(process)
        go_on(process)
        assert process.stdout.read() == ""
    segments = Path("/proc/sysvipc/shm")
    wait_until(lambda: str(process.pid) not in [line.split()[4] for line in segments.read_text().splitlines()])


def test_damage_to_the_shared_memory_harms_neither_side(allocating):
    record(allocating, "scribble")


def test_a_child_without_the_library_is_named(session_folder, allocating):
    shutil.copy(built(session_folder, "allocating.c", "glibc", "-static"), "static-one")
    live, messages = record("--backend", "ptrace", "sh", "-c", f"./static-one after_exec; {allocating} after_exec")
    assert weight(live, "after_exec") == 30 * MB
    assert "the heap profile lacks static-one:" in messages


def refusal(*arguments):
    result = profcore("--heap", "-o", "heap.pb.gz", *arguments, status=125)
    assert not Path("heap.pb.gz").exists()
    return result.stderr


def test_what_cannot_work_is_refused_with_a_remedy(session_folder):
    with start("sleep", "100") as sleeper:
        assert "cannot attach" in refusal("-p", sleeper.pid)
    static = built(session_folder, "allocating.c", "glibc", "-static")
    assert "statically linked" in refusal(static, "family")
    Path("script").write_text(f"#! {static} family\n")
    Path("script").chmod(0o755)
    assert f"{static.name} is statically linked" in refusal("./script")
    assert "runtime/pprof" in refusal(tool("go"), "version")
    Path("own.c").write_text("char pool[99]; void *malloc(unsigned long n) { return pool; } int main() {}")
    run("cc", "own.c", "-o", "own")
    assert "has an allocator linked into it" in refusal("./own")


def test_a_moved_installation_finds_its_libraries(allocating):
    for part in ("bin", "lib/profcore"):
        shutil.copytree(BUILD / part, Path("odd: place") / part)
    run("odd: place/bin/profcore", "--heap", "--backend", "timer", "-o", "heap.pb.gz", allocating, "children")
    assert weight(fold("heap.pb.gz", "inuse_space"), "after_exec") == 30 * MB


def test_the_libraries_need_no_version_of_any_symbol():
    libraries = list((BUILD / "lib/profcore/preload").iterdir())
    assert len(libraries) == 2
    for library in libraries:
        assert "No version information" in run(tool("readelf"), "-V", library, env={"LC_ALL": "C"}).stdout


def test_without_the_flag_nothing_is_preloaded():
    result = profcore("--backend", "ptrace", "--heap", "--no-heap", "-o", "cpu.pb.gz", "env")
    assert "PROFCORE_HEAP" not in result.stdout and "heap:" not in result.stderr
