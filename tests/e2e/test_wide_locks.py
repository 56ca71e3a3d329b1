"""--locks on each kind of lock, and in each language."""
import pytest

from harness import PROGRAMS, compile_c, needs_root, profcore, run, tool
from test_locks import check_both_ends, kinds  # noqa: F401


@needs_root
@pytest.mark.parametrize("kind, name", [("readers", "index_lock"), ("writers", "index_lock"), ("heap", None),
                                        ("timeout", "table+0x80"), ("inheriting", "table+0x80")])
def test_kinds_of_lock(kinds, kind, name):  # noqa: F811
    result = profcore("--locks", kinds, kind)
    check_both_ends(result.stderr, name or result.stdout.strip(), "want", "hold", least=70)


@needs_root
def test_cpp():
    program = compile_c("locks/guards.cpp", "guards", "-std=c++17", compiler=tool("c++"))
    check_both_ends(profcore("--locks", program).stderr, "store::plain", "want", "hold", least=70)
    check_both_ends(profcore("--locks", program, "shared").stderr, "store::shared", "want", "hold", least=70)


@needs_root
def test_rust():
    run(tool("rustc"), "-O", "-g", "--edition=2021", PROGRAMS / "locks/guards.rs")
    for name, arguments in ("guards::PLAIN", []), ("guards::SHARED", ["shared"]):
        summary = profcore("--locks", "./guards", *arguments).stderr
        check_both_ends(summary, name, "guards::want", "guards::hold", least=70)


@needs_root
def test_pythons_gil():
    summary = profcore("--locks", "/usr/bin/python3", PROGRAMS / "locks/gil.py").stderr
    check_both_ends(summary, "GIL", "py::want", "py::hold", least=50)
