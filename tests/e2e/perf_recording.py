"""What the tests of backend-perf share."""
import contextlib
import gzip
import json
import os
import subprocess
import sys
import time

import pytest

from harness import AS_USER, PROFCORE, compile_c, fold, needs_root, profcore

if sys.platform != "linux":
    pytest.skip("perf events are Linux's", allow_module_level=True)

LITTLE_MEMORY = ["prlimit", "--memlock=65536"]
PERF = ("--backend", "perf")


def paranoia():
    with open("/proc/sys/kernel/perf_event_paranoid") as file:
        return int(file.read())


needs_ordinary_user = pytest.mark.skipif(paranoia() != 2, reason="needs kernel.perf_event_paranoid at 2")
ROOT_USER = pytest.param([], id="root", marks=needs_root)
ORDINARY_USER = pytest.param(AS_USER, id="user", marks=needs_ordinary_user)
LIMITED_USER = pytest.param(LITTLE_MEMORY + AS_USER, id="little-memory", marks=needs_ordinary_user)
root_and_user = pytest.mark.parametrize("user", [ROOT_USER, ORDINARY_USER])
every_user = pytest.mark.parametrize("user", [ROOT_USER, ORDINARY_USER, LIMITED_USER])


@pytest.fixture(scope="session", autouse=True)
def perf_events(session_folder):
    if "perf events cannot be used" in profcore("doctor", status=None).stdout:
        pytest.skip("perf events are forbidden here")


@pytest.fixture(scope="session")
def recorded(session_folder):
    return compile_c("recorded.c", session_folder / "recorded")


@pytest.fixture(scope="session")
def bpf():
    if "BPF copies whole stacks" not in profcore("doctor", status=None).stdout:
        pytest.skip("BPF cannot be used here")


def record(*arguments, prefix=(), **options):
    """Writes p.pb.gz and p.json.gz."""
    return profcore(*PERF, "-o", "p.pb.gz", "-o", "p.json.gz", *arguments, prefix=prefix, **options)


def samples():
    return fold("p.pb.gz", "samples")


def milliseconds(value):
    return {stack: amount / 1e6 for stack, amount in fold("p.pb.gz", value).items() if amount}


def timeline():
    fold("p.json.gz")  # checks its structure, and that time never runs backwards
    with gzip.open("p.json.gz") as file:
        return json.load(file)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextlib.contextmanager
def running(*command):
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE, text=True)
    with process:
        try:
            yield process
        finally:
            process.kill()


def recording(*arguments, prefix=()):
    return running(*prefix, os.environ.get("PROFCORE_PROGRAM", PROFCORE), *PERF, "-o", "p.pb.gz", "-o", "p.json.gz",
                   *arguments)


def wait_for_rounds(recorder, count=3):
    """Until profcore is sampling: it has perf's buffers, and has since gone to sleep that many times."""
    def read(name):
        assert recorder.poll() is None, recorder.stderr.read()
        with open(f"/proc/{recorder.pid}/{name}") as file:
            return file.read()

    def sleeps():
        return int(read("status").split("\nvoluntary_ctxt_switches:")[1].split()[0])

    wait_until(lambda: "[perf_event]" in read("maps") and "poll" in read("wchan"))
    start = sleeps()
    wait_until(lambda: sleeps() >= start + count)


def step(process, answer="ready"):
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == answer + "\n"


def finish(recorder, status=0):
    """Closes its input, and returns its summary."""
    _, summary = recorder.communicate(timeout=120)
    assert recorder.returncode == status, summary
    return summary
