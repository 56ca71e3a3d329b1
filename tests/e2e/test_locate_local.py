"""Each place where locate-local finds a debug file."""
import shutil

import pytest

from harness import run
from symbol_files import ElfProgram, Program, WindowsProgram, llvm, put


@pytest.fixture(scope="module")
def program(session_folder):
    return ElfProgram(session_folder / "local-program")


@pytest.mark.parametrize("place", [
    "bin/app.debug", "bin/.debug/app.debug", "bin/.debug/app",
    "symbols/app", "symbols/app.debug", "symbols/{folder}/bin/app.debug", "symbols/.build-id/{head}/{rest}.debug",
    "symbols/{id}/debuginfo", "symbols/.build-id/{head}/{rest}/elf",
    "home/.debug/.build-id/{head}/{rest}/debug", ".cache/debuginfod_client/{id}/debuginfo",
])
def test_elf_places(folder, program, place):
    def name():
        return program.name("--symbol-dir", "symbols", binary=binary, env={"HOME": str(folder / "home")})

    binary = put("bin/app", program.binary)
    assert name() != "hidden"
    id = program.build_id
    put(place.format(folder=folder, id=id, head=id[:2], rest=id[2:]), program.debug)
    assert name() == "hidden"


@pytest.mark.parametrize("link", ["bin/other-name.dbg", "bin/.debug/app"])
def test_debug_links(program, link):
    binary = put("bin/app", program.binary)
    run("objcopy", f"--add-gnu-debuglink={put(link, program.debug)}", binary)
    assert program.name(binary=binary) == "hidden"


def test_verbose_tells_each_place_and_each_refusal(folder, program):
    binary = put("bin/app", program.binary)
    put("bin/app.debug", ElfProgram(folder / "other", "impostor").debug)
    assert program.name("-v", binary=binary) not in ("hidden", "impostor")
    lines = program.messages.splitlines()
    assert any(f"/usr/lib/debug/.build-id/{program.build_id[:2]}/" in line for line in lines)
    assert any("bin/app.debug" in line and program.build_id in line for line in lines)


def test_pdb_places(folder):
    built = WindowsProgram(folder / "built")
    assert built.name("--symbol-dir", "symbols") != "entry"
    put("symbols/index2.txt", b"")
    for place in ("built/app.pdb", "symbols/app.pdb", "symbols/build/app.pdb",
                  f"symbols/app.pdb/{built.debug_id}/app.pdb", f"symbols/ap/app.pdb/{built.debug_id}/app.pdb"):
        copy = put(place, built.debug)
        assert built.name("--symbol-dir", "symbols") == "entry", place
        copy.unlink()


def test_dsym_places(folder):
    put("app.c", b"__attribute__((noinline)) static int hidden(void) { return 1; } int main(void) { return hidden(); }")
    run(llvm("clang"), "--target=arm64-apple-macos11", "-g", "-c", "app.c")
    run(llvm("ld64.lld"), "-arch", "arm64", "-platform_version", "macos", "11.0", "11.0", "app.o", "-o", "app-1234")
    run(llvm("dsymutil"), "app-1234", "-o", "bundle")
    built = Program()
    built.address = next(int(line.split()[0], 16) & 0xffffffff
                         for line in run(llvm("llvm-nm"), "app-1234").stdout.splitlines() if line.endswith("_hidden"))
    built.binary = put("My.app/Contents/MacOS/app", folder / "app-1234")
    run(llvm("llvm-strip"), built.binary)
    assert built.name("--symbol-dir", "symbols") != "hidden"
    for place in ("My.app/Contents/MacOS/app.dSYM", "My.app.dSYM", "symbols/Any.framework.dSYM"):
        shutil.copytree("bundle", place)
        assert built.name("--symbol-dir", "symbols") == "hidden", place
        shutil.rmtree(place)
