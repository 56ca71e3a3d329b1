"""The journal: replaying it, recovering it, and reading version 1 for ever."""
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from harness import PROFCORE, ROOT, compile_c, fold, profcore, statistical, weight
from journal_writer import HEADER, MS, SAMPLE, Journal, example
from readers import Firefox, Marker, read_pprof


def replay(path, *options, **more):
    return profcore("import", path, "-o", "replayed.pb.gz", *options, **more)


def test_version_1_stays_readable():
    """Never rewrite this file: it stands for the journals that users have kept."""
    replay(ROOT / "tests/fixtures/version-1.profcore", "-o", "replayed.json")
    assert +fold("replayed.pb.gz") == {
        ("main", "outer<int>(char)", "inner"): 3, ("main", "demo+0x1200"): 1, ("main", "sys_read"): 1,
        ("[truncated]", "outer<int>(char)", "inner"): 1, ("start", "compiled"): 1,
        ("libdemo.so+0x107f", "libdemo.so+0x1100"): 2}
    profile, firefox = read_pprof("replayed.pb.gz"), Firefox("replayed.json")
    assert [profile.total(name) for name in ("cpu", "off_cpu", "cycles")] == [9 * MS, 30.25 * MS, 5000]
    assert {sample.labels.get("state") or sample.labels.get("depth") for sample in profile.samples} == {
        None, "blocked", "preempted", -3}
    assert {"note: a note", "command: demo --fast", "title: demo"} <= set(profile.comments)
    assert any("a full buffer" in comment for comment in profile.comments)
    assert firefox.markers(firefox.thread("main"))[0] == Marker("parse", 1, 3, "a.txt")
    assert firefox.json["counters"][0]["samples"]["count"] == [0, 4096, -3072, 0]


def test_a_replay_equals_the_recording_and_can_be_symbolized_elsewhere():
    Path("clock.c").write_text('#include "burn.h"\nNOINLINE void ask(void) { struct timespec now;\n'
                               "for (double end = thread_cpu_ms() + 150; thread_cpu_ms() < end;)\n"
                               "for (int i = 0; i < 9999; i++) clock_gettime(CLOCK_MONOTONIC, &now); }\n"
                               "int main(void) { ask(); KEEP_FRAME(); }\n")
    program = compile_c(Path("clock.c").resolve(), "clock")
    profcore("-o", "run.profcore", "-o", "live.pb.gz", program)
    live = fold("live.pb.gz")
    with statistical():
        assert weight(live, "main", "ask") > 50
    replay("run.profcore")
    assert fold("replayed.pb.gz") == live

    Path("symbols").mkdir()
    shutil.move(program, "symbols")
    replay("run.profcore")
    assert weight(fold("replayed.pb.gz"), "ask") == 0
    replay("run.profcore", "--symbol-dir", "symbols")
    assert fold("replayed.pb.gz") == live


def test_a_killed_recording_keeps_what_was_written():
    target = subprocess.Popen(["sh", "-c", "while :; do :; done"])
    recorder = subprocess.Popen([PROFCORE, "-o", "run.profcore", "-p", str(target.pid)], stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 120
        while replay("run.profcore", status=None).returncode or read_pprof("replayed.pb.gz").total("samples") < 100:
            assert time.monotonic() < deadline and recorder.poll() is None
            time.sleep(0.2)
    finally:
        for process in (recorder, target):
            os.kill(process.pid, signal.SIGKILL)
            process.wait()
    assert "cut short" in replay("run.profcore").stderr
    assert read_pprof("replayed.pb.gz").total("samples") >= 100


@pytest.fixture
def three_chunks():
    """The bytes of a journal with five samples in each chunk, and the offset at which each chunk ends."""
    journal = Journal()
    for time_ms in range(15):
        if time_ms in (5, 10):
            journal.end_chunk()
        journal.sample(time_ms, ["work"])
    data, ends = Path(journal.save()).read_bytes(), [len(HEADER)]
    while ends[-1] < len(data):
        ends.append(ends[-1] + 16 + struct.unpack_from("<I", data, ends[-1] + 8)[0])
    return data, ends[1:]


def recovered(data, word):
    Path("hurt.profcore").write_bytes(data)
    result = replay("hurt.profcore", status=None)
    assert word in result.stderr and result.returncode in (0, 125)
    return 0 if result.returncode else read_pprof("replayed.pb.gz").total("samples")


def test_any_cut_keeps_the_whole_chunks(three_chunks):
    data, ends = three_chunks
    for size in {16, 20, *(end + step for end in ends for step in (-30, -1, 0, 1, 15, 16, 17))}:
        if size < len(data):
            assert recovered(data[:size], "cut short") == 5 * sum(end <= size for end in ends)


def test_damage_is_noticed_and_what_came_before_is_kept(three_chunks):
    data, ends = three_chunks
    for offset in (0, 4, 12, 16, 40):
        flipped = bytearray(data)
        flipped[ends[1] + offset] ^= 1
        assert recovered(flipped, "damaged") == 10
    assert recovered(data[:ends[0]] + data[ends[1]:], "damaged") == 5
    assert recovered(data[:ends[1]] + bytes(4096), "damaged") == 10
    assert recovered(data + data, "follows the journal's end") == 15


def test_a_newer_version_is_refused_by_name(three_chunks):
    Path("new.profcore").write_bytes(HEADER[:-4] + struct.pack("<I", 2) + three_chunks[0][len(HEADER):])
    assert "version 2 journal" in replay("new.profcore", status=125).stderr


def test_later_records_and_fields_are_passed_over():
    journal = example()
    journal.record(40, "of a later kind")
    journal.event(SAMPLE, 50, 0, 0, 10, 10, 2, 0, 0, 0, 0, 0, "a later field")
    assert "1 records of the journal are of a newer kind" in replay(journal.save()).stderr
    assert read_pprof("replayed.pb.gz").total("samples") == 8


def test_a_journal_of_many_chunks_loses_nothing():
    Path("wide.folded").write_text("".join(f"main;{'x' * 200}{index} 1\n" for index in range(12000)))
    profcore("import", "wide.folded", "-o", "wide.profcore")
    replay("wide.profcore")
    assert len(fold("replayed.pb.gz")) == 12000
