"""What the Firefox Profiler's page makes of our files. The helpers here follow the rules in its source."""
import collections
import itertools
import json
from pathlib import Path

import pytest

from harness import ROOT, compile_c, fold, profcore, statistical, weight
from journal_writer import HEAP_VALUES, JIT, MS, OTHER, Journal, example, service_example
from readers import Firefox, profiler_cli, read_pprof

RUST_COMMIT = "0123456789abcdef0123456789abcdef01234567"


def convert(source, output, *options):
    profcore("import", source, "-o", output, *options)
    return output


def firefox(journal, *options):
    return Firefox(convert(journal.save(), "out.json", *options))


def totals(path):
    """All that a profile says of each stack, with its labels."""
    result = collections.Counter()
    for sample in read_pprof(convert(path, "totals.pb")).samples:
        for name, amount in sample.values.items():
            result[sample.frames, tuple(sorted(sample.labels.items())), name] += amount
    return +result


def selected(profile, thread, start, end):
    """The weight of each function in a selection. A row counts wholly at its time."""
    result = collections.Counter()
    for sample in profile.samples(thread):
        for name in {frame.name for frame in sample.frames} if start <= sample.time < end else ():
            result[name] += sample.weight
    return result


def drawn_category(profile, thread, time):
    """A track has the colour of the nearest row."""
    return min(profile.samples(thread), key=lambda sample: abs(sample.time - time)).frames[-1].category


def heap_views(profile, thread):
    """What is allocated and what is retained, by stack. A free cancels the last allocation at its address."""
    table, allocated, live = thread["nativeAllocations"], collections.Counter(), {}
    assert table["time"] == sorted(table["time"]) and table["weightType"] == "bytes"
    for stack, size, address in zip(table["stack"], table["weight"], table["memoryAddress"]):
        if size >= 0:
            live[address] = tuple(frame.name for frame in profile.frames(stack)), size
            allocated[live[address][0]] += size
        else:
            assert live.pop(address)[1] == -size
    retained = collections.Counter()
    for stack, size in live.values():
        retained[stack] += size
    return +allocated, +retained


def save_range(profile, start, end):
    """As the page saves a range: with its own columns only, and with other rows for the frames."""
    saved = json.loads(json.dumps(profile.json))
    saved["meta"].update(profilingStartTime=start, profilingEndTime=end)
    for thread in saved["threads"]:
        thread["samples"]["time"] = list(itertools.accumulate(thread["samples"].pop("timeDeltas")))
        for name in {"samples", "nativeAllocations"} & set(thread):
            rows = [row for row, time in enumerate(thread[name]["time"]) if start <= time < end]
            thread[name] = {key: [column[row] for row in rows] if isinstance(column, list) else column
                            for key, column in thread[name].items() if not key.startswith("profcore")}
    frames, tree = saved["shared"]["frameTable"], saved["shared"]["stackTable"]
    for column in frames.values():
        if isinstance(column, list):
            column.reverse()
    tree["frame"] = [frames["length"] - 1 - row for row in tree["frame"]]
    Path("saved.json").write_text(json.dumps(saved))
    return "saved.json"


def sleeper():
    """`busy` works for 100 ms, sleeps for a second and works again, beside 49 threads that only wait."""
    journal = Journal()
    journal.process(10, "demo")
    for tid in range(10, 59):
        journal.wait(1300.123, 1300.123, ["idle"], "blocked", tid=tid)
    journal.thread(10, 60, "busy")
    for time in range(1, 101):
        journal.sample(time, ["busy", "first"], tid=60)
    journal.wait(1100.595933, 1000.595933, ["busy", "nap"], "blocked", tid=60)
    journal.wait(1101, 0.3, ["busy"], "preempted", tid=60)
    for time in range(1201, 1301):
        journal.sample(time, ["busy", "second"], tid=60)
    return journal


def test_a_selection_inside_a_wait_weighs_its_length():
    profile = firefox(sleeper())
    busy = profile.thread("busy")
    assert selected(profile, busy, 400, 800) == {"busy": 400, "nap": 400, "[blocked]": 400}
    assert "threadCPUDelta" not in busy["samples"], "with CPU use, the page would draw nothing for a wait"
    assert [drawn_category(profile, busy, time) for time in (50, 105, 600, 1150, 1250)] == [
        "User", "Blocked", "Blocked", "No samples", "User"]
    assert totals("out.json") == totals("in.profcore")


def test_long_waits_take_a_bounded_number_of_rows():
    journal = Journal()
    journal.wait(86_400_000, 86_400_000, ["day"], "blocked")
    profile = firefox(journal, "--set", "output-gecko.max_rows=4000")
    assert profile.threads[0]["samples"]["length"] <= 1002 and profile.stacks == {("day", "[blocked]"): 86_400_000}


def test_the_working_thread_is_shown_and_selected_among_idle_ones():
    profile = firefox(sleeper())
    busy = profile.threads.index(profile.thread("busy"))
    assert profile.meta["initialSelectedThreads"] == [busy]
    assert busy in profile.meta["initialVisibleThreads"] and len(profile.meta["initialVisibleThreads"]) == 8


def test_a_lock_profile_shows_waiter_and_holder_and_no_idle_thread():
    journal = sleeper()
    journal.thread(10, 61, "waiter")
    journal.wait(45, 30, ["lock"], "blocked", tid=61, values=[("delay", "nanoseconds", 30 * MS)])
    journal.sample(45, ["unlock"], tid=60, count=0, cpu_ns=0, values=[("delay_caused", "nanoseconds", 30 * MS)])
    profile = firefox(journal, "--value", "delay")
    assert [profile.threads[row]["name"] for row in profile.meta["initialVisibleThreads"]] == ["waiter", "busy"]


def test_sums_of_weights_are_short_and_slight_stacks_are_not_lost():
    """The source view prints a sum with all its digits."""
    journal = Journal()
    for time in range(1, 3001):
        journal.sample(2 * time, ["work"])
        journal.wait(2 * time + 1, 0.333333, ["slight", f"caller{time}"], "blocked")
    profile = firefox(journal)
    assert all(sample.weight == int(sample.weight) for sample in profile.samples(profile.threads[0]))
    assert weight(profile.stacks, "slight") == pytest.approx(1000, abs=5) and weight(profile.stacks, "work") == 3000


def test_no_running_time_is_derived_from_gaps():
    """The page does that for a table without weights."""
    journal = Journal()
    journal.sample(1, ["first"])
    journal.sample(1000, ["second"])
    profile = firefox(journal)
    assert profile.threads[0]["samples"]["weight"] == [1, 1]
    assert "initialVisibleThreads" not in profile.meta, "it would be stale in a file saved without hidden threads"


def test_a_saved_range_keeps_its_waits_where_they_were():
    saved = save_range(firefox(sleeper()), 50, 1102)
    convert(saved, "back.pb", "--thread", "busy")
    waits = +fold("back.pb", "off_cpu")
    assert waits["busy", "nap"] == pytest.approx(1000.6 * MS, abs=MS) and set(waits) <= {("busy", "nap"), ("busy",)}
    assert +fold("back.pb", "cpu") == {("busy", "first"): 51 * MS}
    assert read_pprof("back.pb").duration_ns == 1052 * MS


def test_a_counter_shows_its_level_from_first_to_last():
    journal = Journal()
    journal.counter(0, 200 << 20)
    journal.counter(5, 210 << 20)
    journal.sample(90, ["work"])
    [counter] = firefox(journal).json["counters"]
    table = counter["samples"]
    # The page takes the first count and the first number for zero.
    heights = list(itertools.accumulate([0, *table["count"][1:]]))
    assert heights == [0, *table["number"][1:]] == [0, 200 << 20, 210 << 20, 210 << 20]
    assert table["time"] == [0, 0, 5, 90] and counter["display"]["tooltipRows"][0]["source"] == "sample-number"


def lock_journal():
    journal = Journal()
    for time in range(1, 11):
        journal.sample(time - 0.25, ["lock"], count=0, cpu_ns=0, labels=[("lock", "cache")],
                       values=[("contentions", "count", 1), ("delay", "nanoseconds", MS // 2)])
        journal.sample(time, ["work"])
    journal.wait(15, 5, ["sleep"], "blocked", tid=11)
    journal.wait(45, 30, ["lock"], "blocked", tid=11,
                 values=[("contentions", "count", 1), ("delay", "nanoseconds", 30 * MS)])
    return journal


def test_rows_of_other_values_leave_the_cpu_graph_whole():
    """The page divides a row's CPU time by the time since the row before, and stops at 100%."""
    profile = firefox(lock_journal())
    table = profile.threads[0]["samples"]
    assert [cpu / gap for cpu, gap in zip(table["threadCPUDelta"], table["timeDeltas"])][1:] == [1000] * 19
    assert totals("out.json") == totals("in.profcore")


def test_the_delay_at_a_lock_lies_along_its_wait_and_other_waits_weigh_nothing():
    profile = firefox(lock_journal(), "--value", "delay")
    assert profile.stacks == {("lock",): 5, ("lock", "[blocked]"): 30}
    assert selected(profile, profile.threads[1], 20, 30)["lock"] == 10
    assert totals("out.json") == totals("in.profcore")
    result = profcore("import", save_range(profile, 20, 30), "-o", "back.pb")
    assert fold("back.pb", "delay") == {("lock",): 10 * MS} and "dropped samples, cpu, off_cpu, cont" in result.stderr
    assert firefox(lock_journal(), "--value", "contentions").stacks == {("lock",): 10, ("lock", "[blocked]"): 1}


@pytest.mark.parametrize("options", [[], ["--value", "inuse_space"], ["--value", "alloc_objects"]])
def test_a_service_comes_back_whole(options):
    first = firefox(service_example(), *options)
    assert totals("out.json") == totals("in.profcore")
    direct, back = (read_pprof(convert(name, "back.pb", *options)) for name in ("in.profcore", "out.json"))
    assert back.types == direct.types and sorted(back.comments) == sorted(direct.comments)
    again = Firefox(convert("out.json", "again.json"))
    assert again.meta["profcore"] == first.meta["profcore"] and again.meta["categories"] == first.meta["categories"]
    assert heap_views(again, again.thread("web")) == heap_views(first, first.thread("web"))
    assert first.extra("Labels") == [("web (10)", f"service.name=shop, container.id={'ab' * 32}")]
    assert sum(fold(convert("out.json", "shop.pb", "--label", "service.name=shop"), "samples").values()) == 3


def test_blocks_of_all_threads_are_in_the_main_one():
    journal = service_example()
    journal.allocate(8, ["worker", "reuse"], 0x2000, 50, tid=11)
    profile = firefox(journal)
    main = next(thread for thread in profile.threads if thread["tid"] == 10)
    kept = {("main", "py::handle", "keep"): 500, ("worker", "reuse"): 50}
    assert heap_views(profile, main) == ({**kept, ("main", "scratch"): 200}, kept)
    assert main["nativeAllocations"]["threadId"] == [10, 10, 10, 11] and main["samples"]["weight"] == [1, 1, 1]
    assert profile.meta["initialSelectedThreads"] == [profile.threads.index(main)]
    assert totals("out.json") == totals("in.profcore")


def test_a_saved_range_keeps_the_heaps_bytes_and_says_what_it_lost():
    saved = save_range(firefox(service_example(), "--value", "alloc_space"), 0, 100)
    assert "cpu, alloc_objects, inuse_objects when" in profcore("import", saved, "-o", "back.pb").stderr
    back = read_pprof("back.pb")
    assert (back.total("alloc_space"), back.total("inuse_space")) == (700, 500)


def test_thinning_never_turns_freed_bytes_into_a_leak():
    journal = Journal()
    journal.describe_heap()
    for time in range(3000):
        journal.allocate(time, ["churn"], 0x10, 100)
        journal.release(time + 0.5, 0x10)
        if time % 100 == 0:
            journal.allocate(time + 0.7, ["leak"], 0x1000 + time, 8)
    profile = firefox(journal, "--set", "output-gecko.max_rows=500")
    assert profile.threads[0]["nativeAllocations"]["length"] <= 500
    assert heap_views(profile, profile.threads[0]) == ({("churn",): 300_000, ("leak",): 240}, {("leak",): 240})


def test_a_recorded_heap():
    profcore("--heap", "-o", "out.json", "-o", "out.pb", compile_c(ROOT / "tests/workloads/heap.c", "heap"))
    profile = Firefox("out.json")
    [main] = [thread for thread in profile.threads if "nativeAllocations" in thread]
    assert heap_views(profile, main) == (+fold("out.pb", "alloc_space"), +fold("out.pb", "inuse_space"))
    convert("out.json", "back.pb")
    for value in ("samples", "cpu", *dict(HEAP_VALUES)):
        assert fold("back.pb", value) == fold("out.pb", value)
    with profiler_cli("out.json") as ask:
        assert "heap" in ask("thread", "list")


def test_scripts_have_a_category_and_pass_the_filter():
    journal = Journal()
    compiled = journal.location(("run", "a.js", 3), category=JIT, language="v8js")
    mark = journal.location("[unknown Lua]", category=OTHER, language="lua")
    journal.sample(1, ["main", compiled, mark, journal.location("stub", category=JIT)])
    for profile in (firefox(journal), Firefox(convert("out.json", "again.json"))):
        [sample], functions = profile.samples(profile.threads[0]), profile.shared["funcTable"]
        assert [frame.category for frame in sample.frames] == ["User", "JavaScript", "lua", "JIT"]
        assert sorted(profile.shared["frameTable"]["subcategory"]) == [0, 0, JIT, OTHER]
        assert {profile.strings[name] for name, is_script in zip(functions["name"], functions["isJS"])
                if is_script} == {"run", "[unknown Lua]"}
        assert not profile.meta["usesOnlyOneStackType"], "that would hide the filter"
    assert not firefox(example()).meta["usesOnlyOneStackType"], "generated code stands in for scripts"
    assert firefox(lock_journal()).meta["usesOnlyOneStackType"]


def test_samplys_tiers_stay_generated_code():
    thread = {"name": "node", "pid": "7", "tid": "7", "stringArray": ["main", "fib", "JS:*fib", "Builtin:Add"],
              "funcTable": {"name": [0, 1, 2, 3], "isJS": [False, True, False, False]},
              "frameTable": {"func": [0, 1, 2, 3], "category": [0, 1, 1, 2]},
              "stackTable": {"frame": [0, 1, 2, 3], "prefix": [None, 0, 1, 2]}, "samples": {"stack": [3], "time": [1]}}
    meta = {"preprocessedProfileVersion": 49,
            "categories": [{"name": name} for name in ("User", "Turbofan", "Builtin")]}
    Path("samply.json").write_text(json.dumps({"meta": meta, "threads": [thread]}))
    profile = Firefox(convert("samply.json", "out.json"))
    [sample] = profile.samples(profile.threads[0])
    assert [frame.category for frame in sample.frames] == ["User", "JavaScript", "JIT", "JIT"]


def test_a_sample_without_a_line_is_not_put_on_the_declaration():
    """The page falls back on the function's lineNumber."""
    nodes = [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
             {"id": 2, "callFrame": {"functionName": "run", "url": "/a.js", "lineNumber": 6}}]
    Path("in.cpuprofile").write_text(json.dumps({"nodes": nodes, "samples": [2, 2], "timeDeltas": [1000, 1000]}))
    for source, output in (("in.cpuprofile", "out.json"), ("out.json", "again.json")):
        shared = Firefox(convert(source, output)).shared
        assert set(shared["frameTable"]["line"]) == set(shared["funcTable"]["lineNumber"]) == {None}
        assert 7 in shared["funcTable"]["profcoreLine"]


def test_a_function_that_includes_lines_stays_one_function_in_its_own_file():
    Path("body.inc").write_text("for (int i = 0; i < 100000000; i++)\n\tsink += i;\n")
    Path("whole.c").write_text('volatile unsigned sink;\n\nint main(void)\n{\n\tsink = 1;\n#include "body.inc"\n}\n')
    profcore("-o", "out.json", "-o", "out.pb", compile_c(Path("whole.c").resolve(), "whole"))
    profile = Firefox("out.json")
    functions, files = profile.shared["funcTable"], profile.shared["sources"]["filename"]
    with statistical():
        [row] = [row for row, name in enumerate(functions["name"]) if profile.strings[name] == "main"]
    assert (Path(profile.strings[files[functions["source"][row]]]).name, functions["lineNumber"][row]) == ("whole.c", 3)
    assert totals("out.json") == totals("out.pb")
    assert any(frame.file.endswith("body.inc") for frames, _, _ in totals("out.json") for frame in frames)


def test_rusts_library_is_named_as_the_page_can_fetch_it():
    journal = Journal()
    files = [f"/rustc/{RUST_COMMIT}/library/core/src/mem.rs", "/rustc/short/lib.rs"]
    journal.sample(1, [journal.location(("swap", file, 5)) for file in files])
    profile = firefox(journal)
    assert [frame.file for frame in profile.samples(profile.threads[0])[0].frames] == [
        f"git:github.com/rust-lang/rust:library/core/src/mem.rs:{RUST_COMMIT}", files[1]]
    assert totals("out.json") == totals("in.profcore")


def test_a_deep_chain_of_stacks_is_read_in_linear_time():
    journal, depth = Journal(), 70000
    journal.sample(1, ["deeper"])
    profile = firefox(journal).json
    profile["shared"]["stackTable"] = {"frame": [0] * depth, "prefixOffset": [0] + [1] * (depth - 1)}
    profile["threads"][0]["samples"] = {"stack": list(range(depth)), "timeDeltas": [1] * depth}
    Path("deep.json").write_text(json.dumps(profile))
    result = profcore("import", "deep.json", "-o", "back.json", prefix=["prlimit", "--cpu=15"])
    assert f"{depth} samples" in result.stderr and "[truncated]" in result.stderr
