"""Filters, merging and the summary, on small inputs whose answers are exact."""
import gzip
import json
from pathlib import Path

import pytest

from harness import fold, profcore

# Program, pid/tid, time, then the stack from its leaf.
SAMPLES = [
    ("app", "10/10", 1.0, "parse(char const*) main"),
    ("app", "10/10", 2.0, "emit main"),
    ("worker-1", "10/11", 3.0, "emit walk walk walk"),
    ("worker-2", "10/12", 4.0, "emit walk"),
    ("other", "20/20", 5.0, "idle main"),
]


def script(samples):
    return "".join(f"{name} {ids} [000] {time:.6f}: 1000000 cpu-clock:\n" +
                   "".join(f"\t{0x1000 + depth:x} {frame} (/no/app)\n"
                           for depth, frame in enumerate(stack.replace(" const", "_const").split())) + "\n"
                   for name, ids, time, stack in samples)


def filtered(*flags):
    profcore("import", "-", *flags, "-o", "p.pb", "-o", "p.json", input=script(SAMPLES))
    assert fold("p.pb") == fold("p.json")
    return {" ".join(stack).replace("(char_const*)", ""): count for stack, count in fold("p.pb").items()}


@pytest.mark.parametrize("flags, stacks", [
    (["--process", "20"], {"main idle": 1}),
    (["--process", "oth*"], {"main idle": 1}),
    (["--thread", "worker-?", "--thread", "20"], {"walk walk walk emit": 1, "walk emit": 1, "main idle": 1}),
    (["--main-thread-only"], {"main parse": 1, "main emit": 1, "main idle": 1}),
    (["--from", "0.5s", "--to", "2500ms"], {"main emit": 1, "walk walk walk emit": 1}),
    (["--focus", "parse"], {"main parse": 1}),
    (["--focus", "emit", "--ignore", "w*"], {"main emit": 1}),
    (["--fold-recursive-prefix", "--focus", "walk"], {"walk emit": 2}),
])
def test_filters_apply_to_every_output(flags, stacks):
    assert filtered(*flags) == stacks


def test_a_time_range_is_the_whole_of_its_profile():
    result = profcore("import", "-", "--from", "0.5s", "--to", "2500ms", "-o", "p.json", input=script(SAMPLES))
    assert "over 2.00 s" in result.stderr
    profcore("import", "p.json", "--from", "1", "-o", "p.folded")
    assert Path("p.folded").read_text() == "walk;walk;walk;emit 1\n"


def test_a_filter_that_leaves_nothing_is_an_error():
    assert "no sample" in profcore("import", "-", "--focus", "pars", input=script(SAMPLES), status=125).stderr
    assert "--from" in profcore("import", "-", "--from", "500", input=script(SAMPLES), status=125).stderr


def test_names_arguments_and_reused_threads():
    command = ("--backend", "ptrace", "-o", "p.json", "sh", "-c", "sleep 0.01 0; sleep 0.02 0; sleep 0.01 0; :")

    def processes(*flags):
        profcore(*flags, *command)
        return [thread["processName"] for thread in json.loads(Path("p.json").read_text())["threads"]
                if thread["processName"].startswith("sleep")]

    assert processes() == ["sleep"] * 3
    assert processes("--reuse-threads") == ["sleep"]
    assert processes("--reuse-threads", "--include-args=1", "--profile-name", "<b>") == ["sleep 0.01", "sleep 0.02"]
    assert json.loads(Path("p.json").read_text())["meta"]["product"] == "<b>"


def test_merged_files_keep_their_processes_apart():
    Path("a.txt").write_text(script(SAMPLES))
    Path("b.txt.gz").write_bytes(gzip.compress(script([("late", "10/10", 99.0, "idle main")]).encode("utf-16")))
    profcore("import", "a.txt", "b.txt.gz", "-o", "p.json")
    assert fold("p.json")["main", "idle"] == 2
    assert len({thread["pid"] for thread in json.loads(Path("p.json").read_text())["threads"]}) == 3


def test_loading_never_replaces_its_input():
    profcore("import", "-", input="a;b 1\n")
    before = Path("profile.json.gz").stat()
    profcore("load", "profile.json.gz")
    assert "both an input and an output" in profcore("load", "profile.json.gz", "-o", "./profile.json.gz",
                                                     status=125).stderr
    assert Path("profile.json.gz").stat().st_ino == before.st_ino


def test_the_summary_counts_a_recursion_once_and_keeps_names_harmless():
    lines = profcore("import", "-", input="main;f;f;f 6\nmain;f;\x1b[2Jg 3\n[truncated];h 1\n").stderr.splitlines()
    rows = [line.split() for line in lines if "%" in line and not line.startswith("profcore")]
    assert rows[:3] == [["60.0%", "90.0%", "f"], ["30.0%", "30.0%", "\\x1b[2Jg"], ["10.0%", "10.0%", "h"]]
    assert any("10.0% of the stacks" in line and "[truncated]" in line for line in lines)


def test_a_merged_file_without_cpu_time_still_shows():
    Path("timed.txt").write_text(script(SAMPLES))
    message = profcore("import", "timed.txt", "-", "-o", "p.txt", input="main;counted 5\n").stderr
    assert "50.0%  counted" in message and "cpu comes from only 1 of the 2 files" in message


def test_many_notes_do_not_hide_the_last_ones():
    for number in range(202):
        Path(f"{number}.gz").write_bytes(gzip.compress(b"[truncated];f 1\n")[:-4])
    message = profcore("import", *Path().glob("*.gz"), "-o", "p.txt").stderr
    assert "further notes were left out" in message and "100.0% of the stacks" in message


@pytest.mark.parametrize("pattern, name", [
    ("*::parse", "ns::(anonymous namespace)::parse(void (*)(int)) const"),
    ("Less::operator()", "Less::operator()(int, int)"),
    ("call<void (int)>", "call<void (int)>(int) [clone .cold]"),
    ("gr??e", "größe"),
])
def test_patterns_match_names_as_people_read_them(pattern, name):
    profcore("import", "-", "--focus", pattern, "-o", "p.pb", input=f"main;{name} 2\nmain;other 1\n")
    assert fold("p.pb") == {("main", name): 2}
