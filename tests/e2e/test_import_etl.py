"""Windows traces: small generated ones, and one that Microsoft's own reader has counted."""
import json
from collections import Counter
from pathlib import Path

import pytest

from harness import CORPUS, fold, needs_corpus, profcore
from etl_writer import APP, CLOSING, END, LIBRARY, ROOT, START, machine

IN_APP = ("ntdll.dll+0x100", "app.exe+0x10")


def load(data, *options, value="samples"):
    """The stacks, the Firefox profile, and the messages."""
    Path("trace.etl").write_bytes(data)
    result = profcore("import", "trace.etl", "-o", "out.json", "-o", "out.folded", "--value", value, *options)
    fold("out.json")
    lines = (line.rsplit(" ", 1) for line in Path("out.folded").read_text().splitlines())
    stacks = {tuple(stack.split(";")): int(weight) for stack, weight in lines}
    return stacks, json.loads(Path("out.json").read_text()), result.stderr


def sample_app(trace, time, offset=0x10, pid=10, tid=11):
    trace.sample(time, tid, APP + offset)
    trace.stack(time, pid, tid, APP + offset, ROOT)


@pytest.mark.parametrize("pointer_size", [4, 8])
@pytest.mark.parametrize("compress", [False, True])
def test_a_sample_has_its_process_thread_and_module(pointer_size, compress):
    trace = machine(pointer_size=pointer_size)
    trace.interval(20, 5000)
    for time in range(100, 4100, 100):
        sample_app(trace, time)
    stacks, profile, _ = load(trace.encode(compress), value="cpu")
    assert stacks == {IN_APP: 40 * 500_000}
    thread, = (thread for thread in profile["threads"] if thread["samples"]["length"])
    assert (thread["processName"], thread["pid"], thread["name"]) == ("app.exe", "10", "wörker")
    app, = (lib for lib in profile["libs"] if lib["name"] == "app.exe")
    assert (app["breakpadId"], app["codeId"], app["debugName"]) == (
        "00112233445566778899AABBCCDDEEFF2", "5F00000110000", "app.pdb")


def test_one_user_stack_serves_every_sample_since_the_thread_entered_the_kernel():
    trace = machine()
    sample_app(trace, 50, 0x20)
    for time in (100, 200):
        trace.sample(time, 11, trace.kernel + 0x30)
        trace.stack(time, 10, 11, trace.kernel + 0x30)
    trace.stack(200, 10, 11, APP + 0x10, ROOT, delay=10**8)
    trace.sample(300 + 10**8, 11, trace.kernel + 0x40)
    trace.stack(300 + 10**8, 10, 11, trace.kernel + 0x40)
    assert load(trace.encode())[0] == {("ntdll.dll+0x100", "app.exe+0x20"): 1,
                                       (*IN_APP, "ntoskrnl.exe+0x30"): 2,
                                       ("[truncated]", "ntoskrnl.exe+0x40"): 1}


def test_a_key_means_its_next_definition():
    trace = machine()
    for time in (100, 200, 400, 600):
        trace.sample(time, 11, APP + 0x30)
        trace.stack(time, 10, 11, 7, opcode=38)
    trace.define(300, 7, APP + 0x10, ROOT)
    trace.define(500, 7, APP + 0x20, ROOT)
    stacks, _, messages = load(trace.encode())
    assert stacks == {IN_APP: 2, ("ntdll.dll+0x100", "app.exe+0x20"): 1, ("[truncated]", "app.exe+0x30"): 1}
    assert "cached stack" in messages


def test_a_circular_trace_is_described_only_at_its_end():
    trace = machine(CLOSING, time=1000)
    sample_app(trace, 100)
    trace.sample(200, 11, LIBRARY)
    trace.stack(200, 10, 11, LIBRARY, ROOT)
    trace.image(300, END, 10, LIBRARY, "gone.dll")
    assert load(trace.encode())[0] == {IN_APP: 1, ("ntdll.dll+0x100", "gone.dll+0x0"): 1}


def test_reused_addresses_and_ids_keep_their_own_names():
    trace = machine()
    for time, name in ((100, "alpha.dll"), (200, "beta.dll")):
        trace.image(time, 10, 10, LIBRARY, name)
        trace.sample(time + 10, 11, LIBRARY)
        trace.stack(time + 10, 10, 11, LIBRARY, ROOT, delay=500)
        trace.image(time + 20, END, 10, LIBRARY, name)
    trace.thread(1000, END, 10, 11)
    trace.process(1000, END, 10, "app.exe")
    sample_app(trace, 1010)
    trace.process(2000, START, 10, "next.exe")
    trace.thread(2000, START, 10, 11)
    trace.image(2010, 10, 10, APP, "next.exe")
    trace.sample(10**7, 11, APP)
    stacks, profile, _ = load(trace.encode())
    assert Counter(stack[-1].split("+")[0] for stack in stacks) == dict.fromkeys(
        ["alpha.dll", "beta.dll", "app.exe", "next.exe"], 1)
    assert {thread["processName"]: thread["samples"]["length"] for thread in profile["threads"]} == {
        "app.exe": 3, "next.exe": 1}


def test_dotnet_methods_are_named_while_they_are_loaded():
    trace = machine()
    trace.method(150, 144, 10, LIBRARY, 16, "Old")
    trace.method(250, 143, 10, LIBRARY + 4, 16, "New")
    trace.method(260, 143, 20, LIBRARY, 16, "Strangers")
    for time in (100, 200, 300):
        trace.sample(time, 11, LIBRARY + 8)
        trace.stack(time, 10, 11, LIBRARY + 8, ROOT)
    assert {stack[-1] for stack in load(trace.encode())[0]} == {"Type.Old", hex(LIBRARY + 8), "Type.New"}


def test_idle_samples_are_left_out_unless_asked_for():
    trace = machine()
    trace.sample(100, 0, trace.kernel)
    trace.sample(200, 0, trace.kernel, flags=1)
    assert sum(load(trace.encode())[0].values()) == 1
    assert sum(load(trace.encode(), "--set", "import-etl.idle=yes")[0].values()) == 2


def test_context_switches_become_waits():
    trace = machine()
    sample_app(trace, 50)
    trace.switch(100, 0, 11, 5)
    trace.switch(400, 11, 0, 2)
    trace.stack(400, 10, 11, trace.kernel + 0x31, APP + 0x10, ROOT)
    stacks = load(trace.encode(), "--set", "import-etl.waits=yes", value="off_cpu")[0]
    assert stacks == {(*IN_APP, "ntoskrnl.exe+0x30"): 30_000}


def test_losses_are_reported():
    trace = machine(events_lost=5)
    sample_app(trace, 100)
    data = trace.encode()
    stacks, _, messages = load(data + data[:100])
    assert stacks == {IN_APP: 1}
    assert "lost 5 events" in messages and "last 100 bytes" in messages


def test_a_trace_without_samples_says_how_to_get_them():
    Path("empty.etl").write_bytes(machine().encode())
    assert "wpr -start CPU" in profcore("import", "empty.etl", status=125).stderr


@needs_corpus
def test_the_corpus_gives_microsofts_count():
    stacks, profile, messages = load((CORPUS / "etl/net.4.5.2.x64.etl.gz").read_bytes())
    assert sum(stacks.values()) == 6320
    assert " 2 of the trace's samples have no stack" in messages
    by_process = Counter()
    for thread in profile["threads"]:
        by_process[thread["processName"]] += thread["samples"]["length"]
    assert all(name.endswith(".exe") or name in ("Idle", "System") for name in by_process)
    assert sum(count for stack, count in stacks.items() if "Test.Program.Main" in stack) > 4500
