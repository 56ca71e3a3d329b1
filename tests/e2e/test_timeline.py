"""Markers from the program, pausing from the program, and the memory track."""
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import AS_USER, PROFCORE, ROOT, compile_c, needs_root, profcore, run, start, statistical, tool, weight
from readers import Firefox

# Writes a marker file as samply's users do.
SAMPLY_MARKERS = """
import mmap, os, sys, time
with open(f"marker-{os.getpid()}.txt", "w+") as file:
    os.ftruncate(file.fileno(), 1)
    mapping = mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ | mmap.PROT_EXEC)
    if sys.argv[1:]:
        os.fchown(file.fileno(), 65534, 65534)
    now = time.monotonic_ns()
    file.write(f"{now - 2000000} {now} load <the> page\\nnonsense\\n{now} {now - 1} backwards\\n{now} {now} unfinished")
"""


@pytest.fixture(scope="module")
def program(session_folder):
    return compile_c("markers.c", session_folder / "markers")


def all_markers(profile):
    return {marker.name: (thread, marker) for thread in profile.threads for marker in profile.markers(thread)}


@pytest.mark.parametrize("prefix", [[], AS_USER], ids=["as is", "ordinary user"])
def test_a_program_marks_pauses_and_resumes(program, prefix, folder):
    assert profcore(program, prefix=prefix, env={"TMPDIR": str(folder)}).stdout == "1\n"
    profile = Firefox("profile.json.gz")
    markers = all_markers(profile)
    (main, phase), (thread, mark), (child, _) = (markers[name] for name in ("first phase", "in a thread", "in a child"))
    assert phase.text == "two lines" and phase.end - phase.start >= 40 and mark.end is None
    assert main["isMainThread"] and main["pid"] == thread["pid"] != child["pid"] and thread["tid"] != main["tid"]
    assert len(profile.threads) == 3 and child["processName"] == "markers"
    inside = [sample.time for sample in profile.samples(main) if "before" in [frame.name for frame in sample.frames]]
    assert weight(profile.stacks, "while_paused") == 0
    with statistical():
        assert inside and phase.start - 0.01 <= min(inside) and max(inside) <= phase.end
        assert weight(profile.stacks, "after") > 10
    assert not list(folder.glob("profcore-markers-*"))


def test_the_header_does_nothing_when_not_profiled(program):
    assert run(program).stdout == "0\n" and not os.listdir()
    Path("notes.txt").touch()
    Path("profcore-markers-link").symlink_to("notes.txt")
    for name in ("notes.txt", "profcore-markers-link", "profcore-markers-missing"):
        run(program, env={"PROFCORE_MARKERS": name})
    assert not Path("notes.txt").read_text() and len(os.listdir()) == 2


@needs_root
def test_the_header_leaves_another_users_file_alone(program):
    file = Path("profcore-markers-theirs")
    file.touch()
    os.chown(file, 65534, 65534)
    run(program, env={"PROFCORE_MARKERS": str(file)})
    assert not file.read_text()


@pytest.mark.parametrize("compiler, flags", [("cc", ["-std=c11"]), ("cc", ["-std=gnu99"]), ("g++", ["-xc++"]),
                                             ("x86_64-w64-mingw32-gcc", ["-std=c11"])])
def test_the_header_compiles_cleanly(compiler, flags):
    Path("use.c").write_text("#include <profcore/markers.h>\nint main(void) { profcore_mark(\"a\", 0); return 0; }\n")
    run(tool(compiler), *flags, "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/include", "-c", "use.c")


def test_samply_marker_files():
    result = profcore(sys.executable, "-S", "-c", SAMPLY_MARKERS)
    [(thread, marker)] = all_markers(Firefox("profile.json.gz")).values()
    assert (marker.name, round(marker.end - marker.start, 6), thread["isMainThread"]) == ("load <the> page", 2, True)
    assert "2 lines of marker files were left out" in result.stderr


@needs_root
def test_another_users_marker_file_is_not_trusted():
    result = profcore(sys.executable, "-S", "-c", SAMPLY_MARKERS, "give it away")
    assert not all_markers(Firefox("profile.json.gz")) and "belongs to another user" in result.stderr


def test_memory_track_follows_a_process():
    # Holds the memory until the journal shows that it was seen, so no timing matters.
    Path("grow.py").write_text("""
import json, os, subprocess, sys, time
block = b"x" * (64 << 20)
for attempt in range(600):
    time.sleep(0.2)
    if subprocess.run([sys.argv[1], "import", "-q", "run.profcore", "-o", "seen.json"]).returncode == 0:
        if any(sum(c["samples"]["count"]) > 64 << 20 and c["pid"] == str(os.getpid())
               for c in json.load(open("seen.json"))["counters"]):
            break
""")
    profcore("-o", "run.profcore", "-o", "out.json", sys.executable, "-S", "grow.py", PROFCORE)
    profile = Firefox("out.json")
    counter = profile.json["counters"][0]
    assert 64 << 20 < max(itertools.accumulate(counter["samples"]["count"])) < 128 << 20
    assert (counter["name"], counter["display"]["unit"]) == ("RSS", "bytes")
    assert profile.threads[counter["mainThreadIndex"]]["pid"] == counter["pid"]


def test_memory_track_covers_the_whole_of_an_attached_recording():
    script = "import time; block = b'x' * (64 << 20); print(flush=True); time.sleep(600)"
    with start(sys.executable, "-S", "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        profcore("-p", process.pid, "--duration", "0.7s", "-o", "out.json")
    profile = Firefox("out.json")
    table = profile.json["counters"][0]["samples"]
    assert all(64 << 20 < level < 128 << 20 for level in table["number"][1:])
    assert table["time"][-1] >= profile.meta["profcore"]["durationNs"] / 1e6
    with statistical():
        assert table["time"][0] < 50
