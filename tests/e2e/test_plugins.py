"""Other people's plugins: faulty ones, old ones, and the examples built on an installation."""
import csv
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, SANITIZED, compile_c, fold, profcore, run, share, statistical, tool
from readers import read_pprof


def build_faulty(fault):
    Path("plugins").mkdir(exist_ok=True)
    return compile_c("plugins/faulty.c", "plugins/output-faulty.so", "-shared", "-fPIC", f"-DFAULT={fault}")


def convert_with_faulty(status):
    Path("p.ini").write_text("[profcore]\nplugin_dir = plugins\n[output-faulty]\n[output-pprof]\npath = p.pb\n")
    message = profcore("import", "-c", "p.ini", "-", input="a;b 2\n", status=status).stderr
    assert fold("p.pb") == {("a", "b"): 2}
    return message


@pytest.mark.parametrize("fault, words", [("OTHER_ABI", "ABI version 2"), ("NO_START", "no key in the lock"),
                                          ("NO_WRITE", "the ink ran out"), ("NO_FUNCTION", "required function")])
def test_a_faulty_plugin_is_named_and_cancels_no_other(fault, words):
    build_faulty(fault)
    assert re.search(f"output-faulty.*{words}", convert_with_faulty(125))
    assert not Path("profile.bad").exists()


def test_a_file_that_is_no_plugin():
    path = build_faulty("NONE")
    convert_with_faulty(0)
    assert Path("profile.bad").read_text() == "1\n"
    compile_c(ROOT / "tests/workloads/module.c", path, "-shared", "-fPIC", "-DWORK=work")
    assert "pc_plugin_entry" in convert_with_faulty(125)
    path.write_text("not a library")
    assert "output-faulty.so: it is not a library" in convert_with_faulty(125)
    assert "output-faulty.so" in profcore("plugins", "--check", path, status=125).stderr


@pytest.mark.parametrize("fault, words", [("NO_START", "no key"), ("SILENT_FAILURE", "without a message"),
                                          ("CRASH_WHEN_EMPTY", "crashed")])
def test_check_says_what_is_broken(fault, words):
    result = profcore("plugins", "--check", build_faulty(fault), status=1, prefix=["prlimit", "--core=0"])
    assert re.search(f"broken +profcore.output/1.*{words}", result.stdout)


def test_bundled_plugins_pass_the_check():
    for path in (BUILD / "lib/profcore").glob("*.so"):
        profcore("plugins", "--check", path, "--set", "output-pyroscope.url=http://127.0.0.1:9",
                 "--set", "output-otlp-push.url=http://127.0.0.1:9")


def build_authored(*flags, name="command-try"):
    Path("plugins").mkdir(exist_ok=True)
    return compile_c("plugins/authored.c", f"plugins/{name}.so", "-shared", "-fPIC", *flags)


def test_a_commands_failure_and_its_folder_after_its_name():
    build_authored()
    assert "no key in the lock" in profcore("try", "--plugin-dir", "plugins", status=125).stderr
    assert profcore("try", "missing.pb", "--plugin-dir=plugins").stdout == "hello\n"
    assert profcore("-q", "echo", "--plugin-dir", "plugins").stdout == "--plugin-dir plugins\n"


def test_a_manifest_gives_way_to_a_rebuilt_plugin_of_the_same_size():
    path = build_authored()
    profcore("plugins", "--manifest", path)
    before = path.stat()
    assert build_authored('-DGREETING="howdy"').stat().st_size == before.st_size
    os.utime(path, ns=(0, before.st_mtime_ns - 10**9))
    assert profcore("--plugin-dir", "plugins", "try", "x").stdout == "howdy\n"


def test_an_unresolved_symbol_is_named_and_cancels_no_other_output():
    build_authored("-DUNRESOLVED", "-Wl,-z,lazy", name="output-faulty")
    assert "no_such_function" in convert_with_faulty(125)


def test_a_backend_with_only_a_value_of_its_own():
    build_authored("-DKIND=PC_BACKEND,&backend", '-DNAME="backend-own"', name="backend-own")
    said = profcore("--plugin-dir", "plugins", "--backend", "own", "-a", "-o", "p.folded", "-o", "p.json").stderr
    assert Path("p.folded").read_text() == "send 7\n" and fold("p.json") == {("send",): 7} and "send" in said


def test_from_and_to_count_from_the_start_of_a_continuous_recording():
    profcore("--every", "200ms", "--from", "300ms", "--to", "700ms", "-d", "1", "--kill", "-o", "w.pb",
             "sh", "-c", "while :; do :; done", status=None)
    windows = {path.name: read_pprof(path) for path in Path().glob("w-*.pb")}
    with statistical():
        assert {name: window.duration_ns // 10**6 for name, window in windows.items()} == {
            "w-2.pb": 100, "w-3.pb": 200, "w-4.pb": 100}
        assert all(window.total("cpu") for window in windows.values())


def test_secrets_stay_out_of_config():
    build_faulty("NONE")
    text = profcore("config", "--plugin-dir", "plugins", "--password", "hunter2").stdout
    assert "password" in text and "hunter2" not in text


def test_a_plugin_with_shorter_structs_and_malformed_events():
    compile_c("plugins/synthetic.c", "backend-synthetic.so", "-shared", "-fPIC")
    result = profcore("--plugin-dir", ".", "--backend", "synthetic", "--set", "backend-synthetic.count=100",
                      "--set", "backend-synthetic.malformed=yes", "-a", "-o", "p.pb")
    assert "backend-synthetic sent 4 malformed events" in result.stderr
    assert sum(fold("p.pb").values()) == 100


@pytest.mark.parametrize("compiler, standard", [("cc", "c11"), ("cc", "c17"), ("c++", "c++11"), ("c++", "c++20")])
def test_each_header_stands_alone(compiler, standard):
    headers = sorted((ROOT / "include/profcore").glob("*.h"))
    Path("all.c").write_text("#include <profcore/profcore.h>\n")
    run(tool(compiler), f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only",
        f"-I{ROOT}/include", "-x", "c++" if "+" in standard else "c", "all.c",
        *(header for header in headers if header.name != "markers.h"))


@pytest.fixture(scope="module")
def installed(session_folder):
    """An installation that has been moved since."""
    if SANITIZED:
        pytest.skip("an installation is the same without sanitizers")
    run("cmake", "--install", BUILD, "--prefix", session_folder / "first")
    return Path(shutil.move(session_folder / "first", session_folder / "moved prefix"))


def test_the_examples_on_an_installation(installed, workloads):
    run(ROOT / "scripts/try-examples", installed, workloads / "split")
    rows = {row["function"]: row for row in csv.DictReader(Path("output-csv/functions.csv").open())}
    assert rows["burn"]["module"] == "split"
    assert "sleeping" in Path("backend-wchan/states.folded").read_text()
    profcore("import", "symbol-nm/named.folded", "-o", "p.pb")
    with statistical():
        assert float(rows["burn"]["percent"]) > 80
        assert share(fold("p.pb"), "main", "thirty") == pytest.approx(30, abs=3)


def test_pkg_config_man_page_and_completion(installed):
    flags = run(tool("pkg-config"), "--cflags", "profcore", env={"PKG_CONFIG_PATH": f"{installed}/lib/pkgconfig"})
    assert (Path(flags.stdout.strip()[2:].replace("\\", "")) / "profcore/profcore.h").exists()
    page = run(tool("groff"), "-man", "-Tascii", "-ww", "-P-cbou", installed / "share/man/man1/profcore.1")
    assert "--off-cpu" in page.stdout and "profcore diff" in page.stdout and not page.stderr
    complete = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _profcore; echo "${COMPREPLY[*]}"'
    for words, offer in ((["--off"], "--off-cpu"), (["diff", "--fail"], "--fail-above"),
                         (["--backend", "pt"], "ptrace")):
        assert run("bash", "-c", complete, installed / "share/bash-completion/completions/profcore",
                   installed / "bin/profcore", *words).stdout.split() == [offer]
    describe = '_describe() { print -l -- $flags }; f() { source "$1" }; words=("$2" -); PREFIX=-; f "$1"'
    offers = run(tool("zsh"), "-fc", describe, "zsh", installed / "share/zsh/vendor-completions/_profcore",
                 installed / "bin/profcore").stdout
    assert "--off-cpu:Also record where threads wait" in offers
