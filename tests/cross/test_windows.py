"""The Windows build: under Wine when scripts/cross windows runs this, or on Windows itself."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT, fold, run, share, statistical, tool, weight

NATIVE = os.name == "nt"
WINE = [] if NATIVE else ["wine"]
COMPILER = "gcc" if NATIVE else "x86_64-w64-mingw32-gcc"
PROGRAMS = Path(__file__).parent / "programs"
AWKWARD = "é 日本 🔥"


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A folder with a name that no code page holds, and profcore installed in it."""
    home = tmp_path_factory.mktemp("windows") / AWKWARD
    for part in ("bin", "lib/profcore"):
        shutil.copytree(BUILD / part, home / part)
    if NATIVE:
        yield home
        return
    prefix = Path(os.environ["PROFCORE_CROSS_PREFIX"])
    os.environ.update(WINEPREFIX=str(BUILD / "wine"), WINEDEBUG="-all", WINEDLLOVERRIDES="mscoree,mshtml=",
                      WINEPATH=f"{prefix}/conda/Library/bin;{prefix}/conda", LC_ALL="C.UTF-8", DISPLAY="")
    (BUILD / "wine").mkdir(exist_ok=True)
    # Wine's own processes would keep the pipes of whichever test started them.
    for command in (["wineserver", "--persistent"], ["wine", "wineboot"]):
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    yield home
    run("wineserver", "--kill")


@pytest.fixture(autouse=True)
def folder(home, tmp_path, monkeypatch):
    (tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(tmp_path / AWKWARD)


@pytest.fixture(scope="session")
def probe(home):
    libraries = [BUILD / f"objects/lib/{name}/lib{name}.a" for name in ("os", "base")]
    run(COMPILER, "-D_GNU_SOURCE", f"-I{ROOT}/lib", f"-I{ROOT}/include", PROGRAMS / "os_probe.c", *libraries,
        "-lbcrypt", "-o", home.parent / "probe.exe")
    shutil.move(home.parent / "probe.exe", home)
    return lambda *arguments, **options: run(*WINE, home / "probe.exe", *arguments, **options).stdout.splitlines()


@pytest.fixture(scope="session")
def target(home):
    """Optimized, with no frame pointers, and with its names only in a PDB."""
    runtime = Path(run(COMPILER, "-print-libgcc-file-name").stdout.strip()).parent
    for name, *flags in (["target.exe"], *([f"{name}.dll", "-shared", f"-DWORK=work_{name}"] for name in (
            "alpha", "beta"))):
        run(tool("clang-19", "clang"), "--target=x86_64-w64-mingw32", "-O2", "-g", "-gcodeview", "-fuse-ld=lld",
            "-fomit-frame-pointer", f"-L{runtime}", f"-Wl,--pdb={Path(name).stem}.pdb", "-Wl,-s", *flags,
            PROGRAMS / "target.c", "-o", name, cwd=home)
    return home / "target.exe"


@pytest.fixture
def profcore(home):
    return lambda *arguments, **options: run(*WINE, home / "bin/profcore.exe", *arguments, **options)


@pytest.fixture(params=["windows", "etw"] if NATIVE else ["windows"])
def record(request, profcore):
    def stacks(*arguments, value="cpu", **options):
        print(profcore("--backend", request.param, "-r", 200, "-o", "out.json", "-o", "out.pb", *arguments,
                       **options).stderr)
        return fold("out.pb", value)

    return stacks


def threads():
    return [thread for thread in json.loads(Path("out.json").read_bytes())["threads"] if thread["samples"]["length"]]


def test_arguments_and_variables_reach_the_program_unchanged(probe, home):
    arguments = ["", "two words", 'a "quote"', "slash\\", "slash and space\\", '\\\\"', "*", "%PATH%", AWKWARD]
    assert probe("run", home / "probe", "echo", *arguments, status=7, env={"PROBE_VALUE": AWKWARD}) == [
        "held", *(f"[{argument}]" for argument in arguments), AWKWARD]


def test_a_batch_file_gets_its_arguments_as_text(probe):
    Path("my script.cmd").write_text("@echo %1\r\n@exit /b 3\r\n")
    assert probe("run", "my script", "a&b", status=3) == ["held", '"a&b"']
    assert "cmd /c" in probe("run", "my script", "%PATH%", status=1)[0]


@pytest.mark.parametrize("path", [f"new/{AWKWARD}.txt", "/".join(["long" * 20] * 4) + "/file.txt"])
def test_a_file_appears_whole_or_not_at_all(probe, path):
    for _ in ("new", "replaced"):
        assert probe("write", path) == [Path(path).name, "before after"]


def test_an_image_is_found_without_its_device(probe):
    assert probe("image", r"\Windows\System32\ntdll.dll")[0].lower() == r"c:\windows\system32\ntdll.dll"
    assert probe("image", r"\Device\Absent\ntdll.dll") == ["none"]


def test_ctrl_c_is_a_request(probe):
    probe("interrupt-in-new-console", status=130)


def test_an_ini_gives_both_formats_with_names_inlines_and_lines(profcore, target):
    Path("prøfile.ini").write_text(f"""
[record]
rate = 200
[backend-perf]
[backend-etw]
[backend-windows]
[symbol-pdb]
[output-gecko]
path = {AWKWARD}.json
[output-pprof]
path = {AWKWARD}.pb.gz
""", encoding="utf-16")
    messages = profcore("-c", "prøfile.ini", target, "split", 3, status=3).stderr
    print(messages)
    assert NATIVE or "no kernel sampling" in messages
    for stacks in (fold(f"{AWKWARD}.json"), fold(f"{AWKWARD}.pb.gz", "cpu")):
        work = {stack: amount for stack, amount in stacks.items() if "spin" in stack}
        with statistical():
            assert share(stacks, "spin") > 80
        assert all(stack[0] == "RtlUserThreadStart" or stack[0].startswith("ntdll.dll+") for stack in work)
        with statistical():
            assert share(work, "main", "outer", "inlined_sixty") == pytest.approx(60, abs=6)
            assert share(work, "main", "thirty") == pytest.approx(30, abs=6)
            assert share(work, "main", "ten") == pytest.approx(10, abs=5)
    shared = json.loads(Path(f"{AWKWARD}.json").read_bytes())["shared"]
    names = [shared["stringArray"][shared["funcTable"]["name"][row]] for row in shared["frameTable"]["func"]]
    source = (PROGRAMS / "target.c").read_text().splitlines()
    lines = [source[line - 1] for name, line in zip(names, shared["frameTable"]["line"]) if name == "inlined_sixty"]
    assert any("the line of sixty" in line for line in lines)


def test_children_and_named_threads(record, target):
    stacks = record(target, "thread", "child")
    assert weight(stacks, "worker", "spin") > 0
    assert len({thread["pid"] for thread in threads() if thread["name"] == "wörker"}) == 2


def test_annotate_finds_the_source_and_code_from_a_pprof_file(record, profcore, target):
    record(target, "alpha", "alpha")
    listing = profcore("annotate", "out.pb", "spin").stdout
    assert "state *= state | 3;" in listing and "imul" in listing


def test_waits(record, target):
    stacks = record("--off-cpu", target, "thread", value="off_cpu")
    assert weight(stacks, "worker", "wait_timer") > 0.7e9


def test_libraries_that_come_and_go_keep_their_names(record, target):
    stacks = record(target, *["alpha", "alpha", "alpha", "beta"] * 3)
    work = {stack: amount for stack, amount in stacks.items() if "spin" in stack}
    with statistical():
        assert share(stacks, "spin") > 70
        assert share(work, "main", "work_alpha") == pytest.approx(75, abs=8)
        assert share(work, "main", "work_beta") == pytest.approx(25, abs=8)


def test_attaching_leaves_the_program_running(record, target):
    with subprocess.Popen([*WINE, target, "serve", "5"], stdout=subprocess.PIPE, text=True) as server:
        try:
            stacks = record("-p", server.stdout.readline().strip(), "-d", 2)
            assert server.poll() is None
        finally:
            Path("stop").touch()
    assert server.returncode == 5
    with statistical():
        assert share(stacks, "main", "serve") > 90


def test_what_cannot_be_profiled_is_explained(profcore):
    assert "not found" in profcore("no-such-program", status=127).stderr
    assert "no process" in profcore("-p", 999996, status=125).stderr


@pytest.mark.skipif(not NATIVE, reason="Wine has no kernel tracing")
def test_the_whole_machine_and_no_session_left(profcore, target):
    profcore("-a", "-d", 1, "-o", "out.pb")
    assert fold("out.pb")
    assert "profcore-" not in run("logman", "query", "-ets").stdout
