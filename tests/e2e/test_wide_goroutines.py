"""Goroutines of the newest Go, and of programs that are linked in other ways."""
import pytest

import go_servers
from harness import conda, tool


@pytest.mark.parametrize("is_newest, flags", [
    (False, []), (True, ["-buildmode=pie"]), (True, ["-buildmode=pie", "-ldflags=-s -w"])],
    ids=["installed", "newest", "newest, stripped"])
def test_a_server(session_folder, is_newest, flags):
    go = conda("go", "go-nocgo=1.26") / "bin/go" if is_newest else tool("go")
    server = go_servers.build(go, session_folder / "wide-go-server", *flags)
    go_servers.check_summary(server)
    go_servers.check_dump(server)
