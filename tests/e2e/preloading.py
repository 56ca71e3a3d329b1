"""What the tests of the preloaded libraries share."""
import functools
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness import PROFCORE, compile_c, start, tool

both_libraries = pytest.mark.parametrize("libc", ["glibc", "musl"])


@functools.lru_cache(maxsize=None)
def built(folder, source, libc="glibc", *flags):
    """A program from tests/programs/preload or any path, built once for the whole session."""
    name = "-".join([Path(source).stem, libc, *(re.sub(r"\W", "", flag) for flag in flags)])
    compiler = tool("g++" if str(source).endswith(".cc") else "musl-gcc" if libc == "musl" else "cc")
    return compile_c(Path("preload") / source, folder / name, "-w", *flags, "-lm", "-ldl", compiler=compiler)


def system_library(name):
    path = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH") / name
    assert path.exists(), f"{name} is missing; run scripts/install-packages test"
    return path


def converse(*arguments):
    """profcore in the background, on a program that prints "ready" and then waits for a line."""
    return start(PROFCORE, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def await_ready(process):
    assert process.stdout.readline() == "ready\n"


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process):
    """Lets the program end, and returns profcore's messages."""
    messages = process.communicate("\n", timeout=120)[1]
    assert process.returncode == 0 and "Sanitizer" not in messages, messages
    return messages
