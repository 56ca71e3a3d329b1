"""What the tests of backend-perf share."""
import contextlib
import ctypes
import gzip
import json
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from harness import AS_USER, BUILD, PROFCORE, compile_c, fold, needs_root, profcore, wait_until

if sys.platform != "linux":
    pytest.skip("perf events are Linux's", allow_module_level=True)

LITTLE_MEMORY = ["prlimit", "--memlock=65536"]
THREAD_TIMERS = ("--set", "backend-perf.timers=thread")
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


def kernel_gives_descriptor(call, *arguments):
    numbers = {"x86_64": {"perf_event_open": 298, "bpf": 321}, "aarch64": {"perf_event_open": 241, "bpf": 280}}
    if platform.machine() not in numbers:
        pytest.skip("the numbers of this CPU's system calls are not known here")
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    descriptor = ctypes.CDLL(None).syscall(numbers[platform.machine()][call], *words)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def kernel_allows_perf_events():
    software, size, cpu_clock, disabled_and_user_only = 1, 64, 0, 0b1100001
    attr = struct.pack("IIQ24xQ16x", software, size, cpu_clock, disabled_and_user_only)
    return kernel_gives_descriptor("perf_event_open", attr, 0, -1, -1, 0)


def kernel_allows_bpf():
    """Loads a program for perf events that only returns."""
    code = ctypes.create_string_buffer(struct.pack("B7xB7x", 0xb7, 0x95))
    licence = ctypes.create_string_buffer(b"GPL")
    load, for_perf_events = 5, 7
    attr = struct.pack("IIQQ24x", for_perf_events, 2, ctypes.addressof(code), ctypes.addressof(licence))
    return kernel_gives_descriptor("bpf", load, attr, len(attr))


@pytest.fixture(scope="session", autouse=True)
def perf_events(session_folder):
    if not kernel_allows_perf_events():
        pytest.skip("perf events are forbidden here")


@pytest.fixture(scope="session")
def recorded(session_folder):
    return compile_c("recorded.c", session_folder / "recorded")


@pytest.fixture(scope="session")
def bpf():
    version = tuple(int(number) for number in re.findall(r"\d+", platform.release())[:2])
    if version < (5, 18) or not os.path.exists("/sys/kernel/btf/vmlinux") or not kernel_allows_bpf():
        pytest.skip("needs Linux 5.18 with BTF, and the right to load BPF programs")
    cache = BUILD / "CMakeCache.txt"
    is_turned_off = cache.exists() and "PROFCORE_BPF:BOOL=OFF" in cache.read_text()
    if is_turned_off or not shutil.which("clang") or not Path("/usr/include/bpf/libbpf_version.h").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a build with libbpf and Clang")


@pytest.fixture(scope="session")
def cpu_timers(bpf):
    tickless = Path("/sys/devices/system/cpu/nohz_full")
    is_in_first_namespace = os.stat("/proc/self/ns/pid").st_ino == 0xeffffffc
    if not is_in_first_namespace or tickless.exists() and re.search(r"\d", tickless.read_text()):
        pytest.skip("timers for CPUs need the first PID namespace, and no CPU that is set apart")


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
