"""A Go server under load, and what profcore must show of it whichever Go built it."""
import contextlib
import re
import socket
import subprocess
from pathlib import Path

from harness import PROGRAMS, profcore, run, start, statistical, wait_until
from summaries import waits

CLIENT_COUNT = 8


def build(go, output, *flags):
    run(go, "build", *flags, "-o", output, PROGRAMS / "real/server.go",
        env={"GOCACHE": str(output.parent / "go-cache"), "GOTOOLCHAIN": "local"})
    return output


@contextlib.contextmanager
def serving(*command, path="/"):
    """Each client sends enough requests at once to keep a handler busy for the whole test."""
    with start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server, contextlib.ExitStack() as clients:
        port = int(server.stdout.readline())
        for _ in range(CLIENT_COUNT):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode() * 1000)
        yield server


def check_summary(program, prefix=()):
    with serving(*prefix, program) as server:
        summary = profcore("--off-cpu", "-p", server.pid, "-d", 1.5, "-o", "go.pb.gz", prefix=prefix).stderr
    assert "the goroutines of" not in summary, summary
    profcore("import", "go.pb.gz", "--value", "goroutine_wait", "-o", "go.folded")
    assert {line.split(";")[0] for line in Path("go.folded").read_text().splitlines()} == {"runtime.goexit"}
    with statistical():
        share, kind, place = waits(summary, "goroutines parked in")[0]
        assert (kind, place) == ("lock", "main.lookupUser") and 75 < share < 95, summary
        assert (row := re.search(r"(\d+) in main.idleWorker", summary)), summary
        assert 240 < int(row[1]) < 330
        assert "main.lookupUser" in "".join(summary.splitlines()[:8])


def dumped_goroutines(pid):
    """The state, and the lines of the server's own file, of each goroutine whose id the dump shows."""
    found = {}
    for group in profcore("--dump", "-p", pid).stdout.split("\n\n"):
        if heading := re.match(r"\d+ goroutines?, (.*): (.*)", group):
            lines = re.findall(r"(?m)^    main\.\S+  server.go:(\d+)", group)
            found |= {int(number): (heading[1], lines) for number in re.findall(r"\d+", heading[2])}
    return found


def check_dump(program):
    """Compares it with Go's own, once all the handlers hang."""
    def when_hung():
        found = dumped_goroutines(server.pid)
        states = [state for state, _ in found.values()]
        is_hung = states.count("semacquire") + states.count("sync.Mutex.Lock") == CLIENT_COUNT
        return is_hung and not {"running", "runnable"} & set(states) and found

    with serving(program, path="/hang") as server:
        ours = wait_until(when_hung)
        text = server.communicate("\n")[0]
    theirs = {int(number): (state, re.findall(r"(?m)^main\..*\n\t.*/server.go:(\d+)", stack))
              for number, state, stack in re.findall(r"goroutine (\d+) \[(.*)\]:\n((?:.+\n)+)", text)}
    assert ours.pop(1)[0] == "syscall" and len(ours) > 200 + CLIENT_COUNT
    for number, (state, lines) in ours.items():
        # Go leaves out the wrapper that it makes for a go statement.
        assert state == theirs[number][0] and theirs[number][1] in (lines, lines[:-1])
    assert len(theirs) - 1 - len(ours) == 100, "only the largest group's ids are cut short"
