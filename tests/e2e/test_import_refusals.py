"""Importers refuse what is not theirs, and compressed files that swell too far."""
import gzip
import json
import random
import re
import sqlite3
import struct
import sys
import tarfile
from pathlib import Path

import pytest

from harness import PROFCORE, ROOT, SANITIZED, profcore, run
from import_binary_inputs import CPU_CLOCK, PerfData, seeds, zipped
from import_text_inputs import CASES, WORK
from importing import Imported, refusal

SAMPLES = {**{name: case.text.encode() for name, case in CASES.items()}, **seeds()}
FOREIGN = {
    "table": "function    id           entries  %time\n\nmain       101                 1   10.0   5.0\n"
             "total      102                 3   30.0   5.0\nprice      103                 9   60.0   5.0\n",
    "ghc": "\tMon Jan  1 10:00 2024 Time and Allocation Profiling Report  (Final)\n\n"
           "COST CENTRE MODULE SRC                no.     entries  %time %alloc   %time %alloc\n\n"
           "MAIN        MAIN   <built-in>         115                 0    0.0    0.0   100.0  100.0\n"
           " fib        Main   Main.hs:3:1-50     231           2692537  100.0  100.0   100.0  100.0\n",
    "gprof": "index % time    self  children    called     name\n"
             "                                1000             work [1]\n"
             "                0.01    0.00    1000/1000        main [2]\n"
             "[1]    100.0    0.01    0.00    1000+1000    work [1]\n"
             "                                1000             work [1]\n" + "-" * 47 + "\n",
    "nm": "".join(f"{0x1000 + 16 * index:016x} T function_{index}\n" for index in range(20)),
    "prose": "It was late; the clock struck 12\nand nobody came; so we left at 1\n",
    "git log": "".join(f"{0x980d2488 + index:x} bump version to 1.{index}\n" for index in range(20)),
    "numbers": "1 4\n2 9\n3 16\n", "font": "a\t24\t0141\n" * 20 + "a;\t24\t0073\n",
    "log": "starting\n" * 100 + "retry;attempt 3\n",
    "callgrind": "events: Instructions\n\nfl=a.c\nfn=main\n16 20\ncfn=work\ncalls=1 50\n16 400\n",
    "noise": random.Random(1).randbytes(100000),
    "lines among bytes": bytes(range(32)) * 20 + f"\napp 1 1.0: cycles:\n{WORK}".encode()}


def reader_of(path):
    messages = profcore("import", "-v", "-s", "-o", "out.pb.gz", path).stderr
    return re.search(r"reading \S+ with import-(\S+)", messages)[1]


@pytest.mark.parametrize("name", SAMPLES)
def test_no_other_importer_takes_a_sample(name):
    owner = name.split("/")[0]
    Path("sample").write_bytes(SAMPLES[name])
    assert reader_of("sample") == owner
    assert "supported formats" in refusal(SAMPLES[name], "--set", f"import-{owner}.enabled=no")


@pytest.mark.parametrize("name", ["out.json", "out.pb", "out.profcore", "out.txt", "out.svg", "out.html"])
def test_no_other_importer_takes_our_own_files(name):
    profcore("import", "-s", "-o", name, "-", input=CASES["perf-script/default"].text)
    without_owners = [f"--set=import-{owner}.enabled=no" for owner in ("gecko", "pprof", "journal")]
    assert "is not known" in refusal(Path(name).read_bytes(), *without_owners)


@pytest.mark.parametrize("name", FOREIGN)
def test_other_reports_are_refused(name):
    assert "is not known" in refusal(FOREIGN[name])


def test_ordinary_files_are_refused():
    with sqlite3.connect("data.db") as database:
        database.execute("create table stacks as select '\nmain;work 3\n'")
    Path("stacks").write_text("main;work 3\n" * 9)
    with tarfile.open("stacks.tar", "w") as archive:
        archive.add("stacks")
    sources = [*ROOT.glob("*.md"), *ROOT.glob("*.txt"), *ROOT.glob("lib/lines/*"), *ROOT.glob("scripts/packages/*")]
    for path in [Path("data.db"), Path("stacks.tar"), PROFCORE, Path("/etc/passwd"), Path("/proc/self/maps"), *sources]:
        assert "is not known" in refusal(path.read_bytes()), path


@pytest.mark.parametrize("name", ["perf-script/default", "dtrace/keys", "pmcstat/graph", "bcc/profile",
                                  "bpftrace/ustack", "instruments/time", "folded/plain"])
def test_a_file_that_is_mostly_not_understood_is_an_error(name):
    assert re.search("most of it was not understood|is not known", refusal(CASES[name].text + "what is this?\n" * 50))


def swollen(start, unit, end=b""):
    return gzip.compress(start) + gzip.compress(unit * (10**6 // len(unit))) * 200 + gzip.compress(end)


def swollen_perf_data():
    """Each record, of no known type, is a zstd block with its header and one that repeats a zero."""
    blocks = struct.pack("<I", 8 << 3)[:3] + struct.pack("<IHH", 999, 0, 65528) + struct.pack("<I", 65520 << 3 | 2)
    frame = struct.pack("<IBB", 0xfd2fb528, 0, 0x38) + blocks * 3000
    return PerfData(CPU_CLOCK).file([struct.pack("<IHH", 81, 0, 8 + len(frame)) + frame])


SWOLLEN = {
    "pprof": lambda: swollen(b"", b"\x32\0"),
    "long name": lambda: swollen(b'{"nodes": [{"id": 1, "callFrame": {"functionName": "', b"x", b'"}}]}'),
    "many nodes": lambda: swollen(b'{"nodes": [', b'{"functionName": "f"},'),
    "after sound samples": lambda: swollen("".join(f"main;f{n * n} 1\n" for n in range(30000)).encode(), b"a;b 1\n"),
    "etl-zip": lambda: zipped({"a.etl": bytes(20 << 20)}), "perf-data": swollen_perf_data,
    **{name: lambda name=name: swollen(SAMPLES[name], b"\n")
       for name in {name.split("/")[0]: name for name in SAMPLES}.values() if not name.startswith("jfr/")},
    "jfr": lambda: swollen(SAMPLES["jfr/jdk"][:8] + struct.pack(">Q", 1 << 30) + SAMPLES["jfr/jdk"][16:], b"\0")}


@pytest.mark.parametrize("name", SWOLLEN)
def test_a_file_that_swells_is_refused_in_little_memory(name):
    Path("input").write_bytes(SWOLLEN[name]())
    measure = ("import resource, subprocess, sys\nstatus = subprocess.call(sys.argv[1:])\n"
               "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)\nsys.exit(status)")
    result = run(sys.executable, "-S", "-c", measure, PROFCORE, "import", "-s", "-o", "out.pb.gz", "input", status=125)
    assert "limit of 16 MB" in result.stderr and "--unpack-limit" in result.stderr
    assert SANITIZED or int(result.stdout) < 64 << 10
    assert not Path("out.pb.gz").exists()


def test_the_limit_can_be_raised():
    data = gzip.compress((b"main;" + b"f" * 9992 + b" 1\n") * 2000)
    remedy = re.search(r"--unpack-limit \S+", refusal(data))[0]
    assert Imported(data, *remedy.split()).total() == 2000


def test_our_own_files_are_never_refused():
    """Even the most repetitive: 20 MB of one frame's id."""
    stacks = "".join(f"{'f;' * depth}f 1\n" for depth in range(6400))
    profcore("import", "-s", "-o", "deep.pb.gz", "-", input=stacks)
    assert len(gzip.decompress(Path("deep.pb.gz").read_bytes())) > 16 << 20
    assert "6400 samples" in profcore("import", "-s", "-o", "back.json", "deep.pb.gz").stderr


def test_only_the_texts_that_are_kept_have_a_limit():
    trace = json.loads(CASES["chrome-trace/object"].text)
    assert Imported(json.dumps({**trace, "screenshot": "x" * (17 << 20)})).total() == 5
    assert "limit of 16 MB" in refusal(json.dumps({"nodes": [{"functionName": "x" * (17 << 20)}]}))
