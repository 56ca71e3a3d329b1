"""The frames of the system's Python, Ruby, PHP and Perl. test_wide_runtimes.py has other versions."""
import subprocess
import sys
from pathlib import Path

import pytest

import scripts
from harness import AS_USER, fold, needs_root, profcore, run, share, start, statistical, tool, weight
from scripts import Interpreter, attach, case

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="runtimes are read on Linux"), needs_root]

PROGRAMS = {"py": "/usr/bin/python3", "rb": "ruby", "php": "php", "pl": "perl"}


def interpreter(extension):
    return Interpreter(extension, (tool(PROGRAMS[extension]),))


@pytest.mark.parametrize("extension, way", [*((extension, "root") for extension in PROGRAMS),
                                            ("py", "user"), ("rb", "user"), ("pl", "ptrace")])
def test_a_running_script_has_its_true_shares_and_no_mixed_stack(extension, way):
    scripts.check_split(interpreter(extension), way)


@pytest.mark.parametrize("extension", PROGRAMS)
def test_a_sleeping_script_has_the_frames_of_its_own_backtrace(extension):
    scripts.check_lines(interpreter(extension))


@pytest.mark.parametrize("extension, way, between", [("py", "root", "qsort"), ("py", "user", "qsort"),
                                                     ("rb", "root", "stringio"), ("php", "root", "array_map"),
                                                     ("pl", "root", "Util")])
def test_thousands_of_mixed_frames_are_whole_and_in_order(extension, way, between):
    scripts.check_depth(interpreter(extension), way, between)


@pytest.mark.parametrize("extension", ["py", "rb", "pl"])
def test_code_that_is_freed_never_lends_its_name(extension):
    scripts.check_churn(interpreter(extension))


def test_the_collector_is_shown():
    scripts.check_collector(interpreter("py"))


def test_ruby_methods_have_their_classes():
    scripts.check_ruby_classes(interpreter("rb"))


def test_threads_have_their_own_frames_and_names():
    scripts.check_threads(interpreter("py"), ("a sleeper with a long name", "spinner"))
    scripts.check_threads(interpreter("pl"))


@pytest.mark.parametrize("way", ["root", "user"])
def test_a_ruby_thread_is_whole_though_it_has_a_frame_of_a_megabyte(way):
    with case(interpreter("rb"), "threads", scripts.WAYS[way][0]) as process:
        stacks = scripts.sampled(attach(process, 100, way))
    with statistical():
        assert share(stacks, "start_thread", "spin") > 90


def test_one_of_hundreds_of_threads_is_found():
    scripts.check_crowd(interpreter("py"))


def test_the_code_of_phps_jit_has_whole_stacks():
    php = interpreter("php")
    php.command += ("-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=16M",
                    "-dopcache.file_update_protection=0")
    assert run(*php.command, "-r", "echo opcache_get_status()['jit']['on'];").stdout == "1"
    scripts.check_split(php, "root")


def test_php_generators_that_yield_from_others_are_callers():
    with case(interpreter("php"), "generators") as process:
        stacks = attach(process, 50)
    with statistical():
        assert {stack[stack.index("generators"):stack.index("spin")] for stack in stacks if "spin" in stack} == {
            ("generators", "passing", "relaying", "relaying", "counting")}


def test_a_launched_script_is_followed_into_its_fork():
    scripts.check_fork(interpreter("py"))


def test_the_pauses_of_an_ordinary_user_are_not_blamed_on_the_program():
    spin = "import time\ndef spin():\n    while time.process_time() < 0.5: sum(range(9999))\nspin()"
    summary = profcore("--locks", "-o", "p.pb", PROGRAMS["py"], "-c", spin, prefix=AS_USER).stderr
    assert "no thread was seen to wait for a lock" in summary
    waits = fold("p.pb", "off_cpu")
    with statistical():
        assert "py::spin" in summary
        assert weight(waits, "[paused by profcore]") > 3 * weight(waits, "[too short to catch]")


@pytest.mark.parametrize("work, least, most", [("pass", 0, 2), ("zeros.readinto(room)", 50, 100)])
def test_the_kernel_time_of_a_paused_script_is_its_own(work, least, most):
    script = ("zeros, room = open('/dev/zero', 'rb', 0), bytearray(1 << 20)\n"
              f"print(flush=True)\nwhile True: {work}")
    with start(*AS_USER, PROGRAMS["py"], "-c", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        profcore("-p", process.pid, "-d", "1", "-o", "p.pb", prefix=AS_USER)
    with statistical():
        assert least <= share(fold("p.pb", "cpu"), "[kernel]") <= most


def test_the_pauses_of_an_ordinary_user_cut_no_write_short():
    profcore("--rate", "4001", "-o", "p.json", *interpreter("py").running("cases", "transfer"), prefix=AS_USER)
    with statistical():
        assert share(fold("p.json"), "py::transfer") > 5


def test_no_runtimes_gives_the_native_view():
    with case(interpreter("py"), "threads") as process:
        stacks = attach(process, 20, "root", "--no-runtimes")
    with statistical():
        assert share(stacks, "_PyEval_EvalFrameDefault") > 50 and not any("py::" in "".join(stack) for stack in stacks)


def test_launching_leaves_recursion_as_it_is():
    Path("deep.py").write_text("import sys\nsys.setrecursionlimit(30000)\n"
                               "def depth(n): return n and 1 + depth(n - 1)\nprint(depth(20000))\n")
    assert profcore("-o", "p.json", PROGRAMS["py"], "deep.py").stdout == "20000\n"


def test_a_runtime_that_is_not_read_gets_the_one_remedy_that_works():
    script = ["-e", "local function hot() local x = 0 for i = 1, 1e8 do x = x + i % 7 end return x end hot()"]
    notes = profcore("-o", "p.json", tool("luajit"), *script).stderr
    assert "Lua frames are missing" in notes and "luajit -jp" in notes
    assert not any(advice in notes for advice in ("debug symbols", "-fno-omit", "-fasynchronous", "doctor", "a map"))
    assert "%" in profcore("-o", "p.json", tool("luajit"), "-jp", *script).stdout
