"""Flight Recorder's files and PerfView's zipped traces, on small files of our own."""
import gzip
from pathlib import Path

import pytest

from harness import CORPUS, needs_corpus
from import_binary_inputs import etl_trace, zipped
from importing import Imported, refusal
from jfr_writer import async_profiler_chunk, chunk, jdk_chunk

WORK = "com.shop.Cart.main;com.shop.Cart.work"


def test_each_kind_of_the_jdk_s_events_has_its_own_value():
    imported = Imported(gzip.compress(jdk_chunk() * 2))
    assert imported.stacks == {WORK: 2, "[truncated];com.shop.Cart.work": 2}
    expected = {"native_samples": 2, "alloc_samples": 2, "alloc_space": 8192, "contentions": 4, "delay": 22000,
                "parked": 1800000}
    for name, total in expected.items():
        assert imported.value(name) == {WORK: total}
    assert [thread["name"] for thread in imported.threads()] == ["w\u00f6rker"]


def test_async_profiler_s_native_frames_and_events():
    imported = Imported(async_profiler_chunk())
    assert imported.value("cpu") == {"com.shop.Cart.main;read;vfs_read": 10**7}
    expected = {"samples": 1, "wall_samples": 5, "alloc_objects": 256, "alloc_space": 4096, "inuse_space": 16}
    assert {name: imported.total(name) for name in expected} == expected


@pytest.mark.parametrize("rest, cause", [
    (jdk_chunk()[:-9], "cut short"), (b"FLR\0\0\2" + bytes(70), "never finished"), (b"other bytes" * 9, "damaged"),
    (jdk_chunk()[:-200] + b"\xff" * 200, "damaged")])
def test_the_chunks_before_a_bad_one_are_kept(rest, cause):
    imported = Imported(jdk_chunk() + rest)
    assert imported.total("samples") == 2 and cause in imported.messages


def test_a_recording_without_samples_is_an_error():
    assert "cut short" in refusal(jdk_chunk()[:-9])
    assert "settings=profile" in refusal(chunk(("jdk.ActiveSetting", 0, "enabled", "true")))


@pytest.mark.parametrize("members", [{"symbols/a.pdb": b"x", "PerfViewData.etl": etl_trace()},
                                     {"a.clrRundown.etl": b"x", "a.kernel.etl": etl_trace(), "a.etl": b"x"}])
def test_a_zipped_trace(members):
    assert Imported(zipped(members)).value("samples") == {"ntdll.dll+0x100;app.exe+0x10": 3}


def test_other_zip_files_are_refused():
    assert "no .etl trace" in refusal(zipped({"a.txt": "a;b 1\n"}))
    assert "several" in refusal(zipped({"a.etl": etl_trace(), "b.etl": etl_trace()}))
    assert "cut short" in refusal(zipped({"a.etl": etl_trace()})[:-30])


@needs_corpus
def test_a_real_trace_is_the_same_when_zipped():
    trace = CORPUS / "etl/net.4.5.2.x64.etl.gz"
    Path("trace.etl.zip").write_bytes(zipped({"trace.etl": gzip.decompress(trace.read_bytes())}))
    assert Imported(Path("trace.etl.zip")).stacks == Imported(trace).stacks
