"""The text heap profiles of gperftools and jemalloc, as those libraries write them."""
import sys
from pathlib import Path

import pytest

from harness import ROOT, fold, profcore, run, statistical, weight
from preloading import built, system_library
from readers import go_pprof, read_pprof

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="preloads the allocator")
MAPS = "\nMAPPED_LIBRARIES:\n"


def convert(path, **options):
    return profcore("import", path, "-o", "heap.pb.gz", **options).stderr


@needs_linux
def test_gperftools_counts_exactly(session_folder):
    run(built(session_folder, "allocating.c"), "peak",
        env={"LD_PRELOAD": str(system_library("libtcmalloc.so.4")), "HEAPPROFILE": "dump"})
    messages = convert(max(Path().glob("dump*.heap")))
    assert weight(fold("heap.pb.gz", "alloc_space"), "main", "spike", "churn") == 300 * 10 ** 6
    assert {stack[-2:]: amount for stack, amount in fold("heap.pb.gz", "inuse_space").items() if amount > 10 ** 5} == {
        ("in_parent", "leak"): 10 ** 7}
    assert "(exact)" in messages and "leak < in_parent" in messages


@needs_linux
def test_jemallocs_samples_are_scaled_up(session_folder):
    run(built(session_folder, ROOT / "tests/workloads/heap.c"),
        env={"LD_PRELOAD": str(system_library("libjemalloc.so.2")),
             "MALLOC_CONF": "prof:true,prof_final:true,prof_accum:true"})
    [dump] = Path().glob("jeprof*.heap")
    assert "take < leak_sessions" in convert(dump)
    with statistical():
        assert weight(fold("heap.pb.gz", "inuse_objects"), "leak_sessions") == pytest.approx(50000, rel=0.2)
        assert weight(fold("heap.pb.gz", "alloc_objects"), "churn_small") == pytest.approx(20e6, rel=0.07)


def test_sampled_amounts_agree_with_pprof():
    Path("sampled").write_text("heap profile: 5: 900300 [5: 900300] @ heap_v2/524288\n"
                               " 3: 300 [3: 300] @ 0x1001 0x2001\n 2: 900000 [2: 900000] @ 0x3001\n" + MAPS)
    convert("sampled")
    go_pprof("-symbolize=none", "-proto", "-output", "theirs.pb.gz", "sampled")
    ours, theirs = read_pprof("heap.pb.gz"), read_pprof("theirs.pb.gz")
    assert ours.types == [("inuse_objects", "count"), ("inuse_space", "bytes")]
    assert ours.total("inuse_space") == pytest.approx(theirs.total(theirs.types[1][0]), abs=2)
    assert ours.total("inuse_objects") == pytest.approx(theirs.total(theirs.types[0][0]), abs=2)


def test_a_cut_file_keeps_its_whole_lines_and_says_so():
    Path("cut").write_text("heap profile: 3: 30 [3: 30] @ heapprofile\n 1: 10 [1: 10] @ 0x1001\n 2: 20 [2: 20] @ 0x20")
    assert "ends before its list of mappings" in convert("cut")
    assert read_pprof("heap.pb.gz").total("inuse_space") == 10


@pytest.mark.parametrize("text", ["heap profile: 1: 8 [1: 8] @ heap/1048576\n1: 8 [1: 8] @ 0x1001\n",
                                  "heap profile: 1: 8 [1: 8] @ growth\n1: 8 [1: 8] @ 0x1001\n",
                                  "heap_v2/524288\nis the first line of jemalloc's dumps\n"])
def test_other_files_are_not_claimed(text):
    Path("other").write_text(text)
    convert("other", status=125)
