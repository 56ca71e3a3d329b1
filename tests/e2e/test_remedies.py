"""Following the remedy that a note gives removes the note."""
import re
import shutil
from pathlib import Path

import pytest

from harness import profcore, run, statistical, tool
from made_profiles import write_server

SPIN = "i=0; while [ $i -lt 40000 ]; do i=$((i + 1)); done"


def notes(*arguments, **options):
    return "\n".join(re.findall(r"(?m)^profcore: note: .*", profcore(*arguments, status=None, **options).stderr))


@pytest.mark.parametrize("command, words, mended", [
    (["-r", "1", "sleep", "0.05"], "--off-cpu shows where it waits", ["--off-cpu", "-r", "1", "sleep", "0.05"]),
    (["-r", "1", "sh", "-c", SPIN], "a higher --rate", ["-r", "1000", "sh", "-c", SPIN]),
    (["--delay", "1h", "sh", "-c", SPIN], "before its --delay", ["sh", "-c", SPIN]),
    (["--paused", "sh", "-c", SPIN], "SIGUSR2 resumes it",
     ["--paused", "sh", "-c", f"kill -USR2 $PPID; sleep 0.3; {SPIN}"]),
    (["sh", "-c", "sleep 0.3 >&- 2>&- & sleep 0.05"], "have the program wait", ["sh", "-c", "sleep 0.3 & wait"]),
    (["--iteration-count", "2", "false"], "--ignore-exit-code",
     ["--iteration-count", "2", "--ignore-exit-code", "false"]),
], ids=["waiting", "short", "delayed", "paused", "survivor", "failing"])
def test_notes_on_a_recording(command, words, mended):
    with statistical():
        assert words in notes(*command)
        assert words not in notes(*mended)


def test_notes_on_values():
    write_server("timed.pb")
    assert "no value named cycles" in notes("import", "timed.pb", "--value", "cycles")
    assert not notes("import", "timed.pb", "--value", "cpu")


def test_a_folder_of_symbols_names_stripped_code(workloads):
    Path("symbols").mkdir()
    shutil.copy(workloads / "split", "symbols/split")
    run(tool("strip"), "symbols/split", "-o", "split")
    with statistical():
        assert re.search("code of split that has no symbols.*--symbol-dir", notes("-d", "200ms", "--kill", "./split"))
    assert "code of split" not in notes("--symbol-dir", "symbols", "-d", "200ms", "--kill", "./split")
