"""Records the workloads on a real Mac. Nothing can run these from another system."""
import subprocess
import sys

import pytest

from harness import ROOT, compile_c, fold, profcore, run, share, statistical, weight

pytestmark = pytest.mark.skipif(sys.platform != "darwin", reason="needs macOS")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(name, *flags, output=None):
    return compile_c(ROOT / f"tests/workloads/{name}.c", output or name, *flags)


def record(*arguments, value="cpu", **options):
    print(profcore("-o", "out.json", "-o", "out.pb", *arguments, **options).stderr)
    fold("out.json")
    return fold("out.pb", value)


def test_split():
    stacks = record(build("split"))
    shares = [share(stacks, "main", *names) for names in (("outer", "inlined_sixty"), ("thirty",), ("ten",))]
    with statistical():
        assert shares == pytest.approx([60, 30, 10], abs=4)
        assert share(stacks, "[truncated]") < 2


def test_deep_stacks_are_whole():
    stacks = record(build("deep"))
    for side in ("left", "right"):
        with statistical():
            assert share(stacks, "main", f"via_{side}", f"bottom_{side}") == pytest.approx(50, abs=5)


def test_libraries_that_come_and_go_keep_their_names():
    libraries = [build("module", "-shared", f"-DWORK=work_{name}", output=f"{name}.so") for name in ("alpha", "beta")]
    stacks = record(build("reload"), *libraries)
    with statistical():
        assert [share(stacks, "main", name) for name in ("work_alpha", "work_beta")] == pytest.approx([75, 25], abs=5)


def test_attaching_as_root():
    if run("sudo", "-n", "true", status=None).returncode:
        pytest.skip("needs sudo without a password")
    program = build("deep")
    with subprocess.Popen([program]) as running:
        stacks = record("-p", running.pid, prefix=["sudo"])
    assert running.returncode == 0
    assert weight(stacks, "main", "descend") > 0
