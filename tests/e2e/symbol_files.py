"""Programs and their debug files, for the tests of the locators and the PDB and Breakpad readers."""
import re
import struct
import zlib
from collections import defaultdict
from pathlib import Path

from harness import PROGRAMS, profcore, run, tool


def llvm(name):
    return tool(f"{name}-19", name)


def symbolize(binary, addresses, *options, **run_options):
    """Each address's frames as (function, "file:line"), innermost first, and what profcore said."""
    result = profcore("symbolize", *options, binary, input="".join(f"{address:x}\n" for address in addresses),
                      **run_options)
    frames = defaultdict(list)
    for line in result.stdout.splitlines():
        address, function, place = line.split("\t")
        frames[int(address, 16)].append((function, place))
    return frames, result.stderr


class Program:
    """A stripped binary, the debug file that was split from it, and one function that only that names."""

    def name(self, *options, binary=None, **run_options):
        frames, self.messages = symbolize(binary or self.binary, [self.address], *options, **run_options)
        return frames[self.address][-1][0]


class ElfProgram(Program):
    def __init__(self, folder, function="hidden"):
        folder.mkdir(parents=True, exist_ok=True)
        self.binary, self.debug, self.whole = folder / "app", folder / "app.debug", folder / "whole"
        (folder / "app.c").write_text(f"static int {function}(void) {{ return 1; }}\n"
                                      f"int main(void) {{ return {function}(); }}\n")
        run("cc", "-g", "-fPIE", "-pie", "-Wl,--build-id", folder / "app.c", "-o", self.whole)
        run("objcopy", "--only-keep-debug", self.whole, self.debug)
        run("strip", self.whole, "-o", self.binary)
        self.address = int(re.search(rf"(\w+) t {function}", run("nm", self.whole).stdout)[1], 16)
        self.build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", self.whole).stdout)[1]
        guid = bytes.fromhex(self.build_id)
        self.debug_id = (guid[3::-1] + guid[5:3:-1] + guid[7:5:-1] + guid[8:16]).hex().upper() + "0"

    def sym(self, function):
        return f"MODULE Linux x86_64 {self.debug_id} app\nFUNC {self.address:x} 4 0 {function}\n".encode()


class WindowsProgram(Program):
    def __init__(self, folder, target="x86_64", flags=("-O2", "-g"), pdb_path=r"C:\build\app.pdb"):
        folder.mkdir(parents=True, exist_ok=True)
        self.binary, self.debug, self.object = folder / "app.exe", folder / "out/app.pdb", folder / "app.obj"
        self.debug.parent.mkdir(exist_ok=True)
        run(llvm("clang"), f"--target={target}-pc-windows-msvc", "-std=c++17", "-fno-exceptions", "-gcodeview",
            *flags, "-c", PROGRAMS / "windows_shapes.cc", "-o", self.object)
        run(llvm("lld-link"), "/debug", "/nodefaultlib", "/entry:entry", "/subsystem:console", "/opt:noicf",
            f"/pdb:{self.debug}", f"/pdbaltpath:{pdb_path}", f"/out:{self.binary}", f"/map:{folder}/app.map",
            self.object)
        listing = (folder / "app.map").read_text()
        base = int(re.search(r"load address is (\w+)", listing)[1], 16)
        self.functions = {name: int(address, 16) - base
                          for name, address in re.findall(r"^ 0001:\w+ +(\S+) +(\w+) ", listing, re.MULTILINE)}
        self.address = self.functions.get("entry") or self.functions["_entry"]
        self.code = range(0x1000, 0x1000 + int(re.search(r"0001:0+ (\w+)H \.text", listing)[1], 16))
        summary = run(llvm("llvm-pdbutil"), "dump", "-summary", self.debug).stdout
        self.debug_id = re.search(r"GUID: \{(.*)\}", summary)[1].replace("-", "") + "1"


def cabinet(contents):
    """One file in a cabinet, compressed with MSZIP."""
    blocks = []
    for start in range(0, len(contents), 32768):
        packer = zlib.compressobj(wbits=-15, zdict=contents[max(start - 32768, 0):start])
        plain = contents[start:start + 32768]
        packed = b"CK" + packer.compress(plain) + packer.flush()
        blocks.append(struct.pack("<IHH", 0, len(packed), len(plain)) + packed)
    data = b"".join(blocks)
    return (struct.pack("<4s5I2B5H", b"MSCF", 0, 62 + len(data), 0, 44, 0, 3, 1, 1, 1, 0, 0, 0)
            + struct.pack("<IHH", 62, len(blocks), 1) + struct.pack("<II4H2s", len(contents), 0, 0, 0, 0, 0, b"a")
            + data)


def put(path, contents):
    """Writes bytes, or a copy of a file, making the folders."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.read_bytes())
    return path
