"""-p NAME and --children."""
import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import AS_USER, needs_root, profcore, start, statistical, wait_until
from summaries import table

SPIN = "while :; do :; done"


@pytest.fixture
def name(folder):
    """A name that no other process has, and that is longer than the kernel keeps."""
    return f"{folder.name[-8:]}-a-rather-long-name"


@contextlib.contextmanager
def family(name, script, prefix=()):
    """A shell of that name, which has printed a line. It ends with all its descendants."""
    if not Path(name).exists():
        shutil.copy("/bin/sh", name)
    with start(*prefix, f"./{name}", "-c", script, stdout=subprocess.PIPE, start_new_session=True) as shell:
        try:
            shell.stdout.readline()
            yield shell
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


def recorded_pids(*arguments, **options):
    result = profcore("--off-cpu", "-d", "200ms", "-o", "p.json", *arguments, **options)
    return {int(thread["pid"]) for thread in json.loads(Path("p.json").read_text())["threads"]}, result.stderr


def test_every_process_of_a_name(name):
    script = f"echo; {SPIN}"
    with family(name, script) as first, family(name, script) as second, family(name + "2", script) as other:
        assert recorded_pids("-p", name)[0] == {first.pid, second.pid}
        assert recorded_pids("-p", f"?{name[1:12]}*")[0] == {first.pid, second.pid, other.pid}
        assert recorded_pids("-p", f"{name}2,{first.pid}")[0] == {first.pid, other.pid}
        assert f"no process is named {name[:9]}" in profcore("-p", name[:9], status=125).stderr


@needs_root
def test_another_users_process_of_the_name_is_left_out(name):
    with family(name, f"echo; {SPIN}"), family(name, f"echo; {SPIN}", AS_USER) as own:
        pids, message = recorded_pids("-p", name, prefix=AS_USER)
    assert pids == {own.pid} and "another user" in message


def test_busy_children_are_missed_with_a_note_whose_remedy_works(name):
    with family(name, f"sh -c 'sh -c \"echo; {SPIN}\"; :'; :") as shell:
        message = profcore("-p", shell.pid, "-d", "1s").stderr
        with statistical():
            assert "1 busy child process was left out" in message and "add --children" in message
            assert "almost no CPU" not in message and "mostly waited" not in message
        pids, message = recorded_pids("-p", shell.pid, "--children")
    assert len(pids) == 3 and "left out" not in message


def test_idle_children_need_no_note(name):
    with family(name, "sleep 1000 & echo $!; wait") as shell:
        child = Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().strip()
        wait_until(lambda: "(sleep) S" in Path(f"/proc/{child}/stat").read_text())
        assert "--children" not in profcore("-p", shell.pid, "-d", "200ms").stderr


def test_a_shell_loop_is_summed_by_program(name):
    loop = "seq 30000 >numbers; echo; while :; do sed s/1/2/g numbers; awk '{s += $1 * $1}' numbers; done >/dev/null"
    with family(name, loop) as shell:
        summary = profcore("-p", shell.pid, "--children", "-d", "1s").stderr
    with statistical():
        assert {row[3] for row in table(summary, "program")[:2]} == {"sed", "awk"}
