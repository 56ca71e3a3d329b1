"""Other versions of Python, Ruby, PHP and Perl, from conda-forge, and real programs beside other profilers."""
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

import scripts
from harness import (ROOT, compile_c, conda, fold, needs_root, profcore, run, share, start, statistical, tool,
                     wait_until, weight)
from readers import read_pprof
from scripts import Interpreter, attach, case, cpu_seconds

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="runtimes are read on Linux"), needs_root]

PYTHONS = ["python-3.9", "python-3.10", "python-3.12", "python-3.13", "python-3.13t", "python-3.14", "python-3.14t",
           "python-3.15"]
RUBIES = ["ruby-3.2", "ruby-3.3", "ruby-3.4", "ruby-4.0"]
OTHERS = ["php-8.0", "php-8.1", "php-8.5", "perl-5.32", "perl-5.44"]
# The peers count a thread that waits for a CPU as running.
UNHINDERED = ("nice", "-n", "-20")
MULTIPLYING_LINE = 13  # of service.py
KINDS = {"python": ("py", "qsort"), "ruby": ("rb", "each_line"), "php": ("php", "array_map"), "perl": ("pl", "Util")}


def installed(name):
    program, version = name.split("-")
    return conda(name, f"python-freethreading={version[:-1]}" if version.endswith("t") else f"{program}={version}")


def interpreter(name, *options):
    program = name.split("-")[0]
    return Interpreter(KINDS[program][0], (installed(name) / "bin" / program, *options))


@pytest.mark.parametrize("name", PYTHONS + RUBIES + OTHERS)
def test_each_version(name):
    scripts.check_split(interpreter(name), "root")
    scripts.check_lines(interpreter(name))
    scripts.check_depth(interpreter(name), "root", KINDS[name.split("-")[0]][1])


@pytest.mark.parametrize("name", PYTHONS + ["ruby-3.3", "ruby-4.0"])
def test_threads_and_the_collector(name):
    sleeper = "a sleeper with a long name" if name in PYTHONS else "sleeper"
    scripts.check_threads(interpreter(name), (sleeper, "spinner"))
    scripts.check_collector(interpreter(name))


@pytest.mark.parametrize("name", ["python-3.9", "python-3.12", "python-3.14t", "python-3.15"])
def test_hundreds_of_threads(name):
    scripts.check_crowd(interpreter(name))


@pytest.mark.parametrize("program, extension, way", [("php", "php", "user"), ("perl", "pl", "user"),
                                                     ("/usr/bin/python3", "py", "ptrace"), ("ruby", "rb", "ptrace"),
                                                     ("php", "php", "ptrace")])
def test_the_other_ways_to_record(program, extension, way):
    scripts.check_split(Interpreter(extension, (tool(program),)), way)


@pytest.mark.parametrize("options", [["-a"], ["--every", "0.5s"]], ids=["machine", "windows"])
def test_an_interpreter_in_a_container(options):
    """Its file is on a mount that only its own namespace has."""
    perl = Interpreter("pl", ("hidden/perl",))
    Path("hidden").mkdir()
    enter = f'mount -t tmpfs none hidden && cp {tool("perl")} hidden && exec "$@"'
    with start(*UNHINDERED, "unshare", "--mount", "--pid", "--kill-child", "sh", "-c", enter, "sh",
               *perl.running("split")) as outer:
        pid = wait_until(lambda: Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip())
        wait_until(lambda: cpu_seconds(pid) > 0.25)
        target = ["-o", "p.pb.gz"] if "-a" in options else ["-p", pid, "-o", "p%n.pb.gz"]
        profcore(*options, *target, "-d", "1.5")
    stacks = Counter(tuple(frame.name for frame in sample.frames) for path in Path().glob("p*.pb.gz")
                     for sample in read_pprof(path).samples if str(sample.labels.get("pid")) == pid
                     for _ in range(sample.values["samples"]))
    # With -a an interpreter is found by its first samples, which takes longer on a busy machine.
    with statistical():
        assert share(scripts.sampled(stacks), "_start", "main::serve", "main::spin") > (50 if "-a" in options else 95)


def test_script_frames_keep_their_language_through_a_journal():
    profcore("-o", "p.profcore", *interpreter("python-3.13").running("cases", "fork"))
    assert "py::spin  (Python)" in profcore("import", "p.profcore", "-o", "p.json").stderr


@pytest.mark.parametrize("name", ["python-3.9", "python-3.14", "ruby-4.0", "php-8.5", "perl-5.44"])
def test_freed_code(name):
    scripts.check_churn(interpreter(name))


@pytest.mark.parametrize("name", ["ruby-3.4", "perl-5.44"])
def test_forks(name):
    scripts.check_fork(interpreter(name))


@pytest.mark.parametrize("name", ["ruby-3.3", "ruby-3.4", "ruby-4.0"])
def test_ruby_methods_have_their_classes(name):
    scripts.check_ruby_classes(interpreter(name))


def hosted(language, extension, library):
    compile_c(ROOT / "tests/workloads/scripts/host.c", "host", "-ldl")
    return Interpreter(extension, (str(Path("host").resolve()), language, library))


@pytest.mark.parametrize("version, way", [("3.2", "user"), ("4.0", "root")])
def test_a_ruby_that_a_plugin_has_opened(version, way):
    ruby = hosted("ruby", "rb", installed(f"ruby-{version}") / "lib/libruby.so")
    scripts.check_split(ruby, way)
    scripts.check_threads(ruby)


def test_an_embedded_perl_has_frames_only_while_it_runs():
    perl = hosted("perl", "pl", next(Path("/usr/lib").glob("*/libperl.so.*")))
    with start(*perl.command, "-e", "sub work { $x++ for 1..10000 }") as process:
        wait_until(lambda: cpu_seconds(process.pid) > 0.25)
        stacks = scripts.attach(process, 200)
    with statistical():
        assert share(stacks, "main", "(eval)", "main::work") > 5 < share(stacks, "main", "host_work")
    assert not weight(stacks, "(main)", "host_work")


def test_a_program_that_has_copies_of_its_interpreters_variables():
    library = installed("python-3.13") / "lib/libpython3.13.so"
    host = compile_c(ROOT / "tests/workloads/scripts/python_host.c", "host", library, f"-Wl,-rpath,{library.parent}")
    scripts.check_split(Interpreter("py", ("env", f"PYTHONHOME={library.parents[1]}", host)), "root")


def test_yjit():
    scripts.check_split(interpreter("ruby-3.4", "--yjit"), "root")


def test_a_stripped_ruby_that_exports_none_of_its_state():
    library = (installed("ruby-3.4") / "lib/libruby.so").resolve()
    run(tool("strip"), library, "-o", "libruby.so.3.4")
    ruby = interpreter("ruby-3.4")
    # Ruby looks for its standard library beside its own file.
    own_paths = run(*ruby.command, "-e", "print $LOAD_PATH.join(':')").stdout
    ruby.command = ("env", f"LD_PRELOAD={Path.cwd()}/libruby.so.3.4", f"RUBYLIB={own_paths}", *ruby.command)
    scripts.check_split(ruby, "root")
    with case(ruby, "collect") as process:
        assert weight(attach(process, 50), "collect", "[garbage collector]")


def test_pythons_own_support_for_perf_doubles_no_frame():
    with case(interpreter("python-3.13", "-X", "perf"), "threads") as process:
        stacks = attach(process, 50)
        Path(f"/tmp/perf-{process.pid}.map").unlink()
    assert max(stack.count("py::spin") for stack in stacks) == 1


def test_launching_leaves_recursion_as_it_is_unless_asked():
    command = [*interpreter("python-3.12").command, "-c",
               "import sys; sys.setrecursionlimit(30000); f = lambda n: n and 1 + f(n - 1); print(f(20000))"]
    assert profcore("-o", "p.json", *command).stdout == "20000\n"
    assert "RecursionError" in profcore("--perf-maps", "-o", "p.json", *command, status=1).stderr


def test_an_embedded_interpreter_keeps_its_hosts_frames():
    folder = installed("python-3.13")
    Path("host.c").write_text(
        "#include <Python.h>\n"
        "__attribute__((noinline)) int run_script(char *s) { return PyRun_SimpleString(s) + 1; }\n"
        "int main(int n, char **words) { Py_Initialize(); return run_script(words[1]) - 1; }\n")
    host = compile_c(Path("host.c").resolve(), "host", f"-I{folder}/include/python3.13", "-Wl,--no-as-needed",
                     f"-L{folder}/lib", f"-Wl,-rpath,{folder}/lib", "-lpython3.13")
    profcore("-o", "p.json", host, "def hot(): sum(i for i in range(10 ** 7))\nhot()", env={"PYTHONHOME": str(folder)})
    with statistical():
        assert share(fold("p.json"), "main", "run_script", "py::hot") > 70


def test_an_old_python_gets_a_note_and_no_advice_on_symbols():
    notes = profcore("-o", "p.json", *interpreter("python-3.8").command, "-c", "sum(i for i in range(10 ** 7))").stderr
    assert "Python frames are missing" in notes and "debug symbols" not in notes


def as_percent(counts):
    return Counter({key: 100 * count / sum(counts.values()) for key, count in counts.items()})


def our_hot_lines(process, file_name):
    """The shares of the innermost lines that lie in one file."""
    profcore("-p", process.pid, "-d", "3", "-o", "p.pb.gz")
    counts = Counter()
    for sample in read_pprof("p.pb.gz").samples:
        if lines := [frame.line for frame in sample.frames if frame.file.endswith(file_name)]:
            counts[lines[-1]] += sample.values["samples"]
    return as_percent(counts)


def their_hot_lines(path, file_name):
    counts = Counter()
    for stack in Path(path).read_text().splitlines():
        if lines := re.findall(rf"{file_name}:(\d+)", stack):
            counts[int(lines[-1])] += int(stack.split()[-1])
    return as_percent(counts)


def thread_seconds(pid):
    """The CPU time of the main thread, and of the others."""
    own = cpu_seconds(pid)
    return own, sum(cpu_seconds(task.name) for task in Path(f"/proc/{pid}/task").iterdir()) - own


def test_an_asyncio_service_with_numpy_beside_py_spy():
    python = conda("python-numpy", "python=3.13", "numpy") / "bin/python"
    service = shutil.copy(ROOT / "tests/workloads/scripts/service.py", ".")
    with start(*UNHINDERED, python, service, env={"OPENBLAS_NUM_THREADS": "1"}) as process:
        wait_until(lambda: cpu_seconds(process.pid) > 1)
        before = thread_seconds(process.pid)
        ours = our_hot_lines(process, "service.py")
        main, workers = (now - then for now, then in zip(thread_seconds(process.pid), before))
        run(conda("py-spy", "py-spy") / "bin/py-spy", "record", "-p", process.pid, "-d", "4", "-f", "raw", "-o", "peer")
    # py-spy's shares swing with the machine's load, so only its lines count. The kernel judges the shares.
    theirs = their_hot_lines("peer", "service.py")
    print(f"profcore: {ours.most_common(5)}\npy-spy:   {theirs.most_common(5)}")
    hottest = {line for line, _ in ours.most_common(3)}
    with statistical():
        assert theirs.most_common(1)[0][0] in hottest and all(theirs[line] > 1 for line in hottest)
        assert ours[MULTIPLYING_LINE] == pytest.approx(100 * workers / (main + workers), abs=7)
    # NumPy's own code stands below the line that called it, although it runs without the GIL.
    assert any(frame.name == "py::multiply" and any("gemm" in inner.name for inner in sample.frames[index:])
               for sample in read_pprof("p.pb.gz").samples for index, frame in enumerate(sample.frames))


def test_a_ruby_program_beside_rbspy():
    with start(*UNHINDERED, *interpreter("ruby-3.3").running("service")) as process:
        wait_until(lambda: cpu_seconds(process.pid) > 1)
        profcore("-p", process.pid, "-d", "3", "-o", "p.json")
        run(conda("rbspy", "rbspy") / "bin/rbspy", "record", "-s", "-p", process.pid, "-d", "4",
            "--format", "collapsed", "--file", "peer", "--raw-file", "peer.gz")
    # Only methods are compared, since rbspy gives a caller's last line in place of the line of the call.
    theirs = Counter()
    for line in Path("peer").read_text().splitlines():
        theirs[tuple(frame.split(" ")[0] for frame in line.split(";"))] += int(line.split()[-1])
    methods = ["JSON::Ext::Parser#parse", "Array#sort!", "ERB#result"]
    # Its shares swing with the load of the machine.
    with statistical():
        for name in methods:
            assert share(theirs, name) > 2 and share(fold("p.json"), name) > 15
