"""Folded stacks, the text report, and the SVG as a document."""
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import fold, profcore
from made_profiles import HOSTILE_NAMES, MS, assert_harmless, write_folded, write_hostile, write_pprof, write_server


def convert(source, output, *options):
    profcore("import", source, "-o", output, *options)
    return Path(output).read_text()


def section(report, title):
    """The rows under a heading, each split into words."""
    return [line.split() for line in report.split(f"\n{title}", 1)[1].split("\n\n")[0].splitlines()[1:]]


def svg_titles(path):
    return [title.text for title in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}title")]


def test_folded_has_sample_counts_in_order():
    assert convert(write_server("in.pb"), "out.folded") == (
        "main;parse 200\nmain;parse;copy 400\nmain;render;render;copy 150\nserve;compress 250\n")


def test_folded_reaches_off_cpu_time_and_threads():
    assert "--value off_cpu" in profcore("import", write_server("in.pb"), "-o", "out.folded").stderr
    assert convert("in.pb", "out.folded", "--value", "off_cpu") == "serve;poll 3000000000\n"
    assert "back (2);serve;compress 250\n" in convert("in.pb", "out.folded", "--set", "output-folded.threads=yes")
    refused = profcore("import", "in.pb", "-o", "out.folded", "--set", "output-folded.value=heap", status=125)
    assert "samples, cpu, off_cpu" in refused.stderr


def test_folded_weighs_samples_by_their_periods():
    write_pprof("in.pb", [(["slow"], [100, 300 * MS]), (["quick"], [100, 100 * MS])])
    assert convert("in.pb", "out.folded") == "quick 50\nslow 150\n"


def test_folded_keeps_stacks_that_each_weigh_less_than_a_sample():
    write_pprof("in.pb", [(["big"], [1, 900 * MS])] + [(["small", f"f{i}"], [1, MS]) for i in range(100)])
    counts = [line.split() for line in convert("in.pb", "out.folded").splitlines()]
    assert sum(int(count) for stack, count in counts if stack.startswith("small;")) == 10


def test_pprof_to_firefox_to_folded_keeps_every_weight():
    stacks = {("main", f"f{i % 7}", f"g{i % 31}", f"h{i}"): i * i + 1 for i in range(300)}
    write_pprof("in.pb", [(stack, [count, count * 10 * MS]) for stack, count in stacks.items()], period=10 * MS)
    profcore("import", "in.pb", "-o", "middle.json.gz")
    assert fold("middle.json.gz") == stacks
    lines = convert("middle.json.gz", "out.folded").splitlines()
    assert {tuple(line.split()[0].split(";")): int(line.split()[1]) for line in lines} == stacks


def test_no_two_facts_of_the_text_report_share_a_name():
    report = profcore("--report", "sh", "-c", "seq 3000000 | wc -l").stdout
    names = [name for name in re.findall(r"^(\w+): ", report.split("\n==")[0], re.M) if name != "note"]
    assert "cpu" in names and len(names) == len(set(names))


def test_text_report():
    cpu, waits = convert(write_server("in.pb"), "out.txt").split("== Off-CPU time: 3.00 s ==")
    assert section(cpu, "Functions by self")[1] == "55.0% 550 ms 55.0% 550 ms copy".split()
    assert "0.0% 0 15.0% 150 ms render".split() in section(cpu, "Functions by total"), "recursion counts once"
    assert [line[40:] for line in cpu.split("what it calls\n")[1].split("\n\n")[0].splitlines()] == [
        "|- main", "|  |- parse", "|  |  copy", "|  `- render", "|     render", "|     copy", "`- serve", "   compress"]
    assert section(cpu, "Callers")[2:4] == ["40.0% 400 ms <- parse".split(), "15.0% 150 ms <- render".split()]
    assert section(cpu, "Threads") == ["75.0% 750 ms front (1)".split(), "25.0% 250 ms back (2)".split()]
    assert section(cpu, "Modules") == ["100.0% 1.00 s [no module]".split()]
    assert section(waits, "Functions by self")[1][-1] == "poll"


def test_reports_carry_the_notes():
    Path("in.folded").write_text("main;work 5\n" * 20 + "a line without a count\n")
    profcore("import", "in.folded", "-o", "out.txt", "-o", "out.svg", "-o", "out.html")
    note = re.search(r"^note: +(.{20})", Path("out.txt").read_text(), re.MULTILINE)[1]
    assert note in Path("out.svg").read_text() and note in Path("out.html").read_text()


def test_svg_is_whole_without_its_script():
    convert(write_server("in.pb"), "out.svg")
    assert svg_titles("out.svg")[:3] == ["all\n1.00 s, 100.00%", "main\n750 ms, 75.00%", "parse\n600 ms, 60.00%"]
    convert("in.pb", "out.svg", "--value", "off_cpu")
    assert svg_titles("out.svg")[-1] == "poll\n3.00 s, 100.00%"


def test_the_deepest_stack():
    stack = ";".join(["main", *["ping", "pong"] * 32767])
    write_folded("in.folded", {stack: 7})
    profcore("import", "in.folded", "-o", "out.folded", "-o", "out.txt", "-o", "out.svg", "-o", "out.html",
             prefix=["prlimit", "--stack=1048576"])
    assert Path("out.folded").read_text() == f"{stack} 7\n"
    assert "... 65455 frames ..." in Path("out.txt").read_text()
    assert "Not drawn" in Path("out.svg").read_text()
    assert "total 7 (100.0%)" in profcore("annotate", "in.folded", "ping").stdout


@pytest.mark.parametrize("amounts", [(2**63 - 1, 2**63 - 1, 5), (-2**63, -7, 9), (10, -10, 0)])
def test_extreme_amounts(amounts):
    write_pprof("in.pb", [(["main", f"f{i}"], [1, amount]) for i, amount in enumerate(amounts)])
    profcore("import", "in.pb", "-o", "out.folded", "-o", "out.txt", "-o", "out.svg", "-o", "out.html")
    svg_titles("out.svg")
    assert "f0" in Path("out.txt").read_text()


def test_hostile_names_stay_text():
    write_hostile("in.pb")
    folded = convert("in.pb", "out.folded", "--set", "output-folded.threads=yes")
    assert [line.count(";") for line in folded[:-1].split("\n")] == [2] * len(HOSTILE_NAMES)
    convert("in.pb", "out.svg", "--profile-name", HOSTILE_NAMES[0])
    names = {title.split("\n")[0] for title in svg_titles("out.svg")}
    assert len(names) == len(HOSTILE_NAMES) + 2 and {*HOSTILE_NAMES[:6]} < names
    for text in (folded, convert("in.pb", "out.txt"), profcore("diff", "in.pb", "in.pb").stdout,
                 profcore("annotate", "in.pb", "title").stdout):
        assert_harmless(text)
        assert r"\x1b[2J" in text
