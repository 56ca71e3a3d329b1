"""Other versions of Java and Node, and real programs beside the runtimes' own profilers."""
import json
import re
import shutil
import statistics
import sys
from collections import Counter
from pathlib import Path

import pytest

import jits
from harness import PROFCORE, conda, fold, needs_root, profcore, run, start, statistical, tool, wait_until, weight
from readers import read_pprof
from scripts import case

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="runtimes are read on Linux"), needs_root]


@pytest.fixture(scope="module")
def classes(session_folder):
    return jits.compile_java(tool("javac"), session_folder / "classes")


def java_of(version, classes):
    return jits.Java(conda(f"openjdk-{version}", f"openjdk={version}") / "bin/java", classes)


def node_of(version):
    return jits.Node(conda(f"nodejs-{version}", f"nodejs={version}") / "bin/node")


@pytest.mark.parametrize("version, way", [(11, "root"), (21, "user"), (25, "ptrace")])
def test_java(version, way, classes):
    java = java_of(version, classes)
    jits.check_split(java, way, 3000, 3)
    for name, flag in ("lines", "-Xint"), ("lines", "-Xbatch"), ("deoptimized", "-Xbatch"):
        jits.check_java_lines(java, name, flag)
    jits.check_depth(java, "root" if way == "user" else way)
    jits.check_churn(java)
    jits.check_thread(java, "a spinner with a long name Ω")


@pytest.mark.parametrize("version, way", [(18, "ptrace"), (22, "user"), (24, "root")])
def test_node(version, way):
    node = node_of(version)
    jits.check_split(node, way, 3000, 3)
    for tier in "interpreted", "CompileBaseline":
        jits.check_lines(node, "lines", tier)
    for name in "lines", "deoptimized":
        jits.check_lines(node, name, "OptimizeFunctionOnNextCall")
        if version >= 24:
            jits.check_lines(node, name, "OptimizeMaglevOnNextCall")
    jits.check_depth(node, "root" if way == "user" else way)
    jits.check_churn(node)
    jits.check_thread(node)
    jits.check_regular_expression(node)


def test_a_stripped_node():
    folder = node_of(24).program.parents[1]
    Path("bin").mkdir()
    Path("lib").mkdir()
    for library in folder.glob("lib/*.so*"):
        if library.name.startswith("libnode.so."):
            run(tool("strip"), library, "-o", f"lib/{library.name}")
        else:
            Path("lib", library.name).symlink_to(library)
    node = jits.Node(Path(shutil.copy(folder / "bin/node", "bin")).resolve())
    jits.check_split(node, "root")
    jits.check_lines(node, "lines", "interpreted")


def test_the_whole_system():
    node = jits.Node(tool("node"))
    with case(node, "threads"):
        profcore("-a", "-d", "1", "-o", "p.json")
    with statistical():
        assert weight(fold("p.json"), "JS:spinForEver", "JS:spin")


def shares(stacks):
    """The percentage of the stacks that each frame is in."""
    totals = Counter()
    for stack, count in stacks.items():
        totals.update(dict.fromkeys(stack, 100 * count / sum(stacks.values())))
    return totals


def assert_top_agrees(theirs, ours, count, tolerance):
    theirs, ours = shares(theirs), shares(ours)
    differences = {frame: (round(share), round(ours[frame])) for frame, share in theirs.most_common(count)
                   if abs(share - ours[frame]) > tolerance}
    assert not differences, differences


def stacks_under(path, root, key):
    stacks = Counter()
    for sample in read_pprof(path).samples:
        if any(frame.name == root for frame in sample.frames):
            stacks[tuple(map(key, sample.frames))] += sample.values["samples"]
    return stacks


def test_javac_beside_flight_recorder():
    """Both watch one run, and callers' lines are compared too. Flight Recorder sees only threads in Java code."""
    method = ("Map<String, List<Integer>> m%d(List<String> all) { return all.stream().filter(s -> s.isEmpty())"
              ".collect(Collectors.groupingBy(s -> s, Collectors.mapping(String::length, Collectors.toList()))); }\n")
    Path("Big.java").write_text("import java.util.*; import java.util.stream.*;\nclass Big {\n"
                                + "".join(method % number for number in range(300)) + "}")
    Path("often.jfc").write_text('<configuration version="2.0"><event name="jdk.ExecutionSample">'
                                 '<setting name="enabled">true</setting><setting name="period">4 ms</setting>'
                                 '</event></configuration>')
    profcore("-o", "p.pb.gz", tool("javac"), "-J-XX:StartFlightRecording=settings=often.jfc,filename=p.jfr",
             "-J-XX:FlightRecorderOptions:stackdepth=1000", "Big.java")
    root, theirs = "com.sun.tools.javac.main.JavaCompiler.attribute", Counter()
    printed = run(tool("jfr"), "print", "--stack-depth", "1000", "--events", "jdk.ExecutionSample", "p.jfr").stdout
    for event in printed.split("jdk.ExecutionSample"):
        stack = tuple((name, int(line)) for name, line in re.findall(r"(com\.sun\S+)\(.*\) line: (\d+)", event))
        if root in dict(stack):
            theirs[stack] += 1
    ours = stacks_under("p.pb.gz", root, lambda frame: (frame.name, frame.line))
    with statistical():
        assert jits.whole_share(fold("p.pb.gz")) > 99
        assert_top_agrees(theirs, ours, 100, 12)


def test_the_typescript_compiler_beside_cpu_prof():
    """Both watch one run. Self times differ, for the reasons in docs/languages.md."""
    lib = conda("typescript", "typescript=5") / "lib/node_modules/typescript/lib"
    profcore("-o", "p.pb.gz", tool("node"), "--cpu-prof", "--cpu-prof-name=p.cpuprofile", lib / "tsc.js", "--noEmit",
             "--typeRoots", ".", "--lib", "esnext,dom", lib / "typescript.d.ts")
    profile = json.loads(Path("p.cpuprofile").read_text())
    paths = {profile["nodes"][0]["id"]: ()}
    nodes = {node["id"]: node for node in profile["nodes"]}
    for node in profile["nodes"]:
        for child in node.get("children", []):
            frame = nodes[child]["callFrame"]
            is_named = frame["functionName"] and frame["url"].endswith("tsc.js")
            paths[child] = paths[node["id"]] + ("JS:" + frame["functionName"],) * bool(is_named)
    root = "JS:checkSourceFile"
    theirs = Counter(paths[node] for node in profile["samples"] if root in paths[node])
    with statistical():
        assert jits.whole_share(fold("p.pb.gz")) > 99
        assert_top_agrees(theirs, stacks_under("p.pb.gz", root, lambda frame: frame.name), 60, 12)


def test_memory_stays_flat_while_new_code_is_made():
    with case(jits.Node(tool("node")), "flood") as process, \
            start(PROFCORE, "-p", process.pid, "--rate", "9001", "--every", "250ms", "-o", "%n.pb.gz") as recorder:
        def kilobytes_during(sample_count):
            counts, readings = {}, []

            def has_enough():
                for path in sorted(Path().glob("*.pb.gz"), key=lambda path: path.stat().st_mtime)[:-1]:
                    counts[path] = sum(fold(path).values())
                    path.unlink()
                    status = Path(f"/proc/{recorder.pid}/status").read_text()
                    readings.append(int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
                return sum(counts.values()) > sample_count

            wait_until(has_enough)
            return statistics.median(readings)

        _, warm, later = map(kilobytes_during, (120000, 50000, 80000))  # the caches fill at first
    with statistical():
        assert later - warm < 6000, (warm, later)


def test_a_slow_start_gives_no_method_another_name(classes):
    jits.check_first_samples(java_of(11, classes))
