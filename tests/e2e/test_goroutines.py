"""Go's goroutines, in --dump and under --off-cpu."""
import re
import shutil
from pathlib import Path

import pytest

import go_servers
from harness import AS_USER, profcore, statistical, tool


@pytest.fixture(scope="module")
def server(session_folder):
    return go_servers.build(tool("go"), session_folder / "go-server", "-ldflags=-s -w")


def test_a_servers_lock_wait_leads_the_summary(server):
    go_servers.check_summary(server, AS_USER)


def test_the_dump_agrees_with_gos_own(server):
    go_servers.check_dump(server)


def test_a_program_that_a_script_starts_is_followed_to_its_end(server):
    report = profcore("--off-cpu", "--report", "sh", "-c", f"sleep 1 | {server} >/dev/null").stdout
    with statistical():
        assert (row := re.search(r"(\d+) s  condition  main.idleWorker", report)), report
        assert 150 < float(row[1]) < 400
    assert "goroutine_wait" not in profcore("--off-cpu", "--no-goroutines", "--report", "sh", "-c",
                                            f"sleep 0.3 | {server} >/dev/null").stdout


def test_a_runtime_that_is_not_known_gives_a_note_and_no_guess(server):
    Path("other").write_bytes(server.read_bytes().replace(b"\x0catomicstatus", b"\x0catomicStatus"))
    shutil.copymode(server, "other")
    with go_servers.serving("./other") as other:
        result = profcore("--dump", "-p", other.pid)
    assert "the goroutines of other are missing: its runtime is not one" in result.stderr
    assert "goroutine" not in result.stdout and "thread" in result.stdout


def test_gos_own_profile_stands_in_as_that_note_says(server):
    with go_servers.serving(server, "own.pb.gz") as process:
        process.communicate("\n")
    assert "main.idleWorker" in profcore("load", "own.pb.gz", "--report").stdout
