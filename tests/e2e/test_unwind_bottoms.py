"""Stacks that begin in unusual ways, and code that has no tables, are whole. A gap has a mark."""
import pytest

from harness import compile_c, statistical, tool, weight
from unwinding import GAP, assert_under, assert_whole, callers_of, needs_x86_64, record


@pytest.mark.parametrize("flags", ["", "-static", "-static -s", "-static -Os -s"])
def test_musl(flags):
    program = compile_c("unwind/start_up.c", "start_up", *flags.split(), compiler=tool("musl-gcc"))
    stacks, _ = record(program)
    assert_whole(stacks)
    if "-s" not in flags.split():
        assert_under(stacks, "main", "_start")
        assert [len(callers) for callers in callers_of(stacks, "main")] == [2]
        assert [len(callers) for callers in callers_of(stacks, "in_pthread")] == [2]


@needs_x86_64
def test_the_roots_of_coroutines():
    stacks, _ = record(compile_c("unwind/coroutines.c", "coroutines", "-U_FORTIFY_SOURCE"))
    assert_whole(stacks)
    for entry, callers in [("like_ruby", ()), ("like_minicoro", ()), ("like_libco", ("must_not_return",)),
                           ("like_boost", ("finish",)), ("called_by_trampoline", ("call_on",))]:
        assert_under(stacks, entry)
        assert callers_of(stacks, entry) == {callers}


@needs_x86_64
def test_assembly_of_any_length_and_a_gap_in_generated_code():
    stacks, _ = record(compile_c("unwind/kernels.c", "kernels"))
    assert_whole(stacks)
    for kernel in ("long_kernel", "frameless"):
        assert_under(stacks, kernel, "main", "_start")
        assert {callers[-2:] for callers in callers_of(stacks, kernel)} == {("main", f"run_{kernel}")}
    with statistical():
        assert weight(stacks, "under_generated") > 10
    assert {callers[-4:-1] for callers in callers_of(stacks, "under_generated")} == {("main", "run_generated", GAP)}
