"""The unwinders against the truth: a single-stepped program's real stack, each other, and other tools."""
import platform
import re
import sys
from pathlib import Path

import pytest

from harness import BUILD, PROGRAMS, run, statistical, tool

TOOLS = BUILD / "test-tools"
NATIVE, LIBUNWIND = (BUILD / f"lib/profcore/unwind-{name}.so" for name in ("native", "libunwind"))
SHAPES = PROGRAMS / "unwind/shapes.c"
TOUR = [PROGRAMS / "unwind/tour.c", SHAPES, PROGRAMS / "unwind/assembly.S"]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the tools trace x86-64 programs")


def counts(text):
    return {name: int(count) for name, count in re.findall(r"(\w+) (\d+)", text.splitlines()[-1])}


def step_through(*command, plugin=NATIVE, registers="all", cut_at_most=0):
    """Unwinds at every instruction. No stack may be wrong. The loader's cost grows with the environment."""
    output = run("env", "-i", TOOLS / "unwind-stepper", plugin, registers, *command).stdout
    marks = counts(output)
    assert marks["wrong"] == 0 and marks["cut"] <= cut_at_most and marks["whole"] > 2000, output


def build_tour(*flags, compiler="cc"):
    run(compiler, "-O2", *TOUR, "-o", "tour", *flags)
    return "./tour"


@pytest.mark.parametrize("flags", [["-static"], ["-static", "-O0"], ["-static", *NO_TABLES]], ids=" ".join)
def test_every_instruction_of_a_static_program(flags):
    step_through(build_tour(*flags))


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_every_instruction_from_the_loader_to_exit(linker):
    """bfd describes its PLT with an expression, and lld not at all."""
    tool(f"ld.{linker}")
    step_through(build_tour(f"-fuse-ld={linker}", "-Wl,-z,lazy"))


def test_code_with_neither_tables_nor_symbols():
    """Only the way to a computed jump cannot be read."""
    step_through(build_tour("-static", "-s", *NO_TABLES, compiler=tool("clang-19", "clang")), cut_at_most=100)


def test_every_instruction_with_musl():
    """It has no tables, and its start-up code never returns."""
    step_through(build_tour("-static", "-s", *NO_TABLES, compiler=tool("musl-gcc")), cut_at_most=200)


def test_from_pc_and_sp_alone():
    """As for a sleeping thread. A frame whose size varies stays closed until a callee has saved rbp."""
    step_through(build_tour("-static", "-fno-omit-frame-pointer"), registers="sp", cut_at_most=300)


def test_libunwind_never_guesses():
    step_through(build_tour("-static-pie"), plugin=LIBUNWIND, cut_at_most=1500)


def build_dylib(cpu, *flags, source=SHAPES):
    run(tool("clang-19", "clang"), f"--target={cpu}-apple-macos12", "-O2", "-fno-stack-protector",
        "-fno-stack-check", "-nostdlib", "-shared", "-fuse-ld=lld", source, "-o", "shapes.dylib", *flags)
    return "shapes.dylib"


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_every_instruction_of_mach_o_code(flag):
    symbols = run(tool("llvm-nm-19", "llvm-nm"), build_dylib("x86_64", flag)).stdout
    step_through(build_tour("-static"), "shapes.dylib", "0x" + re.search(r"(\w+) T _shapes", symbols)[1])


MSVC = ["--target=x86_64-pc-windows-msvc", "-fuse-ld=lld", "-Wl,/filealign:4096,/entry:shapes,/dll"]


@pytest.mark.parametrize("compiler, arguments", [
    (["clang-19", "clang"], [SHAPES, *MSVC]),
    (["clang-19", "clang"], [PROGRAMS / "unwind/chained.s", *MSVC]),
    (["x86_64-w64-mingw32-gcc"], [SHAPES, "-shared", "-Wl,--file-alignment=4096,-e,shapes"]),
], ids=["clang", "chained", "mingw"])
def test_every_instruction_of_pe_code(compiler, arguments):
    run(tool(*compiler), "-O2", "-nostdlib", "-mno-stack-arg-probe", "-o", "shapes.dll", *arguments)
    headers = run(tool("llvm-readobj-19", "llvm-readobj"), "-h", "shapes.dll").stdout
    step_through(build_tour("-static"), "shapes.dll", re.search(r"AddressOfEntryPoint: (\w+)", headers)[1])


def test_both_unwinders_agree_on_cpython():
    busy = "import json, re\nwhile True: json.dumps([{'a': [[1]]}] * 9, indent=1), re.purge(), re.compile('(a|b)*c')"
    marks = counts(run(TOOLS / "unwind-replay", NATIVE, LIBUNWIND, 300, 0, sys.executable, "-c", busy).stdout)
    assert marks["different"] == 0
    with statistical():
        assert marks["first_whole"] == 300 and marks["second_whole"] >= 290


def rules(path, source, addresses):
    return run(TOOLS / "unwind-rules", path, source, input="\n".join(addresses)).stdout.splitlines()


@pytest.mark.parametrize("cpu", ["x86_64", "arm64"])
def test_compact_unwind_entries_are_llvm_objdumps(cpu):
    # Enough different frames to overflow the common encodings and the first page.
    Path("many.c").write_text("".join(
        f"int f{n}(int (*g)(volatile int *)) {{ volatile int a[{4 * (n % 150) + 1}]; a[0] = 1; "
        f"return {'g(a) + g(a)' if n % 2 else 'a[0]'}; }}\n" for n in range(1100)))
    dylib = build_dylib(cpu, "-fomit-frame-pointer", "-O0", source="many.c")
    listing = run(tool("llvm-objdump-19", "llvm-objdump"), "--unwind-info", dylib).stdout
    entries = re.findall(r"function offset=0x0*(\w+), encoding(?:\[\d+\])?=0x(\w+)", listing)
    assert len(entries) > 100
    assert [tuple(line.split()[:2]) for line in rules(dylib, "compact", [at for at, _ in entries])] == entries


@pytest.mark.parametrize("cpu, flags", [("x86_64", ["-fomit-frame-pointer"]), ("arm64", [])])
def test_compact_unwind_rules_agree_with_the_code(cpu, flags):
    dylib = build_dylib(cpu, *flags)
    listing = run(tool("llvm-objdump-19", "llvm-objdump"), "-d", "--no-show-raw-insn", dylib).stdout
    calls = re.findall(r"^ *([0-9a-f]+):\s+(?:call|bl)", listing, re.M)
    pairs = [(table.split()[2:], code.split())
             for table, code in zip(rules(dylib, "compact", calls), rules(dylib, "forward", calls))]
    # An entry that defers to DWARF has no rule, and a frame's address may count from either pointer.
    pairs = [(a, b) for a, b in pairs if len(a) == len(b)]
    assert len(pairs) > 10
    for table, code in pairs:
        assert table[1:] == code[1:] and (table[0] == code[0] or table[0][:3] != code[0][:3])


def disassemble(prefix):
    """The addresses and texts of a stretch of the C library's instructions, by binutils."""
    libc = run(tool(f"{prefix}-gcc"), "-print-file-name=libc.so.6").stdout.strip()
    listing = run(tool(f"{prefix}-objdump"), "-d", "--no-show-raw-insn", "-j", ".text",
                  "--start-address=0x80000", "--stop-address=0x180000", libc).stdout
    return libc, re.findall(r"^ *([0-9a-f]+):\s+(.*)$", listing, re.M)


@pytest.mark.parametrize("prefix", ["x86_64-linux-gnu", "aarch64-linux-gnu"])
def test_reading_code_agrees_with_the_compilers_tables(prefix):
    libc, instructions = disassemble(prefix)
    if prefix.startswith("x86_64"):
        sizes = rules(libc, "size", [at for at, _ in instructions])
        for (at, text), (following, _), size in zip(instructions, instructions[1:], sizes):
            assert int(size) == int(following, 16) - int(at, 16) or text.startswith(("hlt", "ud2")), text

    addresses = [at for at, text in instructions[::97] if not re.search(r"nop|xchg +%ax|int3|udf", text)]
    tables = [rule.split()[0] for rule in rules(libc, "cfi", addresses)]
    for source in ("forward", "backward"):
        traced = [rule.split()[0] for rule in rules(libc, source, addresses)]
        # Only frame addresses that count from the same register can be compared.
        pairs = [(a, b) for a, b in zip(tables, traced) if a != "-" and a.split("+")[0] == b.split("+")[0]]
        assert len(pairs) > 0.8 * len(addresses) > 1000
        assert sum(a != b for a, b in pairs) <= len(pairs) / 500
