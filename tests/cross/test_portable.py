"""The portable tarball in $PROFCORE_TARBALL, in a root that has nothing but glibc."""
import os
import re
import shutil
import subprocess

import pytest

from harness import ROOT, compile_c, needs_root, run

GLIBC = re.compile(r"lib(c|m|dl|pthread|rt|util|resolv)\.so\.\d|ld-linux.*")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    for path in run("dpkg", "--listfiles", "libc6").stdout.splitlines():
        if os.path.isfile(path):
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path[1:])
    for folder in ("proc", "sys", "dev", "tmp", "opt"):
        (root / folder).mkdir()
    root.chmod(0o755)
    (root / "tmp").chmod(0o1777)
    run("tar", "-xf", os.environ["PROFCORE_TARBALL"], "-C", root / "opt", "--strip-components=1")
    run(ROOT / "tests/workloads/build", root / "workloads")
    return root


def profcore_inside(root, *arguments, user=(), status=0):
    script = 'for f in proc sys dev; do mount --rbind /$f "$0/$f"; done; exec "$@"'
    return run("unshare", "--mount", "sh", "-ec", script, root, "chroot", *user, root, "/opt/bin/profcore", *arguments,
               status=status)


def test_no_file_needs_more_than_glibc_2_28(root):
    binaries = [path for path in (root / "opt").rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]
    assert {"profcore", "libprofcore-heap.so", "output-top.so"} <= {path.name for path in binaries}
    for path in binaries:
        listing = subprocess.check_output(["readelf", "--dynamic", "--dyn-syms", "--wide", path], text=True)
        assert all(map(GLIBC.fullmatch, re.findall(r"NEEDED.*\[(.*)\]", listing))), path
        assert all(int(minor) <= 28 for minor in re.findall(r"@GLIBC_2\.(\d+)", listing)), path
        # A symbol without a version was not found in 2.28, and would be taken from whatever glibc is there.
        assert path.parent.name == "preload" or not re.findall(r"GLOBAL +DEFAULT +UND (\w+)$", listing, re.M), path


def test_it_carries_its_licences(root):
    names = {path.name.split("_")[0] for path in (root / "opt/share/doc/profcore/licences").iterdir()}
    assert {"zlib", "libzstd", "libbpf", "elfutils", "ncurses", "capstone", "libltdl", "full-texts"} <= names


@needs_root
@pytest.mark.parametrize("user, options", [((), []), (["--userspec=65534:65534"], []),
                                           ((), ["--backend=timer"]), ((), ["--backend=ptrace"])])
def test_it_profiles(root, user, options):
    (root / "tmp/split.folded").unlink(missing_ok=True)
    profcore_inside(root, *options, "-o", "/tmp/split.folded", "/workloads/split", user=user)
    assert ";main;outer;inlined_sixty" in (root / "tmp/split.folded").read_text()


@needs_root
def test_it_profiles_the_heap(root):
    compile_c(ROOT / "tests/workloads/heap.c", root / "workloads/heap")
    assert "leak_sessions" in profcore_inside(root, "--heap", "-o", "/tmp/heap.pb.gz", "/workloads/heap").stderr


@needs_root
def test_doctor_says_what_was_left_out(root):
    said = profcore_inside(root, "doctor").stdout
    assert "output-pyroscope was left out, as it needs the library curl" in said
    assert re.search(r"ok .*BPF", said)
    assert "cannot" not in profcore_inside(root, "plugins").stdout
    assert "this build lacks" in profcore_inside(root, "--push", "URL", "/workloads/split", status=125).stderr
