"""Opens profcore's files with readers that share no code with it."""
import contextlib
import gzip
import json
import os
import socket
import subprocess
import tempfile
import time
from collections import namedtuple
from pathlib import Path

import pytest

from harness import ROOT, run, tool
from fold_profile import fold, integers, message, one

NPM_TOOLS = ROOT / "build" / "tools" / "node_modules"


def npm_tool(name):
    """A program that scripts/install-tools installs. Without it the test is skipped, or fails in CI."""
    if not (NPM_TOOLS / ".bin" / name).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is missing; run scripts/install-tools")
    return NPM_TOOLS / ".bin" / name


def go_pprof(*arguments, **options):
    """What `go tool pprof` prints."""
    env = {"PPROF_TMPDIR": os.getcwd(), "HOME": os.getcwd(), "GOFLAGS": ""}
    return run(tool("go"), "tool", "pprof", *arguments, env=env, **options).stdout


@contextlib.contextmanager
def profiler_cli(path, symbol_server=None):
    """Loads a file into the Firefox Profiler's own loader, and yields a function that runs its commands.

    Its default symbol server is Mozilla's, so without one of ours it gets a loopback port that we hold closed.
    `profiler-cli load` gives its daemon only 500 ms to start, so the daemon runs in the foreground here.
    """
    program = npm_tool("profiler-cli")
    # A short path, as it holds a socket.
    with tempfile.TemporaryDirectory(prefix="pq-") as sessions, socket.socket() as closed:
        env = {"PROFILER_CLI_SESSION_DIR": sessions}
        closed.bind(("127.0.0.1", 0))
        server = symbol_server or f"http://127.0.0.1:{closed.getsockname()[1]}"
        source = path if str(path).startswith("http") else Path(path).resolve()
        daemon = subprocess.Popen([program, "--daemon", source, "--session", "a", "--symbol-server", server],
                                  env={**os.environ, **env}, stdin=subprocess.DEVNULL)
        try:
            deadline, log = time.monotonic() + 200, Path(sessions, "a.log")
            while not log.exists() or "Profile loaded successfully" not in log.read_text():
                said = log.read_text() if log.exists() else ""
                assert daemon.poll() is None and time.monotonic() < deadline and "Failed to load" not in said, said
                time.sleep(0.05)
            yield lambda *words: run(program, *words, "--session", "a", env=env).stdout
        finally:
            daemon.kill()
            daemon.wait()


def unzipped(path):
    data = Path(path).read_bytes()
    return gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data


FirefoxFrame = namedtuple("FirefoxFrame", "name file line depth category lib address native_symbol")
FirefoxSample = namedtuple("FirefoxSample", "frames time weight cpu_us")
Marker = namedtuple("Marker", "name start end text")


class Firefox:
    """A Firefox Profiler file whose structure has been checked."""

    def __init__(self, path):
        self.stacks = fold(path)
        self.json = json.loads(unzipped(path))
        self.meta, self.shared, self.threads = self.json["meta"], self.json["shared"], self.json["threads"]
        self.strings = self.shared["stringArray"]

    def thread(self, name):
        [thread] = [thread for thread in self.threads if thread["name"] == name]
        return thread

    def extra(self, section):
        return [(entry["label"], entry["value"]) for part in self.meta["extra"] if part["label"] == section
                for entry in part["entries"]]

    def frame(self, row):
        frames, functions = self.shared["frameTable"], self.shared["funcTable"]
        source, lib, symbol = functions["source"][frames["func"][row]], frames["lib"][row], frames["nativeSymbol"][row]
        symbols = self.shared["nativeSymbols"]
        return FirefoxFrame(
            self.strings[functions["name"][frames["func"][row]]],
            None if source is None else self.strings[self.shared["sources"]["filename"][source]],
            frames["line"][row], frames["inlineDepth"][row], self.meta["categories"][frames["category"][row]]["name"],
            None if lib < 0 else self.json["libs"][lib]["name"], frames["address"][row],
            None if symbol is None else (symbols["address"][symbol], symbols["functionSize"][symbol]))

    def frames(self, row):
        """Those of a stack, from the root on."""
        tree = self.shared["stackTable"]
        frames = [self.frame(tree["frame"][row])]
        while tree["prefixOffset"][row]:
            row -= tree["prefixOffset"][row]
            frames.append(self.frame(tree["frame"][row]))
        return frames[::-1]

    def samples(self, thread):
        table, time, result = thread["samples"], 0, []
        for index, row in enumerate(table["stack"]):
            time = round(time + table["timeDeltas"][index], 6)
            result.append(FirefoxSample(self.frames(row), time, table["weight"][index] if table["weight"] else 1,
                                        table["threadCPUDelta"][index] if "threadCPUDelta" in table else None))
        return result

    def markers(self, thread):
        table = thread["markers"]
        return [Marker(self.strings[name], start, end, data.get("text"))
                for name, start, end, data in zip(table["name"], table["startTime"], table["endTime"], table["data"])]


PprofFrame = namedtuple("PprofFrame", "name file line")
PprofSample = namedtuple("PprofSample", "frames values labels")


def signed(number):
    return number - (number >> 63 << 64)


class Pprof:
    """The bytes of a pprof file, decoded. Each sample's frames run from the root on."""

    def __init__(self, data):
        fields = message(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        strings = [text.decode() for text in fields[6]]
        self.types = [(strings[one(entry, 1)], strings[one(entry, 2)]) for entry in map(message, fields[1])]
        self.time_ns, self.duration_ns, self.period = one(fields, 9), one(fields, 10), one(fields, 12)
        self.comments = [strings[index] for index in integers(fields[13])]
        self.default_type = strings[one(fields, 14)]
        functions = {one(entry, 1): entry for entry in map(message, fields[5])}

        def frame(line):
            function = functions[one(line, 1)]
            return PprofFrame(strings[one(function, 2)], strings[one(function, 4)], one(line, 2))

        locations = {one(entry, 1): [frame(message(line)) for line in entry[4]] for entry in map(message, fields[4])}
        self.samples = [
            PprofSample(tuple(frame for id in integers(entry[1]) for frame in locations[id])[::-1],
                        dict(zip((name for name, _ in self.types), map(signed, integers(entry[2])))),
                        {strings[one(label, 1)]: strings[one(label, 2)] or signed(one(label, 3))
                         for label in map(message, entry[3])})
            for entry in map(message, fields[2])]

    def total(self, name):
        return sum(sample.values[name] for sample in self.samples)


def read_pprof(path):
    fold(path)
    return Pprof(Path(path).read_bytes())
