"""Real programs with assembly, another C library or stacks of their own: nearly all stacks are whole, and binutils
confirms that each caller made a call at the place given."""
import gzip
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, compile_c, conda, run, tool, weight
from unwinding import GAP, assert_under, assert_whole, callers_of, needs_x86_64, record

from fold_profile import integers, message, one  # harness puts it on the path

pytestmark = needs_x86_64


def installed(path):
    if not Path(path).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is not installed")
    return Path(path)


def call_sites():
    """The file and the offset of each return address in the last recording. A frame that the kernel interrupted,
    or that has no file, is left out."""
    profile = message(gzip.decompress(Path("out.pb.gz").read_bytes()))
    mappings, locations = ([message(row) for row in profile[number]] for number in (3, 4))

    def place(location):
        mapping = mappings[one(location, 2) - 1]
        path = profile[6][one(mapping, 5)].decode() if one(location, 2) else ""
        return (path, one(location, 3) + 1 - one(mapping, 2) + one(mapping, 4)) if path.startswith("/") else None
    places = [place(location) for location in locations]
    stacks = ([places[number - 1] for number in integers(message(sample)[1])] for sample in profile[2])
    return {caller for stack in stacks for callee, caller in zip(stack, stack[1:]) if callee and caller}


def assert_no_invented_frame():
    """A call of 2 to 7 bytes must end at each site. Each length gets a slot of its own, padded with nop."""
    sites, slots = sorted(call_sites()), bytearray()
    for path, offset in sites:
        with open(path, "rb") as file:
            before = os.pread(file.fileno(), 7, offset - 7)
        slots += b"".join(before[-length:].ljust(32, b"\x90") for length in range(2, 8))
    Path("slots").write_bytes(slots)
    listing = run("objdump", "-D", "-w", "-b", "binary", "-m", "i386:x86-64", "slots").stdout
    calls = {(int(at, 16), len(code.split())) for at, code in re.findall(r"(?m)^ *(\w+):\t(.*)\tcall", listing)}
    assert len(sites) > 5
    assert [site for index, site in enumerate(sites)
            if not any((32 * (6 * index + length - 2), length) in calls for length in range(2, 8))] == []


def test_openblas():
    program = compile_c("unwind/blas.c", "blas", installed("/usr/lib/x86_64-linux-gnu/libopenblas.so.0"))
    core = "Haswell" if " avx2 " in Path("/proc/cpuinfo").read_text() else "Nehalem"
    stacks, _ = record(program, env={"OPENBLAS_CORETYPE": core, "OPENBLAS_NUM_THREADS": "1"})
    assert_whole(stacks, 99.5)
    assert_under(stacks, f"dgemm_kernel_{core.upper()}", "main", "dgemm_")
    assert len(callers_of(stacks, f"dgemm_kernel_{core.upper()}")) == 1
    assert_no_invented_frame()


@pytest.mark.parametrize("codec", ["libx264", "libx265 -preset ultrafast", "libvpx-vp9 -deadline realtime", "mpeg4"])
def test_ffmpeg(codec):
    ffmpeg = f"{tool('ffmpeg')} -v error -y"
    stacks, _ = record("sh", "-c",
                       f"{ffmpeg} -f lavfi -i testsrc2=d=2:s=640x360 -f lavfi -i sine=d=2 -c:v {codec} a.mkv"
                       f" && {ffmpeg} -i a.mkv -vf scale=1280:720 -f null -")
    assert_whole(stacks, 99.5)
    assert weight(stacks, GAP) == 0
    assert_no_invented_frame()


def test_duktape_with_musl():
    sources = installed("/usr/share/duktape")
    run(tool("musl-gcc"), "-O1", "-c", sources / "duktape.c")
    run("objcopy", "--remove-section=.eh_frame", "duktape.o", "no_tables.o")
    for flags in (["no_tables.o"], ["duktape.o", "-static", "-s"]):
        program = compile_c("unwind/duktape_main.c", "duktape", f"-I{sources}", *flags, compiler="musl-gcc")
        stacks, _ = record(program, options=["--rate", "2000"])
        assert_whole(stacks, 99.5)
        assert_no_invented_frame()
        if "-s" not in flags:
            assert_under(stacks, "reformat", "duk_eval_raw", "main", "_start")


def test_boost_fibers():
    installed("/usr/include/boost/context/fiber.hpp")
    stacks, _ = record(compile_c("unwind/fibers.cpp", "fibers", "-lboost_context", compiler="g++"))
    assert_whole(stacks)
    assert_under(stacks, "in_fiber", "make_fcontext")


def test_greenlets():
    installed("/usr/lib/python3/dist-packages/greenlet")
    script = ("import greenlet\ndef work():\n    while True: sum(range(20000)), main.switch()\n"
              "main = greenlet.getcurrent()\nall = [greenlet.greenlet(work) for _ in range(5)]\n"
              "for _ in range(300): [one.switch() for one in all]")
    assert_whole(record("/usr/bin/python3", "-c", script)[0])


def test_ocaml_5():
    prefix = conda("ocaml5", "ocaml=5.3")
    shutil.copy(PROGRAMS / "unwind/sorting.ml", ".")
    run(prefix / "bin/ocamlopt", "-g", "sorting.ml", "-o", "sorting",
        env={"OCAMLLIB": str(prefix / "lib/ocaml"), "PATH": f"{prefix}/bin:{os.environ['PATH']}"})
    # ptrace can read every stack. test_perf_* has what the perf backend can copy.
    stacks, _ = record("./sorting", options=["--backend", "ptrace"])
    assert_whole(stacks)
    sort = next(name for stack in stacks for name in stack if re.fullmatch(r"Stdlib\.List\.sort_\d+", name))
    assert_under(stacks, sort, "Sorting.entry", "main", "_start")
