"""backend-perf on programs that it launches, at each level of privilege."""
# flake8: noqa: F811
import os
import re
import shutil
import signal

import pytest

from harness import (AS_USER, ROOT, compile_c, fold, needs_root, profcore, run, share, statistical, statistical_if_lost,
                     suspend, weight)
from perf_recording import (LITTLE_MEMORY, THREAD_TIMERS, every_user, finish, milliseconds, needs_ordinary_user, record, recording,
                            root_and_user, samples, step, timeline, wait_for_rounds)
from perf_recording import bpf, perf_events, recorded  # noqa: F401


def under(stacks, name):
    return {stack: amount for stack, amount in stacks.items() if name in stack}


def lost_samples(summary):
    return sum(int(count) for count in re.findall(r"(\d+) samples? \w+ lost", summary))


@every_user
def test_split_has_its_shares_in_both_formats(workloads, user):
    summary = record(workloads / "split", prefix=user).stderr
    for stacks in (samples(), fold("p.json.gz")):
        stacks = under(stacks, "main")
        with statistical():
            assert share(stacks, "outer", "inlined_sixty") == pytest.approx(60, abs=2)
            assert share(stacks, "thirty") == pytest.approx(30, abs=2)
            assert share(stacks, "ten") == pytest.approx(10, abs=2)
    with statistical():
        assert share(samples(), "main") > 99
        assert sum(milliseconds("cpu").values()) + lost_samples(summary) == pytest.approx(1545, rel=0.1)
    assert ("as root" in summary) == (bool(user) or os.geteuid() != 0)


@every_user
def test_awkward_frames_reach_main(workloads, user):
    record(workloads / "awkward", prefix=user)
    for part in ("in_handler", "in_vdso", "in_callback", "in_alloca"):
        with statistical():
            assert share(samples(), "main", part) == pytest.approx(25, abs=5)


@every_user
def test_libraries_at_one_address_keep_their_samples(workloads, user):
    record(workloads / "reload", workloads / "alpha.so", workloads / "beta.so", prefix=user)
    with statistical():
        assert share(samples(), "main", "work_alpha") == pytest.approx(75, abs=3)
        assert share(samples(), "main", "work_beta") == pytest.approx(25, abs=3)


def check_nothing_invented(stacks):
    assert not weight(stacks, "via_left", "bottom_right") and not weight(stacks, "via_right", "bottom_left")
    for stack in {**under(stacks, "bottom_left"), **under(stacks, "bottom_right")}:
        assert stack[0] == "[truncated]" or ("main" in stack and stack.count("descend") == 401)


@needs_ordinary_user
@pytest.mark.parametrize("limit", [[], LITTLE_MEMORY], ids=["user", "little-memory"])
def test_deep_is_marked_truncated_without_privilege(workloads, limit):
    summary = record(workloads / "deep", prefix=limit + AS_USER).stderr
    check_nothing_invented(samples())
    with statistical():
        assert share(samples(), "[truncated]") > 95
    assert "outgrew the kernel's copy" in summary and "root" in summary


def test_deep_is_whole_with_bpf(workloads, bpf):
    summary = record("--stack-limit", "8M", workloads / "deep").stderr
    check_nothing_invented(samples())
    with statistical():
        assert share(samples(), "main") >= 99
    assert "BPF" in summary


@pytest.mark.parametrize("arguments, frames", [
    (("deep_thread", 1100, 100), ("deep_worker", "at_bottom")),
    (("deep_kernel",), ("main", "read_zeros")),
    (("untouched_frame",), ("main", "untouched_frame", "work")),
    (("signal_stack",), ("main", "raise_signal", "in_handler")),
    (("coroutine",), ("coroutine_entry", "at_bottom")),
], ids=lambda value: value[0])
def test_bpf_finds_the_top_of_each_kind_of_stack(recorded, bpf, arguments, frames):
    record("--rate", 500, "--stack-limit", "4M", recorded, *arguments)
    with statistical():
        assert share(under(samples(), frames[-1]), *frames) > 95


def test_a_stack_over_the_limit_names_the_remedy(recorded, bpf):
    summary = record("--stack-limit", "64K", recorded, "deep_thread", 200, 100).stderr
    with statistical():
        assert weight(samples(), "at_bottom") > 10
    assert share(under(samples(), "at_bottom"), "[truncated]") == 100
    assert "--stack-limit" in summary


def test_bpf_learns_where_a_stack_goes_on(bpf):
    record(compile_c("far_stacks.c", "far_stacks"), "switch")
    with statistical():
        assert share(under(samples(), "far_away"), "_start", "main", "call_on_stack") > 75


@needs_ordinary_user
def test_without_bpf_the_stack_that_is_out_of_reach_is_named(recorded):
    assert "another stack" in record(compile_c("far_stacks.c", "far_stacks"), "switch", prefix=AS_USER).stderr
    summary = record(recorded, "signal_stack", prefix=AS_USER).stderr
    assert "signal stack" in summary and "doctor" not in summary and "unwind tables" not in summary


def test_at_a_high_rate_the_frame_pointer_chain_comes_back_when_needed(bpf):
    program = compile_c("far_stacks.c", "far_stacks", "-fno-omit-frame-pointer")
    record("--rate", 4000, "--stack-limit", "64K", program, "deepen")
    with statistical():
        assert share(under(samples(), "far_away"), "main") > 75


@needs_ordinary_user
def test_the_copy_grows_to_what_the_program_needs(recorded):
    record("--rate", 200, "--set", "backend-perf.buffer_size=256K", recorded, "deep_thread", 45, 800, prefix=AS_USER)
    with statistical():
        assert share(under(samples(), "at_bottom"), "deep_worker") > 80
    summary = record("--set", "backend-perf.buffer_size=512K", recorded, "deep_thread", 30, 400, prefix=AS_USER).stderr
    with statistical():
        assert re.search(r"copies of \d+ or 64 KB", summary)
        assert weight(samples(), "deep_worker", "at_bottom") > 10


@needs_ordinary_user
def test_frame_pointers_carry_a_stack_past_the_copy():
    program = compile_c("recorded.c", "with_pointers", "-fno-omit-frame-pointer")
    record(program, "deep_thread", 90, 100, prefix=AS_USER)
    with statistical():
        assert share(under(samples(), "at_bottom"), "deep_worker") > 95


@needs_ordinary_user
def test_an_ordinary_users_kernel_time_is_accounted_for(recorded):
    record(recorded, "half_in_kernel", prefix=AS_USER)
    times = milliseconds("cpu")
    with statistical():
        assert weight(times, "work") == pytest.approx(200, rel=0.15)
        assert 170 < times[("[kernel]",)] < 300
    assert not samples()[("[kernel]",)]


@needs_root
def test_kernel_stacks_join_user_stacks(recorded):
    record(recorded, "half_in_kernel")
    with statistical():
        assert share(samples(), "main", "read_zeros", "vfs_read") == pytest.approx(50, abs=10)
    assert "Kernel" in [category["name"] for category in timeline()["meta"]["categories"]]
    record("--no-kernel", recorded, "half_in_kernel")
    with statistical():
        assert not weight(samples(), "vfs_read") and weight(milliseconds("cpu"), "[kernel]") > 150


@every_user
def test_200_threads_that_start_at_once_all_have_names(recorded, user):
    summary = record(recorded, "threads", 200, 4, prefix=user).stderr
    names = {thread["name"] for thread in timeline()["threads"]}
    with statistical_if_lost(summary):
        assert names >= {f"worker {number}" for number in range(200)}
    with statistical():
        assert sum(milliseconds("cpu").values()) + lost_samples(summary) > 500


@root_and_user
def test_1000_threads(recorded, user):
    summary = record(recorded, "threads", 1000, 1, prefix=user).stderr
    with statistical_if_lost(summary):
        assert len({thread["name"] for thread in timeline()["threads"]}) > 1000
    assert share(under(samples(), "work"), "named_worker") == 100


@every_user
def test_short_children_that_hop_between_cpus_have_their_own_mappings(recorded, user):
    summary = record("--rate", 2000, recorded, "children", 200, 3, prefix=user).stderr
    with statistical_if_lost(summary):
        assert len({thread["pid"] for thread in timeline()["threads"]}) >= 200
    with statistical():
        assert weight(samples(), "main", "hop", "work") > 500
        assert share(samples(), "[truncated]") < 2


@root_and_user
def test_processes_briefer_than_a_period_still_add_up(recorded, user):
    result = record(*THREAD_TIMERS, "--set", "backend-perf.switches=on", "--rate", 100, recorded, "children", 200, 2,
                    prefix=user)
    with statistical():
        assert sum(milliseconds("cpu").values()) > 0.4 * int(result.stdout)
        assert "too brief to sample" in result.stderr


@root_and_user
def test_a_program_of_20_ms_keeps_its_last_samples(recorded, user):
    record(recorded, "spin", 20, prefix=user)
    with statistical():
        assert weight(samples(), "main", "work") >= 15


def test_exec_from_a_second_thread(recorded):
    record(recorded, "exec_from_thread")
    with statistical():
        assert weight(samples(), "main", "work") > 80


@root_and_user
@pytest.mark.parametrize("ending, status", [("exit 3", 3), ("kill -ABRT $$", 134), ("kill -INT $$", 130)])
def test_a_failing_program_keeps_its_profile_and_status(recorded, user, ending, status):
    record("sh", "-c", f"ulimit -c 0; {recorded} spin 40; {ending}", prefix=user, status=status)
    with statistical():
        assert weight(samples(), "main", "work") > 30


@root_and_user
@pytest.mark.parametrize("change", ["rm program", "mv other program", "cp other program"])
def test_a_binary_that_is_replaced_keeps_its_names(recorded, workloads, user, change):
    run(*user, "cp", recorded, "program")
    run(*user, "cp", workloads / "split", "other")
    record("sh", "-c", f"./program spin 150; {change}", prefix=user)
    with statistical():
        assert weight(samples(), "main", "work") > 120
    assert not weight(samples(), "outer")


def test_a_binary_overwritten_before_it_is_seen_gets_no_wrong_name(recorded):
    shutil.copy(recorded, "program")
    run("objcopy", "--redefine-sym", "work=impostor", "--strip-debug", recorded, "other")
    script = "echo ready; read a; ./program spin 30; cp other program; echo ready; read a; true"
    with recording("sh", "-c", script) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        suspend(recorder)
        step(recorder)
        recorder.send_signal(signal.SIGCONT)
        finish(recorder)
    assert not weight(samples(), "impostor")
    with statistical():
        assert sum(samples().values()) > 20


def test_equal_build_ids_do_not_mix_binaries(workloads):
    for name in ("one", "two"):
        compile_c(ROOT / "tests/workloads/module.c", f"{name}.so", "-shared", "-fPIC", f"-DWORK=work_{name}",
                  "-Wl,--build-id=0x0123456789abcdef")
    record(workloads / "reload", "./one.so", "./two.so")
    with statistical():
        assert share(samples(), "work_one") == pytest.approx(75, abs=3)
        assert share(samples(), "work_two") == pytest.approx(25, abs=3)


@root_and_user
def test_samples_lost_while_profcore_is_stopped_are_counted(recorded, user):
    with recording("--set", "backend-perf.buffer_size=64K", "--rate", 2000, recorded, "in_steps", 200,
                   prefix=user) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        suspend(recorder)
        step(recorder)
        step(recorder)
        recorder.send_signal(signal.SIGCONT)
        wait_for_rounds(recorder)
        step(recorder)
        summary = finish(recorder)
    with statistical():
        assert lost_samples(summary) > 200
        assert sum(samples().values()) + lost_samples(summary) == pytest.approx(1200, rel=0.15)
        assert weight(samples(), "main", "third_part") > 10
        assert weight(milliseconds("cpu"), "[kernel]") < 100


def test_mappings_that_the_kernel_lost_are_read_again(recorded):
    script = f"echo ready; read a; {recorded} children 60 0 >/dev/null; exec {recorded} in_steps 100"
    with recording("--set", "backend-perf.buffer_size=16K", "--rate", 200, "sh", "-c", script) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        suspend(recorder)
        step(recorder)
        recorder.send_signal(signal.SIGCONT)
        wait_for_rounds(recorder)
        step(recorder)
        wait_for_rounds(recorder)
        summary = finish(recorder)
    with statistical():
        assert weight(samples(), "first_part", "work") > 5
    assert "records of threads and mappings" in summary and "ran on" not in summary


def test_a_library_does_not_name_what_ran_before_it_while_mappings_were_lost(workloads):
    program = compile_c("faults/swaps.c", "swaps", "-ldl")
    with recording(program, workloads / "alpha.so", workloads / "beta.so") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_for_rounds(recorder)
        suspend(recorder)
        step(recorder)
        recorder.send_signal(signal.SIGCONT)
        wait_for_rounds(recorder)
        summary = finish(recorder)
    assert "records of threads and mappings" in summary
    assert not weight(samples(), "work_beta")
    with statistical():
        assert sum(samples().values()) > 30


def test_bpf_loads_as_it_must_for_an_older_kernel(bpf):
    assert "copied by BPF" in record("true", prefix=["setarch", "--uname-2.6"]).stderr


def test_sharded_readers_give_the_same_answers(workloads, recorded):
    readers = ("--set", "backend-perf.readers=3", "--rate", 4000)
    record(*readers, "sh", "-c", f"{recorded} threads 8 30 & cd {workloads}; ./reload ./alpha.so ./beta.so; wait")
    timeline()
    with statistical():
        assert share(under(samples(), "load_and_run"), "main", "work_alpha") == pytest.approx(75, abs=5)
        assert weight(samples(), "named_worker", "work") > 700
        assert share(samples(), "[truncated]") < 1


@root_and_user
def test_page_faults_are_weighted_by_their_period(recorded, user):
    for period, tolerance in ((("--event-period", 50), 0.02), ((), 0.5)):
        summary = record("--event", "page-faults", *period, recorded, "faults", 20000, prefix=user).stderr
        faults = fold("p.pb.gz", "page-faults")
        lost = 50 * lost_samples(summary) if period else 0
        with statistical():
            assert weight(faults, "main", "touch_pages") + lost == pytest.approx(20000, rel=tolerance)
            assert weight(faults, "work") < 1000


def test_a_counter_works_or_is_refused_before_the_program_runs(recorded):
    result = profcore("--event", "cycles", "-o", "p.pb.gz", "sh", "-c", f"touch ran; {recorded} spin 50", status=None)
    if result.returncode:
        assert result.returncode == 125 and "cannot sample cycles" in result.stderr and not os.path.exists("ran")
    else:
        with statistical():
            assert weight(fold("p.pb.gz", "cycles"), "work") > 1e6


def test_switch_markers(workloads):
    record("--cswitch-markers", workloads / "blocked")
    profile = timeline()
    worker = next(thread for thread in profile["threads"] if thread["name"] == "worker")
    markers = worker["markers"]
    lengths = [end - start for name, start, end in zip(markers["name"], markers["startTime"], markers["endTime"])
               if profile["shared"]["stringArray"][name] == "Running"]
    with statistical():
        assert len(lengths) >= 30 and sum(lengths) == pytest.approx(400, rel=0.25)


@needs_ordinary_user
def test_doctor_gives_an_ordinary_user_the_remedies():
    findings = profcore("doctor", prefix=AS_USER, status=None).stdout
    assert "kernel.perf_event_paranoid=1" in findings and "kernel.perf_event_paranoid=0" in findings


def test_iterations_add_up(recorded):
    record("--iteration-count", 3, recorded, "spin", 40)
    with statistical():
        assert weight(samples(), "main", "work") == pytest.approx(120, rel=0.15)
    assert len({thread["pid"] for thread in timeline()["threads"]}) == 3
