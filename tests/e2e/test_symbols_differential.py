"""symbol-dwarf against llvm-symbolizer and Go's own tools, for each compiler and each way to package DWARF."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import run, tool
from symbols import (C_SOURCES, SOURCES, agree, build_c, build_macho, clang, compare_symbols, llvm, names_in,
                     symbolize)

C_BUILDS = {
    "gcc-dwarf2": "gcc -gdwarf-2 -gstrict-dwarf -ffunction-sections -fno-reorder-blocks-and-partition",
    "gcc-dwarf3": "gcc -gdwarf-3",
    "gcc-dwarf4-no-pie": "gcc -gdwarf-4 -no-pie",
    "gcc-dwarf5": "gcc -gdwarf-5",
    "gcc-dwarf64": "gcc -gdwarf64",
    "gcc-lto": "gcc -flto",
    "gcc-zlib": "gcc -gz=zlib",
    "gcc-32-bit": "gcc -m32",
    "gcc-gold": "gcc -gdwarf-4 -fuse-ld=gold",
    "clang-dwarf2": "clang -gdwarf-2",
    "clang-dwarf4": "clang -gdwarf-4 -fuse-ld=lld",
    "clang-dwarf5": "clang -gdwarf-5 -fuse-ld=lld",
    "clang-lines-only": "clang -gline-tables-only",
    "clang-lto": "clang -flto -fuse-ld=lld",
    "clang-zstd": "clang -fuse-ld=lld -Wl,--compress-debug-sections=zstd",
    "clang-arm64": "clang --target=aarch64-linux-gnu -fuse-ld=lld",
    "clang-big-endian": "clang --target=aarch64_be-linux-gnu -fuse-ld=lld",
    "clang-big-endian-32-bit": "clang --target=powerpc-linux-gnu -fuse-ld=lld",
}


@pytest.mark.parametrize("build", C_BUILDS)
def test_c(build):
    compiler, *flags = C_BUILDS[build].split()
    if "-m32" in flags and os.uname().machine != "x86_64":
        pytest.skip("this GCC has no 32-bit mode")
    frames = agree(build_c("app", *flags, compiler=clang() if compiler == "clang" else compiler))
    assert {"mix", "mix_twice", "digest", "hidden_neighbour", "scaled"} <= names_in(frames)


@pytest.mark.parametrize("linker, version", [("bfd", 4), ("bfd", 5), ("gold", 4), ("lld", 4), ("lld", 5)])
def test_dropped_code_does_not_hide_the_code_that_stays(linker, version):
    app = build_c("app", f"-gdwarf-{version}", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}",
                  compiler=clang())
    symbols = compare_symbols.functions(app)
    frames = symbolize(app, compare_symbols.scattered(symbols, 10000))
    for symbol in symbols:
        for address in range(symbol.address, symbol.address + symbol.size):
            assert frames[address][-1].name == symbol.name
            assert frames[address][0].line != 8 or not frames[address][0].file.endswith("second.c")
    assert "mix" in names_in(frames)


@pytest.mark.parametrize("compiler", ["g++", "g++ -flto", "clang++"])
def test_cpp(compiler):
    command = [clang(), "--driver-mode=g++"] if compiler == "clang++" else compiler.split()
    run(*command, "-O2", "-g", SOURCES / "shapes.cc", "-o", "app")
    names = names_in(agree("app"))
    assert {"geometry::tally(geometry::Shape<int>&)", "geometry::Shape<int>::perimeter() const"} <= names
    assert any(name.startswith("geometry::(anonymous namespace)::Ruler::measure") for name in names)
    assert any(re.match(r"geometry::tally.*::operator\(\)", name) for name in names)


def test_rust():
    run(tool("rustc"), "-O", "-g", SOURCES / "words.rs", "-o", "app")
    agree("app", count=3000)
    symbols = [symbol for symbol in compare_symbols.functions("app") if "count_letters" in symbol.name]
    names = names_in(symbolize("app", compare_symbols.scattered(symbols, 1000)))
    assert "words::count_letters" in names
    assert names & {"words::Counter::add", "<words::Counter>::add"}


def test_libc():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", libc).stdout)[1]
    debug_file = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    if not debug_file.exists():
        pytest.skip("the C library's debug package is not installed")
    names = names_in(agree(libc, debug_file, count=4000))
    assert {"malloc", "_int_malloc", "getaddrinfo"} <= names
    assert not [name for name in names if name.startswith("__GI_") or "@" in name]


def put_the_units_abbreviation_first(dwo):
    """llvm-dwp never ends if it has to pass one of GCC's implicit constants on the way to that one."""
    run("objcopy", "--dump-section", ".debug_abbrev.dwo=table", dwo, "unused")
    table = Path("table").read_bytes()
    number = rb"[\x80-\xff]*[\x00-\x7f]"
    entries = re.findall(rb"(?!\0)%b%b[\0\1](?:(?!\0)%b(?:\x21%b|(?!\x21)%b))*\0\0" % ((number,) * 5), table)
    entries.sort(key=lambda entry: not re.match(number + rb"\x11", entry))
    Path(dwo).write_bytes(Path(dwo).read_bytes().replace(table, b"".join(entries) + b"\0"))


@pytest.mark.parametrize("compiler, version, is_packed", [
    ("gcc", 4, False), ("gcc", 4, True), ("gcc", 5, False), ("gcc", 5, True),
    ("clang", 4, True), ("clang", 5, False), ("clang", 5, True)])
def test_split_dwarf(compiler, version, is_packed):
    compiler = clang() if compiler == "clang" else compiler
    whole = build_c("whole", f"-gdwarf-{version}", compiler=compiler)
    run(compiler, "-O2", f"-gdwarf-{version}", "-g", "-gsplit-dwarf", "-fPIE", "-c", *C_SOURCES)
    run(compiler, "-nostdlib", "-Wl,-e,main", "first.o", "second.o", "-o", "app")
    if is_packed and (compiler, version) == ("gcc", 5):
        put_the_units_abbreviation_first("first.dwo")
        put_the_units_abbreviation_first("second.dwo")
    if is_packed:
        run(llvm("dwp") if version == 5 else tool("dwp"), "first.dwo", "second.dwo", "-o", "app.dwp")
        os.remove("first.dwo")
        os.remove("second.dwo")
    assert "mix_twice" in names_in(agree("app", whole))


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz(flags):
    run("g++", "-O2", "-g", SOURCES / "shapes.cc", "-o", "whole")
    shutil.copy("whole", "app")
    shutil.copy("whole", "twin")
    run(tool("dwz"), *flags, "-m", "common.dwz", "app", "twin")
    assert symbolize("app", agree("app", "whole")) == agree("whole")


def test_old_style_compression():
    whole = build_c("whole")
    run("objcopy", "--compress-debug-sections=zlib-gnu", whole, "app")
    assert ".zdebug_info" in run("readelf", "-SW", "app").stdout
    agree("app", whole)


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_dwarf_in_pe(target):
    run(clang(), f"--target={target}-w64-windows-gnu", "-O2", "-g", "-Dmain=start", "-nostdlib", "-fuse-ld=lld",
        "-Wl,-e,start", *C_SOURCES, "-o", "app.exe")
    assert "mix_twice" in names_in(agree("app.exe", may_lack_padding=True))


@pytest.mark.parametrize("arch, version", [("x86_64", 4), ("arm64", 5)])
def test_macho_with_dsym_and_with_debug_map(arch, version):
    app = build_macho("app", arch, f"-gdwarf-{version}")
    run(llvm("dsymutil"), app)
    reference = shutil.copy("app.dSYM/Contents/Resources/DWARF/app", "reference")
    os.rename("app.dSYM", "hidden")
    from_objects = agree(app, reference, may_lack_padding=True)
    assert "hidden_neighbour" in names_in(from_objects) and "mix" in names_in(from_objects)
    os.rename("hidden", "app.dSYM")
    os.remove("first.o")
    os.remove("libsecond.a")
    run(llvm("strip"), app)
    assert "mix" in names_in(agree(app, reference, may_lack_padding=True))


def test_stripped_go():
    run(tool("go"), "build", "-o", "whole", SOURCES / "callers.go",
        env={"CGO_ENABLED": "0", "GOCACHE": str(Path("cache").resolve())})
    shutil.copy("whole", "app")
    run("strip", "app")
    main = next(symbol.address for symbol in compare_symbols.functions("whole") if symbol.name == "main.main")
    main -= compare_symbols.image_base("app")
    rows = [row.split("\t") for row in run("./app").stdout.splitlines()]
    frames = symbolize("app", [main - int(row[0]) for row in rows])
    assert len(rows) > 2000 and sum(len(chain) > 2 for chain in frames.values()) > 50
    for distance, innermost, place in rows:
        frame = frames[main - int(distance)][0]
        assert f"{frame.file}:{frame.line}" == place
        # The runtime takes the first name in its table for none, and hides type arguments.
        assert frame.name == innermost or not innermost or "[...]" in innermost

    base = compare_symbols.image_base("app")
    theirs = run(tool("go"), "tool", "addr2line", "whole", input="".join(f"{at + base:#x}\n" for at in frames))
    assert theirs.stdout.splitlines()[1::2] == [f"{chain[0].file}:{chain[0].line}" for chain in frames.values()]

    # Neither shows the frames between, but the DWARF that was stripped has them.
    inlined = [at + base for at, chain in frames.items() if len(chain) > 1 and chain[-1].file != "<autogenerated>"]
    for address, theirs in compare_symbols.ask_llvm("whole", inlined).items():
        assert [frame[:3:2] for frame in frames[address - base]] == [frame[:3:2] for frame in theirs]
