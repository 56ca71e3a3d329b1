"""backend-perf: CPU time agrees with the kernel's clocks, and where it cannot, the true cause is given."""
# flake8: noqa: F811
import os
import re
import shutil

import pytest

from harness import AS_USER, SANITIZED, compile_c, needs_root, share, statistical, statistical_if_lost, weight
from perf_recording import (THREAD_TIMERS, finish, milliseconds, needs_ordinary_user, record,
                            recording, root_and_user, running, samples, timeline, wait_for_rounds)
from perf_recording import bpf, cpu_timers, perf_events, recorded  # noqa: F401

STORMS = {"forks": 1200, "spawns": 500, "threads": 2500, "execs": 600, "uring": 120, "switches": 100000}
BRIEF_MS = 0.1  # the least that each of their tasks works
UNSUPPORTED = 77


@pytest.fixture(scope="session")
def storms(session_folder):
    return compile_c("storms.c", session_folder / "storms")


def record_storm(storms, storm, *options, prefix):
    """Gives the ms of CPU time by getrusage, and the summary."""
    result = record(*options, storms, storm, STORMS[storm], prefix=prefix, status=None)
    if result.returncode == UNSUPPORTED:
        pytest.skip("io_uring is forbidden here")
    assert result.returncode == 0, result.stderr
    return int(result.stdout), result.stderr


def noted_percent(summary, words):
    found = re.search(rf"(\d+)% of the CPU time {words}", summary)
    return int(found[1]) if found else None


@pytest.mark.parametrize("storm", STORMS)
@root_and_user
def test_storms_add_up_and_the_notes_agree(storms, storm, user):
    used_ms, summary = record_storm(storms, storm, prefix=user)
    times = milliseconds("cpu")
    with statistical():
        assert sum(times.values()) == pytest.approx(used_ms, rel=0.05)
    brief = share(times, "[too brief to sample]")
    unsampled = share(times, "[not sampled]") + share(times, "[not sampled in ended children]")
    for words, shown in (("is in threads too brief", brief), ("was not sampled", unsampled)):
        noted = noted_percent(summary, words)
        with statistical():
            assert shown < 5 if noted is None else noted == pytest.approx(shown, abs=1)


@needs_ordinary_user
@pytest.mark.parametrize("storm, frame", [("forks", "[not sampled in ended children]"), ("uring", "[kernel]"),
                                          ("switches", "[kernel]")])
def test_the_kernels_clocks_alone_give_true_totals(storms, storm, frame):
    used_ms, _ = record_storm(storms, storm, prefix=AS_USER)
    with statistical():
        assert sum(milliseconds("cpu").values()) == pytest.approx(used_ms, rel=0.05)
        assert share(milliseconds("cpu"), frame) > 30


@pytest.mark.parametrize("storm", ["forks", "threads"])
def test_timers_for_cpus_sample_brief_tasks(storms, cpu_timers, storm):
    record(storms, storm, STORMS[storm])
    with statistical():
        assert weight(milliseconds("cpu"), "work_briefly") > 0.7 * BRIEF_MS * STORMS[storm]


@root_and_user
def test_a_child_from_before_an_attach_is_not_counted(storms, user):
    with running(*user, storms, "old_child", 1000) as target:
        assert target.stdout.readline() == "ready\n"
        with recording("-p", target.pid, prefix=user) as recorder:
            wait_for_rounds(recorder)
            print(file=target.stdin, flush=True)
            used_ms = int(target.stdout.readline())
            target.stdin.close()
            finish(recorder)
    with statistical():
        assert 0.8 * used_ms < sum(milliseconds("cpu").values()) < used_ms + 100


@root_and_user
def test_a_program_that_is_kept_off_its_cpu_is_not_said_to_wait(recorded, user):
    with statistical():
        assert "mostly waited" in record("sleep", 1, prefix=user).stderr
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    with running(*one_cpu, "sh", "-c", "while :; do :; done"):
        summary = record(*one_cpu, "nice", "-n", 6, recorded, "spin", 200, prefix=user).stderr
    with statistical():
        assert "mostly waited" not in summary


def test_other_programs_stay_out_of_the_profile(recorded, cpu_timers):
    with running("sh", "-c", "while :; do /bin/true; done"):
        result = record("-v", recorded, "spin", 100)
    assert "a timer for each CPU" in result.stderr
    assert {thread["processName"] for thread in timeline()["threads"]} == {"recorded"}


def test_no_short_program_loses_its_arguments(storms, cpu_timers):
    summary = record("--include-args", "--off-cpu", storms, "spawns", 200).stderr
    names = {thread["processName"] for thread in timeline()["threads"]}
    with statistical_if_lost(summary):
        assert {f"true child-{number}" for number in range(200)} <= names


@root_and_user
def test_arguments_that_came_too_late_are_counted(storms, user):
    summary = record(*THREAD_TIMERS, "--include-args", storms, "spawns", 200, prefix=user).stderr
    bare = sum(thread["processName"] == "true" for thread in timeline()["threads"])
    noted = re.search(r"(\d+) programs ended before their arguments", summary)
    with statistical_if_lost(summary):
        assert bare <= (int(noted[1]) if noted else 0)


@needs_root
@needs_ordinary_user
@pytest.mark.parametrize("launcher", [(), ("env",)], ids=["directly", "through-env"])
def test_a_setuid_program_is_named_as_the_cause(storms, launcher):
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("this file system ignores setuid")
    os.chmod(shutil.copy(storms, "mighty"), 0o4755)
    summary = record(*launcher, "./mighty", "threads", 500, prefix=AS_USER).stderr
    with statistical():  # a launcher's program is known only if profcore gets to look while it runs
        assert "sudo profcore" in summary and "almost no CPU" not in summary and "mostly waited" not in summary
        assert weight(milliseconds("cpu"), "[not sampled]") > 40


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs descriptors of its own")
@root_and_user
def test_too_few_descriptors_are_never_blamed_on_the_program(recorded, user):
    for limit in range(16, 64 + 8 * os.cpu_count(), os.cpu_count() + 1):
        result = record(recorded, "spin", 30, prefix=["prlimit", f"--nofile={limit}", *user], status=None)
        if "ulimit -n" not in result.stderr:
            break
        assert result.returncode == 125 or "instead of backend-perf" in result.stderr
        assert "no unwind tables" not in result.stderr
    assert "perf events (cpu-clock)" in result.stderr
    with statistical():
        assert share(samples(), "main") > 50
