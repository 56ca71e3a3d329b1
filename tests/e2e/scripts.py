"""The checks that every interpreter must pass, whatever its version."""
import contextlib
import json
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import AS_USER, ROOT, profcore, share, start, statistical, wait_until, weight
from readers import Firefox, read_pprof

PARTS = {"sixty": 60, "thirty": 30, "ten": 10}
# Who records, and with which options.
WAYS = {"root": ((), ()), "user": (AS_USER, ()), "ptrace": (AS_USER, ("--backend", "ptrace"))}


@dataclass
class Interpreter:
    extension: str
    command: tuple

    def name(self, function):
        return {"py": "py::", "pl": "main::"}.get(self.extension, "") + function

    def running(self, script, *arguments):
        """The command, with a copy of the script that any user can read."""
        copy = shutil.copy(ROOT / "tests/workloads/scripts" / f"{script}.{self.extension}", Path.cwd())
        return [*self.command, copy, *arguments]


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


@contextlib.contextmanager
def case(interpreter, name, prefix=()):
    """A process that is in the midst of one of the cases. `said` is what it printed."""
    with start(*prefix, *interpreter.running("cases", name), stdout=subprocess.PIPE) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        process.said = json.loads(line)
        yield process


def attach(process, count, way="root", *options):
    """The stacks of at least `count` samples, however busy the machine is."""
    prefix, own_options = WAYS[way]
    stacks = Counter()

    def has_enough():
        profcore(*own_options, *options, "-p", process.pid, "-d", "0.4", "-o", "p.json", prefix=prefix)
        stacks.update(Firefox("p.json").stacks)
        return sum(sampled(stacks).values()) >= count

    wait_until(has_enough)
    return stacks


def sampled(stacks):
    """Leaves out the rows for CPU time that has no stack, which grow on a busy machine."""
    return {stack: count for stack, count in stacks.items() if stack not in [("[kernel]",), ("[not sampled]",)]}


def check_split(interpreter, way):
    with start(*WAYS[way][0], *interpreter.running("split")) as process:
        wait_until(lambda: cpu_seconds(process.pid) > 0.25)
        assert_split(interpreter, attach(process, 700, way, "--rate", "3001"))


def assert_split(interpreter, stacks):
    name = interpreter.name
    stacks = sampled(stacks)
    for stack in stacks:
        assert sum(name(part) in stack or name(f"via_{part}") in stack for part in PARTS) <= 1, stack
    with statistical():
        assert share(stacks, "_start", name("serve")) >= 99
        for part, percent in PARTS.items():
            assert share(stacks, name(part), name(f"via_{part}")) == pytest.approx(percent, abs=6)


def check_lines(interpreter):
    """Functions, files and lines are those of the language's own backtrace."""
    def look():
        profcore("--off-cpu", "-p", process.pid, "-d", "0.1", "-o", "p.pb.gz")
        return [sample for sample in read_pprof("p.pb.gz").samples if len(sample.frames) > 1]

    with case(interpreter, "lines") as process:
        wait_until(lambda: Path(f"/proc/{process.pid}/stat").read_text().rsplit(")")[-1].split()[0] == "S")
        samples = wait_until(look)  # a stall can use up so short a recording
    files = {file for _, file, _ in process.said}
    seen = [[list(frame) for frame in sample.frames if frame.file in files] for sample in samples]
    assert process.said in seen


def check_depth(interpreter, way, between):
    """Each fortieth of 2,000 calls goes through a function whose name has `between` in it."""
    with case(interpreter, "deep", WAYS[way][0]) as process:
        stacks = sampled(attach(process, 5, way, "--rate", "101"))
    stack = max(stacks, key=stacks.get)
    shape = "".join("d" if name == interpreter.name("descend") else "|" if between in name else "" for name in stack)
    with statistical():  # while profcore is held up, such large stacks soon fill the room for copies
        assert stack[0] != "[truncated]"
    assert stack[0] == "_start" and re.sub(r"\|+", "|", shape) == "d" + ("|" + "d" * 40) * 50


def check_churn(interpreter):
    with case(interpreter, "churn") as process:
        stacks = attach(process, 300)
        samples = Firefox("p.json")
    numbers = set()
    for stack in stacks:
        for caller, callee in zip(stack, stack[1:]):
            if (made := re.search(r"made_(\d+)$", caller)) and callee.endswith(("even", "odd")):
                numbers.add(made[1])
                assert callee.endswith(("even", "odd")[int(made[1]) % 2]), stack
    for frame in map(samples.frame, range(samples.shared["frameTable"]["length"])):
        if "made_" in frame.name and (frame.file or "").startswith("made_"):
            assert frame.name.endswith(frame.file)
    with statistical():
        assert len(numbers) > 3


def check_collector(interpreter):
    with case(interpreter, "collect") as process:
        stacks = attach(process, 100)
    with statistical():
        assert share(stacks, interpreter.name("collect"), "[garbage collector]") > 80


def check_ruby_classes(interpreter):
    """The same code is a method of two classes."""
    with case(interpreter, "classes") as process:
        stacks = attach(process, 100)
    with statistical():
        for name in ("Left#run", "Outer::Right#run"):
            assert share(stacks, "classes", "Array#each", name, "Shared.call") > 25


def check_threads(interpreter, names=None):
    """`names` are those of the thread that sleeps and of the one that spins."""
    with case(interpreter, "threads") as process:
        def find_both():
            profcore("--off-cpu", "-p", process.pid, "-d", "0.2", "-o", "p.json")
            profile = Firefox("p.json")
            found = [{(thread["tid"], thread["name"]) for thread in profile.threads
                      for sample in profile.samples(thread)
                      if interpreter.name(function) in (frame.name for frame in sample.frames)}
                     for function in ("wait", "spin")]
            return all(found) and found

        [sleeper], [spinner] = wait_until(find_both)
    assert sleeper[0] != spinner[0] and names in (None, (sleeper[1], spinner[1]))


def check_crowd(interpreter):
    with case(interpreter, "crowd") as process:
        stacks = sampled(attach(process, 200))
    assert not weight(stacks, "py::wait", "py::spin")
    with statistical():
        assert share(stacks, "py::crowd") > 90 > share(stacks, "py::spin") > 0


def check_fork(interpreter):
    profcore("-o", "p.json", *interpreter.running("cases", "fork"))
    stacks = Firefox("p.json").stacks
    in_child = sum(count for stack, count in stacks.items() if any(name.endswith("child") for name in stack))
    with statistical():
        assert in_child >= weight(stacks, interpreter.name("spin")) > 0.5 * sum(stacks.values())
