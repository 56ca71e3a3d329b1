"""The importers of text formats, on small files of our own and on the corpus."""
import gzip
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import CORPUS, fold, needs_corpus, profcore
from import_text_inputs import CASES, WORK, dtrace_entry
from importing import Imported, refusal

WARNING = re.compile("not understood|cut short|left out|damaged")
BANNER = ("me@host:~/app$ some-tool --pid 4242\nSampling process 4242 for 10 seconds\nSamples: 100\n"
          "dtrace: description 'profile-997 ' matched 2 probes\n^C\n\n")
FIRST_CASES = list({name.split("/")[0]: name for name in reversed(CASES)}.values())


@pytest.mark.parametrize("name", CASES)
def test_stacks_and_values(name):
    case = CASES[name]
    imported = Imported(case.text)
    assert imported.stacks == case.stacks
    assert {value: imported.total(value) for value in case.totals} == case.totals
    assert not WARNING.search(imported.messages)


@pytest.mark.parametrize("name", FIRST_CASES)
def test_as_people_save_it(name):
    text = CASES[name].text
    for data in [b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), text.replace("\n", "\r").encode("utf-16"),
                 gzip.compress((BANNER + text + "me@host:~/app$ ").encode()), text.rstrip("\n") + "\n" * 3]:
        imported = Imported(data)
        assert imported.stacks == CASES[name].stacks
        assert not WARNING.search(imported.messages)


@pytest.mark.parametrize("name", ["macos-sample/current", "instruments/time", "dtrace/keys"])
def test_pasted_through_a_web_page(name):
    assert Imported(CASES[name].text.replace(" ", "\u00a0")).stacks == CASES[name].stacks


@pytest.mark.parametrize("name, before", [
    ("folded/plain", "main 1"), ("perf-script/default", "\t            1050"), ("pmcstat/graph", " 28.57%"),
    ("dtrace/kernel-and-user", " " * 16 + "3"), ("macos-sample/current", "    +   3"),
    ("bcc/profile", "    encode"), ("bpftrace/ustack", "    load_table"),
    ("spindump/heavy", "    4   ???"), ("instruments/time", "250.00")])
def test_lines_not_understood_are_counted_and_the_first_is_quoted(name, before):
    text = CASES[name].text
    number = text[:text.index("\n" + before)].count("\n") + 2
    imported = Imported(text.replace("\n" + before, "\nfirst \x1b[31m oddity\nsecond oddity\n" + before, 1))
    assert imported.stacks == CASES[name].stacks
    assert f'2 lines were not understood and left out; the first is line {number}: "first \\x1b[31m oddity"' in (
        imported.messages.lower())


@pytest.mark.parametrize("name, end, stacks", [
    ("folded/plain", "sys_re", {"main;work": 6}),
    ("perf-script/default", "(inl", {"main;work": 2, "[truncated];do_syscall_64": 1}),
    ("dtrace/kernel-and-user", " " * 15 + "4", {"main;read;sys_syscall;zfs_read": 2, "main;0x7f00;app::work()": 3}),
    ("pmcstat/graph", "read\n", {"[truncated];read;memcpy": 4, "[truncated];memcpy": 3}),
    ("macos-sample/current", "6 oper", {"main;[cut short]": 10}),
    ("spindump/heavy", "6   draw(int) + 8 (Ap", {"main;[cut short]": 10}),
    ("instruments/cycles", "main\n", {"main;[cut short]": 1500}),
    ("xctrace/time-profile", '<frame id="18"', {"main;less<int>": 2}),
    ("bcc/profile", "b'_ZN3", {"main;read;vfs_read;copy_page": 7}),
    ("bpftrace/ustack", "0x7f00\n", {"[no stack]": 2, "main;load_table;hash_row": 28}),
    ("chrome-trace/open-array", '"other"', {"main": 1, "main;work": 2}),
    ("speedscope/evented", '"at": 9', {"main": 2000, "main;work()": 3000}),
    ("cpuprofile/old", '"timestamps": [10', {"main": 1, "main;work": 2})])
def test_a_file_cut_short_gives_what_is_sound(name, end, stacks):
    text = CASES[name].text
    imported = Imported(text[:text.index(end) + len(end)])
    assert imported.stacks == stacks
    assert "cut short" in imported.messages


@pytest.mark.parametrize("text", [
    "Chapter 1\nIt was the year 1984\n", "time,name\n1,a\n", '{"nodes": 3}', "<html></html>\n",
    "Thread 0 Crashed:\n0   libsystem_kernel.dylib  0x00007fff6f0a 0x7fff6000 + 10\n",
    "Jan 1 10:00:00 host app[12]: error: failed\n\tat Main.run(Main.java:3)\n"])
def test_other_text_is_no_profile(text):
    message = refusal(text)
    assert all(name in message for name in ("dtrace", "perf-script", "gperftools"))


@pytest.mark.parametrize("text", [
    "Analysis of sampling app (pid 1) every 1 millisecond\nCall graph:\n\n", "@ cycles [0 samples]\n", "a;b 0\n",
    "CPU     ID                    FUNCTION:NAME\n  0  64091   :tick-60s\n", "Weight\tSelf Weight\t\tSymbol Name\n",
    "# captured on : today\n", "<trace-toc><run/></trace-toc>", '{"nodes": [{"functionName": "(root)"}]}'])
def test_no_samples_is_an_error(text):
    assert "no samples" in refusal(text)


@pytest.mark.parametrize("make", [
    lambda: "a;b 1\n" + "x" * (17 << 20), lambda: "a;b 1\n" + "f;" * 70000 + "g 1\n",
    lambda: dtrace_entry(1, ["a`f"]) + dtrace_entry(1, ["a`f"] * 70000),
    lambda: "app 1 1.0: cycles:\n" + "\t1 f (a)\n" * 70000, lambda: "<trace-query-result>" + "<a>" * 100,
    lambda: '{"nodes": [{"id": 1, "functionName": "f", "hitCount": 1, "children": [1]}]}'])
def test_limits(make):
    assert "limit of" in refusal(make())


def test_deep_stacks_are_whole():
    stack = ";".join(f"function_{depth}" for depth in range(30000))
    Path("deep").write_text(f"{stack} 3\n")
    profcore("import", "-s", "-o", "deep.folded", "deep")
    assert Path("deep.folded").read_text() == f"{stack} 3\n"


def test_xml_entities_are_refused():
    assert "DOCTYPE" in refusal('<!DOCTYPE a [<!ENTITY e "e">]>\n<trace-query-result>&e;</trace-query-result>')


def test_fractions_in_folded_counts_are_reported():
    imported = Imported("a;b 2.6\na;c 3.0\n")
    assert imported.stacks == {"a;b": 3, "a;c": 3} and "rounded" in imported.messages


def test_stray_lines_make_up_no_sample():
    imported = Imported(f"app 1 1.0: 5 cycles:\n{WORK}{WORK}lost 3 chunks:\n{WORK}app 1 1.1: 5 cycles:\n{WORK}")
    assert imported.stacks == {"main;work": 2} and "5 lines were not understood" in imported.messages


@pytest.mark.parametrize("text", [f"app 1 1.0: cycles:\n{WORK}app 1 1.1: PERF_RECORD_LOST lost 12\n",
                                  "dtrace: 12 aggregation drops on CPU 0\n" + dtrace_entry(1, ["a`f"])])
def test_the_recorder_s_losses_are_reported(text):
    assert "12 samples were lost" in Imported(text).messages


def test_a_full_call_chain_is_truncated():
    assert Imported("app 1 1.0: cycles:\n" + "\t1 f (a)\n" * 127 + "\n").stacks == {"[truncated]" + ";f" * 127: 1}


def test_several_events_stay_apart():
    text = f"app 1 1.0: 100 cycles:u:\n{WORK}app 1 1.1: 7 instructions:u:\n{WORK}"
    imported = Imported(text)
    assert [imported.total(name) for name in ("samples", "cycles", "instructions")] == [2, 100, 7]
    assert "mixes 2 events" in imported.messages
    assert Imported(text, "--set", "import-perf-script.event=instructions").total() == 1
    assert "cycles (1), instructions (1)" in refusal(text, "--set", "import-perf-script.event=faults")


@pytest.mark.parametrize("name, threads", [
    ("perf-script/default", {"Worker 1 2", "dd"}), ("macos-sample/current", {"com.apple.main-thread", "pool: 1"}),
    ("spindump/heavy", {"com.apple.main-thread", "idle #0"}), ("instruments/time", {"Main Thread"}),
    ("xctrace/time-profile", {"Main Thread"}), ("chrome-trace/object", {"CrRendererMain", "Worker"}),
    ("speedscope/sampled", {"one", "two"}), ("bcc/profile", {"dbserver", "db worker (1)", "exporter"})])
def test_threads_keep_their_names(name, threads):
    assert {thread["name"] for thread in Imported(CASES[name].text).threads()} == threads


@pytest.mark.parametrize("name", FIRST_CASES)
def test_only_real_times_make_a_timeline(name):
    assert ("have no times" not in Imported(CASES[name].text, "--to", "100").messages) == CASES[name].has_times


def test_formats_merge_and_come_from_standard_input():
    Path("a").write_text(CASES["pmcstat/graph"].text)
    profcore("import", "-s", "-o", "out.pb.gz", "a", "-", input=CASES["folded/plain"].text)
    merged = Counter(CASES["pmcstat/graph"].stacks) + Counter(CASES["folded/plain"].stacks)
    assert {";".join(stack): count for stack, count in fold("out.pb.gz").items()} == merged


def corpus_counts():
    sources = CORPUS / "SOURCES.tsv"
    rows = [line.split("\t") for line in sources.read_text().splitlines()[1:]] if sources.exists() else []
    # The list's figure for this file takes in the numbers of two comments, "# interval" and "# duration".
    corrected = {"folded/austin-python.folded": 291}
    return [(row[0], corrected.get(row[0], int(row[1])))
            for row in rows if row[1] and not row[0].startswith(("etl/", "pprof/"))]


@needs_corpus
@pytest.mark.parametrize("file, count", corpus_counts())
def test_corpus_counts(file, count):
    imported = Imported(CORPUS / file)
    assert imported.total("samples") == count
    assert bool(WARNING.search(imported.messages)) == ("cut-at" in file)


@needs_corpus
@pytest.mark.parametrize("file, value, total, tolerance", [
    ("instruments-deepcopy/time-16.0.txt", "cpu", 4.93e9, 0.002),
    ("instruments-deepcopy/cycles-13.4.txt", "cycles", 96.08e9, 0.002),
    ("perf-script/cpp-stacks-std-function.txt", "cycles", 80567950, 0),
    ("gperftools/cppbench.cpu", "cpu", 7.12e9, 0)])
def test_corpus_weights(file, value, total, tolerance):
    imported = Imported(CORPUS / file)
    assert imported.total(value) == pytest.approx(total, rel=tolerance)
    assert not WARNING.search(imported.messages)


def plain(stacks):
    """Without what differs by convention: modules, generic arguments, annotations and addresses."""
    result = Counter()
    for stack, count in stacks.items():
        names = [re.sub(r"^.*`|_\[k\]$|^(\w+\+)?0x\w+$", "", name) for name in stack.split(";")]
        result[tuple(re.sub(r"(?<=[a-zA-Z0-9])<.*|\W|_", "", name) for name in names)] += count
    return result


@needs_corpus
@pytest.mark.parametrize("file", ["dtrace/stack-ustack.txt", "xctrace-xml/rust-basic.xml"])
def test_corpus_stacks(file):
    lines = (CORPUS / file).with_suffix(".expected.folded").read_text().splitlines()
    expected = {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}
    assert plain(Imported(CORPUS / file).stacks) == plain(expected)
