#!/usr/bin/env python3
"""Usage: compare_symbols.py PROFCORE BINARY [COUNT [DEBUG_FILE]]

Compares `profcore symbolize` with llvm-symbolizer on COUNT addresses inside the binary's functions, and prints
each disagreement in function, file, line or chain of inlined calls.

The two spell some names differently on purpose, and these count as the same: another symbol at the same
address; a name without its version, its return type or a suffix such as .cold; and a name with its scopes where
the compiler wrote no mangled one.
"""
import json
import random
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from typing import NamedTuple

SUFFIX = re.compile(r"(@.*|\.(cold|part|isra|constprop|lto_priv|llvm|localalias|specialized)(\..*)?)$")


class Frame(NamedTuple):
    name: str
    file: str
    line: int


class Symbol(NamedTuple):
    name: str
    address: int
    size: int


def llvm(name):
    return shutil.which(f"llvm-{name}-19") or f"llvm-{name}"


def output(*command, lines=()):
    return subprocess.run([str(word) for word in command], input="".join(f"{line}\n" for line in lines),
                          stdout=subprocess.PIPE, text=True, errors="replace", check=True).stdout


def image_base(binary):
    headers = output(llvm("objdump"), "--private-headers", binary)
    found = re.search(r"(?:LOAD off +\S+ vaddr|segname __TEXT\s+vmaddr|ImageBase)\s+(\w+)", headers)
    return int(found[1], 16)


def functions(binary):
    """The symbols in code, by link-time address. Formats without sizes get the distance to the next."""
    with open(binary, "rb") as file:
        magic = file.read(4)
    rows = [line.split() for line in output(llvm("nm"), "-nP", "--defined-only", binary).splitlines()]
    code = [Symbol(row[0], int(row[2], 16), int(row[3], 16)) for row in rows if len(row) == 4 and row[1] in "tTWi"]
    if magic == b"\x7fELF":
        return code
    code = [symbol for symbol in code if not symbol.name.startswith((".", "__mh_"))]
    skip = 1 if magic.endswith(b"\xed\xfe") else 0
    last = code[-1]._replace(address=code[-1].address + 16)
    return [Symbol(a.name[skip:], a.address, b.address - a.address) for a, b in zip(code, code[1:] + [last])]


def scattered(symbols, count):
    """Addresses inside the functions: all of them, or else `count`, each as likely as another."""
    if sum(symbol.size for symbol in symbols) <= count:
        return sorted({symbol.address + offset for symbol in symbols for offset in range(symbol.size)})
    chance = random.Random(1)
    symbols = list({symbol.address: symbol for symbol in symbols if symbol.size}.values())
    chosen = chance.choices(symbols, [symbol.size for symbol in symbols], k=count)
    return [symbol.address + chance.randrange(symbol.size) for symbol in chosen]


def parse(text):
    """What `profcore symbolize` printed for distinct addresses, as each one's frames."""
    frames = defaultdict(list)
    for row in text.splitlines():
        address, name, place = row.split("\t")
        file, _, line = place.rpartition(":")
        frames[int(address, 16)].append(Frame(name, file, int(line)))
    return dict(frames)


def ask_llvm(binary, addresses, *flags):
    text = output(llvm("symbolizer"), "--output-style=JSON", "--no-demangle", f"--obj={binary}", *flags,
                  lines=map(hex, addresses))
    return {address: [Frame(frame["FunctionName"] or "??", frame["FileName"] or "??", frame["Line"])
                      for frame in json.loads(row)["Symbol"]] for address, row in zip(addresses, text.splitlines())}


def demangled(names):
    names = list(names)
    by_gnu = output("c++filt", "-i", "-r", lines=[SUFFIX.sub("", name) for name in names]).splitlines()
    # Only LLVM reads what Clang 18 added. It spells an empty pack and two closing brackets differently.
    by_llvm = output(llvm("cxxfilt"), lines=by_gnu).replace("<...>", "<>").splitlines()
    return {name: re.sub(">(?=>)", "> ", second) if first.startswith("_Z") else first
            for name, first, second in zip(names, by_gnu, by_llvm)}


def disagreements(ours, reference, symbols):
    """`ours` has frames by link-time address. Gives both answers wherever llvm-symbolizer's is another."""
    theirs = ask_llvm(reference, list(ours))
    address_of, names_at = defaultdict(set), defaultdict(set)
    readable = demangled({frame.name for frames in theirs.values() for frame in frames}
                         | {symbol.name for symbol in symbols})
    for symbol in symbols:
        address_of[readable[symbol.name]].add(symbol.address)
        names_at[symbol.address].add(readable[symbol.name])

    def same_frame(our, their, is_outermost):
        name = readable.get(their.name, their.name)
        aliases = [alias for address in address_of[name] for alias in names_at[address]] if is_outermost else []
        is_named = any(other == our.name or other.endswith(" " + our.name) for other in [name, *aliases])
        # Where there are no lines, llvm-symbolizer gives the file of a symbol.
        is_placed = our.line == their.line and (our.file == their.file or not our.line)
        return is_placed and (is_named or our.name.endswith("::" + name))

    def same(address, *answers):
        count = len(ours[address])
        return all(len(answer) == count for answer in answers) and all(
            any(same_frame(frame, answer[i], i == count - 1) for answer in answers)
            for i, frame in enumerate(ours[address]))

    doubtful = [address for address in ours if not same(address, theirs[address])]
    # The names in the source, where the linker's are an assembler's aliases such as glibc's __GI_read.
    short = ask_llvm(reference, doubtful, "--functions=short") if doubtful else {}
    return {address: (ours[address], theirs[address]) for address in doubtful
            if not same(address, theirs[address], short[address])}


def main(profcore, binary, count="10000", debug_file=None):
    reference = debug_file or binary
    symbols, base = functions(reference), image_base(binary)
    addresses = sorted(set(scattered(symbols, int(count))))
    ours = parse(output(profcore, "symbolize", binary, lines=(hex(address - base) for address in addresses)))
    found = disagreements({rel_addr + base: frames for rel_addr, frames in ours.items()}, reference, symbols)
    for address, answers in found.items():
        for who, frames in zip(("profcore", "llvm"), answers):
            print(*(f"{address:#x} {who:8} {name} {file}:{line}" for name, file, line in frames), sep="\n")
    print(f"{len(found)} of {len(addresses)} addresses disagree")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 3 <= len(sys.argv) <= 5 else __doc__)
