"""What the tests of symbol-dwarf share."""
from pathlib import Path

from harness import PROGRAMS, profcore, run, tool

import compare_symbols  # harness puts it on the path

SOURCES = PROGRAMS / "symbols"
C_SOURCES = [SOURCES / "first.c", SOURCES / "second.c"]


def clang():
    return tool("clang-19", "clang")


def llvm(name):
    name = name if name == "dsymutil" else f"llvm-{name}"
    return tool(f"{name}-19", name)


def build_c(output, *flags, compiler="gcc"):
    run(compiler, "-O2", "-g", "-fPIE", "-nostdlib", "-Wl,-e,main", *C_SOURCES, *flags, "-o", output)
    return Path(output)


def build_macho(output, arch, *flags):
    """Links an object file and a member of an archive."""
    run(clang(), f"--target={arch}-apple-macos12", "-O2", "-g", "-fno-stack-protector", *flags, "-c", *C_SOURCES)
    run(llvm("ar"), "rcsU", "--format=darwin", "libsecond.a", "second.o")
    Path("second.o").unlink()
    run(tool("ld64.lld-19", "ld64.lld"), "-arch", arch, "-platform_version", "macos", "12", "12", "first.o",
        "libsecond.a", "-o", output, env={"ZERO_AR_DATE": "0"})
    return Path(output)


def ask(binary, rel_addrs, *flags):
    return profcore("symbolize", *flags, binary, input="".join(f"{address:#x}\n" for address in rel_addrs))


def symbolize(binary, rel_addrs, *flags):
    """Each address's frames, innermost first. There must be no warning."""
    result = ask(binary, sorted(set(rel_addrs)), *flags)
    assert not result.stderr, result.stderr
    return compare_symbols.parse(result.stdout)


def names_in(frames):
    return {frame.name for chain in frames.values() for frame in chain}


def agree(binary, reference=None, count=4000, may_lack_padding=False):
    """Checks that profcore says of `binary` just what llvm-symbolizer says of `reference`, and gives that."""
    llvm("symbolizer")
    reference = reference or binary
    symbols, base = compare_symbols.functions(reference), compare_symbols.image_base(binary)
    symbols = [symbol for symbol in symbols if symbol.name != "never_called"]
    frames = symbolize(binary, [address - base for address in compare_symbols.scattered(symbols, count)])
    assert len(frames) > 200
    found = compare_symbols.disagreements({rel_addr + base: chain for rel_addr, chain in frames.items()},
                                          reference, symbols)
    if may_lack_padding:  # where symbols have no sizes, some addresses fall between functions
        ends = {symbol.address + symbol.size - back for symbol in symbols for back in range(1, 16)}
        found = {address: (ours, theirs) for address, (ours, theirs) in found.items()
                 if address not in ends or (ours[0].line and theirs[0].line)}
    assert not list(found.items())[:3], f"{len(found)} of {len(frames)} addresses disagree"
    return frames
