"""The program behaves as it does alone, and nothing of the user's is lost."""
import os
import pty
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (PROFCORE, SANITIZED, compile_c, fold, needs_root, profcore, run, start, statistical, tool,
                     wait_until, weight)

each_backend = pytest.mark.parametrize("backend", ["perf", "ptrace", "timer"])


@pytest.fixture(scope="module")
def steps(session_folder):
    return compile_c("faults/steps.c", session_folder / "steps")


@pytest.fixture(scope="module")
def signalled(session_folder):
    return compile_c("faults/signalled.c", session_folder / "signalled")


def in_own_mounts(script="true"):
    return [tool("unshare"), "-m", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def write_padded(program, path, size):
    shutil.copy(program, path)
    os.truncate(path, size)


def check_not_in_the_way(result, complaint):
    """A profcore that is held up for as long as the program runs either misses its file, or is still copying it."""
    assert result.returncode == 0 or complaint in result.stderr, result.stderr
    with statistical():
        assert result.returncode == 0, result.stderr
        assert weight(fold("p.pb"), "main", "step_a") > 0


@needs_root
@each_backend
@pytest.mark.parametrize("mount", ["-t tmpfs none", "--bind source"])
def test_a_mount_unmounts_and_its_names_survive(steps, backend, mount):
    for name in ("disk", "source"):
        os.mkdir(name)
    write_padded(steps, "large", 12 << 20)
    script = f"mount {mount} disk; cp large disk; echo aaa | fold -w1 | disk/large; umount disk; rm -f large source/*"
    result = profcore("--backend", backend, "-o", "p.pb", "sh", "-ec", script, prefix=in_own_mounts(), status=None)
    check_not_in_the_way(result, "target is busy")


@needs_root
@each_backend
def test_deleted_programs_free_a_small_disk(steps, backend):
    os.mkdir("disk")
    write_padded(steps, "large", 12 << 20)
    script = "for i in 1 2 3 4; do cp --sparse=never ../large $i; echo a | ./$i; rm $i; done"
    result = profcore("--backend", backend, "-o", "../p.pb", "sh", "-ec", script, status=None,
                      prefix=in_own_mounts("mount -t tmpfs -o size=32m none disk; cd disk"))
    check_not_in_the_way(result, "No space left")


@each_backend
def test_a_deleted_program_is_let_go_and_its_names_survive(steps, backend):
    write_padded(steps, "large", 12 << 20)
    with start(PROFCORE, "--backend", backend, "-o", "p.pb", "sh", "-c",
               "printf 'a\\na\\na\\n' | ./large >/dev/null; rm large; echo done; read line; true",
               stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        wait_until(lambda: "/large" not in Path(f"/proc/{recorder.pid}/maps").read_text())
        recorder.stdin.close()
        assert recorder.wait() == 0
    with statistical():
        assert weight(fold("p.pb"), "main", "step_a") > 0


@needs_root
def test_a_binary_that_is_overwritten_in_another_root_gives_no_wrong_name(steps, workloads):
    os.mkdir("disk")
    write_padded(steps, "large", 65 << 20)  # too large to be copied at once
    script = f"mount -t tmpfs none disk; cp large disk/p; rm large; " \
             f"printf 'a\\na\\n' | disk/p; cat {workloads}/split 1<>disk/p"
    profcore("--set", "profcore.early_symbols=no", "-o", "p.pb", tool("unshare"), "-m", "sh", "-ec", script)
    names = {name for stack in fold("p.pb") for name in stack}
    assert not names & {"outer", "thirty", "ten"} and ("step_a" in names or any("p+0x" in name for name in names))


@each_backend
@pytest.mark.parametrize("send, group", [(os.killpg, "same"), (os.kill, "same"), (os.killpg, "own")])
def test_a_signal_arrives_once(signalled, backend, send, group):
    with start(PROFCORE, "--backend", backend, "-o", "p.pb", signalled, group, stdin=subprocess.PIPE,
               stdout=subprocess.PIPE, start_new_session=True) as recorder:
        recorder.stdout.readline()
        send(recorder.pid, signal.SIGTERM)
        assert recorder.stdout.readline() == "signal\n"
        # This one is passed on after any second SIGTERM would have been.
        wait_until(lambda: select.select([recorder.stdout], [], [], 0.2)[0] or recorder.send_signal(signal.SIGQUIT))
        assert recorder.stdout.read() == "quit\n"


class Shell:
    """An interactive shell on a terminal of its own."""

    def __init__(self):
        self.pid, self.terminal = pty.fork()
        if not self.pid:
            for number in (signal.SIGTSTP, signal.SIGINT):
                signal.signal(number, signal.SIG_DFL)
            os.execvpe("bash", ["bash", "--norc", "-i"], {**os.environ, "PS1": "prompt:", "HISTFILE": ""})
        self.type("", "prompt:")

    def type(self, keys, awaited):
        os.write(self.terminal, keys.encode())
        shown = b""
        while awaited.encode() not in shown:
            assert select.select([self.terminal], [], [], 60)[0], shown
            shown += os.read(self.terminal, 4096)
        return shown.decode()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        os.close(self.terminal)
        os.waitpid(self.pid, 0)


@each_backend
@pytest.mark.parametrize("suspend, keys", [("kill -TSTP $$", ""), ("kill -STOP $$", ""), ("kill -TSTP 0", ""),
                                           ("read line", "\x1a")])
def test_a_suspended_program_gives_the_terminal_back(backend, suspend, keys):
    Path("script").write_text(f"echo $$ >pid; echo before; {suspend}; echo after\n")
    with Shell() as shell:
        shell.type(f"{PROFCORE} --backend {backend} -s -o p.pb sh script\n", "before" if keys else "Stopped")
        if keys:
            shell.type(keys, "Stopped")
            # The shell knows only of profcore, and a script that has yet to stop would read what is typed next.
            wait_until(lambda: ") t " in Path(f"/proc/{int(Path('pid').read_text())}/stat").read_text().lower())
        assert "after" in shell.type("fg\n\n", "wrote p.pb")


def test_a_suspension_that_profcore_hears_of_twice_stops_it_once():
    """The program goes first on the one CPU, so its stop is reported before profcore takes its own signal."""
    if run("chrt", "--fifo", 1, "true", status=None).returncode:
        pytest.skip("needs the right to real-time priority")
    Path("script").write_text("for round in 1 2 3 4 5; do kill -TSTP 0; echo after $round; done\n")
    with Shell() as shell:
        shell.type(f"taskset -c {min(os.sched_getaffinity(0))} {PROFCORE} --backend ptrace -s -o p.pb "
                   "chrt --fifo 1 sh script\n", "Stopped")
        for round in range(1, 5):
            assert f"after {round}" in shell.type("fg\n", "Stopped")
        shell.type("fg\n", "wrote p.pb")


def test_the_default_file_never_replaces_an_earlier_one():
    for count in (1, 2, 3):
        said = profcore("import", "-", input=f"a {count}\n").stderr
    assert "kept the earlier profile.json.gz as profile.2.json.gz" in said
    assert [fold(f"profile{part}.json.gz") for part in (".1", ".2", "")] == [{("a",): count} for count in (1, 2, 3)]
    profcore("true")
    assert fold("profile.3.json.gz") == {("a",): 3}
    profcore("-o", "profile.json.gz", "true")
    assert not Path("profile.4.json.gz").exists()


def test_a_restarted_series_goes_on_after_its_numbers():
    for name in ("w-1.pb", "w-9.pb", "w-10.pb"):
        Path(name).write_text("old")
    profcore("--every", "1h", "-o", "w.pb", "-o", "w.folded", "true")
    assert {path.name for path in Path().glob("w-*") if path.read_bytes() != b"old"} == {"w-11.pb", "w-11.folded"}
    assert len(list(Path().glob("w-*"))) == 5


@each_backend
def test_a_journal_stays_when_the_program_cannot_start(backend):
    Path("good.profcore").write_text("old")
    Path("orphan").write_text("#!/no/such/shell\n")
    Path("orphan").chmod(0o755)
    profcore("--backend", backend, "-o", "good.profcore", "./orphan", status=127)
    assert Path("good.profcore").read_text() == "old"


def test_a_journal_whose_folder_is_removed(steps):
    remove = f"until [ -e out/j.profcore ]; do sleep 0.01; done; echo a | {steps}; rm -r out"
    os.mkdir("out")
    profcore("-o", "out/j.profcore", "sh", "-c", f"{remove}; mkdir out")
    profcore("import", "out/j.profcore", "-o", "p.pb")
    assert weight(fold("p.pb"), "step_a") > 0
    os.remove("out/j.profcore")
    said = profcore("-o", "out/j.profcore", "sh", "-c", remove, status=125).stderr
    assert "was removed" in said and "wrote" not in said


@pytest.mark.parametrize("name", ["p.pb", "p.profcore"])
def test_a_replaced_file_keeps_its_mode_and_its_link(name):
    os.mkdir("real")
    Path("real/file").write_text("old")
    Path("real/file").chmod(0o600)
    os.symlink("file", "real/link")
    os.symlink("real/link", name)
    profcore("-o", name, "true")
    assert Path(name).is_symlink() and Path("real/link").is_symlink()
    assert Path("real/file").stat().st_mode & 0o777 == 0o600 and Path("real/file").read_bytes() != b"old"


def test_a_link_to_the_input_is_no_output():
    Path("in.folded").write_text("a 1\n")
    os.symlink("in.folded", "out.pb")
    assert "both an input and an output" in profcore("import", "in.folded", "-o", "out.pb", status=125).stderr


@needs_root
@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs /proc")
def test_without_proc_the_cause_is_named():
    without_proc = in_own_mounts("mount -t tmpfs none /proc")
    profcore("import", "-", "-o", "p.json", input="a 1\n", prefix=without_proc)
    assert "/proc is not mounted" in profcore("--backend", "ptrace", "true", prefix=without_proc, status=125).stderr
