"""Records the workloads on a real arm64 kernel under QEMU. Run by scripts/cross linux-arm64.

The guest's clock counts instructions, so the load on the host cannot change what it measures.
"""
import base64
import io
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

import jits
from harness import BUILD, ROOT, compile_c, fold, run, share, statistical, tool, weight

SYSROOT = Path(os.environ["PROFCORE_CROSS_PREFIX"])
BACKENDS = {
    "bpf": "--backend perf -r 500 --stacks auto",
    "perf": "--backend perf -r 500 --stacks copy",
    "ptrace": "--backend ptrace -r 200",  # a sample takes this slow CPU over a millisecond
}
WORKLOADS = {
    "split": "plain/split",
    "signed": "signed/split",
    "deep": "signed/deep",
    "awkward": "signed/awkward",
    "reload": "plain/reload plain/alpha.so plain/beta.so",
    "blocked": "--off-cpu signed/blocked",
}
SCRIPTS = {"py": "python3 -S", "rb": "ruby3.1 --disable-all", "php": "php8.2 -n", "pl": "perl"}
JAVA = "/usr/lib/jvm/java-17-openjdk-arm64/bin/java"
JITS = {
    "java": f"{JAVA} Split",
    "java-interpreted": f"{JAVA} -Xint Split",
    "node": "/usr/bin/node split.js",
    "node-interpreted": "/usr/bin/node --no-opt --no-sparkplug split.js",
    "node-baseline": "/usr/bin/node --no-opt split.js",
}
CALLS = ["epoll", "send", "zeros", "alarm"]
MANY_CPUS = 24
ON_MANY_CPUS = {
    "threads": "plain/storms threads 100",
    "forks": "plain/storms forks 100",
    "thread-timers": "--set backend-perf.timers=thread plain/storms threads 100",
    "hooks": "--off-cpu --include-args plain/storms spawns 20",
    "large-stacks": "--stack-limit 8M --set backend-perf.readers=4 plain/storms uring 3",
}
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
record() {{ name=$1; shift
    $as profcore -o out/$name.pb "$@" >out/$name.txt 2>out/$name.log; echo $? >out/$name.status; }}
for plugin in /lib/profcore/*.so; do profcore plugins --manifest $plugin; done
{records}
tar -cz out | base64 | sed 's/^/result:/'
poweroff -f
"""


def copy_libraries(files, folder):
    """Copies what the files need from the sysroot, and what that needs."""
    folder.mkdir(parents=True, exist_ok=True)
    while files:
        needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run("aarch64-linux-gnu-readelf", "-d", *files).stdout)
        files = [shutil.copy(next(SYSROOT.glob(f"**/lib/aarch64-linux-gnu/{name}")), folder)
                 for name in set(needed) if not (folder / name).exists()]


def boot(work, commands, *machine, megabytes=1024):
    """Gives the folder of all that the guest recorded."""
    guest = work / "guest"
    for part in ("bin", "lib/profcore"):
        shutil.copytree(BUILD / part, guest / part, dirs_exist_ok=True)
    for name in ("proc", "sys", "dev", "tmp", "out"):
        (guest / name).mkdir(exist_ok=True)
    for name, flags in (("plain", ""), ("signed", "-mbranch-protection=pac-ret+leaf")):
        run(ROOT / "tests/workloads/build", guest / name, env={"CC": "aarch64-linux-gnu-gcc", "CFLAGS": flags})
    compile_c("ptrace/calls.c", guest / "plain/calls", compiler="aarch64-linux-gnu-gcc")
    compile_c("storms.c", guest / "plain/storms", compiler="aarch64-linux-gnu-gcc")
    compile_c("old_start.c", guest / "plain/old_start", "-nostartfiles", compiler="aarch64-linux-gnu-gcc")
    shutil.copy(next(SYSROOT.glob("**/bin/busybox")), guest / "bin")
    copy_libraries([guest / "bin/profcore", *guest.glob("lib/profcore/**/*.so")], guest / "lib")
    (guest / "init").write_text(INIT.format(records="\n".join(commands)))
    (guest / "init").chmod(0o755)
    run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd", cwd=guest)

    console = run(tool("qemu-system-aarch64"), *machine, "-cpu", "max,pauth-impdef=on,sve=off", "-m", megabytes,
                  "-nic", "none", "-nographic", "-no-reboot",
                  "-kernel", SYSROOT / "vmlinuz", "-initrd", work / "initrd",
                  "-append", "console=ttyAMA0 quiet loglevel=1 panic=-1", timeout=3000).stdout
    encoded = "".join(re.findall(r"result:(\S+)", console))
    assert encoded, console
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(encoded))) as archive:
        archive.extractall(work)
    return work / "out"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    commands = [f"record {backend}-{name} {options} {command}"
                for backend, options in BACKENDS.items() for name, command in WORKLOADS.items()]
    commands += [f"record calls-{mode} --backend ptrace plain/calls {mode}" for mode in CALLS]
    commands += [f"record old-start {BACKENDS['perf']} plain/old_start"]
    return boot(tmp_path_factory.mktemp("arm64"), commands, "-M", "virt", "-icount", "shift=3,sleep=off")


@pytest.fixture(scope="module")
def large_machine(tmp_path_factory):
    """Debian's kernel has kernel.perf_event_paranoid at 3."""
    commands = [f"record {name} -v --backend perf -r 200 {command}" for name, command in ON_MANY_CPUS.items()]
    commands += ["mkdir /etc; echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd; chmod 777 out",
                 "as='start-stop-daemon -S -c nobody -x /bin/env --' record user -r 200 plain/split"]
    return boot(tmp_path_factory.mktemp("large"), commands, "-M", "virt,gic-version=3", "-smp", MANY_CPUS,
                "-icount", "shift=1,sleep=off")


@pytest.mark.parametrize("name", ON_MANY_CPUS)
def test_bpf_loads_and_totals_are_true_on_many_cpus(large_machine, name):
    log = (large_machine / f"{name}.log").read_text()
    assert "copied by BPF" in log and f"each of {MANY_CPUS} CPUs" in log
    assert ("a timer for each CPU\n" in log) == (name != "thread-timers")
    used_ms = int((large_machine / f"{name}.txt").read_text())
    shown_ms, period_ms = sum(fold(large_machine / f"{name}.pb", "cpu").values()) / 1e6, 5
    # What samples lack is made up from the clocks, but so few of them may be too many by chance.
    assert 0.95 * used_ms - 3 * period_ms < shown_ms < used_ms + 5 * (used_ms * period_ms) ** 0.5


def test_at_paranoid_3_an_ordinary_user_gets_a_profile_and_the_remedy(large_machine):
    log = (large_machine / "user.log").read_text()
    assert "perf_event_paranoid is 3" in log and "CAP_SYS_ADMIN" in log
    assert weight(fold(large_machine / "user.pb", "cpu"), "_start", "main") > 0


@pytest.fixture(params=BACKENDS)
def recorded(request, results):
    def stacks(workload, value="cpu"):
        stem = results / f"{request.param}-{workload}"
        log = stem.with_suffix(".log").read_text()
        print(log)
        assert stem.with_suffix(".status").read_text() == "0\n"
        assert ("copied by BPF" in log) == (request.param == "bpf")
        everything = fold(stem.with_suffix(".pb"), value)
        # On so slow a CPU the dynamic loader takes a real share, which is no part of the right answers.
        own = {stack: amount for stack, amount in everything.items() if not any("ld-linux" in name for name in stack)}
        assert sum(own.values()) > 0.8 * sum(everything.values())
        return own

    stacks.backend = request.param
    return stacks


@pytest.mark.parametrize("workload", ["split", "signed"])
def test_split(recorded, workload):
    stacks = recorded(workload)
    with statistical():
        assert share(stacks, "_start", "main", "outer", "inlined_sixty") == pytest.approx(60, abs=3)
        assert share(stacks, "_start", "main", "thirty") == pytest.approx(30, abs=3)
        assert share(stacks, "_start", "main", "ten") == pytest.approx(10, abs=3)
        assert share(stacks, "[truncated]") < 1


def test_awkward_frames_reach_main(recorded):
    stacks = recorded("awkward")
    for name in ("in_handler", "in_vdso", "in_callback", "in_alloca"):
        with statistical():
            assert share(stacks, "main", name) == pytest.approx(25, abs=3), name


def test_deep_stacks_are_whole_or_say_that_they_are_not(recorded):
    stacks = recorded("deep")
    assert share(stacks, "via_left", "bottom_right") == share(stacks, "via_right", "bottom_left") == 0
    assert all(stack[0] in ("_start", "[truncated]") for stack in stacks if "descend" in stack)
    for side in ("left", "right"):
        with statistical():
            assert share(stacks, f"bottom_{side}") == pytest.approx(50, abs=3)
        if recorded.backend != "perf":
            with statistical():
                assert share(stacks, "main", f"via_{side}", f"bottom_{side}") == pytest.approx(50, abs=3)


def test_start_up_code_without_a_table_is_the_root(results):
    assert {stack[0] for stack in fold(results / "old-start.pb") if "main" in stack} == {"_start"}


def test_libraries_at_one_address_keep_their_names(recorded):
    stacks = recorded("reload")
    with statistical():
        assert share(stacks, "main", "work_alpha") == pytest.approx(75, abs=4)
        assert share(stacks, "main", "work_beta") == pytest.approx(25, abs=4)


def test_waits(recorded):
    stacks = {stack: ns for stack, ns in recorded("blocked", "off_cpu").items() if "[preempted]" not in stack}
    for name, ms in (("wait_timer", 300), ("wait_lock", 200), ("wait_pipe", 100)):
        with statistical():
            assert weight(stacks, "worker", name) / 1e6 == pytest.approx(ms, rel=0.2), name


@pytest.mark.parametrize("mode", CALLS)
def test_ptrace_does_not_disturb_system_calls(results, mode):
    made, disturbed = map(int, (results / f"calls-{mode}.txt").read_text().split())
    assert made > 10 and disturbed == 0
    with statistical():
        assert sum(fold(results / f"calls-{mode}.pb").values()) > 50


@pytest.fixture(scope="module")
def script_results(tmp_path_factory):
    """Attaches to Debian's interpreters."""
    work, commands = tmp_path_factory.mktemp("scripts"), []
    shutil.copytree(SYSROOT / "interpreters", work / "guest", symlinks=True,
                    ignore=shutil.ignore_patterns("share", "gconv"))
    for extension, command in SCRIPTS.items():
        shutil.copy(ROOT / f"tests/workloads/scripts/split.{extension}", work / "guest")
        commands += [f"/usr/bin/{command} split.{extension} & sleep 2",
                     f"record bpf-{extension} {BACKENDS['bpf']} -p $! -d 2",
                     f"record ptrace-{extension} {BACKENDS['ptrace']} -p $! -d 4; kill $!"]
    return boot(work, commands, "-M", "virt", "-icount", "shift=3,sleep=off")


@pytest.mark.parametrize("backend", ["bpf", "ptrace"])
@pytest.mark.parametrize("extension", SCRIPTS)
def test_scripts(script_results, backend, extension):
    print((script_results / f"{backend}-{extension}.log").read_text())
    stacks = fold(script_results / f"{backend}-{extension}.pb")
    prefix = {"py": "py::", "pl": "main::"}.get(extension, "")
    assert share(stacks, "_start", f"{prefix}serve") > 97
    for part, percent in {"sixty": 60, "thirty": 30, "ten": 10}.items():
        assert share(stacks, prefix + part, f"{prefix}via_{part}") == pytest.approx(percent, abs=9)


@pytest.fixture(scope="module")
def jit_results(tmp_path_factory):
    """Attaches to Debian's Java and Node, at each of their tiers. With two CPUs, this clock starves profcore."""
    if not os.environ.get("PROFCORE_CROSS_SLOW"):
        pytest.skip("takes many minutes; set PROFCORE_CROSS_SLOW=1")
    work = tmp_path_factory.mktemp("jits")
    shutil.copytree(SYSROOT / "jits", work / "guest", symlinks=True,
                    ignore=shutil.ignore_patterns("doc", "man", "locale", "gconv"))
    jits.compile_java(tool("javac"), work / "guest")
    shutil.copy(jits.WORKLOADS / "split.js", work / "guest")
    commands = [f"mkdir -p {SYSROOT}; ln -s / {SYSROOT}/jits"]  # where its links lead
    for name, command in JITS.items():
        commands += [f"{command} & sleep 8"]
        commands += [f"record {backend}-{name} {options} -p $! -d {10 if backend == 'ptrace' else 5}"
                     for backend, options in BACKENDS.items()]
        commands += ["kill $!"]
    return boot(work, commands, "-M", "virt", "-icount", "shift=3,sleep=off", megabytes=2048)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", JITS)
def test_jits(jit_results, backend, name):
    print((jit_results / f"{backend}-{name}.log").read_text())
    runtime = jits.Java(None, None) if name.startswith("java") else jits.Node(None)
    jits.assert_split(runtime, fold(jit_results / f"{backend}-{name}.pb"), 7 if backend == "ptrace" else 4)
