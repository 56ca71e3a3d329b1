"""symbol-jit and symbol-kernel, on live recordings."""
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import PROFCORE, compile_c, fold, needs_root, profcore, run, share, statistical, tool, weight

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="runtimes write these files on Linux")


@pytest.fixture(scope="module")
def jit(session_folder):
    return compile_c("jit.c", session_folder / "jit")


def record(*arguments, **options):
    result = profcore("-o", "profile.json", *arguments, **options)
    if result.stdout.startswith("/tmp/perf-"):
        Path(result.stdout.split()[0]).unlink(missing_ok=True)
    return fold("profile.json"), result


def named_share(stacks, callee, generated):
    with statistical():
        assert weight(stacks, callee)
    return weight(stacks, callee, generated, "main") / weight(stacks, callee)


def test_a_jitdump_dates_reused_addresses_exactly(jit):
    stacks, _ = record("--jit-markers", jit, "dump", "old", "first", "dump", "new", "second")
    assert named_share(stacks, "first", "old") == named_share(stacks, "second", "new") == 1
    profile = json.loads(Path("profile.json").read_text())
    assert {"script.toy", "JitFunctionAdd"} <= set(profile["shared"]["stringArray"])
    assert [lib["arch"] in ("x86_64", "arm64") for lib in profile["libs"] if "[jit " in lib["name"]] == [True]
    assert 42 in profile["shared"]["frameTable"]["line"]
    assert sum(thread["markers"]["length"] for thread in profile["threads"]) == 2


def test_a_perf_map_never_gives_a_reused_address_the_wrong_name(jit):
    stacks, _ = record(jit, "map", "old", *["first"] * 3, "map", "new", "second")
    assert not weight(stacks, "first", "new") and not weight(stacks, "second", "old")
    # How many are certain depends on how promptly a busy machine lets profcore look at the file.
    assert weight(stacks, "first", "old") + weight(stacks, "first", "new or old") == weight(stacks, "first") > 0
    with statistical():
        assert named_share(stacks, "second", "new") > 0.5


def test_a_jitdump_that_is_never_mapped_is_found_in_the_working_folder(jit):
    stacks, _ = record(jit, "unmapped", "dump", "quiet", "first")
    assert named_share(stacks, "first", "quiet") == 1


def test_a_method_from_a_jvms_map_is_marked_as_unsure(jit):
    Path("empty.c").write_text("int nothing(void) { return 0; }")
    library = compile_c(Path("empty.c").resolve(), "libjvm.so", "-shared")
    stacks, result = record("--no-runtimes", "env", f"LD_PRELOAD={library}", jit, "map", "int A.run()", "first")
    assert named_share(stacks, "first", "int A.run() [unsure]") == 1 and "[unsure] is named by" in result.stderr


def test_a_child_has_its_parents_code(jit):
    stacks, _ = record(jit, "map", "inherited", "fork", "first")
    assert named_share(stacks, "first", "inherited") == 1


def test_windows_have_the_names_of_processes_that_have_ended(jit):
    result = profcore("--every", "100ms", "-o", "%n.json", "sh", "-c", '"$0" map one first; "$0" map two second', jit)
    for path in result.stdout.split():
        Path(path).unlink()
    stacks = sum((Counter(fold(path)) for path in Path().glob("*.json")), Counter())
    assert named_share(stacks, "first", "one") == named_share(stacks, "second", "two") == 1


def test_an_ended_process_is_forgotten_unless_a_child_has_its_code(jit):
    script = '{ "$0" map inherited orphan wait; "$0" dump brief map brief; } | cat'
    command = [PROFCORE, "-v", "--jit-markers", "--every", "100ms", "--set", "symbol-jit.grace=0s", "-o", "%n.json",
               "sh", "-c", script, jit]
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    with subprocess.Popen(command, **pipes) as recorder:
        parent, brief = (line for line in (recorder.stdout.readline().strip() for _ in range(3)) if line != "ready")
        pid = Path(brief).stem.removeprefix("perf-")
        assert any(f"process {pid} is forgotten" in line for line in recorder.stderr)
        maps = Path(f"/proc/{recorder.pid}/maps")
        deadline = time.monotonic() + 30
        while brief in maps.read_text():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        assert parent in maps.read_text()
        recorder.communicate()
    for path in parent, brief:
        Path(path).unlink()
    stacks = sum((Counter(fold(path)) for path in Path().glob("*.json")), Counter())
    assert named_share(stacks, "first", "inherited") == 1


def test_a_damaged_map_is_read_as_far_as_it_is_sound(jit):
    nonsense = "\x1b[2J\n0 ffffffffffffffff all\n"
    stacks, result = record(jit, "text", nonsense, "map", "a; <b> c", "text", "12 3", "first")
    assert named_share(stacks, "first", "a; <b> c") == 1
    assert "damaged or cut short" in result.stderr


def test_a_large_jitdump(jit):
    stacks, _ = record(jit, "many", "200000", "dump", "wanted", "first")
    assert named_share(stacks, "first", "wanted") == 1


@needs_root
def test_another_users_map_is_not_trusted(jit):
    stacks, result = record(jit, "give", "12345", "first")
    assert weight(stacks, "first") and not weight(stacks, "planted")
    assert "not trusted" in result.stderr and "12345" in result.stderr


def start_waiting(*command):
    process = subprocess.Popen([*map(str, command), "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    process.map_path = Path(process.stdout.readline().strip())
    assert process.stdout.readline() == "ready\n"
    return process


def test_a_map_older_than_its_process_is_ignored(jit):
    with start_waiting(jit, "map", "stale") as process:
        os.utime(process.map_path, (1e9, 1e9))
        stacks, _ = record("-p", process.pid, "-d", "0.5")
        process.map_path.unlink()
    assert not weight(stacks, "stale")
    with statistical():
        assert weight(stacks, "first")


@needs_root
def test_maps_are_found_through_namespaces(jit):
    unshare = ["unshare", "--mount", "--pid", "--fork"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("namespaces are not allowed here")
    # The new /tmp hides the working folder, but the shell is already in it.
    shutil.copy(jit, "jit")
    script = 'mount -t tmpfs none /tmp && exec ./jit map earlier map contained "$@"'
    with start_waiting(*unshare, "sh", "-c", script, "sh") as process:
        assert process.map_path.name == "perf-1.map"
        inner, = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        stacks, _ = record("-p", inner, "-d", "0.5")
    with statistical():
        assert weight(stacks, "first", "contained") > 0.9 * weight(stacks, "first") > 0


def test_variables_are_set_unless_the_user_has_chosen():
    def seen(*options, **variables):
        output = profcore("-o", "p.json", *options, "env", env=variables).stdout
        return dict(line.split("=", 1) for line in output.splitlines() if "=" in line)

    assert "PYTHONPERFSUPPORT" not in seen() and seen()["DOTNET_PerfMapEnabled"] == "3"
    default = seen("--perf-maps", NODE_OPTIONS="--no-warnings")
    assert default["PYTHONPERFSUPPORT"] == "1" and default["DOTNET_PerfMapEnabled"] == "3"
    assert default["NODE_OPTIONS"].startswith("--perf-basic") and default["NODE_OPTIONS"].endswith(" --no-warnings")
    assert "PerfMap" not in default.get("JAVA_TOOL_OPTIONS", "")
    assert seen("--perf-maps", PYTHONPERFSUPPORT="0")["PYTHONPERFSUPPORT"] == "0"
    assert not {"PYTHONPERFSUPPORT", "DOTNET_PerfMapEnabled"} & set(seen("--no-jit-env"))


SCRIPT = """function spin() { let x = 1; for (let i = 0; i < 2e8; i++) x = (x * 31 + i) | 0; return x; }
function outer() { return spin() + 1; }
outer();
console.log(process.pid);
"""


def test_a_perf_map_that_node_was_asked_for_names_its_code_and_is_removed():
    Path("app.js").write_text(SCRIPT)
    stacks, result = record("--perf-maps", "--no-runtimes", tool("node"), "app.js")
    with statistical():
        assert share(stacks, "JS:spin", "JS:outer") > 30
    assert not Path(f"/tmp/perf-{int(result.stdout)}.map").exists()
    assert set(os.listdir()) - {".cache"} == {"app.js", "profile.json"}


def test_node_without_a_log_gets_advice():
    Path("app.js").write_text(SCRIPT)
    assert "--perf-basic-prof" in record("--no-runtimes", "--no-jit-env", tool("node"), "app.js")[1].stderr


def test_python_functions_are_named_on_whole_stacks():
    python = os.environ.get("PROFCORE_PERF_PYTHON", sys.executable)
    if run(python, "-c", "import sys; sys.activate_stack_trampoline", status=None).returncode:
        pytest.skip("set PROFCORE_PERF_PYTHON to a Python of version 3.12 or later")
    Path("app.py").write_text("def inner():\n    return sum(i * i for i in range(2000000))\n"
                              "def outer():\n    return inner()\nouter()\n")
    stacks, result = record("--perf-maps", "--no-runtimes", python, "app.py")
    with statistical():
        assert weight(stacks, "py::inner", "py::outer") > 0.9 * weight(stacks, "py::inner") > 0
        assert share(stacks, "[truncated]") < 10
    assert "--perf-maps" in result.stderr


@needs_root
def test_kernel_names_are_those_of_kallsyms():
    listed = {line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines()}
    for _ in ("fills the cache", "reads it"):
        stacks, result = record("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500")
        if "ptrace" in result.stderr:
            pytest.skip("perf events are not allowed here")
        with statistical():
            assert share(stacks, "vfs_read") > 50
        below = {name for stack in stacks if "vfs_read" in stack for name in stack[stack.index("vfs_read"):]}
        assert below <= listed
    assert Path(".cache/profcore/kernel/vmlinux").is_file()


@needs_root
def test_a_copy_of_kallsyms_is_used_when_given():
    Path("copy").write_text(Path("/proc/kallsyms").read_text().replace(" vfs_read\n", " renamed_in_the_copy\n"))
    stacks, result = record("--kallsyms", "copy", "dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500")
    if "ptrace" in result.stderr:
        pytest.skip("perf events are not allowed here")
    with statistical():
        assert share(stacks, "renamed_in_the_copy") > 50
