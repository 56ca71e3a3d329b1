"""What the end-to-end tests share: running profcore as a user would, and reading what it wrote."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PROFCORE_BUILD", ROOT / "build"))
PROFCORE = BUILD / "bin" / "profcore"
PROGRAMS = ROOT / "tests" / "programs"
CORPUS = Path(os.environ.get("PROFCORE_CORPUS", ROOT.parent / "shared" / "corpus"))
SANITIZED = bool(os.environ.get("PROFCORE_SANITIZE"))

sys.path.insert(0, str(ROOT / "tests" / "tools"))
from fold_profile import fold  # noqa: E402,F401

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="no corpus; set PROFCORE_CORPUS")

# A prefix for run(): an ordinary user, whoever runs the tests.
AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if IS_ROOT else []


class UnluckySample(AssertionError):
    """Only a test that fails with this is tried again."""


@contextlib.contextmanager
def statistical():
    """Marks the assertions in the block as ones that chance, or a pause of the whole machine, can fail."""
    try:
        yield
    except ProgramFailure:
        raise
    except AssertionError as failure:
        raise UnluckySample(str(failure)) from failure


def statistical_if_lost(summary):
    """For what must hold exactly, unless profcore was held up until its buffers overflowed, and has said so."""
    return statistical() if re.search(r"kernel lost|samples? \w+ lost", summary) else contextlib.nullcontext()


class ProgramFailure(AssertionError):
    """A crash, a sanitizer's report or a wrong exit status, which is never put down to chance."""


def run(*command, status=0, env=None, timeout=300, **options):
    """Runs a command, checks its exit status unless that is None, and returns it with its text."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=timeout,
                            errors="replace", env={**os.environ, **(env or {})}, **options)
    if status not in (None, result.returncode) or re.search(r"Sanitizer:|\.[ch]:\d+:\d+: runtime error", result.stderr):
        raise ProgramFailure(f"exit status {result.returncode}\n{result.stderr}")
    return result


def profcore(*arguments, prefix=(), **options):
    return run(*prefix, os.environ.get("PROFCORE_PROGRAM", PROFCORE), *arguments, **options)


@contextlib.contextmanager
def start(*command, **options):
    """A command in the background, with its messages in a pipe. It is killed if it outlives the block."""
    options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([str(word) for word in command], text=True, errors="replace", **options) as process:
        try:
            yield process
        finally:
            process.kill()


def suspend(child):
    """Returns only when all its threads have stopped."""
    child.send_signal(signal.SIGSTOP)
    assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])


def wait_until(condition):
    """Returns the condition's first true value. The limit only keeps a broken test from hanging."""
    for _ in range(12000):
        if value := condition():
            return value
        time.sleep(0.01)
    pytest.fail("the condition never came true")


def tool(*names):
    """The first of these programs that is installed. Without one the test is skipped, or fails in CI."""
    for name in names:
        if path := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])):
            return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def conda(name, *packages):
    """The folder of programs from conda-forge, which are installed on first use. For the test_wide_* suites."""
    tool("micromamba")
    return Path(run(ROOT / "scripts/conda-env", name, *packages, timeout=900).stdout.strip())


def compile_c(source, output, *flags, compiler="cc"):
    """Builds a file in tests/programs, or at any path, optimized and without frame pointers."""
    run(compiler, "-O2", "-g", "-fomit-frame-pointer", "-pthread", f"-I{ROOT}/tests/workloads",
        f"-I{ROOT}/include", PROGRAMS / source, "-o", output, *flags)
    return Path(output).resolve()


def weight(stacks, *names):
    """The weight of the stacks that hold all these functions."""
    return sum(amount for stack, amount in stacks.items() if all(name in stack for name in names))


def share(stacks, *names):
    """The same as a percentage of all."""
    assert sum(stacks.values()), "there are no samples"
    return 100 * weight(stacks, *names) / sum(stacks.values())
