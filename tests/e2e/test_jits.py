"""The frames of the system's Java and Node. test_wide_jits.py has other versions."""
import shutil
import sys
from pathlib import Path

import pytest

import jits
from harness import compile_c, fold, needs_root, profcore, share, statistical, tool

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="runtimes are read on Linux"), needs_root]


@pytest.fixture(scope="module")
def java(session_folder):
    return jits.Java(tool("java"), jits.compile_java(tool("javac"), session_folder / "classes"))


@pytest.fixture(scope="module")
def node():
    return jits.Node(tool("node"))


@pytest.fixture(params=["java", "node"])
def runtime(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("way", ["root", "user"])
def test_a_running_program_has_its_true_shares_and_no_mixed_stack(runtime, way):
    jits.check_split(runtime, way)


@pytest.mark.parametrize("name, flag", [("lines", "-Xint"), ("lines", "-Xbatch"), ("deoptimized", "-Xbatch")])
def test_java_has_the_frames_of_its_own_backtrace(java, name, flag):
    jits.check_java_lines(java, name, flag)


@pytest.mark.parametrize("name, tier", [("lines", "interpreted"), ("lines", "CompileBaseline"),
                                        ("lines", "OptimizeFunctionOnNextCall"),
                                        ("deoptimized", "OptimizeFunctionOnNextCall")])
def test_node_has_the_frames_of_its_own_backtrace(node, name, tier):
    jits.check_lines(node, name, tier)


def test_thousands_of_mixed_frames_are_whole_and_in_order(runtime):
    jits.check_depth(runtime, "root")


def test_code_that_is_freed_never_lends_its_name(runtime):
    jits.check_churn(runtime)


def test_java_that_pushes_inside_its_frame_keeps_its_callers(java):
    jits.check_sort(java)


def test_a_java_thread_has_its_whole_name(java):
    jits.check_thread(java, "a spinner with a long name Ω")


def test_a_regular_expression_is_named_by_its_text(node):
    jits.check_regular_expression(node)


def test_a_launched_program_that_is_killed_has_names_and_nothing_was_set(runtime):
    script = 'echo "$NODE_OPTIONS$JAVA_TOOL_OPTIONS"; exec "$@"'
    result = profcore("-d", "1.5", "--kill", "-o", "p.json", "sh", "-c", script, "sh", *runtime.running("split"),
                      env={"NODE_OPTIONS": "", "JAVA_TOOL_OPTIONS": ""}, status=143)
    assert result.stdout == "\n" and "left no names" not in result.stderr
    with statistical():
        assert share(fold("p.json"), runtime.name("via_sixty", "Split"), runtime.name("spin", "Split")) > 5


def test_an_unknown_v8_gets_the_remedy():
    Path("node.c").write_text("int v8dbg_SmiTag; int main(void) { for (volatile int i = 0; i < 1e8; i++); }")
    program = compile_c(Path("node.c").resolve(), "future", "-rdynamic")
    notes = profcore("-o", "p.json", program).stderr
    with statistical():
        assert "JavaScript frames are missing" in notes and "--perf-maps" in notes


def test_an_unknown_jvm_gets_a_remedy_that_works(java):
    """It is the system's JVM, but for the name of one field in its tables."""
    home, future = Path(java.program).resolve().parents[1], Path("future").resolve()
    for folder in "bin", "lib/server":
        (future / folder).mkdir(parents=True)
    for path in home / "conf", *(path for path in home.glob("lib/*") if path.name != "server"):
        (future / path.relative_to(home)).symlink_to(path)
    library = (home / "lib/server/libjvm.so").read_bytes()
    (future / "lib/server/libjvm.so").write_bytes(library.replace(b"_orig_pc_offset\0", b"_orig_pc_future\0"))
    command = jits.Java(shutil.copy(home / "bin/java", future / "bin"), java.classes).running("cases", "brief")
    notes = profcore("-o", "p.json", *command).stderr
    with statistical():
        assert "Java frames are missing" in notes and "--perf-maps" in notes
    assert "Cases.spin" not in str(fold("p.json"))
    profcore("--perf-maps", "-o", "p.json", *command)
    assert "Cases.spin" in str(fold("p.json"))
