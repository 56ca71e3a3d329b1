"""Fresh recordings by other profilers import with the totals that their own tools report."""
import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, conda, needs_root, run, statistical, tool
from importing import Imported
from readers import NPM_TOOLS, npm_tool

PYTHON = "import time\ndef spin():\n    while time.process_time() < 0.7: pass\nspin()"
RUBY = "def spin; nil while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 0.7; end; spin"


def weight_in(stacks, name):
    return sum(amount for stack, amount in stacks.items() if name in stack.split(";"))


def nanoseconds(duration):
    return round(float(re.fullmatch(r"PT([\d.]+)S", duration)[1]) * 1e9)


def java_stack(event):
    trace = event["stackTrace"] or {"frames": [], "truncated": False}
    names = [f"{frame['method']['type']['name'].replace('/', '.')}.{frame['method']['name']}"
             for frame in trace["frames"]]
    return ";".join(["[truncated]"] * trace["truncated"] + (names[::-1] or ["[no stack]"]))


@pytest.mark.parametrize("version", ["installed", "25"])
def test_flight_recorder(version):
    folder = Path(tool("jfr")).resolve().parent if version == "installed" else conda("openjdk-25", "openjdk=25") / "bin"
    run(folder / "javac", "-d", ".", PROGRAMS / "imported/Busy.java")
    settings = "settings=profile,filename=app.jfr" + ",jdk.CPUTimeSample#enabled=true" * (version == "25")
    run(folder / "java", f"-XX:StartFlightRecording={settings}", "Busy")
    weights = {"jdk.ExecutionSample": ("samples", lambda event: 1),
               "jdk.CPUTimeSample": ("cpu", lambda event: nanoseconds(event["samplingPeriod"])),
               "jdk.ObjectAllocationSample": ("alloc_space", lambda event: event["weight"]),
               "jdk.JavaMonitorEnter": ("delay", lambda event: nanoseconds(event["duration"]))}
    printed = run(folder / "jfr", "print", "--json", "--stack-depth", "99", "--events", ",".join(weights), "app.jfr")
    expected = {}
    for event in json.loads(printed.stdout)["recording"]["events"]:
        name, weigh = weights[event["type"]]
        expected.setdefault(name, Counter())[java_stack(event["values"])] += weigh(event["values"])
    imported = Imported(Path("app.jfr"))
    for name, stacks in expected.items():
        found = imported.value(name)
        if name == "delay":  # which also has the JVM's own threads' waits for other kinds of lock
            found, stacks = ({stack: amount for stack, amount in each.items() if stack.endswith("Busy.work")}
                             for each in (found, stacks))
        assert found == pytest.approx({**+Counter(stacks)}, abs=100 if name in ("cpu", "delay") else 0)
    with statistical():
        assert len(expected) == 3 + (version == "25") and weight_in(imported.value("samples"), "Busy.compute")
        assert "(JVM)" in imported.messages


def test_py_spy():
    spy = conda("py-spy", "py-spy") / "bin/py-spy"
    # It may miss the end of its child, and then fails although it has written the file.
    report = run(spy, "record", "-f", "speedscope", "-o", "spy.json", "--", sys.executable, "-c", PYTHON, status=None)
    count = int(re.search(r"Samples: (\d+)", report.stdout)[1])
    imported = Imported(Path("spy.json"))
    assert (imported.total("samples"), imported.total("time")) == (count, count * 10**7)
    with statistical():
        assert imported.value("samples")["<module>;spin"] > count / 2 and "spin  (Python)" in imported.messages


def test_rbspy():
    spy = conda("rbspy", "rbspy") / "bin/rbspy"
    run(spy, "record", "--silent", "--format", "speedscope", "--file", "spy.json", "--raw-file", "raw.gz", "--",
        tool("ruby"), "-e", RUBY)
    run(spy, "report", "--format", "collapsed", "--input", "raw.gz", "--output", "own.txt")
    counts = [(line, int(line.split()[-1])) for line in Path("own.txt").read_text().splitlines()]
    imported = Imported(Path("spy.json"))
    assert imported.total("samples") == sum(count for _, count in counts)
    assert weight_in(imported.value("samples"), "spin") == sum(count for line, count in counts if ";spin - " in line)
    with statistical():
        assert "spin  (Ruby)" in imported.messages


def test_chromium():
    script = Path(__file__).with_name("chromium_trace.js")
    run(tool("node"), script, NPM_TOOLS / npm_tool("playwright-core").name, tool("chromium", "chromium-browser"))
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names, leaves = {}, Counter()
    for event in sorted((event for event in events if event["name"] == "ProfileChunk"), key=lambda event: event["ts"]):
        part, key = event["args"]["data"].get("cpuProfile", {}), (event["pid"], event["id"])
        names.update({(key, node["id"]): node["callFrame"]["functionName"] for node in part.get("nodes", [])})
        leaves.update(names[key, node] for node in part.get("samples", []))
    imported = Imported(Path("trace.json"))
    assert imported.total("samples") == sum(leaves.values())
    assert sum(count for stack, count in imported.value("samples").items() if stack.endswith("spin")) == leaves["spin"]
    with statistical():
        assert leaves["spin"] > 10 and "CrRendererMain" in {thread["name"] for thread in imported.threads()}


@needs_root
@pytest.mark.parametrize("keys", ["comm, kstack, ustack", "ustack(perf), kstack(perf)"])
def test_bpftrace(keys):
    if run(tool("bpftrace"), "-e", "profile:hz:99 { exit(); } interval:ms:50 { exit(); }", status=None).returncode:
        pytest.skip("bpftrace cannot load a program here")
    script = f"profile:hz:499 /pid == cpid/ {{ @[{keys}] = count(); @total = count(); }}"
    work = f"{tool('dd')} if=/dev/urandom of=/dev/null bs=1M count=100"
    text = run(tool("bpftrace"), "-e", script, "-c", work).stdout
    imported = Imported(text)
    assert imported.total() == int(re.search(r"@total: (\d+)", text)[1])
    assert "not understood" not in imported.messages
    with statistical():
        assert weight_in(imported.stacks, "vfs_read") > imported.total() / 2
        assert not any(re.search(r"vfs_read;.*;(0x7f\w+|read)$", stack) for stack in imported.stacks)
