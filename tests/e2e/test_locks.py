"""--locks: who waited, for which lock, and who held it."""
import re
import subprocess

import pytest

import readers
from harness import AS_USER, compile_c, needs_root, profcore, start, statistical, wait_until
from summaries import locks
from test_dump import states
from test_top import pytestmark as needs_ncurses


@pytest.fixture(scope="module")
def kinds(session_folder):
    return compile_c("locks/kinds.c", session_folder / "lock-kinds", "-D_GNU_SOURCE")


def check_both_ends(summary, name, waiter, holder, least=90):
    with statistical():
        found = locks(summary)
        assert list(found)[:1] == [name], summary
        assert found[name]["waited in", waiter] >= least and found[name]["held by", holder] >= least, summary


def pprof_share(path, value, function):
    top = readers.go_pprof("-top", "-cum", "-nodefraction=0", f"-sample_index={value}", path)
    assert (row := re.search(rf"([\d.]+)% +{function}\n", top)), top
    return float(row[1])


@needs_root
@pytest.mark.parametrize("requester_count", [1, 4])
def test_the_holder_is_charged_however_long_the_queue(workloads, requester_count):
    result = profcore("--locks", "--report", "-o", "locks.pb.gz", workloads / "contended", 1, requester_count)
    for text in result.stderr, result.stdout:
        check_both_ends(text, "cache_lock", "lookup_user", "flush_cache")
    raw = readers.go_pprof("-raw", "locks.pb.gz")
    assert "PeriodType: contentions count\nPeriod: 1\n" in raw and "lock:[cache_lock]" in raw
    assert "contentions/count delay/nanoseconds[dflt] delay_caused/nanoseconds" in raw
    with statistical():
        assert pprof_share("locks.pb.gz", "delay", "lookup_user") >= 90
        assert pprof_share("locks.pb.gz", "delay_caused", "flush_cache") >= 90
        assert (row := re.search(r"(\d+) waits", result.stderr)), result.stderr
        assert 10 * requester_count < int(row[1]) < 120 * requester_count


@needs_root
@needs_ncurses
def test_the_live_view_names_both_ends(workloads):
    tables = profcore("--top", "--locks", workloads / "contended", 2).stdout
    with statistical():
        assert re.search(r"(?m)^delay: .*\n.*waiting in\n.* lock +lookup_user", tables), tables
        assert re.search(r"held by\n.*  flush_cache", tables), tables


@needs_root
def test_each_holder_gets_its_own_part(kinds):
    """In a round, hold() keeps two threads waiting for 30 ms, and each want() does so for 10 ms."""
    summary = profcore("--locks", kinds, "queue").stderr
    with statistical():
        ends = locks(summary)["table+0x80"]
        assert 45 < ends["held by", "hold"] < 75 and 25 < ends["held by", "want"] < 55, summary


@needs_root
def test_waiting_for_a_condition_is_no_contention(kinds):
    report = profcore("--locks", "--report", "--value", "off_cpu", kinds, "condition").stdout
    assert "has_work" not in report and "condition  want" in report


@needs_root
def test_a_lock_that_is_never_released_has_an_owner_but_no_holders_stack(kinds):
    with start(kinds, "forever", "long", stdout=subprocess.PIPE) as process:
        wait_until(lambda: states(process.pid) == ["S"] * 4)
        summary = profcore("--locks", "-p", process.pid, "-d", 0.5).stderr
    with statistical():
        ends = locks(summary)["table+0x80"]
        assert ends["held by", "[no release seen]"] > 90, summary
        assert [share > 90 for (_, end), share in ends.items() if end.startswith("thread holder (")] == [True]


@pytest.mark.parametrize("backend", ["perf", "ptrace"])
def test_an_ordinary_user_gets_the_waiters_and_the_owning_thread(kinds, backend):
    summary = profcore("--locks", "--backend", backend, kinds, "plain", prefix=AS_USER).stderr
    assert "held by" not in summary
    with statistical():
        (first, waited), (second, owned) = list(locks(summary)["table+0x80"].items())[:2]
        assert first == ("waited in", "want") and waited > 90, summary
        assert second[0] == "owner" and second[1].startswith("thread holder (") and owned > 70, summary
        assert "the code that held each lock is missing" in summary


@needs_root
def test_root_gets_no_note_and_a_free_lock_no_row():
    summary = profcore("--locks", "sleep", 0.1).stderr
    assert "no thread was seen to wait for a lock" in summary and "is missing" not in summary
