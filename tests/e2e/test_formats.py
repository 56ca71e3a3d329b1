"""The Firefox Profiler and pprof files: what they hold, who can open them, and reading them back."""
import collections
import gzip
import json
import re
from pathlib import Path

import pytest

from harness import CORPUS, compile_c, fold, needs_corpus, profcore, share, statistical, tool, weight
from journal_writer import EXECUTED, MS, OTHER, Journal, example
from readers import Firefox, Marker, go_pprof, profiler_cli, read_pprof, unzipped


def convert(source, output, *options):
    profcore("import", source, "-o", output, *options)
    return output


def firefox(journal, *options):
    return Firefox(convert(journal.save(), "out.json.gz", *options))


def summed(path):
    """Everything that a pprof file says of each stack."""
    totals = collections.Counter()
    for sample in read_pprof(path).samples:
        for name, amount in sample.values.items():
            totals[sample.frames, tuple(sorted(sample.labels.items())), name] += amount
    return totals


def record_split(workloads, folder):
    """One recording in both formats."""
    paths = folder / "split.json.gz", folder / "split.pb.gz"
    profcore("-o", paths[0], "-o", paths[1], workloads / "split")
    return paths


@pytest.fixture(scope="module")
def split(workloads, session_folder):
    return record_split(workloads, session_folder)


def assert_split(shares):
    with statistical():
        for name, expected in (("inlined_sixty", 60), ("thirty", 30), ("ten", 10)):
            assert shares[name] == pytest.approx(expected, abs=4)


def test_go_pprof_reads_a_recording(workloads, folder):
    split = record_split(workloads, folder)
    table = go_pprof("-top", "-cum", split[1])
    shares = {name: float(cum) for cum, name in re.findall(r"([\d.]+)% +(\w+)(?: \(inline\))?$", table, re.M)}
    assert "Type: cpu" in table and "inlined_sixty (inline)" in table
    assert_split(shares)
    assert re.search(r"split\.c:6\b", go_pprof("-top", "-lines", "-cum", split[1]))


def test_firefox_loader_reads_a_recording(workloads, folder):
    with profiler_cli(record_split(workloads, folder)[0]) as ask:
        functions = json.loads(ask("thread", "functions", "--json"))["functions"]
    shares = {function["name"]: function["totalPercentage"] for function in functions}
    assert_split(shares)


def test_firefox_loader_reads_waits_markers_and_counters():
    with profiler_cli(convert(example().save(), "out.json", "--per-cpu-threads")) as ask:
        assert "worker" in ask("thread", "list")
        assert "parse" in ask("thread", "markers", "--thread", "t-0")
        assert "RSS" in ask("counter", "list")
        functions = json.loads(ask("thread", "functions", "--json", "--thread", "t-1"))["functions"]
    totals = {function["name"]: function["totalSamples"] for function in functions}
    assert (totals["lock"], totals["[blocked]"], totals["[preempted]"]) == (30, 30, 0.25)


def test_firefox_loader_reads_a_profile_without_a_timeline():
    Path("in.folded").write_text("main;a 70\nmain;b 30\n")
    with profiler_cli(convert("in.folded", "out.json")) as ask:
        functions = json.loads(ask("thread", "functions", "--json"))["functions"]
    assert {function["name"]: function["totalSamples"] for function in functions} == {"main": 100, "a": 70, "b": 30}


def test_the_default_output_is_a_firefox_profile_even_when_empty():
    profcore("-r", "1", "true")
    assert Firefox("profile.json.gz").threads
    profcore("--thread", "nobody", "-o", "empty.json", "-o", "empty.pb.gz", "true")
    assert not fold("empty.json") and not fold("empty.pb.gz")
    assert "Type: cpu" in go_pprof("-top", "empty.pb.gz")


def test_firefox_frames():
    profile = firefox(example())
    samples = profile.samples(profile.thread("main"))
    assert [(sample.time, sample.weight, sample.cpu_us) for sample in samples] == [(t, 1, 1000) for t in range(1, 7)]
    assert samples[0].frames == [("main", "demo.c", 5, 0, "User", "demo", 0x1010, (0x1000, 0x40)),
                                 ("outer<int>(char)", "demo.c", 20, 0, "User", "demo", 0x1110, (0x1100, 0x80)),
                                 ("inner", "inner.h", 7, 1, "User", "demo", 0x1110, (0x1100, 0x80))]
    assert samples[3].frames[-1] == ("demo+0x1200", None, None, 0, "User", "demo", 0x1234, None)
    assert samples[4].frames[-1].category == "Kernel"
    assert samples[5].frames[0] == ("[truncated]", None, None, 0, "Other", None, -1, None)
    assert profile.samples(profile.thread("worker"))[0].frames[-1].category == "JIT"


def test_firefox_waits_are_spans_with_a_leaf_of_their_own():
    profile = firefox(example())
    waits = profile.samples(profile.thread("worker"))[1:]
    assert [(wait.time, wait.weight, wait.frames[-1].category) for wait in waits] == [
        *((time, 1, "Blocked") for time in range(3, 33)), (33, 0.25, "Preempted")]
    assert [profile.threads[row]["name"] for row in profile.meta["initialVisibleThreads"]] == ["main", "worker"]


def test_a_backends_own_preempted_leaf_is_not_doubled():
    journal = Journal()
    journal.wait(5, 3, ["main", journal.location("[preempted]", category=OTHER)], "preempted")
    expected = {("main", "[preempted]"): 3}
    assert firefox(journal).stacks == expected == fold(convert("out.json.gz", "again.json"))
    assert fold(convert("out.json.gz", "back.pb"), "off_cpu") == {("main", "[preempted]"): 3 * MS}


def test_firefox_markers_counters_and_facts():
    profile = firefox(example())
    assert profile.markers(profile.thread("main")) == [Marker("parse", 1, 3, "a.txt"), Marker("tick", 4, None, None)]
    [counter] = profile.json["counters"]
    assert (counter["samples"]["time"], counter["samples"]["count"]) == ([1, 1, 5, 33], [0, 4096, -3072, 0])
    assert profile.threads[counter["mainThreadIndex"]]["name"] == "main"
    assert (profile.meta["arguments"], profile.meta["startTime"]) == ("demo --fast", 1_700_000_000_000)
    assert ("Note", "a note") in profile.extra("Notes")


def test_cpu_time_without_a_sample_weighs_nothing_while_it_is_slight():
    journal = Journal()
    for time in range(100):
        journal.sample(time, ["work"])
    journal.sample(100, ["rest"], count=0, cpu_ns=MS // 2)
    profile = firefox(journal)
    assert profile.samples(profile.threads[0])[-1][2:] == (0, 500)


def test_different_periods_are_weighed_by_time():
    journal = Journal()
    journal.sample(1, ["short"], cpu_ns=MS)
    journal.sample(5, ["long"], cpu_ns=3 * MS)
    profile = firefox(journal)
    assert profile.stacks == {("short",): 1, ("long",): 3}
    assert profile.threads[0]["samples"]["weightType"] == "tracing-ms"
    assert fold(convert("out.json.gz", "back.pb.gz"), "samples") == {("short",): 1, ("long",): 1}
    assert firefox(journal, "--value", "samples").stacks == {("short",): 1, ("long",): 1}


def test_no_timeline_and_no_count_is_invented():
    journal = Journal(timeline=False, interval_ns=0)
    for name, size in (("small", 48), ("huge", 2**50)):
        journal.sample(0, [name], count=0, cpu_ns=0, values=[("allocated", "bytes", size)])
    profile = firefox(journal)
    assert [sample[1:] for sample in profile.samples(profile.threads[0])] == [(0, 48, None), (0, 2**50, None)]
    assert profile.threads[0]["samples"]["weightType"] == "bytes"
    assert "Timeline" in dict(profile.extra("How to read it"))
    back = read_pprof(convert("out.json.gz", "back.pb.gz"))
    assert (back.types, back.total("allocated")) == ([("allocated", "bytes")], 2**50 + 48)


def test_addresses_beyond_int32():
    journal = Journal()
    module = journal.module("/opt/large", "aa" * 20)
    for time, address in enumerate((0x10, 2**31 + 5, 2**63 + 5)):
        journal.sample(time, [journal.location(f"f{time}", module=module, address=address, function=(address, 4))])
    profile = firefox(journal)
    assert [sample.frames[0].address for sample in profile.samples(profile.threads[0])] == [0x10, -1, -1]
    assert "0x8000000000000005" in go_pprof("-raw", convert("in.profcore", "out.pb.gz"))


def test_reused_ids_stay_apart():
    journal = Journal()
    journal.process(10, "shell")
    journal.sample(1, ["a"])
    journal.process(10, "make", time=2, change=EXECUTED)
    journal.sample(3, ["b"])
    expected = [("shell", "10", 10), ("make", "10.1", "10.1")]
    for source in (journal.save(), convert(journal.save(), "a.json"), convert(journal.save(), "a.pb")):
        threads = Firefox(convert(source, "out.json")).threads
        assert [(thread["processName"], thread["pid"], thread["tid"]) for thread in threads] == expected


def test_awkward_names_stay_intact():
    names = ['a "b" \\ c;d', "</script><b>&", "tab\tline\nend\x1b[0m", "héllo 世界 😀", b"bad\xff\xc3"]
    journal = Journal()
    journal.thread(10, 10, b"thread\xfe")
    journal.sample(1, names)
    expected = {(*names[:-1], "bad\\xff\\xc3"): 1}
    assert firefox(journal).stacks == expected and Firefox("out.json.gz").thread("thread\\xfe")
    assert fold(convert("out.json.gz", "out.pprof")) == expected


def test_per_cpu_threads_are_written_and_not_read_twice():
    profile = firefox(example(), "--per-cpu-threads")
    assert [(sample.time, sample.frames[0].name) for sample in profile.samples(profile.thread("CPU 0"))] == [
        (1.5, "worker"), (2, "main"), (4, "main"), (5, "main"), (6, "main")]
    assert len(profile.samples(profile.thread("CPU 1"))) == 2
    assert read_pprof(convert("out.json.gz", "back.pb.gz")).total("samples") == 7


def test_thinning_keeps_totals_and_long_waits_and_says_so():
    journal = Journal()
    for time in range(3000):
        journal.sample(time, ["hot" if time * 7919 % 100 < 75 else "cold", f"leaf{time}"], tid=10 + time % 2)
        journal.marker(time, time, "tick")
    journal.wait(4000, 500, ["sleep"], "blocked")
    result = profcore("import", journal.save(), "-o", "out.json", "--set", "output-gecko.max_rows=500")
    profile = Firefox("out.json")
    assert "thinned" in result.stderr and "thinned" in profile.extra("Notes")[-1][1]
    assert profile.shared["stackTable"]["length"] <= 500 and len(profile.markers(profile.threads[0])) <= 125
    assert [sum(sample.weight for sample in profile.samples(thread)) for thread in profile.threads] == [2000, 1500]
    assert weight(profile.stacks, "sleep") == 500
    assert weight(profile.stacks, "hot") == pytest.approx(2250, abs=150)


def embedded(path):
    profile = Firefox(path)
    sources = profile.shared["sources"]
    return {Path(profile.strings[name]).name: text
            for name, text in zip(sources["filename"], sources["content"]) if text}


def test_sources_are_embedded_only_when_asked_and_named_by_debug_information(split):
    assert not embedded(split[0])
    assert "inlined_sixty" in embedded(convert(split[0], "out.json", "--embed-sources"))["split.c"]

    Path("secret.c").write_text("a secret")
    forged = json.loads(unzipped(split[0]))
    strings = forged["shared"]["stringArray"]
    strings[:] = [str(Path("secret.c").resolve()) if text.endswith("/split.c") else text for text in strings]
    Path("forged.json").write_text(json.dumps(forged))
    assert "a secret" not in Path(convert("forged.json", "out.json", "--embed-sources")).read_text()


def test_pprof_types_labels_and_names():
    profile = read_pprof(convert(example().save(), "out.pb.gz"))
    assert profile.types == [("samples", "count"), ("cpu", "nanoseconds"), ("off_cpu", "nanoseconds")]
    assert (profile.default_type, profile.period, profile.time_ns) == ("cpu", MS, 1_700_000_000_000 * MS)
    assert {"note: a note", "command: demo --fast"} <= set(profile.comments)
    assert profile.samples[0] == ((("main", "demo.c", 5), ("outer<int>(char)", "demo.c", 20), ("inner", "inner.h", 7)),
                                  {"samples": 3, "cpu": 3 * MS, "off_cpu": 0},
                                  {"process_name": "demo", "thread_name": "main", "pid": 10, "tid": 10})
    assert "outer<int>(char)" in go_pprof("-top", "out.pb.gz")
    waits = go_pprof("-top", "-sample_index=off_cpu", "-tagfocus=state=blocked", "out.pb.gz")
    assert re.search(r"30ms.* lock\n", waits)
    assert Path(convert("in.profcore", "out.pprof")).read_bytes() != Path(convert("in.profcore", "out.pb")).read_bytes()
    assert gzip.decompress(Path("out.pprof").read_bytes()) == Path("out.pb").read_bytes()


@pytest.mark.parametrize("flags", [["-fuse-ld=lld"], ["-no-pie"]])
def test_pprof_addresses_agree_with_the_binary(flags):
    tool("ld.lld")
    Path("spin.c").write_text('#include "burn.h"\nNOINLINE void spin(void) { burn(60); }\n'
                              "int main(void) { spin(); KEEP_FRAME(); }\n")
    profcore("-o", "out.pb.gz", compile_c(Path("spin.c").resolve(), "spin", *flags))
    # Told to ignore our names, pprof finds the same ones from the mapping and the addresses.
    go_pprof("-symbolize=force", "-proto", "-output=again.pb.gz", "out.pb.gz")
    assert share(fold("again.pb.gz"), "main", "spin") == pytest.approx(share(fold("out.pb.gz"), "main", "spin"), abs=1)
    with statistical():
        assert share(fold("out.pb.gz"), "main", "spin") > 50


@pytest.mark.parametrize("route", [["a.json"], ["a.pb"], ["a.profcore"], ["a.pb.gz", "b.json.gz", "c.pprof", "d.json"]])
def test_round_trips_keep_everything(route):
    source = example().save()
    expected = summed(convert(source, "direct.pb.gz"))
    for step in route:
        source = convert(source, step)
    assert summed(convert(source, "back.pb.gz")) == expected
    assert "note: a note" in read_pprof("back.pb.gz").comments


def test_firefox_round_trip_keeps_the_timeline():
    first = firefox(example())
    second = Firefox(convert("out.json.gz", "again.json"))
    for name in ("main", "worker"):
        assert second.samples(second.thread(name)) == first.samples(first.thread(name))
        assert second.markers(second.thread(name)) == first.markers(first.thread(name))
    assert second.json["counters"] == first.json["counters"]
    assert second.extra("Notes") == first.extra("Notes")


@needs_corpus
def test_a_go_profile_keeps_every_weight():
    source = CORPUS / "pprof/go-labels.pprof"
    assert sum(fold(source).values()) == 2722
    assert fold(convert(source, "out.json")) == fold(source)
    assert fold(convert(source, "out.pb.gz"), "cpu") == fold(source, "cpu")
    lines = Path(convert("out.json", "out.folded")).read_text().splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == 2722


def samply_profile(program, lib, addresses):
    """As samply 0.13 lays a file out: tables for each thread, addresses for names, times from the boot."""
    count = len(addresses)
    thread = {
        "name": "split", "processName": "split", "pid": "7.1", "tid": "7.1", "isMainThread": True,
        "stringArray": [*map(hex, addresses), "Running on CPU", "CPU 1"],
        "resourceTable": {"lib": [0], "length": 1},
        "funcTable": {"name": list(range(count)), "resource": [0] * count, "fileName": [None] * count},
        "frameTable": {"func": list(range(count)), "address": addresses, "category": [0] * count},
        "stackTable": {"frame": list(range(count)), "prefix": [None, *range(count - 1)]},
        "samples": {"stack": [count - 1] * 3, "time": [9001.5, 9002.5, 9012.5], "weight": [1, 1, 10],
                    "threadCPUDelta": [0, 1000, 0], "weightType": "samples"},
        "markers": {"name": [count], "startTime": [9001.5], "endTime": [9002.5], "phase": [1],
                    "data": [{"type": "OnCpu", "cpu": count + 1}]},
    }
    meta = {"preprocessedProfileVersion": 49, "interval": 1.0, "symbolicated": False, "product": "split",
            "categories": [{"name": "User"}],
            "markerSchema": [{"name": "OnCpu", "data": [{"key": "cpu", "format": "unique-string"}]}]}
    copy = {**thread, "pid": "0", "processName": "CPU", "name": "CPU 1"}
    Path("samply.json").write_text(json.dumps({"meta": meta, "libs": [{**lib, "path": str(program)}],
                                               "threads": [copy, thread]}))
    return "samply.json"


def test_samply_files_are_symbolized_when_the_identity_matches(split, workloads):
    ours = Firefox(split[0])
    frames = next(sample.frames for sample in ours.samples(ours.thread("split"))
                  if [frame.name for frame in sample.frames[-3:]] == ["outer", "inlined_sixty", "burn"])
    addresses, lib = [frames[-4].address, frames[-1].address], ours.json["libs"][0]
    profile = Firefox(convert(samply_profile(workloads / "split", lib, addresses), "out.json"))
    stack = ("main", "outer", "inlined_sixty", "burn")
    assert profile.stacks == {stack: 2, (*stack, "[waiting]"): 10}
    assert profile.markers(profile.thread("split")) == [Marker("Running on CPU", 0, 1, "CPU 1")]
    for other in ({"codeId": "ab" * 20, "breakpadId": "AB" * 16 + "0"}, {"codeId": None, "breakpadId": "0" * 33}):
        stacks = fold(convert(samply_profile(workloads / "split", {**lib, **other}, addresses), "out.pb"))
        assert stacks == {tuple(f"split+{address:#x}" for address in addresses): 12}


def move_nulls_to_flags(table, flags):
    """Newer versions put 0 where there was none, and say so in a column of flags."""
    table["flags"] = [sum(bit for bit, column, none in flags if table[column][row] != none)
                      for row in range(table["length"])]
    for _, column, none in flags:
        table[column] = [0 if value == none else value for value in table[column]]


def test_version_75():
    profile = json.loads(unzipped(convert(example().save(), "out.json")))
    profile["meta"]["preprocessedProfileVersion"] = 75
    frames, functions = profile["shared"]["frameTable"], profile["shared"]["funcTable"]
    move_nulls_to_flags(frames, [(1, "inlineDepth", 0), (2, "address", -1), (4, "category", None),
                                 (8, "nativeSymbol", None), (16, "line", None), (64, "originalLocation", None)])
    move_nulls_to_flags(functions, [(4, "resource", -1), (8, "source", None), (16, "lineNumber", None)])
    del frames["inlineDepth"]
    Path("saved.json").write_text(json.dumps(profile))
    frames = [{sample.frames for sample in read_pprof(convert(name, "back.pb")).samples
               if sample.labels["thread_name"] == "main"} for name in ("out.json", "saved.json")]
    assert frames[0] == frames[1]


def test_mangled_names_in_pprof_files_are_demangled():
    journal = Journal()
    journal.sample(1, ["_ZN5space4workEi"])
    assert fold(convert(convert(journal.save(), "raw.pb"), "out.pb")) == {("space::work(int)",): 1}


def damage(change):
    profile = json.loads(unzipped(convert(example().save(), "good.json")))
    change(profile)
    return json.dumps(profile).encode()


@pytest.mark.parametrize("contents, message", [
    (lambda: damage(lambda p: p["meta"].update(preprocessedProfileVersion=999)), "version 999"),
    (lambda: damage(lambda p: p["meta"].pop("preprocessedProfileVersion")), "not in the Firefox Profiler's processed"),
    (lambda: damage(lambda p: p["shared"]["stackTable"].update(prefixOffset=[5] * 99)), "damaged"),
    (lambda: damage(lambda p: p["shared"]["frameTable"].update(func=[])), "damaged"),
    (lambda: damage(lambda p: None)[:-40], "cut short"),
    (lambda: b'{"meta":{"preprocessedProfileVersion":70},"a":' + b"[" * 100000, "nests more than"),
    (lambda: Path(convert(example().save(), "good.pb")).read_bytes()[:-3], "cut short"),
])
def test_damaged_files_are_refused_with_the_cause(contents, message):
    Path("bad").write_bytes(contents())
    assert message in profcore("import", "bad", "-o", "out.pb", status=125).stderr
    assert not Path("out.pb").exists()
