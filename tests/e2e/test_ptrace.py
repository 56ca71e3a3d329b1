"""backend-ptrace: the right answers where perf events are forbidden, and a program that notices nothing."""
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (AS_USER, PROFCORE, compile_c, fold, needs_root, profcore, run, share, start, statistical,
                     wait_until, weight)

PTRACE = ("--backend", "ptrace")


@pytest.fixture(scope="module")
def programs(session_folder):
    return {name: compile_c(f"ptrace/{name}.c", session_folder / name)
            for name in ("without_perf", "calls", "family", "serve", "transfers", "timeouts", "storms")}


def record_without_perf(programs, *command):
    profcore(*PTRACE, "-o", "p.pb.gz", *command, prefix=[*AS_USER, programs["without_perf"]])
    return fold("p.pb.gz", "cpu")


def test_split(programs, workloads):
    stacks = record_without_perf(programs, workloads / "split")
    shares = [share(stacks, "main", *names) for names in (("outer", "inlined_sixty"), ("thirty",), ("ten",))]
    with statistical():
        assert shares == pytest.approx([60, 30, 10], abs=2)
        assert sum(stacks.values()) == pytest.approx(1545e6, rel=0.05)


def test_libraries_at_one_address_keep_their_samples(programs, workloads):
    stacks = record_without_perf(programs, workloads / "reload", workloads / "alpha.so", workloads / "beta.so")
    with statistical():
        assert [share(stacks, "main", name) for name in ("work_alpha", "work_beta")] == pytest.approx([75, 25], abs=3)


def test_deep_stacks_are_whole(programs, workloads):
    stacks = record_without_perf(programs, workloads / "deep")
    for side, other in (("left", "right"), ("right", "left")):
        with statistical():
            assert share(stacks, "main", f"via_{side}", f"bottom_{side}") == pytest.approx(50, abs=4)
        assert weight(stacks, f"via_{side}", f"bottom_{other}") == 0
    assert {stack.count("descend") for stack in stacks if "bottom_left" in stack} == {401}


def test_awkward_frames_reach_main(programs, workloads):
    stacks = record_without_perf(programs, workloads / "awkward")
    for part in ("in_handler", "in_vdso", "in_callback", "in_alloca"):
        with statistical():
            assert share(stacks, "main", part) == pytest.approx(25, abs=3)


def test_waits(workloads):
    profcore(*PTRACE, "--off-cpu", "-o", "p.pb.gz", workloads / "blocked", prefix=AS_USER)
    stacks = fold("p.pb.gz", "off_cpu")
    # A loaded machine makes every wait longer, so only the lower bounds are the profiler's to keep.
    for name, least_ms in (("wait_timer", 300), ("wait_lock", 200), ("wait_pipe", 100)):
        with statistical():
            assert weight(stacks, "worker", name) >= least_ms * 0.7e6, name
    with statistical():
        assert weight(fold("p.pb.gz", "cpu"), "compute") == pytest.approx(400e6, rel=0.15)


@pytest.mark.parametrize("mode", ["epoll", "send", "zeros", "stream", "messages", "alarm"])
def test_system_calls_are_not_disturbed(programs, mode):
    result = profcore(*PTRACE, "-r", "5000", "-o", "p.pb.gz", programs["calls"], mode)
    made, disturbed = map(int, result.stdout.split())
    assert made > 10 and disturbed == 0
    with statistical():
        assert sum(fold("p.pb.gz").values()) > 50


def run_alone(*command):
    result = run(*command, status=None)
    if result.returncode == 77:
        pytest.skip("io_uring is not allowed here")
    return result.stdout


@pytest.mark.parametrize("arguments", [[], ["ring"]])
def test_no_call_comes_back_short(programs, arguments):
    assert run_alone(programs["transfers"], *arguments) == ""
    assert profcore(*PTRACE, "-r", "5000", "-o", "p.pb", programs["transfers"], *arguments).stdout == ""


@pytest.mark.parametrize("kind", ["epoll", "signal", "ring", "socket"])
def test_ignored_signals_change_no_timeout(programs, kind):
    ending = run_alone(programs["timeouts"], kind).split()[0]
    traced_ending, took_ms = profcore(*PTRACE, "-o", "p.pb", programs["timeouts"], kind, prefix=AS_USER).stdout.split()
    assert traced_ending == ending and int(took_ms) >= 199
    with statistical():
        assert int(took_ms) < 280  # beginning again even once makes it 300


@pytest.mark.parametrize("kind", ["forks", "spawns", "threads", "execs", "thread_execs", "ring"])
def test_totals_agree_with_getrusage(programs, kind):
    if kind == "ring":
        run_alone(programs["transfers"], kind)
    used_ms = float(profcore(*PTRACE, "-o", "p.pb", programs["storms"], kind, prefix=AS_USER).stdout)
    stacks = fold("p.pb", "cpu")
    with statistical():
        assert sum(stacks.values()) / 1e6 == pytest.approx(used_ms, rel=0.05)
        assert kind != "ring" or share(stacks, "[kernel worker]") > 80


def process_names(path):
    return {thread["processName"] for thread in json.loads(Path(path).read_text())["threads"]}


def test_titles_and_the_arguments_of_short_processes():
    profcore(*PTRACE, "-o", "p.json", "perl", "-e", "$0 = 'server: worker one'")
    assert "server: worker one" in process_names("p.json")
    profcore(*PTRACE, "--include-args", "-o", "p.json", "sh", "-c", "for i in 1 2 3 4 5; do /bin/true $i; done")
    assert {f"true {number}" for number in range(1, 6)} <= process_names("p.json")


def test_threads_children_and_exec(programs):
    profcore(*PTRACE, "-o", "p.pb.gz", "-o", "p.json", programs["family"])
    stacks = fold("p.pb.gz", "cpu")
    with statistical():
        assert [weight(stacks, name) / 1e6 for name in ("in_fork", "in_exec", "in_thread")] == \
            pytest.approx([100, 100, 200], rel=0.2)
    assert {"first) one", "second"} <= {thread["name"] for thread in json.loads(Path("p.json").read_text())["threads"]}


@pytest.mark.parametrize("script, status", [("exit 3", 3), ("kill -ABRT $$", 134), ("kill -KILL $$", 137),
                                            ("trap 'exit 9' USR1; kill -USR1 $$; exit 1", 9)])
def test_exit_status_and_signals(script, status):
    profcore(*PTRACE, "-o", "p.pb.gz", "sh", "-c", f"ulimit -c 0; {script}", status=status)
    fold("p.pb.gz")


def status_field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(name + ":"))


def answers(target):
    target.stdin.write("x")
    target.stdin.flush()
    return target.stdout.read(1) == "x"


@pytest.fixture
def target(programs):
    with start(programs["serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert answers(process)
        yield process


@needs_root
def test_attach_leaves_the_target_as_it_was(target):
    profcore(*PTRACE, "-p", target.pid, "-d", "0.5", "-o", "p.pb.gz")
    with statistical():
        assert share(fold("p.pb.gz"), "spin") > 95
    assert status_field(target.pid, "TracerPid") == "0" and answers(target)


@needs_root
def test_job_control_and_a_killed_profcore(target):
    with start(PROFCORE, *PTRACE, "-p", target.pid, "-o", "p.pb.gz") as recorder:
        assert "recording" in recorder.stderr.readline()
        target.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
        target.send_signal(signal.SIGCONT)
        assert answers(target)
        recorder.kill()
    wait_until(lambda: status_field(target.pid, "TracerPid") == "0")
    assert answers(target)
    target.stdin.close()
    assert target.wait() == 7


def test_refusals_name_their_cause():
    assert "no such process" in profcore(*PTRACE, "-p", 2**31 - 2, status=125).stderr
    assert "another user" in profcore(*PTRACE, "-p", 1, prefix=AS_USER, status=125).stderr
    assert "whole machine" in profcore(*PTRACE, "-a", status=125).stderr


@needs_root
def test_a_program_that_loses_its_setuid_is_pointed_out():
    Path(shutil.copy(shutil.which("true"), "mighty")).chmod(0o4755)
    assert "mighty ran without its setuid" in profcore(*PTRACE, "./mighty", prefix=AS_USER).stderr
    assert "setuid" not in profcore(*PTRACE, "true", prefix=AS_USER).stderr
