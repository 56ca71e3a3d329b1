"""profcore diff."""
import random
from pathlib import Path

import pytest

from harness import compile_c, profcore, statistical
from journal_writer import Journal
from made_profiles import MS, write_folded, write_pprof


def rows(result, extent="self"):
    return result.stdout.split(f"Functions by change in {extent}")[1].split("\n\n")[0].splitlines()[2:]


def diff(before, after, *options, status=0):
    return profcore("diff", *options, write_folded("a.folded", before), write_folded("b.folded", after), status=status)


def test_recorded_runs():
    # Two builds under two names, in two formats.
    compile_c("two_loops.c", "old")
    compile_c("two_loops.c", "new", "-O1")
    for output, program, ms in (("a.json.gz", "./old", 600), ("b.pb.gz", "./old", 600), ("c.pb.gz", "./new", 720)):
        profcore("-r", "5000", "-o", output, program, 300, ms)
    gate = ("diff", "--fail-above", "10", "--min-share", "5")  # a busy machine does change the kernel's part
    same, slower = (profcore(*gate, "a.json.gz", after, status=None) for after in ("b.pb.gz", "c.pb.gz"))
    assert {same.returncode, slower.returncode} <= {0, 1}
    with statistical():
        assert (same.returncode, slower.returncode) == (0, 1) and "Passed" in same.stdout
        assert rows(slower)[0].endswith(" varied") and "FAILED: varied (self)" in slower.stdout


def test_the_slower_function_ranks_first():
    result = diff({"main;a": 5000, "main;b": 2000, "main;c": 3000}, {"main;a": 5050, "main;b": 2400, "main;c": 2960})
    assert rows(result)[0].split() == "+400 +20.0% 2,000 2,400 20.0% -> 23.1% b".split()
    assert all(row.endswith("(within noise)") for row in rows(result)[1:])
    assert rows(result, "total")[0].endswith(" b"), "before main, which grew by more"


@pytest.mark.parametrize("after, options, status", [
    ({"main;a": 8000, "main;b": 2400}, ["--fail-above", "10"], 1),
    ({"main;a": 8000, "main;b": 2400}, ["--fail-above", "25%"], 0),
    ({"main;a": 8000, "main;b": 1000}, ["--fail-above", "0"], 0),
    ({"main;a": 8050, "main;b": 2030}, ["--fail-above", "0"], 0),
    ({"main;a": 8000, "main;b": 2000, "main;new": 500}, ["--fail-above", "50"], 1),
    ({"main;a": 8000, "main;b": 2000, "main;new": 50}, ["--fail-above", "50"], 0),
    ({"main;a": 8000, "main;b": 2000, "main;new": 50}, ["--fail-above", "50", "--min-share", "0.1"], 1),
    ({"main;a": 16000, "main;b": 4000}, ["--fail-above", "10"], 1),
    ({"main;a": 16000, "main;b": 4000}, ["--fail-above", "10", "--relative"], 0),
])
def test_gate(after, options, status):
    result = diff({"main;a": 8000, "main;b": 2000}, after, *options, status=status)
    assert ("FAILED" if status else "Passed") in result.stdout


def test_chance_rarely_fails_the_gate_among_many_functions():
    chance = random.Random(1)
    stacks = [f"main;f{i}" for i in range(300)]
    failures = 0
    for _ in range(20):
        runs = [chance.choices(stacks, [1 / (i + 10) for i in range(300)], k=10000) for _ in range(2)]
        before, after = ({stack: run.count(stack) for stack in set(run)} for run in runs)
        failures += diff(before, after, "--fail-above", "0", "--min-share", "0", status=None).returncode
    assert failures <= 1


def test_time_is_compared_across_rates():
    write_pprof("a.pb", [(["work"], [100, 1000 * MS])], period=10 * MS)
    write_pprof("b.pb", [(["work"], [1100, 1100 * MS])])
    result = profcore("diff", "--fail-above", "5", "a.pb", "b.pb")
    assert "+10.0%, within sampling noise" in result.stdout and "record for longer" in result.stdout


def test_functions_match_across_builds_and_formats():
    before = ["f.constprop.0", "g(int) [clone .isra.0]", "a::b::h0123456789abcdef", "z.so+0x10", "[u8; 4]", "self.part"]
    after = ["f.constprop.3", "g(int)", "a::b::hfedcba9876543210", "z.so+0x90", "[u8: 4]", "self.part"]
    write_pprof("a.pb", [(["main", name], [100, 100 * MS]) for name in before])
    write_folded("b.folded", {f"main;{name}": 100 for name in after})
    found = [row for row in rows(profcore("diff", "a.pb", "b.folded")) if " main " not in row]
    assert [row.split()[:4] for row in found] == [["0", "+0.0%", "100", "100"]] * len(before)
    assert any("self.part" in row for row in found)


def test_parameters_count_only_if_both_profiles_have_them():
    overloads = {"main;a::f(int)": 60, "main;a::f(void (*)(int)) const": 40}
    assert rows(diff(overloads, {"main;a::f": 100}))[0].split()[:4] == ["0", "+0.0%", "100", "100"]
    assert len(rows(diff(overloads, overloads))) == 2


def test_differential_svg():
    diff({"main;a": 1000, "main;b": 1000, "main;c": 1000}, {"main;a": 1500, "main;b": 500, "main;c": 1010},
         "-o", "d.svg")
    boxes = {box.split("\n")[0]: box for box in Path("d.svg").read_text().split("<title>")[1:]}
    assert "hsl(6," in boxes["a"] and "hsl(212," in boxes["b"] and "was 1,000, 33.33% (within noise)" in boxes["c"]


def test_the_svg_shows_what_is_gone_as_it_was_measured():
    diff({"main;a": 1000, "main;old;inner": 1000}, {"main;a": 6000}, "--relative", "-o", "d.svg")
    titles = [box.split("</title>")[0] for box in Path("d.svg").read_text().split("<title>")[1:]]
    assert titles[2:] == ["a\n6,000, 100.00%; was 1,000, 50.00%",
                          *(f"{name}\nwhat is gone below it was 1,000, 50.00%" for name in ("gone", "main")),
                          *(f"{name}\n0, 0.00%; was 1,000, 50.00%" for name in ("old", "inner"))]


@pytest.mark.parametrize("arguments, message", [
    (["a.folded"], "two profiles"),
    (["a.folded", "missing.folded"], "missing.folded"),
    (["--fail-above", "lots", "a.folded", "a.folded"], "not a percentage"),
    (["-o", "d.json", "a.folded", "a.folded"], ".svg or .html"),
    (["a.folded", "empty.pb"], "empty.pb"),
])
def test_mistakes(arguments, message):
    write_folded("a.folded", {"main": 1})
    write_pprof("empty.pb", [])
    assert message in profcore("diff", *arguments, status=125).stderr


def test_values_in_different_units_are_both_named():
    for path, unit in (("a.profcore", "bytes"), ("b.profcore", "kilobytes")):
        journal = Journal()
        journal.sample(1, ["main"], count=0, cpu_ns=0, values=[("space", unit, 8)])
        journal.save(path)
    for options in ([], ["--value", "space"]):
        assert "a.profcore holds space in bytes and b.profcore holds space in kilobytes" in \
            profcore("diff", *options, "a.profcore", "b.profcore", status=125).stderr


def test_a_diff_says_what_it_shows():
    for folder, count in (("old", 1000), ("new", 2000)):
        Path(folder).mkdir()
        write_folded(f"{folder}/p.folded", {"main;a": count})
    result = profcore("diff", "--relative", Path("old/p.folded").resolve(), Path("new/p.folded").resolve(),
                      "-o", "d.svg")
    assert "multiplied by 2" in result.stdout and "change              scaled      after" in result.stdout
    assert ">old/p.folded vs. new/p.folded: Samples by share" in Path("d.svg").read_text()


def test_a_heap_diff_names_its_value_and_counts_no_cpu_samples():
    journal = Journal()
    journal.describe_heap()
    journal.sample(1, ["main"])
    journal.allocate(2, ["main"], 0x1000, 1 << 20)
    heading = profcore("diff", "--value", "inuse_space", journal.save(), "in.profcore").stdout.splitlines()
    assert heading[0] == "inuse_space, at the end" and heading[1].split() == ["before", "1.00", "MiB", "in.profcore"]
