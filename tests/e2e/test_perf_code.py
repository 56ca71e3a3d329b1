"""backend-perf on code that has moved or has no path, and on processes that rename themselves."""
# flake8: noqa: F811
import platform
from pathlib import Path

import pytest

from harness import compile_c, share, statistical, weight
from perf_recording import finish, record, recording, root_and_user, running, samples, step, timeline, wait_for_rounds
from perf_recording import perf_events, recorded  # noqa: F401


@pytest.fixture(scope="session")
def placed_code(session_folder):
    return compile_c("placed_code.c", session_folder / "placed_code", "-fno-toplevel-reorder", "-ldl")


def launch(*command, user):
    with recording(*command, prefix=user) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_for_rounds(recorder)
        step(recorder)
        wait_for_rounds(recorder)
        finish(recorder)


def attach(*command, user):
    with running(*user, *command) as program:
        assert program.stdout.readline() == "ready\n"
        with recording("-p", program.pid, prefix=user) as recorder:
            wait_for_rounds(recorder)
            step(program)
            program.stdin.close()
            finish(recorder)
        Path(f"/tmp/perf-{program.pid}.map").unlink(missing_ok=True)


@root_and_user
@pytest.mark.parametrize("begin, how", [(launch, "fixed"), (launch, "writable"), (attach, "moved")])
def test_text_in_anonymous_memory_keeps_its_names(placed_code, user, begin, how):
    begin(placed_code, how, user=user)
    with statistical():
        assert weight(samples(), "main", "serve") > 110


@pytest.mark.parametrize("begin", [launch, attach])
def test_text_that_was_changed_on_its_way_gets_no_names(placed_code, begin):
    begin(placed_code, "changed", user=[])
    assert not weight(samples(), "serve")
    with statistical():
        assert sum(samples().values()) > 50


@root_and_user
@pytest.mark.parametrize("begin, how", [(launch, "unlinked"), (attach, "memfd"), (attach, "memfd_closed")])
def test_a_library_without_a_path(placed_code, user, begin, how):
    Path("library.c").write_text('#include "burn.h"\nvoid run(double ms) { burn(ms); KEEP_FRAME(); }\n')
    begin(placed_code, how, compile_c(Path("library.c").resolve(), "library.so", "-shared", "-fPIC"), user=user)
    with statistical():
        assert weight(samples(), "main", "run") > 110


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the generated code is for x86-64")
@root_and_user
@pytest.mark.parametrize("view", ["shared", "private"])
def test_a_perf_map_names_code_in_an_unlinked_file(placed_code, user, view):
    attach(placed_code, "generated", view, user=user)
    with statistical():
        assert share(samples(), "main", "jitted_kernel") > 80


@root_and_user
def test_processes_are_named_by_their_titles(recorded, user):
    record(recorded, "titles", "room for the titles to be written over, and more than that", prefix=user)
    names = {thread["processName"] for thread in timeline()["threads"]}
    with statistical():
        assert names == {"server: master process", "server: worker 0 idle", "server: worker 1 idle"}
