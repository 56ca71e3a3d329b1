"""What symbol-dwarf makes of stripped, split, foreign and damaged files, and the symbolize and doctor commands."""
import ctypes
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROFCORE, compile_c, fold, profcore, run, share, statistical, tool
from symbols import (C_SOURCES, SOURCES, agree, ask, build_c, build_macho, clang, compare_symbols, llvm, names_in,
                     symbolize)

from dyld_cache import write_cache  # harness puts it on the path


def addresses_of(binary):
    base = compare_symbols.image_base(binary)
    return {symbol.name: symbol.address - base for symbol in compare_symbols.functions(binary)}


def outermost(binary, rel_addr, *flags):
    return symbolize(binary, [rel_addr], *flags)[rel_addr][-1]


def split_off(binary, debug_file):
    run("objcopy", "--only-keep-debug", binary, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", binary)


def test_the_command_prints_a_line_for_each_frame_in_the_order_asked():
    at = addresses_of(build_c("app"))
    lines = profcore("symbolize", "app", f"{at['complain']:x}", "0xffffff", f"{at['complain']:#x}").stdout.splitlines()
    frames = [f"mix\t{C_SOURCES[0].parent}/shared.h:15", f"mix_twice\t{C_SOURCES[0].parent}/shared.h:21",
              f"complain\t{C_SOURCES[1]}:13"]
    assert lines == [*(f"{at['complain']:x}\t{frame}" for frame in frames), "0xffffff\t??\t??:0",
                     *(f"{at['complain']:#x}\t{frame}" for frame in frames)]


def test_the_command_answers_each_line_before_the_next():
    at = addresses_of(build_c("app", "-g0"))
    with subprocess.Popen([PROFCORE, "symbolize", "app"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as child:
        for name in ("digest", "main"):
            print(f"{at[name]:x}\r", file=child.stdin, flush=True)
            assert child.stdout.readline().split("\t")[1] == name
    assert child.returncode == 0


def test_the_command_refuses_bad_input():
    build_c("app")
    Path("text").write_text("#!/bin/sh\n")
    assert "no binary was given" in profcore("symbolize", status=125).stderr
    assert "absent" in profcore("symbolize", "absent", "10", status=125).stderr
    assert "not an ELF, Mach-O or PE file" in profcore("symbolize", "text", "10", status=125).stderr
    assert '"main" is not an address' in profcore("symbolize", "app", "main", status=125).stderr
    assert "is not an address" in profcore("symbolize", "app", input="f" * 5000, status=125).stderr


def test_control_characters_in_a_name_cannot_forge_a_line():
    at = addresses_of(build_c("app", "-g0"))
    Path("app").write_bytes(Path("app").read_bytes().replace(b"digest\0", b"d\t\n\x1b\xffx\0"))
    assert outermost("app", at["digest"]).name == r"d\x09\x0a\x1b\xffx"


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_cold_parts_and_clones_count_towards_their_function(debug):
    at = addresses_of(build_c("app", debug, "-O3"))
    assert outermost("app", at["checked_sum.cold"]).name == "checked_sum"
    assert outermost("app", at["scaled.constprop.0"]).name == "scaled"


def test_a_rust_module_is_not_taken_for_a_compilers_mark():
    name = "_ZN53_$LT$form..part..Part$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE.llvm.42"
    Path("part.c").write_text(f'void work(void) __asm__("{name}");\nvoid work(void) {{}}\n')
    run("gcc", "-shared", "part.c", "-o", "lib.so")
    assert outermost("lib.so", addresses_of("lib.so")[name]).name == "<form::part::Part as core::fmt::Debug>::fmt"


def test_the_public_name_wins_among_aliases():
    Path("aliases.c").write_text("""
        static int work_impl(int x) { return x * 3; }
        extern __typeof(work_impl) __lib_work __attribute__((alias("work_impl")));
        extern __typeof(work_impl) work64 __attribute__((weak, alias("work_impl")));
        extern __typeof(work_impl) work __attribute__((weak, alias("work_impl")));""")
    run("gcc", "-O2", "-g", "-shared", "aliases.c", "-o", "lib.so")
    assert outermost("lib.so", addresses_of("lib.so")["work"]).name == "work"


def build_stripped(kind):
    """Gives the addresses in a library in which `digest` is exported, and the next function is not."""
    if kind == "macho":
        at = addresses_of(build_macho("lib", "x86_64"))
        run(llvm("strip"), "-x", "lib")
    elif kind.startswith("pe"):
        run(clang(), f"--target={kind[3:]}-w64-windows-gnu", "-O2", "-shared", "-nostdlib", "-fuse-ld=lld",
            "-Dmain=start", "-Wl,-e,start,--export-all-symbols", *C_SOURCES, "-o", "lib.dll")
        at = addresses_of(shutil.move("lib.dll", "lib"))
        run(llvm("strip"), "--strip-all", "lib")
    else:
        at = addresses_of(build_c("lib", "-shared", "-fPIC", f"-Wl,--hash-style={kind[4:] or 'both'}"))
        run(llvm("strip"), "--strip-sections" if kind[4:] else "--strip-all", "lib")
    return at


@pytest.mark.parametrize("kind", ["elf", "elf-gnu", "elf-sysv", "macho", "pe-x86_64", "pe-aarch64"])
def test_a_stripped_function_never_gets_its_neighbours_name(kind):
    at = build_stripped(kind)
    assert outermost("lib", at["digest"] + 8).name == "digest"
    assert outermost("lib", at["complain"] + 4).name == "complain"
    for name, start in at.items():
        if name.startswith(("hidden_neighbour", "scaled")):
            assert names_in(symbolize("lib", range(start, start + 24))) == {"??"}


def test_samples_in_a_stripped_program_group_by_function():
    Path("spin.c").write_text("""
        #include "burn.h"
        NOINLINE void spin(void) { burn(100); }
        int main(void) { spin(); KEEP_FRAME(); }""")
    at = addresses_of(compile_c(Path("spin.c").resolve(), "app"))
    run("strip", "app")
    profcore("-o", "profile.pb.gz", "./app")
    with statistical():
        assert share(fold("profile.pb.gz"), f"app+{at['main']:#x}", f"app+{at['spin']:#x}") > 50


STUB_BUILDS = {
    "bfd": "", "bfd-ibt": "-Wl,-z,ibtplt", "bfd-now": "-Wl,-z,now -fuse-ld=bfd", "gold": "-fuse-ld=gold",
    "lld": "-fuse-ld=lld", "lld-ibt": "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
    "lld-retpoline": "-fuse-ld=lld -Wl,-z,retpolineplt", "mold": "-fuse-ld=mold", "x86": "-m32",
    "x86-ibt": "-m32 -Wl,-z,ibtplt", "arm64": "--target=aarch64-linux-gnu -fuse-ld=lld",
    "arm64-bti": "--target=aarch64-linux-gnu -fuse-ld=lld -mbranch-protection=standard -Wl,-z,pac-plt",
}


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs the linkers for x86-64")
@pytest.mark.parametrize("build", STUB_BUILDS)
def test_stubs_are_named_after_their_targets(build):
    if build == "mold":
        tool("mold")
    Path("calls.c").write_text("""
        void first(void), second(void), taken(void), mangled(void) __asm__("_ZN1a1bEi"), (*pointer)(void);
        static void body(void) {}
        static void *choose(void) { return pointer ? pointer : body; }
        void chosen(void) __attribute__((ifunc("choose")));
        int caller(void) { first(); taken(); chosen(); mangled(); second(); pointer = taken; return 0; }""")
    Path("exports").write_text("{ global: caller; local: *; };")
    run(clang(), "-O2", "-fPIC", "-shared", "-nostdlib", "-Wl,--version-script=exports", *STUB_BUILDS[build].split(),
        "calls.c", "-o", "lib.so")
    code = run(llvm("objdump"), "--disassemble-symbols=caller", "lib.so").stdout
    targets = [int(target, 16) for target in re.findall(r"\s(?:call[lq]?|bl)\s+(0x\w+)", code)][-5:]
    frames = symbolize("lib.so", [target + offset for target in targets for offset in (0, 5)])
    for offset in (0, 5):
        assert [frames[target + offset][0].name for target in targets] == [
            "first@plt", "taken@plt", "chosen@plt", "a::b(int)@plt", "second@plt"]


def test_stubs_in_a_macho_file():
    Path("calls.c").write_text("void first(void), second(void); int main(void) { first(); second(); }")
    run(clang(), "--target=arm64-apple-macos12", "-O2", "-c", "calls.c")
    run(tool("ld64.lld-19", "ld64.lld"), "-arch", "arm64", "-platform_version", "macos", "12", "12", "-undefined",
        "dynamic_lookup", "-fixup_chains", "calls.o", "-o", "app")
    targets = re.findall(r"\sbl\s+(0x\w+)", run(llvm("objdump"), "-d", "app").stdout)
    base = compare_symbols.image_base("app")
    assert [outermost("app", int(target, 16) - base).name for target in targets] == ["first@stub", "second@stub"]


def test_the_vdso():
    start, end = (int(word, 16) for word in re.search(r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text())
                  .groups())
    Path("vdso").write_bytes(ctypes.string_at(start, end - start))
    address, name = re.search(r"(\w+) T (__\w+_clock_gettime)\b", run("nm", "-D", "vdso").stdout).groups()
    assert outermost("vdso", int(address, 16) - compare_symbols.image_base("vdso")).name == name


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86 kernels do this")
def test_a_vdso_function_that_only_jumps_lends_its_name():
    Path("vdso.c").write_text("""
        __attribute__((noinline)) static int body(volatile int *clock) { return *clock * *clock; }
        int __vdso_clock_gettime(int *clock) { return body(clock); }""")
    run("gcc", "-O2", "-shared", "-nostdlib", "-fno-ipa-sra", "vdso.c", "-o", "vdso")
    body = addresses_of("vdso")["body"]
    run("strip", "vdso")
    assert outermost("vdso", body + 2).name == "__vdso_clock_gettime"


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_link_is_followed_only_to_the_right_file(build_id):
    whole = build_c("whole", f"-Wl,--build-id={build_id}")
    shutil.copy(whole, "app")
    split_off("app", "app.debug")
    agree("app", whole)

    build_c("other", f"-Wl,--build-id={build_id}", "-fdebug-prefix-map=/=/other/")
    run("objcopy", "--only-keep-debug", "other", "app.debug")
    result = ask("app", [addresses_of(whole)["digest"]], "-v")
    assert result.stdout.split("\t")[1] == "??"
    assert re.search(r"app\.debug.*its (id|checksum) is", result.stderr)


def test_a_debug_file_without_dwarf_still_gives_names():
    at = addresses_of(build_c("app", "-g0"))
    split_off("app", "app.debug")
    assert outermost("app", at["digest"]).name == "digest"


def test_mini_debug_info():
    at = addresses_of(build_c("app", "-g0"))
    run("objcopy", "--only-keep-debug", "app", "mini")
    run(tool("xz"), "mini")
    run("objcopy", "--strip-all", "--add-section=.gnu_debugdata=mini.xz", "app")
    assert outermost("app", at["hidden_neighbour"] + 3).name == "hidden_neighbour"


def test_fat_files():
    at = {arch: addresses_of(build_macho(arch, arch, "-g0")) for arch in ("x86_64", "arm64")}
    run(llvm("lipo"), "-create", *at, "-output", "fat")
    for arch in at:
        assert [outermost("fat", start, "--arch", arch).name for start in at[arch].values()] == list(at[arch])
    assert "no slice for x86" in profcore("symbolize", "--arch", "x86", "fat", "10", status=125).stderr


def test_a_dsym_of_another_build_is_refused():
    build_macho("app", "arm64", "-O1")
    run(llvm("dsymutil"), "app")
    at = addresses_of(build_macho("app", "arm64", "-g0"))
    assert outermost("app", at["digest"]) == ("digest", "??", 0)


@pytest.mark.parametrize("macos", [11, 12, 13])
def test_a_library_in_the_shared_cache(macos):
    at = addresses_of(build_macho("whole", "arm64", "-g0"))
    run(llvm("strip"), "-x", "whole", "-o", "stripped")
    uuid = re.search(r"UUID: (\S+)", run(llvm("dwarfdump"), "--uuid", "whole").stdout)[1]
    Path("system").mkdir()
    for suffix, contents in write_cache(macos, Path("stripped").read_bytes(), Path("whole").read_bytes(),
                                        bytes.fromhex(uuid.replace("-", ""))).items():
        Path(f"system/dyld_shared_cache_arm64e{suffix}").write_bytes(contents)

    def stacks(recorded_uuid):
        caller, leaf = (f"5 ???  (in libz.dylib)  load address 0x10000 + {offset:#x}  [{0x10000 + offset:#x}]"
                        for offset in (at["digest"] + 8, at["hidden_neighbour"] + 8))
        Path("report").write_text(f"Call graph:\n    5 Thread_1\n      {caller}\n        {leaf}\n\nBinary Images:\n"
                                  f"  0x10000 - 0x13fff libz.dylib (0) <{recorded_uuid}> /usr/lib/libz.dylib\n")
        profcore("import", "--symbol-dir", "system", "-o", "out.folded", "report")
        return Path("out.folded").read_text()

    assert stacks(uuid) == "digest;hidden_neighbour 5\n"
    assert "digest" not in stacks("1" * 32)


@pytest.mark.parametrize("version", ["1_20", "1_27"])
def test_the_tables_of_later_go(version):
    run(clang(), "--target=x86_64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-static", SOURCES / "go_table.s",
        f"-Wa,-defsym,GO_{version}=1", "-o", "app")
    start = addresses_of("app")["_start"]
    assert list(symbolize("app", [start + 15, start + 16, start + 32]).values()) == [
        [("main.outer", "/src/main.go", 10)],
        [("main.middle", "/src/main.go", 20), ("main.outer", "/src/main.go", 10)],
        [("main.inner", "/src/other.go", 30), ("main.middle", "/src/main.go", 20), ("main.outer", "/src/main.go", 10)]]


def test_an_object_file_that_changed_is_refused():
    at = addresses_of(build_macho("app", "arm64"))
    os.utime("first.o", (1, 1))
    result = ask("app", [at["checked_sum"]])
    assert result.stdout.endswith("\tchecked_sum\t??:0\n") and "first.o is missing or has changed" in result.stderr


def test_a_copied_object_file_is_checked_by_its_functions():
    at = addresses_of(build_macho("app", "arm64"))
    Path("copies").mkdir()
    shutil.copy("first.o", "copies")
    os.utime("copies/first.o", (1, 1))
    os.remove("first.o")
    assert outermost("app", at["checked_sum"], "--symbol-dir", "copies").line

    run(clang(), "--target=arm64-apple-macos12", "-O0", "-g", "-c", C_SOURCES[0], "-o", "copies/first.o")
    result = ask("app", [at["checked_sum"]], "--symbol-dir", "copies")
    assert result.stdout.endswith("\tchecked_sum\t??:0\n") and "first.o has changed" in result.stderr


def test_a_stale_dwo_file_is_refused_and_reported():
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", *C_SOURCES)
    run("gcc", "-nostdlib", "-Wl,-e,main", "first.o", "second.o", "-o", "app")
    run("gcc", "-O1", "-g", "-gsplit-dwarf", "-Dmix=stale", "-c", *C_SOURCES)
    result = ask("app", [addresses_of("app")["complain"]])
    assert [row.split("\t")[1] for row in result.stdout.splitlines()] == ["complain"]
    assert "second.dwo" in result.stderr


def section_span(binary, name):
    offset, size = re.search(rf" {name} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", binary).stdout).groups()
    return int(offset, 16), int(size, 16)


@pytest.mark.parametrize("section, flags", [(".debug_info", []), (".debug_abbrev", []), (".debug_line", []),
                                            (".debug_str", []), (".debug_info", ["-gz=zlib"])])
def test_damaged_dwarf_is_reported_and_leaves_the_names(section, flags):
    at = addresses_of(build_c("app", *flags))
    offset, size = section_span("app", section)
    with open("app", "r+b") as file:
        file.seek(offset + 30 * len(flags))
        file.write(b"\xff" * (size - 30 * len(flags)))
    result = ask("app", [at["digest"], at["main"]])
    frames = compare_symbols.parse(result.stdout)
    assert [frames[at[name]][-1].name for name in ("digest", "main")] == ["digest", "main"]
    assert result.stderr.count("is damaged") == 1


@pytest.mark.parametrize("kind", ["elf", "macho"])
def test_files_cut_short_or_overwritten_never_crash(kind):
    at = addresses_of(build_c("app") if kind == "elf" else build_macho("app", "arm64"))
    whole, chance = Path("app").read_bytes(), random.Random(1)
    for turn in range(24):
        damaged = bytearray(whole[:len(whole) * turn // 8])
        for _ in range(200 if turn > 8 else 0):
            damaged[chance.randrange(len(damaged))] = chance.choice(b"\0\x01\x7f\x80\xff")
        Path("damaged").write_bytes(damaged)
        assert profcore("symbolize", "damaged", *map(hex, at.values()), status=None).returncode in (0, 125)


def doctor(binary):
    return " ".join(profcore("doctor", binary, status=None).stdout.split())


def test_the_doctor_names_the_missing_flag():
    good = doctor(build_c("good", "-Wl,--build-id"))
    assert all(finding in good for finding in ("symbols: in the file", "inlined functions: in the file", ".eh_frame"))
    assert "compile with" not in good and "link with" not in good

    assert "compile with -g," in doctor(build_c("plain", "-g0"))
    assert "link without -s" in doctor(build_c("stripped", "-s"))
    assert "-Wl,--build-id" in doctor(build_c("nameless", "-Wl,--build-id=none"))
    assert "-fasynchronous-unwind-tables" in doctor(
        build_c("tableless", "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"))


def test_the_doctor_sees_parts_that_lack_information():
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", C_SOURCES[0])
    run("gcc", "-O2", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-c", C_SOURCES[1])
    run("gcc", "-nostdlib", "-Wl,-e,main", "first.o", "second.o", "-o", "app")
    assert re.search(r"inlined functions: for about \d+% .* unwind tables: for about \d+%", doctor("app"))
    os.remove("first.dwo")
    assert "no matching first.dwo" in doctor("app")
