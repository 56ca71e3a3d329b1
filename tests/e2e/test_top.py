"""--top, in a real terminal and without one."""
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PROFCORE, compile_c, fold, profcore, run, start, statistical, tool, wait_until, weight
from made_profiles import assert_harmless

pytestmark = pytest.mark.skipif(not Path("/usr/include/curses.h").exists(), reason="needs the headers of ncurses")
TOP = ("--top", "--set", "output-top.interval=200ms")


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self):
        self.command = (tool("tmux"), "-u", "-f", "/dev/null", "-S", Path("tmux.socket").resolve())
        self("new-session", "-d", "-x", 100, "-y", 24, "env", "PS1=ready>", "LC_ALL=C.UTF-8", "bash", "--norc")
        self.press("stty -g >modes.before", "Enter")

    def __call__(self, *arguments):
        return run(*self.command, *arguments).stdout

    def press(self, *keys):
        self("send-keys", *keys)

    def screen(self):
        return self("capture-pane", "-p")

    def shows(self, pattern):
        return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE))

    def launch(self, *arguments):
        command = shlex.join(map(str, [PROFCORE, *TOP, *arguments]))
        # A shell mends the terminal's modes after a job that was killed, so they are read from inside the job.
        Path("job").write_text(f"ulimit -c 0; trap : INT QUIT\n{command}\nstatus=$?; stty -g >modes.after\n"
                               "echo ended with $status\n")
        self.press("sh job", "Enter")

    def profcore_pid(self):
        pid = self("display-message", "-p", "#{pane_pid}").strip()
        for _ in ("job", "profcore"):
            pid = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]
        return int(pid)

    def is_taken_over(self):
        return self("display-message", "-p", "#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}").strip() != "010"

    def assert_restored(self, status):
        assert self.shows(r"ended with (\d+)")[1] == str(status), self.screen()
        assert not self.is_taken_over() and Path("modes.after").read_text() == Path("modes.before").read_text()


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal("kill-server")


@pytest.fixture(scope="module")
def program(session_folder):
    return compile_c("stuck.c", session_folder / "stuck-for-top")


@pytest.fixture
def spinner(program):
    with start(program, "calls", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def test_functions_callers_threads_search_pause_and_save(terminal, spinner):
    terminal.launch("-p", spinner.pid)
    terminal.shows(r"Functions by self\n.*\n .*% .* spin  \(stuck-for-top\)")
    terminal.press("w")
    terminal.shows("start profcore with --top --off-cpu")
    terminal.press("a", "Space")
    terminal.shows(r"^\[paused\].*\n\[all seen\]")
    terminal.press("/", "SPIN", "Enter")
    terminal.shows(r'with "SPIN"\n.*\n.* spin  .*\n\n')
    terminal.press("Enter")
    terminal.shows(r"Callers of spin\n.*\n.*% .* (start_thread|libc)")
    terminal.press("Left", "t")
    terminal.shows(r"Threads\n.*\n.* \\x1b\[2Jspinner \(\d+\)")
    terminal.press("Enter", "o")
    terminal.shows(r"Functions by total, in thread \d+")
    Path("top-1.json.gz").write_text("an earlier one")
    terminal.press("s")
    terminal.shows("wrote top-2.json.gz")
    seen_ms = terminal.shows(r"CPU time: ([\d.]+) (m?s)")
    terminal.press("q")
    terminal.assert_restored(0)
    assert Path("top-1.json.gz").read_text() == "an earlier one" and not Path("profile.json.gz").exists()
    assert weight(fold("top-2.json.gz"), "spin") > 0 and spinner.poll() is None
    assert f" {seen_ms[1]} {seen_ms[2]} on CPU" in profcore("import", "top-2.json.gz", "-o", "again.pb").stderr


def test_waits_and_resizing(terminal, workloads):
    with start(workloads / "contended", 1000) as process:
        terminal.launch("--off-cpu", "-p", process.pid)
        terminal.shows("Functions by self")
        terminal.press("w", "a")
        terminal.shows(r"waiting in\n.* lock +lookup_user(.*\n)+.*threads only idled.*32 in idle_worker")
        for width, height in [(10, 2), (70, 8), (120, 40)]:
            terminal("resize-window", "-x", width, "-y", height)
            wait_until(lambda: terminal.screen().splitlines()[height - 1].startswith("q quit"))
        terminal.press("C-c")
        terminal.assert_restored(0)


def test_a_launched_programs_output_waits_for_the_screen_to_close(terminal):
    terminal.launch("sh", "-c",
                    "echo early; cat; : >said; until [ -e go ]; do sleep 0.02; done; echo late >&2; exit 7")
    terminal.shows("Functions by self")
    wait_until(Path("said").exists)
    assert "early" not in terminal.screen()
    terminal.press("q")
    terminal.shows(r"^early\n(.*\n)*profcore: waiting for sh")
    Path("go").touch()
    terminal.assert_restored(7)
    assert "\nlate\n" in terminal.screen()


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGQUIT, 0), (signal.SIGABRT, 134)])
def test_a_signal_leaves_the_terminal_as_it_was(terminal, spinner, number, status):
    terminal.launch("-p", spinner.pid)
    terminal.shows("Functions by self")
    os.kill(terminal.profcore_pid(), number)
    terminal.assert_restored(status)


def test_a_suspended_view_gives_the_terminal_back(terminal, spinner):
    terminal.press(shlex.join(map(str, [PROFCORE, *TOP, "-p", spinner.pid])), "Enter")
    terminal.shows("Functions by self")
    terminal.press("C-z")
    terminal.shows("Stopped")
    assert not terminal.is_taken_over()
    terminal.press("fg", "Enter")
    terminal.shows("Functions by self")


def test_a_failure_is_readable(terminal):
    terminal.launch("-p", 2**31 - 2)
    terminal.assert_restored(125)
    assert "no process" in terminal.screen()


def test_plain_tables_miss_no_sample(spinner):
    result = profcore(*TOP, "-p", spinner.pid, "-d", "1s", "-o", "all.pb")
    assert_harmless(result.stdout)
    shown_ms = [float(amount) for amount in re.findall(r"(?m)^CPU time: ([\d.]+) ms", result.stdout)]
    with statistical():
        assert len(shown_ms) >= 4 and " spin  (" in result.stdout
        assert sum(shown_ms) == pytest.approx(sum(fold("all.pb", "cpu").values()) / 1e6, rel=0.05)


def test_plain_tables_end_with_their_reader(spinner):
    with start(PROFCORE, *TOP, "-p", spinner.pid, stdout=subprocess.PIPE) as top:
        assert top.stdout.readline().startswith("CPU time")
        top.stdout.close()
        assert top.wait(120) == 0
