"""symbol-pdb and MSVC's names, against LLVM's readers."""
import os
import re
import struct
from pathlib import Path

import pytest

from harness import profcore, run
from symbol_files import WindowsProgram, llvm, put, symbolize


@pytest.fixture(scope="module")
def program(session_folder):
    return WindowsProgram(session_folder / "pdb-program")


def llvm_frames(binary, addresses):
    output = run(llvm("llvm-symbolizer"), "--relative-address", "--no-demangle", "--output-style=GNU", "-a",
                 "-e", binary, input="".join(f"{address:#x}\n" for address in addresses)).stdout
    frames = {}
    for block in re.split(r"^0x", output, flags=re.MULTILINE)[1:]:
        address, *lines = block.splitlines()
        frames[int(address, 16)] = list(zip(lines[::2], lines[1::2]))
    return frames


def disagreements(binary, addresses, part):
    """Compares `part` of the frames wherever LLVM has a line. Elsewhere it names padding after a neighbour."""
    ours, _ = symbolize(binary, addresses)
    theirs = llvm_frames(binary, addresses)
    compared = [address for address in addresses[:-1] if not theirs[address][-1][1].startswith("??")]
    assert len(compared) > len(addresses) / 2
    # Of two lines at one address the first has no code, yet LLVM gives it for that one byte.
    return [(hex(address), ours[address], theirs[address]) for address in compared
            if part(ours[address]) not in (part(theirs[address]), part(theirs[address + 1]))], ours


def all_but_mangled_names(frames):
    """LLVM prefers a function's mangled name, where there is one, to the name in its procedure record."""
    return frames[:-1], frames[-1][1]


@pytest.mark.parametrize("target, level", [("x86_64", "-O2"), ("x86_64", "-O0"), ("aarch64", "-O2"), ("i686", "-O2")])
def test_agrees_with_llvm(folder, target, level):
    built = WindowsProgram(folder, target, (level, "-g"), pdb_path="app.pdb")
    put("app.pdb", built.debug)
    different, ours = disagreements(built.binary, built.code, all_but_mangled_names)
    assert not different
    chains = {tuple(function for function, _ in frames) for frames in ours.values()}
    assert ("geometry::square", "geometry::Polygon<int,3>::weigh", "geometry::Polygon<int,3>::total") in chains
    assert ("geometry::square", "from_another_file", "private_helper") in chains
    assert ("geometry::Bits::low", "entry") in chains


@pytest.mark.skipif("PROFCORE_MSVC_PROGRAM" not in os.environ,
                    reason="set PROFCORE_MSVC_PROGRAM to a program that MSVC built, with its PDB beside it")
def test_agrees_with_llvm_on_a_pdb_from_msvc():
    binary = Path(os.environ["PROFCORE_MSVC_PROGRAM"])
    size = re.search(r"SizeOfCode: (\d+)", run(llvm("llvm-readobj"), "-h", binary).stdout)[1]
    addresses = range(0x1000, 0x1000 + int(size))
    # LLVM misreads the annotation with which MSVC ends an inline site, and so loses many of them.
    different, ours = disagreements(binary, addresses, lambda frames: frames[-1][1])
    assert len([found for found in different if found[1][0][0] != "??"]) <= len(addresses) / 1000
    listing = run(llvm("llvm-objdump"), "-d", binary).stdout
    starts = [int(address, 16) for address in re.findall(r"^ *([0-9a-f]+):", listing, re.MULTILINE)]
    boundaries = {address for address in addresses[1:] if ours[address][:-1] != ours[address - 1][:-1]}
    assert boundaries and boundaries <= {address - starts[0] + 0x1000 for address in starts}


def comparable(name):
    return re.sub(r"\b(class|struct|union|enum|__cdecl)\b| ", "", name)


def test_publics_alone_give_demangled_names_and_never_a_neighbours(folder):
    built = WindowsProgram(folder, flags=("-O2", "-g0"))
    frames, _ = symbolize(built.binary, [address + 1 for address in built.functions.values()], "--symbol-dir", "out")
    names = {mangled: frames[address + 1][0][0] for mangled, address in built.functions.items()}
    assert names.pop("?private_helper@@YAHH@Z") == "??"
    assert names.pop("??$constant@$MPECH1?sink@@3HC@@YAXXZ") == "constant<&sink>"
    compared = 0
    for mangled, name in names.items():
        reference = run(llvm("llvm-undname"), mangled, status=None).stdout.splitlines()[1:2]
        if reference and reference[0] and "lambda" not in mangled:
            assert comparable(name) + "(" in comparable(reference[0])
            compared += 1
    assert compared >= 10


def test_a_pdb_of_another_build_is_refused(folder, program):
    other = WindowsProgram(folder / "other", flags=("-O1", "-g"))
    assert program.name("-v", "--symbol-dir", other.debug.parent) != "entry"
    assert "another build" in program.messages and other.debug_id in program.messages
    assert program.name("--symbol-dir", other.debug.parent, "--symbol-dir", program.debug.parent) == "entry"


def stream_place(pdb, index):
    """Where a stream's size is and where it starts, in a PDB whose directory fits one block."""
    block_size, _, _, _, _, list_block = struct.unpack_from("<6I", pdb, 32)
    directory = struct.unpack_from("<I", pdb, list_block * block_size)[0] * block_size
    count, = struct.unpack_from("<I", pdb, directory)
    sizes = struct.unpack_from(f"<{count}I", pdb, directory + 4)
    before = sum(-(-size // block_size) for size in sizes[:index])
    first_block, = struct.unpack_from("<I", pdb, directory + 4 * (1 + count + before))
    return directory + 4 * (1 + index), first_block * block_size


@pytest.mark.parametrize("stream, matches", [(1, True), (3, False)])
def test_the_age_is_that_of_the_dbi_stream(program, stream, matches):
    pdb = bytearray(program.debug.read_bytes())
    struct.pack_into("<I", pdb, stream_place(pdb, stream)[1] + 8, 2)
    put("app.pdb", bytes(pdb))
    assert (program.name("--symbol-dir", ".") == "entry") == matches


def test_code_that_was_moved_after_linking_is_found_through_omap(program):
    before, _ = symbolize(program.binary, range(0x1000, 0x1080), "--symbol-dir", program.debug.parent)
    pdb = bytearray(program.debug.read_bytes())
    size_offset, dbi = stream_place(pdb, 3)
    extras = dbi + struct.unpack_from("<I", pdb, size_offset)[0] - struct.unpack_from("<I", pdb, dbi + 48)[0]
    spare, = struct.unpack_from("<H", pdb, dbi + 12)  # the globals' hash table, which nothing here reads
    pdb[extras + 20:extras + 22] = pdb[extras + 10:extras + 12]  # the linker's sections are now the original ones
    struct.pack_into("<H", pdb, extras + 6, spare)
    size_offset, omap = stream_place(pdb, spare)
    struct.pack_into("<I", pdb, size_offset, 24)
    struct.pack_into("<6I", pdb, omap, 0x1000, 0x1040, 0x1040, 0x1000, 0x1080, 0)  # two halves change places
    put("app.pdb", bytes(pdb))
    after, _ = symbolize(program.binary, range(0x1000, 0x1081), "--symbol-dir", ".")
    with_lines = [address for address, frames in before.items() if not frames[0][1].startswith("??")]
    assert len(with_lines) > 64 and all(after[address ^ 0x40] == before[address] for address in with_lines)
    assert after[0x1080][0][1].startswith("??")


def test_a_cut_pdb_costs_only_its_names(program):
    put("app.pdb", program.debug.read_bytes()[:20000])
    assert program.name("-v", "--symbol-dir", ".") != "entry"
    assert "cut short" in program.messages


def test_doctor_says_whether_the_pdb_is_there(program):
    assert "app.pdb, was not found" in profcore("doctor", program.binary, status=None).stdout
    assert "app.pdb, was found" in profcore("doctor", "--symbol-dir", program.debug.parent, program.binary,
                                            status=None).stdout
