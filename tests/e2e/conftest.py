import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import AS_USER, BUILD, PROFCORE, ROOT, run
from retries import pytest_runtest_makereport, pytest_runtest_protocol  # noqa: F401

pytest.register_assert_rewrite("jits", "scripts")  # so that their failures show the values


def open_folder(parent=None):
    """A new folder that an ordinary user can work in; pytest's own are private."""
    folder = Path(tempfile.mkdtemp(prefix="profcore-test-", dir=parent))
    folder.chmod(0o777)
    return folder


@pytest.fixture(scope="session")
def session_folder():
    folder = open_folder()
    # The checkout may lie where an ordinary user cannot reach it.
    if AS_USER and run(*AS_USER, "test", "-x", PROFCORE, status=None).returncode:
        for part in ("bin", "lib/profcore"):
            shutil.copytree(BUILD / part, folder / "installed" / part)
        os.environ["PROFCORE_PROGRAM"] = str(folder / "installed/bin/profcore")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def folder(session_folder, monkeypatch):
    """Each test runs in a folder of its own, with no cache and no symbol server."""
    path = open_folder(session_folder)
    monkeypatch.chdir(path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(path / ".cache"))
    for name in ("DEBUGINFOD_URLS", "_NT_SYMBOL_PATH", "PROFCORE_PLUGIN_PATH", "SUDO_UID", "SUDO_GID"):
        monkeypatch.delenv(name, raising=False)
    return path


@pytest.fixture(scope="session")
def workloads(session_folder):
    """The folder of the programs whose right profile is known."""
    run(ROOT / "tests/workloads/build", session_folder / "workloads")
    return session_folder / "workloads"
