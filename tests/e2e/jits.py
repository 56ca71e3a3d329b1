"""The checks that every JVM and every Node must pass, whatever its version."""
import re
import shutil
import signal
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness import PROFCORE, ROOT, profcore, run, share, start, statistical, wait_until, weight
from readers import Firefox, read_pprof
from scripts import PARTS, WAYS, attach, case, cpu_seconds, sampled

WORKLOADS = ROOT / "tests/workloads/jits"


@dataclass
class Java:
    program: Path
    classes: Path
    flags: tuple = ()
    callback = "callStackWalk"

    def name(self, function, owner="Cases"):
        return f"{owner}.{function}"

    def running(self, script, *arguments):
        shutil.copytree(self.classes, "classes", dirs_exist_ok=True)
        return [self.program, "-XX:+PerfDisableSharedMem", "-Xss4m", *self.flags, "-cp", "classes", script.title(),
                *arguments]


@dataclass
class Node:
    program: Path
    flags: tuple = ()
    callback = "JsonStringify"

    def name(self, function, owner=None):
        return f"JS:{function}"

    def running(self, script, *arguments):
        flags = ("--allow-natives-syntax", "--expose-gc") * (script == "cases")
        return [self.program, *flags, *self.flags, shutil.copy(WORKLOADS / f"{script}.js", Path.cwd()), *arguments]


def compile_java(javac, folder):
    run(javac, "-J-XX:TieredStopAtLevel=1", "--release", "11", "-d", folder, *WORKLOADS.glob("*.java"))
    return folder


def with_flags(runtime, *flags):
    return replace(runtime, flags=flags)


def whole_share(stacks):
    marked = sum(count for stack, count in stacks.items() if re.search(r"\[truncated|\[unread", "".join(stack)))
    return 100 - 100 * marked / sum(stacks.values())


def process_cpu_seconds(pid):
    return sum(cpu_seconds(task.name) for task in Path(f"/proc/{pid}/task").iterdir())


def check_split(runtime, way, count=700, tolerance=6):
    with start(*WAYS[way][0], *runtime.running("split")) as process:
        wait_until(lambda: process_cpu_seconds(process.pid) > 0.5)
        stacks = attach(process, count, way, "--rate", "3001")
    assert_split(runtime, stacks, tolerance)


def assert_split(runtime, stacks, tolerance):
    def name(function):
        return runtime.name(function, "Split")

    for stack in stacks:
        assert sum(name(part) in stack or name(f"via_{part}") in stack for part in PARTS) <= 1, stack
    with statistical():
        assert whole_share(stacks) >= 99.5
        for part, percent in PARTS.items():
            found = 100 * weight(stacks, name("serve"), name(part)) / weight(stacks, name("serve"))
            assert found == pytest.approx(percent, abs=tolerance)


class WithArguments:
    """Gives a case more than its name."""

    def __init__(self, runtime, arguments):
        self.running = lambda *first: runtime.running(*first, *arguments)


def check_lines(runtime, name, *arguments):
    """Functions, files and lines are those of the language's own backtrace."""
    with case(WithArguments(runtime, arguments), name) as process:
        def has_the_backtrace():
            profcore("--off-cpu", "-p", process.pid, "-d", "0.1", "-o", "p.pb.gz")
            for sample in read_pprof("p.pb.gz").samples:
                frames = [list(frame) for frame in reversed(sample.frames)]
                names = [frame[0] for frame in frames]
                if runtime.name("report") in names:
                    return frames[names.index(runtime.name("report")) + 1:]

        seen = wait_until(has_the_backtrace)[:len(process.said)]
    assert seen == process.said, (seen, process.said)


def check_java_lines(java, name, flag):
    check_lines(with_flags(java, flag, "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Cases::report"), name)


def check_depth(runtime, way):
    """Each fortieth of 2,000 calls goes through native code."""
    with case(runtime, "deep", WAYS[way][0]) as process:
        stacks = sampled(attach(process, 20, way, "--rate", "101"))
    stack = max(stacks, key=stacks.get)
    shape = "".join("d" if name == runtime.name("descend") else "|" * (runtime.callback in name) for name in stack)
    with statistical():  # while profcore is held up, such large stacks soon fill the room for copies
        assert stack[0] != "[truncated]"
    assert re.sub(r"\|+", "|", shape) == "d" + ("|" + "d" * 40) * 50


def check_churn(runtime, count=600):
    with case(runtime, "churn") as process:
        stacks = attach(process, count)
    seen = set()
    for stack in stacks:
        for caller, callee in zip(stack, stack[1:]):
            if (made := re.search(r"(Even|Odds)\d+", caller)) and callee in (runtime.name("even"), runtime.name("odd")):
                seen.add(made[0])
                assert callee == runtime.name({"Even": "even", "Odds": "odd"}[made[1]]), stack
    with statistical():
        assert len(seen) > 3


def check_sort(java):
    with case(with_flags(java, "-Xbatch", "-XX:-TieredCompilation"), "sort") as process:
        stacks = attach(process, 1000, "root", "--rate", "2003")
    sorting = {stack: count for stack, count in stacks.items() if "TimSort" in "".join(stack)}
    with statistical():
        assert share(sorting, "Cases.main", "Cases.sort", "java.util.Arrays.sort") > 98


def check_first_samples(java):
    """Classes come and go between a recording's first samples and its first look at the JVM."""
    with case(java, "churn") as process:
        for _ in range(3):
            with start(PROFCORE, "-p", process.pid, "--rate", "5000", "-d", "0.5", "-o", "p.json") as recorder:
                for signal_number, seconds in [(signal.SIGCONT, 0.003), (signal.SIGSTOP, 0.04)] * 40:
                    recorder.send_signal(signal_number)
                    time.sleep(seconds)
                recorder.send_signal(signal.SIGCONT)
                assert recorder.wait() == 0
            for stack in Firefox("p.json").stacks:
                assert not re.search(r"Even\d+\.run;Cases\.odd|Odds\d+\.run;Cases\.even", ";".join(stack))


def check_thread(runtime, thread_name=None):
    with case(runtime, "threads") as process:
        def find_spinners():
            profcore("-p", process.pid, "-d", "0.2", "-o", "p.json")
            profile = Firefox("p.json")
            return {(thread["tid"], thread["name"]) for thread in profile.threads for sample in profile.samples(thread)
                    if runtime.name("spin") in (frame.name for frame in sample.frames)}

        [(tid, name)] = wait_until(find_spinners)
    assert int(tid) != process.pid and thread_name in (None, name)


def check_regular_expression(node):
    with case(node, "match") as process:
        stacks = attach(process, 200)
    with statistical():
        assert share(stacks, "JS:match", "JS:each", r"RegExp:(a|b)*c\d") > 80
