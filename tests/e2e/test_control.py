"""Exit statuses, signals, durations, pauses and windows."""
import gzip
import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (AS_USER, PROFCORE, compile_c, fold, needs_root, profcore, run, start, statistical, wait_until,
                     weight)

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@pytest.fixture(scope="module")
def steps(session_folder):
    return compile_c("faults/steps.c", session_folder / "steps")


def step(recorder, *names):
    for name in names:
        recorder.stdin.write(name + "\n")
        recorder.stdin.flush()
        assert recorder.stdout.readline() == "ready\n"


def cpu_ms(path, name):
    return weight(fold(path, "cpu"), name) / 1e6


@pytest.mark.parametrize("ending, status", [("exit 3", 3), ("kill -ABRT $$", 134), ("kill -INT $$", 130)])
def test_a_failing_program_keeps_its_profile_and_status(steps, ending, status):
    profcore("-o", "p.pb", "sh", "-c", f"ulimit -c 0; echo a | {steps}; {ending}", status=status)
    with statistical():
        assert cpu_ms("p.pb", "step_a") == pytest.approx(100, rel=0.3)


def test_programs_that_cannot_run():
    Path("plain").write_text("")
    Path("orphan").write_text("#!/no/such/shell\n")
    Path("junk").write_bytes(b"\0junk")
    for name in ("orphan", "junk"):
        Path(name).chmod(0o755)
    for command, status, word in [("no-such-program", 127, "not found"), ("./plain", 126, "executable"),
                                  ("./orphan", 127, "interpreter"), ("./junk", 126, "format"), ("junk", 127, "./junk")]:
        assert word in profcore(command, status=status).stderr
    assert not Path("profile.json.gz").exists()


def test_the_program_inherits_nothing_of_ours():
    script = "ulimit -n; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    limited = ["sh", "-c", "ulimit -Sn 200; trap '' HUP; exec \"$@\"", "sh"]
    assert profcore("sh", "-c", script, prefix=limited).stdout == run(*limited, "sh", "-c", script).stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_program_and_the_files_are_written(steps, number):
    with start(PROFCORE, "-o", "p.pb", steps, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL), **PIPES) as p:
        p.stdout.readline()
        step(p, "a")
        p.send_signal(number)
        assert p.wait() == 128 + number
    with statistical():
        assert cpu_ms("p.pb", "step_a") == pytest.approx(100, rel=0.3)


def test_ctrl_c_on_a_terminal(steps):
    pid, terminal = pty.fork()
    if not pid:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(PROFCORE, [PROFCORE, "-s", steps])
    shown = b""
    for keys, awaited in ((b"a\n", b"ready\r\nready"), (b"\x03", b"wrote profile.json.gz")):
        os.write(terminal, keys)
        while awaited not in shown.replace(b"a\r\n", b""):
            shown += os.read(terminal, 4096)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    os.close(terminal)
    assert b"burn" in shown and weight(fold("profile.json.gz"), "step_a") > 0


def test_duration_writes_at_once_and_then_waits(steps):
    with start(PROFCORE, "-d", "100ms", "-o", "p.pb", steps, **PIPES) as recorder:
        wait_until(Path("p.pb").exists)
        recorder.stdout.readline()
        step(recorder, "b")
        recorder.stdin.close()
        assert recorder.wait() == 0
    assert cpu_ms("p.pb", "step_b") == 0


def test_kill_ends_the_program():
    profcore("-d", "50ms", "--kill", "sleep", "1000", status=143)


def test_delay_leaves_out_the_start(steps):
    assert "0 samples" in profcore("--delay", "1h", "-o", "p.pb", steps, input="a\n").stderr


def signal_and_wait(recorder, number, word):
    recorder.send_signal(number)
    while word not in recorder.stderr.readline():
        assert recorder.poll() is None


@pytest.mark.parametrize("backend", ["perf", "ptrace", "timer"])
def test_pausing_from_outside(steps, backend):
    with start(PROFCORE, "--backend", backend, "--paused", "-o", "p.pb", steps, **PIPES) as recorder:
        recorder.stdout.readline()
        step(recorder, "b")
        signal_and_wait(recorder, signal.SIGUSR2, "resumed")
        step(recorder, "a")
        signal_and_wait(recorder, signal.SIGUSR1, "paused")
        step(recorder, "b")
        recorder.stdin.close()
        assert recorder.wait() == 0
    with statistical():
        assert cpu_ms("p.pb", "step_b") == 0 and cpu_ms("p.pb", "step_a") == pytest.approx(100, rel=0.3)


def test_iterations(steps):
    command = ("--iteration-count", "3", "-o", "p.pb", "sh", "-c", f"echo a | {steps}; exit 4")
    assert "--ignore-exit-code" in profcore(*command, status=4).stderr
    with statistical():
        assert cpu_ms("p.pb", "step_a") == pytest.approx(100, rel=0.3)
    profcore("--ignore-exit-code", *command, status=4)
    with statistical():
        assert cpu_ms("p.pb", "step_a") == pytest.approx(300, rel=0.3)


def test_windows_add_up_and_leave_no_gap(workloads):
    profcore("--every", "300ms", "-o", "w.json.gz", "-o", "t-%t.pb", "-o", "whole.profcore", workloads / "split")
    profcore("import", "whole.profcore", "-o", "whole.pb")
    parts = list(Path().glob("t-*.pb"))
    assert all(re.fullmatch(r"t-\d{8}T\d{6}\.\d{3}Z\.pb", path.name) for path in parts)
    for name in ("outer", "thirty", "ten"):
        assert sum(weight(fold(path), name) for path in parts) == weight(fold("whole.pb"), name)
    with statistical():
        assert len(parts) >= 5 and all(weight(fold("whole.pb"), name) > 100 for name in ("outer", "thirty", "ten"))
    metas = [json.load(gzip.open(f"w-{number + 1}.json.gz"))["meta"] for number in range(len(parts))]
    for before, after in zip(metas, metas[1:]):
        with statistical():
            assert before["startTime"] + before["profilingEndTime"] == pytest.approx(after["startTime"], abs=1.5)


@pytest.mark.parametrize("limit, count", [(("--keep", "2"), 2), (("--keep-size", "1"), 1)])
def test_retention_touches_only_its_own_files(limit, count):
    def numbers():
        return [int(found[1]) for name in os.listdir() if (found := re.fullmatch(r"w-(\d+)\.pb", name))]

    others = ["w-notes.pb", "w-1.pb.bak", "x-1.pb"]
    for name in [*others, "w-900.pb"]:
        Path(name).write_text("old")
    with start(PROFCORE, "--every", "50ms", *limit, "-o", "w-%n.pb", "cat", **PIPES) as recorder:
        wait_until(lambda: any(number > 903 for number in numbers()))
        said = recorder.communicate()[1]
    assert recorder.returncode == 0, said
    assert len(numbers()) == count and min(numbers()) > 903
    assert all(Path(name).exists() for name in others)


@pytest.mark.parametrize("flags, cause", [(["--delay", "1h"], "before its --delay"), (["--paused"], "was paused")])
def test_an_empty_profile_names_its_true_cause(flags, cause):
    assert cause in profcore(*flags, "true").stderr


def test_no_window_opens_after_the_duration():
    # The program holds profcore up until the duration is long over.
    profcore("--backend", "perf", "-d", "200ms", "--every", "100ms", "-o", "w.txt", "sh", "-c",
             "kill -STOP $PPID; sleep 0.6; kill -CONT $PPID")
    assert {path.name for path in Path().glob("w-*")} <= {"w-1.txt", "w-2.txt"}


def test_kill_does_not_wait_for_the_viewer():
    with start("sh", "-c", 'trap "" TERM; exec "$@"', "sh", PROFCORE, "-d", "50ms", "--kill", "--serve", "-n",
               "-P", "0", "sleep", "1000") as recorder:
        while "from-url" not in recorder.stderr.readline():
            assert recorder.poll() is None
        recorder.terminate()
        assert recorder.wait() == 137


@needs_root
def test_another_users_file_in_a_shared_folder_is_refused_before_the_run(folder):
    folder.chmod(0o1777)
    Path("p.txt").write_text("theirs")
    assert "another user" in profcore("-o", "p.txt", "touch", "ran", prefix=AS_USER, status=125).stderr
    assert not Path("ran").exists()


def test_a_fifo_without_a_reader_can_be_interrupted():
    os.mkfifo("p.txt")
    with start(PROFCORE, "-o", "p.txt", "-o", "p.pb", "true") as recorder:
        recorder.stderr.readline()
        wait_until(lambda: recorder.terminate() or recorder.poll() is not None)
        assert recorder.returncode == 125 and "p.txt" in recorder.stderr.read()
    fold("p.pb")


@pytest.mark.parametrize("backend", ["perf", "ptrace"])
def test_children_that_outlive_the_program_are_pointed_out(backend):
    os.mkfifo("ready")
    with start(PROFCORE, "--backend", backend, "sh", "-c", "exec 3<&0; (echo >ready; read a <&3) 2>&- & read a <ready",
               **PIPES) as recorder:
        assert "ran on" in recorder.stderr.read()
    assert "ran on" not in profcore("--backend", backend, "sh", "-c", "sleep 0 | cat & wait").stderr


def test_nothing_after_the_duration_is_kept(steps):
    script = f"kill -STOP $PPID; sleep 0.3; echo a | {steps}; kill -CONT $PPID"
    profcore("--backend", "perf", "--off-cpu", "-d", "250ms", "-o", "p.pb", "sh", "-c", script)
    assert cpu_ms("p.pb", "step_a") == 0
    assert sum(fold("p.pb", "off_cpu").values()) <= 2 * 260e6  # the shell and sleep
