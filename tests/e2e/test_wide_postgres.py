"""One command on a real PostgreSQL server, whose clients queue for one row."""
import contextlib
import re
from pathlib import Path

import pytest

from harness import AS_USER, needs_root, profcore, run, start, statistical, tool, wait_until
from summaries import waits

CLIENT_COUNT = 6


def program(name):
    """Debian keeps the server's programs off the PATH."""
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None) or tool(name)


@pytest.fixture
def server(folder):
    """The postmaster's pid. It listens only on a socket in the test's folder."""
    def ask(query):
        return run(*AS_USER, program("psql"), *address, "-Atc", query, "postgres", status=None).stdout.strip()

    address = ("-h", folder, "-p", 5432, "-U", "tester")
    run(*AS_USER, program("initdb"), "--no-sync", "-A", "trust", "-U", "tester", "data")
    Path("update.sql").write_text("BEGIN;\nUPDATE counter SET n = n + 1;\n\\sleep 5 ms\nCOMMIT;\n")
    with contextlib.ExitStack() as stack:
        postmaster = stack.enter_context(start(*AS_USER, program("postgres"), "-D", "data", "-k", folder, "-h", "",
                                               "-p", 5432, "-F", stderr=stack.enter_context(open("log", "w"))))
        stack.callback(run, *AS_USER, program("pg_ctl"), "-D", "data", "-m", "immediate", "stop", status=None)
        wait_until(lambda: ask("SELECT 1"))
        ask("CREATE TABLE counter AS SELECT 0 AS n")
        stack.enter_context(start(*AS_USER, program("pgbench"), *address, "-n", "-c", CLIENT_COUNT, "-T", 600,
                                  "-f", "update.sql", "postgres"))
        wait_until(lambda: int(ask("SELECT n FROM counter")) > 20)
        yield postmaster.pid


@needs_root  # Yama may keep an ordinary user from attaching
def test_the_lock_wait_is_on_the_first_screen(server):
    summary = profcore("--off-cpu", "--children", "-p", server, "-d", 2).stderr
    first_screen = "\n".join(summary.splitlines()[:23])
    with statistical():
        assert waits(first_screen)[0][1] == "lock", summary
        assert re.search(r"lock +XactLockTableWait <- \w+", first_screen), summary

    with statistical():
        assert "add --children" in profcore("-p", server, "-d", 2).stderr
    dump = profcore("--dump", "-p", server, "--children").stdout
    with statistical():
        assert dump.count("\nProcess ") >= CLIENT_COUNT and "sleeping (lock)" in dump and "LockAcquire" in dump
