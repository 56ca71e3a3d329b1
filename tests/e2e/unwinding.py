"""What the tests of unwinding share."""
import platform

import pytest

from harness import fold, profcore, statistical, weight

TRUNCATED = "[truncated]"
GAP = "[unknown frame]"
needs_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 CPU")


def record(*command, user=(), options=(), env=None):
    """The samples by stack, and whether the backend could copy stacks of any size."""
    result = profcore("-o", "out.pb.gz", *options, "--", *command, prefix=user, env=env)
    return fold("out.pb.gz", "samples"), "copied by BPF" in result.stderr


def assert_whole(stacks, percent=99):
    cut = {stack[:4]: count for stack, count in stacks.items() if TRUNCATED in stack}
    # The one sample is for a short run's exec, in which the old stack goes.
    with statistical():
        assert sum(cut.values()) <= 1 + sum(stacks.values()) * (100 - percent) / 100, cut


def assert_under(stacks, function, *callers):
    with statistical():
        assert weight(stacks, function) > 10
        assert weight(stacks, function, *callers) >= 0.99 * weight(stacks, function) - 1


def callers_of(stacks, function):
    """Each distinct run of frames from the root to the function."""
    return {stack[:stack.index(function)] for stack in stacks if function in stack}
