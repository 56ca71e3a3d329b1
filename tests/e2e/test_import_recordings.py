"""perf.data and gperftools profiles: fresh recordings by the real tools, and files that we write."""
import os
import re
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import CORPUS, compile_c, needs_corpus, needs_root, run, statistical, tool
from import_binary_inputs import (CALLCHAIN, CPU_CLOCK, CYCLES, IN_KERNEL, IN_USER, INSTRUCTIONS, KERNEL, RAW,
                                  REGISTERS, SCHED_SWITCH, SCHED_SWITCH_FORMAT, STACK, PerfData, gperftools)
from importing import Imported, refusal

SOURCE = "int leaf(int n) { return n + 1; }\nint caller(int n) { return leaf(n) * 2; }\n"


def perf(*arguments, **options):
    """Runs perf with a build-id cache in the test's folder."""
    return run(tool("perf"), *arguments, env={"HOME": os.getcwd()}, **options)


def record(*arguments):
    result = perf("record", "-o", "perf.data", *arguments, status=None)
    if result.returncode:
        pytest.skip(f"perf cannot record that here: {result.stderr[:200]}")
    return Path("perf.data")


def percent(stacks, name):
    return 100 * sum(count for stack, count in stacks.items() if name in stack.split(";")) / sum(stacks.values())


def assert_split(stacks, tolerance=5):
    shares = [percent(stacks, name) for name in ("outer", "thirty", "ten")]
    with statistical():
        assert shares == pytest.approx([60, 30, 10], abs=tolerance)
        assert percent(stacks, "main") > 95


def script_frames(*fields):
    """What perf itself makes of perf.data, read without the importer: each sample's fields, root first."""
    samples = perf("script", "--no-inline", "-F", ",".join(["comm", "ip", *fields])).stdout.split("\n\n")[:-1]
    return [[line.split(None, 1) for line in reversed(sample.splitlines()[1:])] for sample in samples]


@pytest.fixture(scope="module")
def split(workloads):
    return workloads / "split"


@pytest.mark.parametrize("compress", [[], ["-z"]])
def test_dwarf_stacks(split, compress):
    imported = Imported(record("-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf", *compress, "--", split))
    assert_split(imported.stacks)
    assert imported.total() == len(perf("script", "-G", "-F", "tid").stdout.split())
    assert imported.total("cpu") == imported.total() * 1000000


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_agrees_with_perf_script_frame_by_frame(method):
    program = compile_c("../workloads/split.c", "split", *(["-fno-omit-frame-pointer"] if method == "fp" else []))
    data = record("-e", "cpu-clock:u", "-F", "1000", "--call-graph", method, "--", program)
    # Addresses are the strictest test, and do not depend on the choice among a function's aliases.
    ours, theirs = Imported(data, "--set", "symbol-dwarf.enabled=no").stacks, Counter()
    for frames in script_frames("dso"):
        # Only perf's unwinder steps back into the call.
        steps = [method == "fp"] * (len(frames) - 1) + [0]
        theirs[";".join(f"{Path(dso[1:-1]).name}+{int(address, 16) - step:#x}"
                        for (address, dso), step in zip(frames, steps))] += 1

    def in_program(stacks):
        return Counter({stack: count for stack, count in stacks.items() if stack.split(";")[-1].startswith("split+")})

    # A rare sample falls in start-up code that has no unwind tables, where perf guesses.
    assert sum((in_program(theirs) - ours).values()) <= 2 and sum(in_program(theirs).values()) > 300
    assert sum(ours.values()) == sum(theirs.values())

    named = Counter(";".join(name for _, name in frames) for frames in script_frames("sym"))
    for fields in [[], ["-F", "comm,pid,tid,time,event,ip,sym,dso,symoff", "--ns"], ["-F", "tid,ip,sym"]]:
        text = Imported(perf("script", "--no-inline", *fields).stdout)
        assert all(text.stacks[stack] == count for stack, count in named.items() if "[unknown]" not in stack)
        assert text.total() == sum(named.values()) and "not understood" not in text.messages


def test_pipe_mode_on_standard_input(split):
    record("-e", "cpu-clock", "--", "true")
    data = subprocess.run([tool("perf"), "record", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf", "-o", "-",
                           split], capture_output=True, check=True).stdout
    Path("pipe").write_bytes(data)
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE) as source:
        assert_split(Imported(Path("-"), stdin=source.stdout).stacks)


def test_build_id_cache_outlives_the_binary(split):
    shutil.copy(split, "app")
    data = record("-e", "cpu-clock:u", "-F", "1000", "--call-graph", "dwarf", "--", "./app")
    os.remove("app")
    shutil.copy("/bin/true", "app")
    with statistical():
        assert percent(Imported(data, env={"HOME": os.getcwd()}).stacks, "main") > 90
    assert percent(Imported(data, env={"HOME": "/nowhere"}).stacks, "main") == 0


def test_real_sched_switch_is_off_cpu_time():
    data = record("-e", "cpu-clock", "-e", "sched:sched_switch", "--switch-events", "-g", "--", "sleep", "0.3")
    waits = Imported(data).value("off_cpu")
    with statistical():
        assert sum(amount for stack, amount in waits.items() if "nanosleep" in stack) > 0.25e9


def test_fresh_gperftools_profile(split):
    library = re.search(r"=> (\S+/libprofiler\.so\.0)", run(tool("ldconfig"), "-p").stdout)
    if not library:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("gperftools is not installed")
    result = run(split, env={"LD_PRELOAD": library[1], "CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": "250"})
    imported = Imported(Path("cpu.prof"))
    assert imported.total() == int(re.search(r"interrupts/evictions/bytes = (\d+)", result.stderr)[1])
    assert_split(imported.stacks, tolerance=10)


def build(target, output, *flags):
    """A library with leaf() and caller() for any system. Returns where each starts."""
    Path("source.c").write_text(SOURCE)
    run(tool("clang-19", "clang"), f"--target={target}", "-g", "-O0", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld",
        "source.c", "-o", output, *flags)
    symbols = run(tool("llvm-nm-19", "llvm-nm"), output).stdout
    return {name: int(address, 16) for address, name in re.findall(r"(\w+) T _?(\w+)", symbols)}


def code_mapping(path, base):
    """The start, end and file offset with which Linux would map an ELF file's code."""
    headers = run("readelf", "-lW", path).stdout
    segment = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers)
    offset, address, size = (int(number, 16) for number in segment.groups())
    return base + (address & ~4095), base + (address + size + 4095 & ~4095), offset & ~4095


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


@pytest.mark.parametrize("target, word",
                         [("i386-linux-gnu", "<I"), ("aarch64-linux-gnu", "<Q"), ("i386-linux-gnu", ">I")])
def test_gperftools_word_sizes(target, word):
    at = build(target, "lib.so")
    start, end, offset = code_mapping("lib.so", 0x40000000)
    stack = [0x40000000 + at["leaf"], 0x40000000 + at["caller"] + 16]
    imported = Imported(gperftools([(3, stack), (2, stack[:1] + stack)],
                                   f"{start:x}-{end:x} r-xp {offset:08x} 00:00 0   {Path('lib.so').resolve()}\n", word))
    assert imported.stacks == {"caller;leaf": 5} and imported.total("cpu") == 50000000


@pytest.mark.parametrize("order", [1, -1])
def test_gperftools_page_zero_of_macos_costs_no_symbol(order):
    at = build("x86_64-apple-macos11", "app")
    shutil.copy("app", "libsystem.dylib")
    here = os.getcwd()
    maps = [f"022fd000-1022fd000 r-xp 00000000 00:00 0 {here}/app",
            f"1022fd000-1022ff000 r-xp 00000000 00:00 0 {here}/app",
            f"7fff00000000-7fff10000000 r-xp 206ac000 00:00 0 {here}/libsystem.dylib",
            f"7fff00100000-7fff00102000 r-xp 00000000 00:00 0 {here}/libsystem.dylib"]
    stack = [0x7fff00100000 + at["leaf"], 0x1022fd000 + at["caller"] + 16, 0x30000000]
    assert Imported(gperftools([(1, stack)], "\n".join(maps[::order]) + "\n")).stacks == {"0x2fffffff;caller;leaf": 1}


def test_a_rebuilt_binary_gives_no_names_unless_the_user_says_so():
    at = build("x86_64-linux-gnu", "lib.so")
    start, end, offset = code_mapping("lib.so", 0)
    maps = f"{start:x}-{end:x} r-xp {offset:x} 00:00 {os.stat('lib.so').st_ino} {Path('lib.so').resolve()}\n"
    Path("cpu.prof").write_bytes(gperftools([(1, [at["leaf"]])], maps))
    os.utime("cpu.prof", (1, 1))
    imported = Imported(Path("cpu.prof"))
    assert "leaf" not in imported.stacks and "newer than the recording" in imported.messages
    assert Imported(Path("cpu.prof"), "--symbol-dir", ".").stacks == {"leaf": 1}


def test_gperftools_cut_short():
    data = gperftools([(3, [0x10, 0x21]), (2, [0x30, 0x21])], "")
    imported = Imported(data[:-30])
    assert imported.stacks == {"0x20;0x10": 3} and "cut short" in imported.messages


def test_unknown_frames_of_a_sample_report_are_symbolized_by_uuid():
    at = build("arm64-apple-macos11", "app")
    uuid = re.search(r"UUID: (\S+)", run(tool("llvm-dwarfdump-19", "llvm-dwarfdump"), "--uuid", "app").stdout)[1]
    rows = [f"5 ???  (in app)  load address 0x10000 + {offset:#x}  [{0x10000 + offset:#x}]"
            for offset in (at["caller"] + 16, at["leaf"])]
    report = (f"Call graph:\n    5 Thread_1\n      {rows[0]}\n        {rows[1]}\n\n"
              f"Binary Images:\n  0x10000 - 0x13fff +app (0) <{uuid}> /Users/*/app\n")
    assert Imported(report, "--symbol-dir", ".").stacks == {"caller;leaf": 5}
    assert "leaf" not in str(Imported(report.replace(uuid, "1" * 32), "--symbol-dir", ".").stacks)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["file", "pipe", 81, 83])
def test_records_are_put_in_time_order(order, form):
    data = PerfData(order=order)
    # One CPU's buffer has the samples, and another's, a round later, what came before and between them.
    records = [data.sample(20, IN_USER, 0x1010), data.sample(40, IN_USER, 0x1010), data.sample(41, 0x1010, tid=8),
               data.round(), data.mmap(10, 0x1000, 0x1000, "/none/first"), data.fork(25, 8, 7),
               data.mmap(30, 0x1000, 0x1000, "/none/second", 0x3000), data.lost(35, 12), data.round()]
    imported = Imported(data.pipe(records) if form == "pipe" else
                        data.file(records if form == "file" else data.compressed(records, form)))
    assert imported.stacks == {"first+0x10": 2, "second+0x3010": 1}
    assert re.search(r"\b12\b.*could not keep up", imported.messages)


def test_events_of_hybrid_cores_add_up_and_others_stay_apart():
    data = PerfData((0, 4 << 32), (0, 8 << 32), INSTRUCTIONS)
    file = data.file([data.sample(1 + event, 0x10, event=event, period=10**event) for event in range(3)])
    imported = Imported(file)
    assert [imported.total(name) for name in ("samples", "cycles", "instructions")] == [3, 11, 100]
    assert Imported(file, "--set", "import-perf-data.event=cycles").total() == 2


def test_waits_end_at_a_switch_or_are_estimated():
    data = PerfData(CPU_CLOCK, SCHED_SWITCH, fields=CALLCHAIN | RAW)
    data.features[1] = SCHED_SWITCH_FORMAT
    imported = Imported(data.file([
        data.sample(1000, 0x10), data.switch_out(2000, 0x20), data.switch_in(5000),
        data.switch_out(6000, 0x30, state=0), data.switch_out(6500, 0x50, tid=0, next_tid=7),
        data.switch_out(7000, 0x40), data.sample(17500, 0x10)]))
    assert imported.stacks == {"0x10": 2}
    assert imported.value("off_cpu") == {"0x20": 3000, "0x30": 500, "0x40": 10000}
    assert "1 waits are estimated" in imported.messages


def test_stacks_of_another_cpu_type_are_unwound():
    at = build("aarch64-linux-gnu", "lib.so", "-Wl,--build-id")
    start, end, offset = code_mapping("lib.so", 0x400000)
    data = PerfData(fields=REGISTERS | STACK, register_mask=2**33 - 1)
    data.set_arch("aarch64")
    data.add_build_id("/device/lib.so", build_id("lib.so"))
    registers = [0] * 30 + [0x400000 + at["caller"] + 24, 0x7000, 0x400000 + at["leaf"]]
    file = data.file([data.mmap(1, start, end - start, "/device/lib.so", offset),
                      data.sample(2, registers[-1], registers=registers, stack=bytes(8))])
    assert Imported(file, "--symbol-dir", ".").stacks == {"[truncated];caller;leaf": 1}


def test_a_debug_file_alone_names_the_code_of_lld():
    at = build("x86_64-linux-gnu", "lib.so", "-Wl,--build-id")
    start, end, offset = code_mapping("lib.so", 0x400000)
    data, identity = PerfData(), build_id("lib.so")
    data.add_build_id("/device/lib.so", identity)
    debug = Path("symbols/.build-id", identity[:2], identity[2:] + ".debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", "lib.so", debug)
    file = data.file([data.mmap(1, start, end - start, "/device/lib.so", offset),
                      data.sample(2, 0x400000 + at["leaf"])])
    assert Imported(file, "--symbol-dir", "symbols").stacks == {"leaf": 1}


@pytest.mark.parametrize("identity", [None, "12" * 20])
def test_another_machine_gets_no_names_from_this_one(identity):
    libc = re.search(r"/\S+/libc\.so\S*", Path("/proc/self/maps").read_text())[0]
    start, end, offset = code_mapping(libc, 0)
    data, kernel = PerfData(CYCLES), 0xffffffff81000000
    if identity:
        data.add_build_id(libc, identity)
        data.add_build_id("[kernel.kallsyms]", identity, KERNEL)
    imported = Imported(data.file([
        data.mmap(0, kernel, 1 << 24, "[kernel.kallsyms]_text", kernel, mode=KERNEL),
        data.mmap(1, start, end - start, libc, offset, inode=1),
        data.sample(2, IN_KERNEL, kernel + 0x100000, IN_USER, start + 0x50000, mode=KERNEL)]))
    assert imported.stacks == {f"libc.so.6+{offset + 0x50000:#x};[kernel.kallsyms]+0x100000": 1}


@needs_root
@pytest.mark.parametrize("host, is_named", [(os.uname().nodename, True), ("elsewhere", False)])
def test_a_pipe_has_kernel_names_on_its_own_host(host, is_named):
    at = {name: int(address, 16) for address, name in
          re.findall(r"^(\w+) T (_text|schedule)$", Path("/proc/kallsyms").read_text(), re.MULTILINE)}
    if not at.get("_text"):
        pytest.skip("the kernel hides its addresses")
    data = PerfData()
    data.set_text(3, host)
    data.set_text(4, os.uname().release)
    pipe = data.pipe([data.mmap(0, at["_text"], 1 << 28, "[kernel.kallsyms]_text", at["_text"], mode=KERNEL),
                      data.sample(1, IN_KERNEL, at["schedule"] + 8, mode=KERNEL)])
    assert (Imported(pipe).stacks == {"schedule": 1}) == is_named


@needs_corpus
def test_corpus_from_another_machine_has_no_names():
    stacks = Imported(CORPUS / "perf-data/callgraph-3.8.data").stacks
    names = {name for stack in stacks for name in stack.split(";") if "0x" not in name}
    assert names <= {"[truncated]", "[unknown frame]"}


@pytest.mark.parametrize("protobuf", [False, True])
def test_simpleperf_brings_its_own_symbols(protobuf):
    data, kernel = PerfData(), 0xffffff8000000000
    data.add_simpleperf_symbols("/system/libc.so", 2, 0x5000, 0x4000, [(0x5100, 16, "_Z4workv")], protobuf)
    data.add_simpleperf_symbols("[kernel.kallsyms]", 0, 0, 0, [(kernel + 0x200, 16, "schedule")], protobuf)
    data.add_simpleperf_symbols("perf.data_jit_app_cache:8-99", 2, 0, 0, [(0x9010, 16, "App.run")], protobuf)
    large_record = struct.pack("<IHH", 32769, 1, 8) + bytes(1 << 16)
    imported = Imported(data.file([
        large_record, data.mmap(0, 0, 2**64 - 1, "[kernel.kallsyms]", mode=KERNEL),
        data.mmap(1, 0x70000, 0x1000, "/system/libc.so", 0x4000),
        data.mmap(1, 0x9010, 16, "perf.data_jit_app_cache:8-99", 8),
        data.sample(2, IN_KERNEL, kernel + 0x204, IN_USER, 0x70104, 0x70110, 0x9014, 0x70201, mode=KERNEL)]))
    assert imported.stacks == {"libc.so+0x5200;App.run;work();work();schedule": 1}


@pytest.mark.parametrize("damage", ["cut", "unfinished", "zero size"])
def test_damaged_perf_data_gives_what_is_sound(damage):
    data = PerfData()
    good, last = data.sample(1, 0x10), data.sample(2, 0x20)
    file = data.file([good, last[:6] + bytes(2) + last[8:] if damage == "zero size" else last])
    if damage == "unfinished":
        file = file[:48] + bytes(8) + file[56:]
    imported = Imported(file if damage == "zero size" else file[:-9])
    assert imported.stacks == {"0x10": 1} and "cut short" in imported.messages


def test_perf_data_without_samples_or_events():
    data = PerfData()
    assert "no samples" in refusal(data.file([data.comm(1, "app")]))
    assert "describes no event" in refusal(data.file([])[:60])


def test_threads_follow_exec_and_fork():
    data = PerfData()
    file = data.file([data.comm(1, "shell"), data.fork(2, 8, 7), data.sample(3, 0x10, tid=8),
                      data.comm(4, "app", pid=8, is_exec=True), data.sample(5, 0x10, tid=8)])
    assert {(thread["processName"], thread["name"]) for thread in Imported(file).threads()} == {
        ("shell", "shell"), ("app", "app")}
