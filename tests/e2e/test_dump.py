"""--dump."""
import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import AS_USER, IS_ROOT, compile_c, needs_root, profcore, start, statistical, tool, wait_until
from made_profiles import assert_harmless


@pytest.fixture(scope="module")
def program(session_folder):
    return compile_c("stuck.c", session_folder / "stuck")


def states(pid):
    return [stat.read_text().rsplit(")", 1)[1].split()[0] for stat in Path(f"/proc/{pid}/task").glob("*/stat")]


@contextlib.contextmanager
def blocked(*command, running_count=0):
    with start(*command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: sum(state != "S" for state in states(process.pid)) == running_count)
        yield process


def groups(dump):
    """Each group's heading, with the first word of each line below it."""
    return {lines[0]: [line.split()[0] for line in lines[1:]] for lines in map(str.splitlines, dump.split("\n\n"))}


def group(dump, words):
    [frames] = [frames for heading, frames in groups(dump).items() if words in heading]
    return frames


@pytest.mark.parametrize("prefix", [[], AS_USER], ids=["as is", "as a user"])
def test_a_deadlock_is_pointed_out(program, prefix):
    with blocked(*prefix, program, "deadlock") as process:
        result = profcore("--dump", "-p", process.pid, prefix=prefix)
    assert re.search(r"\nDeadlock:\n  transfer \((\d+)\) waits for mutex 0x\w+, held by audit \((\d+)\)\n"
                     r"  audit \(\2\) waits for mutex 0x\w+, held by transfer \(\1\)\n$", result.stdout)
    assert re.search(r"pthread_mutex_lock .*\n    take_both  stuck.c:\d+ .*\n    audit ", result.stdout)
    assert "1 thread, sleeping (lock): audit (" in result.stdout
    assert ("(kernel)" in result.stdout) == (IS_ROOT and not prefix)
    assert set(os.listdir()) <= {".cache"} and "samples" not in result.stderr


@needs_root
def test_a_deadlock_in_a_container(program):
    with blocked(tool("unshare"), "--pid", "--fork", "--kill-child", program, "deadlock") as outer:
        inner = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        wait_until(lambda: set(states(inner)) == {"S"})
        assert "\nDeadlock:\n" in profcore("--dump", "-p", outer.pid, "--children").stdout


@pytest.mark.parametrize("mode, words, is_deadlock", [
    ("held", "held by stuck (", False),
    ("join", "waits for taker (", True),
    ("timed", "held by stuck (", False),
    ("abandoned", "it has ended", False),
])
def test_who_waits_for_whom(program, mode, words, is_deadlock):
    with blocked(program, mode) as process:
        dump = profcore("--dump", "-p", process.pid).stdout
    assert words in dump and ("Deadlock" in dump) == is_deadlock


def test_calls_are_not_cut_short(program):
    with blocked(program, "calls", running_count=1) as process:
        dumps = [profcore("--dump", "-p", process.pid).stdout for _ in range(2)]
        wait_until(lambda: sorted(states(process.pid)) == ["R", "S", "S", "S"] or process.poll())
        assert process.poll() is None
    for dump in dumps:
        assert_harmless(dump)
        assert "await_event" in group(dump, "sleeping (poll): poller") and "fill_pipe" in group(dump, "(I/O): writer")
        with statistical():
            assert group(dump, r"running: \x1b[2Jspinner")[0] == "spin"


def test_a_stopped_process_stays_stopped(program):
    with blocked(program, "deadlock") as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: set(states(process.pid)) == {"T"})
        assert "audit" in group(profcore("--dump", "-p", process.pid).stdout, "stopped (lock): audit")
        wait_until(lambda: set(states(process.pid)) == {"T"})


def test_equal_stacks_are_grouped(workloads):
    with start(workloads / "contended", 1000) as process:
        wait_until(lambda: len(found := states(process.pid)) == 35 and found.count("S") == 35)
        dump = profcore("--dump", "-p", process.pid).stdout
    assert "idle_worker" in group(dump, "32 threads, sleeping (condition): contended (")
    assert sum(map(int, re.findall(r"(?m)^(\d+) thread", dump))) == 35 and "Deadlock" not in dump


def test_script_frames():
    Path("app.py").write_text("import time\ndef nap():\n    print(flush=True)\n    time.sleep(1000)\nnap()\n")
    with blocked("/usr/bin/python3", "app.py") as process:
        assert "nap  app.py:4  (Python)" in profcore("--dump", "-p", process.pid).stdout


def test_goroutines_are_grouped_like_threads(program):
    Path("plugins").mkdir()
    compile_c("plugins/goroutines.c", "plugins/source-made-up.so", "-shared", "-fPIC")
    with blocked(program, "held") as process:
        found = groups(profcore("--plugin-dir", "plugins", "--dump", "-p", process.pid).stdout)
    assert found["2 goroutines, sync.Mutex.Lock: 1, 2"] == ["main.handle"]
    assert found["1 goroutine, IO wait: 3"] == ["main.reply"]


def test_it_needs_a_running_process_and_can_be_turned_off():
    assert "add -p" in profcore("--dump", "true", status=125).stderr
    assert "no such process" in profcore("--dump", "-p", 2**31 - 2, status=125).stderr
    assert "wrote profile.json.gz" in profcore("--dump", "--no-dump", "--no-top", "true").stderr
