"""--backend timer, as an ordinary user."""
import re
import shutil
import sys

import pytest

from harness import AS_USER, PROGRAMS, fold, profcore, run, share, start, statistical, tool, weight
from preloading import await_ready, both_libraries, built, converse, go_on
from readers import read_pprof

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the timer backend is for Linux")
MS = 10 ** 6


@pytest.fixture
def timed(session_folder):
    return built(session_folder, "timed.c")


def record(*arguments, **options):
    """Returns CPU time by stack, and the finished run."""
    result = profcore("--backend", "timer", "-o", "cpu.pb.gz", *arguments, prefix=AS_USER, **options)
    return fold("cpu.pb.gz", "cpu"), result


def test_deep_stacks_are_whole(workloads):
    stacks, _ = record("--duration", "0.5", "--kill", workloads / "deep", status=None)
    deep = [stack for stack in stacks if "bottom_left" in stack or "bottom_right" in stack]
    with statistical():
        assert deep
    assert all(stack[0] == "_start" and stack.count("descend") == 401 for stack in deep)
    assert not weight(stacks, "via_left", "bottom_right") and not weight(stacks, "via_right", "bottom_left")


def test_libraries_at_one_address_keep_their_own_names(workloads):
    stacks, _ = record(workloads / "reload", workloads / "alpha.so", workloads / "beta.so")
    assert not weight(stacks, "[truncated]")
    with statistical():
        assert share(stacks, "main", "work_alpha") > 15 and share(stacks, "main", "work_beta") > 15


@pytest.mark.parametrize("storm", ["forks", "spawns", "threads", "execs"])
def test_totals_are_true_in_a_storm(timed, storm):
    stacks, result = record(timed, storm)
    with statistical():
        assert sum(stacks.values()) / MS == pytest.approx(int(result.stdout), rel=0.05)
        assert share(stacks, "work") > 5


def test_the_time_of_io_urings_workers_is_in_the_total(session_folder):
    storms = built(session_folder, PROGRAMS / "ptrace/storms.c")
    if run(*AS_USER, storms, "ring", status=None).returncode == 77:
        pytest.skip("io_uring is not allowed here")
    stacks, result = record(storms, "ring")
    with statistical():
        assert sum(stacks.values()) / MS == pytest.approx(float(result.stdout), rel=0.05)
        assert share(stacks, "[not sampled]") > 80 and "threads that the kernel starts" in result.stderr


@both_libraries
def test_the_programs_signals_stay_its_own(session_folder, libc):
    stacks, _ = record(built(session_folder, "timed.c", libc), "signals")
    assert "blocker" in {label for sample in read_pprof("cpu.pb.gz").samples for label in sample.labels.values()}
    assert not any("run_thread" in stack and "work" in stack for stack in stacks)
    with statistical():
        for name in "with_own_sigprof", "in_c11_thread", "with_signals_blocked", "after_cancel_and_setuid":
            assert weight(stacks, name) / MS == pytest.approx(100, abs=40), name


def test_a_handler_that_has_not_begun_gets_no_time(timed):
    stacks, _ = record(timed, "profiling_itself")
    with statistical():
        assert share(stacks, "count_signal") < 10 and share(stacks, "main", "work") > 80


def test_a_tiny_signal_stack_ends_sampling_and_not_the_program(timed):
    stacks, result = record(timed, "tiny_signal_stack")
    with statistical():
        assert sum(stacks.values()) / MS == pytest.approx(int(result.stdout), rel=0.05)


def test_no_call_comes_back_short_or_early(timed):
    assert any("read" in stack[-1] for stack in record(timed, "calls")[0])


def test_a_walk_goes_on_from_a_signal_stack(timed):
    stacks, _ = record(timed, "signal_stack")
    assert weight(stacks, "handler") == weight(stacks, "_start", "signal_stack", "handler") > 0


def test_a_seccomp_filter_ends_sampling_and_not_the_program(timed):
    stacks, result = record(timed, "confined")
    with statistical():
        assert weight(stacks, "[not sampled]") >= 95 * MS and "seccomp" in result.stderr


@pytest.mark.parametrize("script", ["./static-one steady; true", "exec ./static-one steady",
                                    "env -i ./plain-one steady; true"])
def test_a_program_that_is_not_followed_is_named_with_its_time(session_folder, timed, script):
    shutil.copy(built(session_folder, "timed.c", "glibc", "-static"), "static-one")
    shutil.copy(timed, "plain-one")
    stacks, result = record("sh", "-c", script)
    with statistical():
        assert re.search(r"could not follow (static|plain)-one \(\d+ ms on CPU\)", result.stderr)
        assert sum(stacks.values()) / MS == pytest.approx(int(result.stdout), rel=0.05)


def test_a_low_rate_keeps_the_total(timed):
    stacks, result = record("--rate", "50", timed, "steady")
    with statistical():
        assert read_pprof("cpu.pb.gz").total("samples") == pytest.approx(15, abs=3)
        assert sum(stacks.values()) / MS == pytest.approx(int(result.stdout), rel=0.05)


def test_iterations_add_up(timed):
    stacks, result = record("--iteration-count", "2", timed, "signal_stack")
    with statistical():
        assert sum(stacks.values()) / MS == pytest.approx(sum(map(int, result.stdout.split())), rel=0.05)


def test_the_program_outlives_a_killed_profcore(timed):
    with converse("--backend", "timer", "-o", "cpu.pb.gz", timed, "waiting") as process:
        await_ready(process)
        process.kill()
        go_on(process)
        assert int(process.stdout.read()) >= 100


def test_it_is_the_fallback_where_it_can_be(session_folder, timed):
    def fallback(*arguments):
        result = profcore("-o", "cpu.pb.gz", *arguments, "brief", prefix=[*AS_USER, without_perf])
        return re.findall(r"using backend-(\w+) instead", result.stderr)

    without_perf = built(session_folder, PROGRAMS / "ptrace/without_perf.c")
    assert fallback(timed) == ["timer"]
    assert fallback("--off-cpu", timed) == fallback(built(session_folder, "timed.c", "glibc", "-static")) == ["ptrace"]


@pytest.mark.parametrize("command, name", [
    (["/usr/bin/python3", "-c", "def hot():\n for i in range(8000000): pass\nhot()"], "py::hot"),
    (["node", "-e", "(function hot() { let s = 0; for (let i = 0; i < 2e8; i++) s += i % 7 })()"], "hot"),
])
def test_the_fallback_keeps_script_frames(session_folder, command, name):
    result = profcore("-o", "cpu.pb.gz", tool(command[0]), *command[1:],
                      prefix=[*AS_USER, built(session_folder, PROGRAMS / "ptrace/without_perf.c")])
    stacks = fold("cpu.pb.gz", "cpu")
    assert "using backend-timer" in result.stderr
    with statistical():
        assert sum(time for stack, time in stacks.items() if any(frame.endswith(name) for frame in stack)) > \
            sum(stacks.values()) / 2


def test_what_it_cannot_sample_is_declined(session_folder, timed):
    def refusal(*arguments):
        return record_nothing("--backend", "timer", *arguments).stderr

    def record_nothing(*arguments):
        return profcore("-o", "cpu.pb.gz", *arguments, status=125)

    assert "statically linked" in refusal(built(session_folder, "timed.c", "glibc", "-static"))
    assert "a Go program" in refusal(tool("go"), "version")
    assert "--off-cpu" in refusal("--off-cpu", timed)
    with start("sleep", "100") as sleeper:
        assert "only programs that profcore starts" in refusal("-p", sleeper.pid)
    assert "setuid" in profcore("--backend", "timer", tool("su"), prefix=AS_USER, status=125).stderr
