"""backend-perf on what is running already, on the whole machine, in containers, and on waits."""
# flake8: noqa: F811
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import AS_USER, PROGRAMS, ROOT, compile_c, fold, needs_root, profcore, run, share, statistical, tool, wait_until, weight
from perf_recording import (PERF, THREAD_TIMERS, finish, milliseconds, needs_ordinary_user, record, recording, root_and_user, running,
                            samples, step, timeline, wait_for_rounds)
from perf_recording import bpf, cpu_timers, perf_events, recorded  # noqa: F401


def waits_of(thread_name):
    """Milliseconds off the CPU, as pprof's own tool adds them up."""
    top = run(tool("go"), "tool", "pprof", "-top", "-unit=ms", "-sample_index=off_cpu", "-nodefraction=0",
              f"-tagfocus=thread_name={thread_name}", "p.pb.gz").stdout
    return float(top.split("accounting for ")[1].split("ms")[0])


def blocked():
    return {stack: time for stack, time in milliseconds("off_cpu").items() if stack[-1] != "[preempted]"}


@root_and_user
def test_attach_to_hundreds_of_threads_while_more_are_born(recorded, user):
    with running(*user, recorded, "service", 300) as service:
        assert service.stdout.readline() == "ready\n"
        with recording("-p", service.pid, prefix=["prlimit", "--nofile=256:"] + user) as recorder:
            wait_for_rounds(recorder)
            step(service, "done")
            recorder.send_signal(signal.SIGTERM)
            recorder.communicate()
        assert service.poll() is None
        service.stdin.close()
        assert service.wait() == 0
    with statistical():
        assert 130 < weight(samples(), "work_briefly", "work") < 230
    assert sum(thread["name"] == "idler" for thread in timeline()["threads"]) == 300


def test_attach_to_several_ends_when_they_do(recorded):
    with running(recorded, "in_steps", 50) as one, running(recorded, "in_steps", 50) as two:
        assert one.stdout.readline() == two.stdout.readline() == "ready\n"
        step(two)
        with recording("-p", f"{one.pid},{two.pid},{one.pid}") as recorder:
            wait_for_rounds(recorder)
            for process in (one, two):
                step(process)
                process.stdin.close()
            finish(recorder)
    for part in ("first_part", "second_part"):
        with statistical():
            assert weight(samples(), "main", part) == pytest.approx(50, abs=12)


@root_and_user
def test_attach_to_a_deleted_binary(recorded, user):
    shutil.copy(recorded, "program")
    with running(*user, "./program", "in_steps", 50) as program:
        assert program.stdout.readline() == "ready\n"
        os.unlink("program")
        with recording("-p", program.pid, prefix=user) as recorder:
            wait_for_rounds(recorder)
            step(program)
            program.stdin.close()
            finish(recorder)
    with statistical():
        assert weight(samples(), "main", "first_part") > 35


@needs_root
def test_a_thread_that_has_yet_to_touch_its_stack_is_whole(recorded, bpf):
    record("--off-cpu", "--rate", 10000, recorded, "threads", 300, 1)
    assert not [stack for stack in [*samples(), *milliseconds("off_cpu")] if stack[:2] == ("[truncated]", "clone3")]


def test_a_process_that_is_not_there():
    assert "no process 4194305" in record("-p", 4194305, status=125).stderr


@needs_root
@needs_ordinary_user
def test_what_an_ordinary_user_may_not_record():
    assert "another user" in record("-p", os.getpid(), prefix=AS_USER, status=125).stderr
    assert "sudo" in record("-a", "-d", "0.1", prefix=AS_USER, status=125).stderr


def test_too_few_descriptors(recorded):
    with running(recorded, "service", 100) as service:
        assert service.stdout.readline() == "ready\n"
        few = ["prlimit", "--nofile=128"]
        assert "ulimit -n" in record(*THREAD_TIMERS, "-p", service.pid, prefix=few, status=125).stderr


def test_timers_for_cpus_need_no_descriptors_for_threads(recorded, cpu_timers):
    with running(recorded, "service", 100) as service:
        assert service.stdout.readline() == "ready\n"
        record("-p", service.pid, "-d", "0.1", prefix=["prlimit", f"--nofile={64 + 4 * os.cpu_count()}"])
    assert sum(thread["name"] == "idler" for thread in timeline()["threads"]) == 100


@needs_root
def test_the_whole_machine_has_old_and_new_processes(recorded):
    with running(recorded, "in_steps", 100) as old, recording("-a") as recorder:
        assert old.stdout.readline() == "ready\n"
        wait_for_rounds(recorder)
        step(old)
        run(recorded, "half_in_kernel")
        recorder.send_signal(signal.SIGTERM)
        recorder.communicate()
    timeline()
    with statistical():
        assert weight(samples(), "main", "first_part") > 70
        assert weight(samples(), "main", "read_zeros", "vfs_read") > 140


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    parents = [mount[1] for mount in mounts if "perf_event" in mount[3]] + [m[1] for m in mounts if m[2] == "cgroup2"]
    if not parents or not os.access(parents[0], os.W_OK):
        pytest.skip("no cgroup can be made")
    folder = Path(parents[0]) / f"profcore-test-{os.getpid()}"
    folder.mkdir()
    yield folder
    folder.rmdir()


@needs_root
def test_one_cgroup(recorded, cgroup):
    with running(recorded, "in_steps", 100) as inside, recording("-a", "--cgroup", cgroup.name) as recorder:
        assert inside.stdout.readline() == "ready\n"
        (cgroup / "cgroup.procs").write_text(str(inside.pid))
        wait_for_rounds(recorder)
        step(inside)
        run(recorded, "spin", 100)
        recorder.send_signal(signal.SIGTERM)
        recorder.communicate()
    with statistical():
        assert weight(samples(), "main", "first_part") > 70 and share(samples(), "first_part") > 90
    assert "no cgroup" in record("-a", "--cgroup", "missing", status=125).stderr


@needs_root
@pytest.mark.parametrize("mount", ["mount -t tmpfs none inside && cp $0 inside/program",
                                   "mount -t tmpfs none a && mount -t tmpfs none b && cp $0 a/program && "
                                   "mount -t overlay none -o lowerdir=a:b inside"], ids=["tmpfs", "overlay"])
def test_a_program_in_its_own_mount_and_pid_namespaces(recorded, workloads, mount):
    for name in ("inside", "a", "b"):
        os.mkdir(name)
    shutil.copy(workloads / "split", "inside/program")  # what the path means outside
    container = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c")
    if run(*container, mount, recorded, status=None).returncode:
        pytest.skip("namespaces or this file system cannot be used")
    with recording(*container, f"{mount} && exec inside/program in_steps 100", recorded) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_for_rounds(recorder)
        step(recorder)
        finish(recorder)
    with statistical():
        assert weight(samples(), "main", "first_part", "work") > 80


@needs_root
def test_profcore_inside_a_pid_namespace(recorded):
    record(recorded, "spin", 50, prefix=("unshare", "--pid", "--fork", "--mount-proc"))
    with statistical():
        assert weight(samples(), "main", "work") > 35


@root_and_user
@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_waits_land_under_their_functions(user, flag):
    program = compile_c(ROOT / "tests/workloads/blocked.c", "blocked", flag, PROGRAMS / "stopwatch.c", "-rdynamic",
                        "-finstrument-functions", "-finstrument-functions-exclude-file-list=burn.h", "-ldl")
    timed = [line.split() for line in record("--off-cpu", program, prefix=user).stdout.splitlines()]
    waits = milliseconds("off_cpu")
    # Without privilege, these are the waits that were over before a starved profcore got to look.
    missed = weight(waits, "[too short to catch]")
    for function, nominal in (("wait_timer", 300), ("wait_lock", 200), ("wait_pipe", 100)):
        real = sum(float(length) for name, length in timed if name == function)
        with statistical():
            assert real > 0.85 * nominal
            assert max(0.85 * real - missed, 0.3 * real) < weight(waits, "worker", function) < 1.15 * real
    with statistical():
        assert weight(milliseconds("cpu"), "compute") == pytest.approx(400, rel=0.15)
    assert not weight(blocked(), "compute")


@root_and_user
def test_preempted_time_is_told_apart(recorded, user):
    cpu = min(os.sched_getaffinity(0))
    record("--off-cpu", "taskset", "-c", cpu, recorded, "threads", 3, 100, prefix=user)
    with statistical():
        assert weight(milliseconds("off_cpu"), "[preempted]") > 300
    assert not weight(blocked(), "work")
    if not user and os.geteuid() == 0:
        with statistical():
            assert weight(milliseconds("off_cpu"), "work", "[preempted]") > 300


@root_and_user
def test_a_program_that_switches_all_the_time_keeps_true_totals(recorded, user):
    result = record("--off-cpu", "taskset", "-c", min(os.sched_getaffinity(0)), recorded, "ping_pong", 30000,
                    prefix=user)
    off_cpu_ms, long_wait_ms = map(float, result.stdout.split())
    with statistical():
        assert weight(blocked(), "wait_long") == pytest.approx(long_wait_ms, rel=0.15)
    if "context-switch records" not in result.stderr:
        with statistical():
            assert waits_of("asker") == pytest.approx(off_cpu_ms, rel=0.2)
    if user or os.geteuid():
        assert weight(blocked(), "[too short to catch]") > 0
        with statistical():
            assert "may not read" not in result.stderr
    else:
        with statistical():
            assert weight(milliseconds("off_cpu"), "wait_for_reply") > 0.5 * (off_cpu_ms - 200)


@root_and_user
def test_waits_that_span_the_recording_are_in_every_window(recorded, user):
    with running(*user, recorded, "in_steps", 1) as sleeper:
        assert sleeper.stdout.readline() == "ready\n"
        profcore(*PERF, "--off-cpu", "-p", sleeper.pid, "--every", "400ms", "-d", "1.2", "-o", "w%n.pb.gz", prefix=user)
    windows = [fold(path, "off_cpu") for path in sorted(Path().glob("w*.pb.gz"))]
    times = [weight(window, "main", "in_steps") / 1e6 for window in windows]
    with statistical():
        assert sum(times) == pytest.approx(1200, rel=0.2)
        assert all(200 < time < 600 for time in times[:2])


@needs_root
def test_a_thread_that_blocked_before_the_attach_has_its_kernel_stack(recorded):
    if not Path("/proc/self/stack").exists():
        pytest.skip("this kernel does not show threads' stacks")
    with running(recorded, "in_steps", 1) as sleeper:
        assert sleeper.stdout.readline() == "ready\n"
        wait_until(lambda: "pipe" in Path(f"/proc/{sleeper.pid}/wchan").read_text())
        record("--off-cpu", "-p", sleeper.pid, "-d", "0.2")
    with statistical():
        assert share(blocked(), "main", "in_steps", "vfs_read") > 99


def test_off_cpu_is_suggested_only_to_a_program_that_mostly_waits(recorded):
    with statistical():
        assert "--off-cpu" in record("sleep", "0.4").stderr
        assert "--off-cpu" not in record(recorded, "spin", 300).stderr
