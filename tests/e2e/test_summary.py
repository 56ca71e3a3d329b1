"""The summary, and the reports that share its tables: on journals whose answers are exact, and on real programs."""
import os
import re
from pathlib import Path

import pytest

from harness import AS_USER, profcore, statistical
from journal_writer import JIT, KERNEL, MS, Journal, service_example
from made_profiles import HOSTILE_NAMES, assert_harmless, write_folded, write_server
from summaries import table, waits


def summarize(journal, *options):
    return profcore("import", journal.save(), "-o", "out.pb", *options).stderr


def frames(journal, stack):
    """From the root, with spaces between them. NAME@WHERE is in that module, in the kernel, or in that script."""
    def frame(name, where="/opt/app"):
        if where == "kernel":
            return journal.location(name, category=KERNEL)
        if where.endswith((".py", ".java")):
            return journal.location((name, where, 1), language="cpython" if where.endswith(".py") else "jvm")
        module = modules.get(where) or modules.setdefault(where, journal.module(where))
        if name == "?":
            return journal.location(module=module, address=0x1000 + len(journal.locations))
        return journal.location(name, module=module)
    modules = {}
    return [frame(*word.replace("@c", "@/usr/lib/libc.so.6").split("@")) for word in stack.split()]


@pytest.mark.parametrize("stack, kind, place", [
    ("main lookup pthread_mutex_lock@c __lll_lock_wait@c futex_wait@c futex_wait@kernel schedule@kernel",
     "lock", "lookup"),
    ("main lookup pthread_rwlock_rdlock@c ?@c", "lock", "lookup"),
    ("main take pthread_cond_wait@c __pthread_mutex_cond_lock@c futex_wait@c", "condition", "take"),
    ("main finish pthread_join@c __futex_abstimed_wait_common@c", "child", "finish"),
    ("main build waitpid@c", "child", "build"),
    ("main read_config fgets@c read@c", "I/O", "read_config"),
    ("main log_line printf@c __lll_lock_wait_private@c", "lock", "log_line"),
    ("main touch asm_exc_page_fault@kernel io_schedule@kernel schedule@kernel", "I/O", "touch"),
    ("main unblock_clock usleep@c", "sleep", "unblock_clock"),
    ("main hold_lock usleep@c", "sleep", "hold_lock <- main"),
    ("main serve epoll_wait@c", "poll", "serve"),
    ("main strange ioctl@c", "other", "strange"),
    ("main heap_update XactLockTableWait LockAcquire ? ProcSleep WaitLatch epoll_wait@c",
     "lock", "XactLockTableWait <- heap_update"),
    ("main load_user PQexec@/usr/lib/libpq.so.5 pqSocketPoll@/usr/lib/libpq.so.5 poll@c",
     "poll", "PQexec <- load_user"),
    ("main Cache::get() std::lock_guard<std::mutex>::lock_guard(std::mutex&) __gthread_mutex_lock pthread_mutex_lock@c",
     "lock", "Cache::get()"),
    ("app::get std::sys::locks::futex_mutex::Mutex::lock_contended std::sys::futex::futex_wait syscall@c",
     "lock", "app::get"),
    ("main.save os.(*File).Sync syscall.Fsync runtime/internal/syscall.Syscall6", "I/O", "main.save"),
    ("main py::work@app.py py::Condition.wait@/usr/lib/python3.11/threading.py lock_acquire sem_wait@c",
     "condition", "py::work"),
    ("main py::work@app.py sem_wait@c futex_wait@c", "lock", "py::work"),
    ("main py::work@app.py compute@/opt/extension.so pthread_cond_wait@c", "condition", "py::work"),
    ("Shop.buy@Shop.java java.util.concurrent.locks.ReentrantLock.lock@R.java Unsafe_Park pthread_cond_wait@c",
     "lock", "Shop.buy"),
    ("kthread@kernel worker_thread@kernel schedule@kernel", "other", "worker_thread"),
])
def test_a_wait_goes_to_the_programs_own_function(stack, kind, place):
    journal = Journal()
    journal.wait(100, 100, frames(journal, stack), "blocked")
    assert waits(summarize(journal)) == [(100, kind, place)]


def test_idle_threads_take_one_line_and_chosen_waits_yield():
    journal = Journal()
    for tid in range(100, 132):
        journal.wait(1000, 1000, ["idle_worker", "pthread_cond_wait"], "blocked", tid=tid)
    for tid, duration, stack, state in [(1, 500, "flush usleep", "blocked"), (1, 100, "flush", "preempted"),
                                        (1, 100, "rest usleep", "blocked"),
                                        (2, 300, "lookup pthread_mutex_lock", "blocked")]:
        journal.wait(1000, duration, stack.split(), state, tid=tid)
    summary, report = summarize(journal, "-o", "out.txt"), Path("out.txt").read_text()
    for text in (summary, report):
        assert waits(text) == [(30, "lock", "lookup"), (50, "sleep", "flush"), (10, "CPU queue", "flush"),
                               (10, "sleep", "rest")]
        assert "\n  32 threads only idled, for 32.0 s: 32 in idle_worker\n" in text


@pytest.mark.parametrize("call, cpu_ms, is_idle", [("poll", 1, True), ("poll", 200, False), ("read", 0, True),
                                                   ("read", 1, False), ("pthread_mutex_lock", 0, False)])
def test_which_threads_are_idle(call, cpu_ms, is_idle):
    journal = Journal()
    journal.sample(1, ["busy"], cpu_ns=1000 * MS, tid=1)
    journal.sample(1, ["other"], cpu_ns=cpu_ms * MS, tid=2)
    journal.wait(1000, 1000, ["other", call], "blocked", tid=2)
    assert ("only idled" in summarize(journal)) == is_idle


def test_a_runtimes_own_threads_are_idle_wherever_they_wait():
    journal = Journal()
    journal.sample(1, ["main.work"], cpu_ns=1000 * MS, tid=1)
    journal.wait(500, 500, ["runtime.sysmon", "runtime.usleep"], "blocked", tid=2)
    journal.wait(900, 400, ["runtime.stopm", "runtime.notesleep", "runtime.futex"], "blocked", tid=2)
    assert "1 thread only idled, for 900 ms: 1 in runtime.sysmon" in summarize(journal)


def test_no_row_is_spent_on_wrappers_or_chains():
    worker = "clone3;start_thread;std::panicking::try;core::ops::function::FnOnce::call_once;worker;run;step"
    write_folded("in.folded", {f"{worker};hash": 30, f"{worker};fill;__memset": 20, f"{worker};sort": 10,
                               "_start;__libc_start_main;main;parse;scan": 40})
    rows = table(profcore("import", "in.folded").stderr, "function")
    assert [row[2] for row in rows] == ["scan", "hash", "__memset", "sort", "step", "fill"]


def test_scripts_lead_and_unnamed_generated_code_is_one_row():
    journal = Journal()
    for time in range(6):
        journal.sample(time, frames(journal, "main py::main@a.py py::pack@a.py deflate"))
    for time in range(6, 10):
        generated = journal.location(address=0x7000 + time, category=JIT)
        journal.sample(time, [*frames(journal, "main py::main@a.py"), generated])
    summary = summarize(journal)
    assert table(summary, "script function") == [["60.0%", "60.0%", "py::pack", "(Python)"],
                                                 ["40.0%", "100.0%", "py::main", "(Python)"]]
    assert [" ".join(row) for row in table(summary, "native function")] == [
        "60.0% 60.0% deflate (app)", "40.0% 40.0% [generated code without names]"]
    assert summary.index("py::pack") < summary.index("deflate")


def test_totals_by_program_and_by_container_or_unit():
    journal = Journal()
    for pid, name, count, labels in [
        (1, "web", 30, {"k8s.pod.name": "shop-1", "k8s.container.name": "app", "container.id": "a" * 64}),
        (2, "web", 25, {"container.id": "b" * 64}), (3, "db", 20, {"systemd.unit": "db.service"}),
        (4, "db: writer", 15, {"systemd.unit": "db.service"}), (5, "sh", 10, {})
    ]:
        journal.process(pid, name)
        journal.labels(pid, labels)
        journal.sample(1, ["main"], pid=pid, tid=pid, count=count, cpu_ns=count * MS)
    for text in (summarize(journal, "-o", "out.txt"), Path("out.txt").read_text()):
        assert [(row[0], row[3]) for row in table(text, "program")] == [
            ("55.0%", "web"), ("35.0%", "db"), ("10.0%", "sh")]
        assert [" ".join(row[3:]) for row in table(text, "container or unit")] == [
            "db.service (2 processes)", "shop-1/app", "container bbbbbbbbbbbb", "[none]"]


def test_heap_values_and_languages_in_each_report():
    path = service_example().save()
    result = profcore("import", path, "--report", "-o", "cpu.folded", "--set", "output-folded.annotate=yes")
    assert "alloc" not in result.stderr.splitlines()[0] and "--value inuse_space" in result.stderr
    assert "== alloc_space: 700 B ==" in result.stdout and "== inuse_space, at the end: 500 B ==" in result.stdout
    assert "py::handle  (Python)" in result.stdout and "main;py::handle_[p] 3\n" in Path("cpu.folded").read_text()
    assert " 500 B of inuse_space, " in profcore("import", path, "--value", "inuse_space", "-o", "heap.folded").stderr
    assert Path("heap.folded").read_text() == "main;py::handle;keep 500\n"
    diff = profcore("diff", "--value", "inuse_space", path, path).stdout
    assert diff.startswith("inuse_space, at the end\n") and "py::handle  (Python)" in diff and "allowed for" not in diff


def test_hostile_names_stay_text_in_every_table():
    journal = Journal()
    for pid, name in enumerate(HOSTILE_NAMES, 1):
        journal.process(pid, name)
        journal.labels(pid, {"systemd.unit": name})
        journal.sample(1, [name], pid=pid, tid=pid)
        journal.wait(9, 8, [name, "wait_for_it", "read"], "blocked", pid=pid, tid=pid)
        journal.wait(9, 8, [name, "poll"], "blocked", pid=pid, tid=100 + pid)
    result = profcore("import", journal.save(), "--report")
    assert_harmless(result.stdout + result.stderr)
    assert r"wait_for_it <- \x1b[2J" in result.stdout


def test_report_prints_and_writes_only_what_is_named(workloads):
    printed = profcore("import", write_server("in.pb"), "--report").stdout
    assert "Functions by self" in printed
    assert profcore("--report", workloads / "contended", 0).stdout.startswith("profile:    contended\n")
    assert set(os.listdir()) <= {"in.pb", ".cache"}
    assert profcore("import", "in.pb", "--report", "-o", "a.txt", "-o", "a.pb").stdout == printed
    assert Path("a.txt").read_text() == printed and Path("a.pb").exists()


@pytest.mark.parametrize("requesters, prefix, options", [(1, [], []), (4, AS_USER, ["--backend", "ptrace"])])
def test_the_first_wait_is_the_contended_lock(workloads, requesters, prefix, options):
    summary = profcore("--off-cpu", *options, workloads / "contended", 1, requesters, prefix=prefix).stderr
    with statistical():
        assert waits(summary)[0][1:] == ("lock", "lookup_user")
        assert re.search(r"threads only idled.*32 in idle_worker", summary) and summary.count("idle_worker") == 1
