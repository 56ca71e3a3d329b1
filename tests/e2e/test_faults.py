"""What goes wrong around a run, running as root, and load."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (PROFCORE, SANITIZED, compile_c, fold, needs_root, profcore, start, statistical,
                     statistical_if_lost, tool, wait_until, weight)

STACKS = "".join(f"main;function_{number * 7919 % 100003} 1\n" for number in range(20000))
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@pytest.fixture(scope="module")
def steps(session_folder):
    return compile_c("faults/steps.c", session_folder / "steps")


@needs_root
def test_a_full_disk_keeps_the_old_file_and_the_other_outputs():
    Path("small").mkdir()
    script = 'mount -t tmpfs -o size=16k none small && echo old >small/p.json; "$@"; echo $?; ls -A small; cat small/*'
    result = profcore("import", "-", "-o", "small/p.json", "-o", "p.pb", input=STACKS,
                      prefix=[tool("unshare"), "-m", "sh", "-c", script, "sh"])
    assert result.stdout == "125\np.json\nold\n" and "small/p.json: No space left" in result.stderr
    assert sum(fold("p.pb").values()) == 20000


def test_a_file_size_limit_is_an_error_and_no_signal():
    result = profcore("import", "-", "-o", "p.json", input=STACKS, prefix=["prlimit", "--fsize=1000"], status=125)
    assert "p.json: File too large" in result.stderr and not os.listdir()


@pytest.mark.skipif(SANITIZED, reason="the sanitizer has its own allocator")
def test_failed_allocations(workloads):
    library = compile_c("faults/failing_malloc.c", "failing.so", "-shared", "-fPIC")
    profcore("-d", "0.2", "--kill", "-o", "run.profcore", workloads / "split", status=143)
    command = ("import", "run.profcore", "-o", "p.pb", "-o", "p.json.gz")
    preload = ["env", f"LD_PRELOAD={library}"]
    count = int(profcore(*command, prefix=preload).stdout)
    whole = fold("p.pb")
    for first in range(1, count, count // 40):
        result = profcore(*command, prefix=[*preload, f"FAIL_FROM={first}"], status=None)
        assert result.returncode in (0, 125) and result.stderr, first
        assert fold("p.pb") == whole and sorted(os.listdir()) in (
            ["failing.so", "p.json.gz", "p.pb", "run.profcore"],
            [".cache", "failing.so", "p.json.gz", "p.pb", "run.profcore"])


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs descriptors of its own")
def test_too_few_descriptors(steps):
    statuses = []
    for limit in (4, 5, 6, 8, 10, 12, 16, 24, 64):
        Path("p.pb").unlink(missing_ok=True)
        result = profcore("-o", "p.pb", steps, input="a\n", prefix=["prlimit", f"--nofile={limit}"], status=None)
        statuses.append(result.returncode)
        if result.returncode:
            assert result.returncode == 125 and result.stderr.startswith("profcore: "), result.stderr
        else:
            assert sum(fold("p.pb").values()) > 0
    assert statuses[-1] == 0


def test_a_closed_pipe_or_descriptor_for_messages(steps):
    reader, writer = os.pipe()
    os.close(reader)
    for command in ([steps], ["import", "-v", "-"]):
        for prefix, stderr in (([], writer), (["sh", "-c", 'exec "$@" 2>&-', "sh"], None)):
            subprocess.run([*prefix, PROFCORE, "-o", "p.pb", *command], input=b"a 1\n", stdout=subprocess.DEVNULL,
                           stderr=stderr, check=True)
            assert sum(fold("p.pb").values()) > 0
            os.remove("p.pb")
    os.close(writer)


def test_a_binary_truncated_while_it_is_mapped(workloads):
    Path("copy").write_bytes((workloads / "split").read_bytes())
    with start(PROFCORE, "symbolize", "copy", **PIPES) as process:
        wait_until(lambda: "/copy" in Path(f"/proc/{process.pid}/maps").read_text())
        os.truncate("copy", 0)
        process.communicate("".join(f"{address:x}\n" for address in range(0x1000, 0x1400, 16)))
        assert process.returncode in (0, 125)


def test_fifos_and_devices_where_a_file_was_expected():
    os.mkfifo("fifo")
    os.mkdir("plugins")
    os.mkfifo("plugins/output-fifo.so")
    for command in (["symbolize", "fifo", "0"], ["doctor", "fifo"], ["symbolize", "/dev/zero", "0"]):
        assert "not a regular file" in profcore(*command, status=125).stderr
    assert "not a regular file" in profcore("plugins", "--plugin-dir", "plugins").stderr
    assert "larger than" in profcore("-c", "/dev/zero", "true", status=125).stderr
    assert "not known" in profcore("import", "/dev/zero", status=125).stderr
    assert "is a folder" in profcore("import", "plugins", status=125).stderr


def test_output_to_a_pipe():
    for path in ("-", "/dev/stdout"):
        assert profcore("import", "-", "--set", f"output-folded.path={path}", input="a;b 2\n").stdout == "a;b 2\n"


@pytest.mark.parametrize("backend", ["perf", "ptrace", "timer"])
def test_a_killed_profcore_leaves_no_file_and_a_running_target(steps, backend):
    with start(PROFCORE, "--backend", backend, "-o", "p.pb", steps, **PIPES) as recorder:
        recorder.stdout.readline()
        recorder.stdin.write("a\n")
        recorder.stdin.flush()
        recorder.kill()
        assert recorder.communicate("b\n")[0] == "ready\nready\n"
    assert set(os.listdir()) <= {".cache"}


@pytest.mark.parametrize("backend", ["perf", "ptrace", "timer"])
def test_a_target_killed_at_any_moment(workloads, backend):
    for delay in (0.0001, 0.001, 0.003, 0.02):
        script = f"(sleep {delay}; kill -KILL $$) & exec {workloads}/fixed_work 4"
        profcore("--backend", backend, "-o", "p.json", "sh", "-c", script, status=128 + signal.SIGKILL)
        fold("p.json")


@needs_root
@pytest.mark.parametrize("backend", ["perf", "ptrace", "timer"])
def test_a_reused_process_id(steps, workloads, backend):
    reuse = "echo 499 >/proc/sys/kernel/ns_last_pid"  # of the new namespace alone
    script = f"{reuse}; {steps} <input; {reuse}; {workloads}/reload {workloads}/alpha.so {workloads}/beta.so; :"
    Path("input").write_text("a\n")
    profcore("--backend", backend, "-o", "p.json", "-o", "p.pb", "sh", "-c", script,
             prefix=[tool("unshare"), "--pid", "--fork", "--mount-proc"])
    stacks = fold("p.pb", "cpu")
    times_ms = [weight(stacks, "main", name) / 1e6 for name in ("step_a", "work_alpha")]
    with statistical():
        assert times_ms == pytest.approx([100, 750], rel=0.3)
        # A new thread of profcore's own may take the id first.
        assert len(set(re.findall(r'"pid":"(500[.\d]*)"', Path("p.json").read_text()))) >= 2


@needs_root
def test_as_root_no_link_is_followed_and_files_belong_to_the_caller():
    Path("precious").write_text("keep")
    for name, target in (("p.pb", "precious"), ("p.profcore", "precious"), ("p.json", "/dev/null")):
        os.symlink(target, name)
        os.lchown(name, 65534, 65534)
    profcore("-o", "p.pb", "-o", "p.profcore", "-o", "p.json", "true", env={"SUDO_UID": "1234", "SUDO_GID": "4321"})
    assert Path("precious").read_text() == "keep"
    for name in ("p.pb", "p.profcore", "p.json"):
        status = os.lstat(name)
        assert not Path(name).is_symlink() and (status.st_uid, status.st_gid) == (1234, 4321)


def lost_count(message):
    return sum(int(count) for count in re.findall(r"(\d+) samples? w\w+ lost", message))


def test_samples_taken_equal_those_written_and_lost():
    count = int(os.environ.get("PROFCORE_LOAD", 200000))
    compile_c("plugins/synthetic.c", "backend-synthetic.so", "-shared", "-fPIC")
    files = ["p.pb.gz", "p.json.gz", "p.folded", "p.txt", "p.svg", "p.html", "p.profcore"]
    result = profcore("--plugin-dir", ".", "--backend", "synthetic", "--set", f"backend-synthetic.count={count}", "-a",
                      *(word for name in files for word in ("-o", name)))
    written = count - lost_count(result.stderr)
    assert sum(fold("p.pb.gz").values()) == written
    with statistical():
        assert written > count / 2
    for name in ("p.json.gz", "p.folded", "p.profcore"):
        profcore("import", name, "-o", "again.pb")
        assert sum(fold("again.pb").values()) == written, name


def test_many_library_loads(workloads):
    count = int(os.environ.get("PROFCORE_LOAD", 1000000)) // 100
    program = compile_c("faults/many_loads.c", "many_loads", "-ldl")
    result = profcore("-o", "p.pb", program, count, workloads / "alpha.so", workloads / "beta.so")
    stacks = fold("p.pb")
    with statistical_if_lost(result.stderr):
        assert weight(stacks, "work_alpha") > weight(stacks, "work_beta") > 0 or lost_count(result.stderr)


def test_many_short_processes():
    count = int(os.environ.get("PROFCORE_LOAD", 300000)) // 1000
    summary = profcore("-o", "p.json", compile_c("recorded.c", "recorded"), "children", count, 0).stderr
    pids = {thread["pid"].split(".")[0] for thread in json.loads(Path("p.json").read_text())["threads"]}
    with statistical_if_lost(summary):
        assert len(pids) == count + 1


def test_a_share_in_a_note_is_made_again_on_import():
    profcore("import", "-", "-o", "p.pb", input="[truncated];a 1\nmain;a 1\nmain;b 2\n")
    notes = profcore("import", "p.pb", "--focus", "a", "-o", "q.pb").stderr
    assert re.findall(r"([\d.]+)% of the stacks", notes) == ["50.0"]
