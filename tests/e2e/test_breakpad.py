"""symbol-breakpad."""
import struct

import pytest

from harness import CORPUS, needs_corpus
from symbol_files import ElfProgram, WindowsProgram, put, symbolize


@pytest.fixture(scope="module")
def program(session_folder):
    built = ElfProgram(session_folder / "breakpad-program")
    built.debug.unlink()
    return built


def frames_from(program, records, addresses, newline="\n"):
    text = f"MODULE Linux x86_64 {program.debug_id} app\n{records}"
    put(f"store/app/{program.debug_id}/app.sym", text.replace("\n", newline).encode())
    return symbolize(program.binary, addresses, "--breakpad-symbol-dir", "store")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_inline_records_nest(program, newline):
    frames, _ = frames_from(program, "FILE 0 /src/main file.c\nFILE 7 util.h\n"
                            "INLINE_ORIGIN 0 middle(int, int)\nINLINE_ORIGIN 1 inner\n"
                            "FUNC m 900000 100 0 outer\n"
                            "INLINE 0 10 0 0 900010 10 900040 20\nINLINE 1 20 7 1 900044 4\n"
                            "900000 44 9 0\n900044 4 30 7\n900048 18 21 7\n",
                            [0x900000, 0x900044, 0x900048, 0x9000ff, 0x900100], newline)
    assert frames == {
        0x900000: [("outer", "/src/main file.c:9")],
        0x900044: [("inner", "util.h:30"), ("middle(int, int)", "util.h:20"), ("outer", "/src/main file.c:10")],
        0x900048: [("middle(int, int)", "util.h:21"), ("outer", "/src/main file.c:10")],
        0x9000ff: [("outer", "??:0")],
        0x900100: [("??", "??:0")],
    }


def test_a_public_symbol_does_not_name_its_neighbours(program):
    expected = {0x90000f: "work(int)", 0x900010: "??", 0x900024: "??", 0x900104: "unbounded", 0x900118: "??",
                0x900204: "??", 0xa00000: "??"}
    frames, _ = frames_from(program, "FUNC 900110 4 0 next\nPUBLIC 900000 0 _Z4worki\nPUBLIC 900100 0 unbounded\n"
                            "PUBLIC 900200 0 <unknown in app>\nPUBLIC 900300 0 last\n"
                            "STACK CFI INIT 900000 10 .cfa: $rsp 8 +\nSTACK CFI INIT 900020 10 .cfa: $rsp 8 +\n",
                            expected)
    assert {address: found[0][0] for address, found in frames.items()} == expected


def test_damage_is_reported_and_skipped(program):
    frames, messages = frames_from(program, "FUNC zz\nFUNC 900000 10 0 whole\nFUNC 900010 10 0 cut_sho",
                                   [0x900000, 0x900010])
    assert [found[0][0] for found in frames.values()] == ["whole", "??"]
    assert "2 of its lines" in messages


def test_another_builds_file_is_refused(program):
    put("app.sym", program.sym("wrong").replace(program.debug_id.encode(), b"0" * 33))
    assert program.name("-v", "--symbol-dir", ".") != "wrong"
    assert "another build" in program.messages


@needs_corpus
def test_a_file_from_dump_syms(folder):
    sym = put("app.sym", CORPUS / "breakpad/dump_syms_regtest64.sym")
    lines = sym.read_text().splitlines()
    # The file's own program is not at hand, so another takes its id.
    built = WindowsProgram(folder)
    image = bytearray(built.binary.read_bytes())
    debug_id = lines[0].split()[3]
    struct.pack_into("<IHH8sI", image, image.index(b"RSDS") + 4, int(debug_id[:8], 16), int(debug_id[8:12], 16),
                     int(debug_id[12:16], 16), bytes.fromhex(debug_id[16:32]), int(debug_id[32:], 16))
    built.binary.write_bytes(image)
    files = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("FILE "))
    expected = {}
    for line in lines:
        fields = line.split(" ", 4)
        if fields[0] == "FUNC":
            function, end = fields[4], int(fields[1], 16) + int(fields[2], 16)
        elif not line[0].isupper() and int(fields[1], 16) and int(fields[0], 16) < end:
            expected[int(fields[0], 16)] = [(function, f"{files[fields[3]]}:{fields[2]}")]
    assert len(expected) > 2000
    assert symbolize(built.binary, expected)[0] == expected
