"""Finding functions and variables by name, as the runtimes' plugins do, and only in the file that ran."""
import re
from pathlib import Path

import pytest

from harness import compile_c, profcore, run, tool
from symbols import clang, llvm

SOURCE = """
#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif
EXPORTED int counter = 1, zeroed[100];
EXPORTED const int constant = 2;
static volatile int hidden = 3;
EXPORTED int function(void) { return hidden + VERSION; }
"""
EXPORTS = ["counter", "zeroed", "constant", "function"]


@pytest.fixture
def find():
    Path("plugins").mkdir()
    Path("names.c").write_text(SOURCE)
    compile_c("plugins/find_symbol.c", "plugins/command-find.so", "-shared", "-fPIC")

    def ask(file, *names):
        # Often enough for the later answers to come from the index.
        answers = profcore("--plugin-dir", "plugins", "find", file, *names * 9).stdout.split()
        assert answers == answers[:len(names)] * 9
        return [None if answer == "-" else int(answer, 16) for answer in answers[:len(names)]]
    return ask


def by_nm(file, *names, base=0):
    every = re.findall(r"(?m)^(\w+) \w _?(\w+)$", run(llvm("nm"), file).stdout)
    return [next(int(at, 16) - base for at, name in every if name == wanted) for wanted in names]


def test_elf_full_and_dynamic_tables(find):
    Path("twin.c").write_text("static volatile int hidden, counter;\n__thread int own;\nint elsewhere(void);\n"
                              "int twin(void) { return hidden + counter + own + elsewhere(); }\n")
    run("cc", "-DVERSION=1", "-shared", "-fPIC", "names.c", "-o", "one.so")
    assert find("one.so", *EXPORTS, "hidden", "count") == [*by_nm("one.so", *EXPORTS, "hidden"), None]

    run("cc", "-DVERSION=1", "-shared", "-fPIC", "twin.c", "names.c", "-o", "two.so")
    run("strip", "two.so", "-o", "stripped.so")
    run(llvm("objcopy"), "--strip-sections", "two.so", "bare.so")
    exported = re.search(r"(\w+) D counter", run("nm", "-D", "two.so").stdout)[1]
    for file in ("two.so", "stripped.so", "bare.so"):
        assert find(file, "counter", "hidden", "own", "elsewhere") == [int(exported, 16), None, None, None]


def test_pe_symbols_and_exports(find):
    run(tool("x86_64-w64-mingw32-gcc"), "-DVERSION=1", "-shared", "-Wl,--image-base=0x10000000",
        "names.c", "-o", "a.dll")
    run(llvm("strip"), "a.dll", "-o", "stripped.dll")
    assert find("a.dll", *EXPORTS, "hidden") == by_nm("a.dll", *EXPORTS, "hidden", base=0x10000000)
    assert find("stripped.dll", *EXPORTS) == by_nm("a.dll", *EXPORTS, base=0x10000000)


def test_a_rebuilt_thin_mach_o_is_refused(find):
    def build(version):
        run(clang(), f"-DVERSION={version}", "--target=arm64-apple-macos12", "-nostdlib", "-shared", "-fuse-ld=lld",
            "names.c", "-o", "a.dylib")
        return re.search(r"UUID: (\S+)", run(llvm("dwarfdump"), "--uuid", "a.dylib").stdout)[1].replace("-", "")
    uuid = build(1)
    assert find(f"a.dylib={uuid}", *EXPORTS, "hidden") == by_nm("a.dylib", *EXPORTS, "hidden")
    assert build(2) != uuid
    assert find(f"a.dylib={uuid}", "function") == [None]
