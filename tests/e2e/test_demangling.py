"""What current C++ compilers write comes out as LLVM's demangler has it, less the return type and constraints."""
import re

from harness import PROGRAMS, ROOT, run, tool
from symbols import compare_symbols, llvm, symbolize


def names_of(source, *flags):
    """From each C++ function's linkage name to profcore's."""
    run(tool("clang++-19"), "-std=c++20", "-w", f"-I{ROOT}/tests/workloads", PROGRAMS / source, "-o", "app", *flags)
    base = compare_symbols.image_base("app")
    at = {name: int(address, 16) - base
          for address, name in re.findall(r"(\w+) [TtW] (_Z\S+)", run("nm", "app").stdout)}
    answers = symbolize("app", sorted(set(at.values())))
    return {name: answers[address][-1].name for name, address in at.items()}


def test_constrained_templates():
    assert {"enabled<int, 0>(int)", "constrained<int>(int)", "required<int>(int)",
            "deduced<53>()"} <= set(names_of("symbols/constrained.cpp", "-O2", "-g").values())


def test_ranges_and_concepts():
    names = names_of("symbols/concepts.cpp")
    assert [name for name in names.values() if name.startswith("_Z")] == []
    # The two spell lambdas differently, and LLVM leaves T for some parameters' types, so those are not compared.
    # It also refuses a few names.
    new = [name for name in names if re.search(r"T[kn]|Q[a-z]", name) and "Ul" not in name]
    theirs = run(llvm("cxxfilt"), input="\n".join(new)).stdout.replace(" ", "").replace("friend", "").splitlines()
    assert len(new) > 20
    for name, text in zip(new, theirs):
        assert names[name].replace(" ", "").rsplit("(", 1)[0] in text or text == name
