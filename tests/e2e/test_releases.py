"""What each release promised: its plugins, its settings and its files keep working. See tests/released."""
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, fold, profcore, run
from journal_writer import example
from readers import Firefox, read_pprof

pytestmark = pytest.mark.parametrize("release", sorted(path for path in (ROOT / "tests/released").iterdir()
                                                       if path.is_dir()), ids=lambda path: path.name)


def build(release, source, name):
    run("c++" if source.suffix == ".cpp" else "cc", "-shared", "-fPIC", f"-I{release}/include", source,
        "-o", f"{name}.so")
    return Path(f"{name}.so")


@pytest.mark.parametrize("source", ["backend-wchan.c", "output-csv.c", "symbol-nm.cpp", "track-load.c",
                                    "import-tally.c", "unwind-chain.c", "locate-by-id.c"])
def test_plugins_built_on_its_headers_pass_the_check(release, source):
    name = source.split(".")[0]
    profcore("plugins", "--check", build(release, ROOT / "examples" / name / source, name))


def test_a_plugin_built_on_its_headers_copies_profiles_and_names_code(release):
    build(release, PROGRAMS / "plugins/of_release.c", "output-old")
    Path("p.ini").write_text("[profcore]\nplugin_dir = .\n[output-old]\npath = p.old\n")
    profcore("import", "-c", "p.ini", example().save())
    Path("p.old").rename("p.pb")
    stacks = fold("p.pb", "samples")
    assert stacks["main", "named_by_old"] == 1 and sum(stacks.values()) == 7
    assert "second = b" in profcore("config", "-c", "p.ini").stdout


def test_its_settings_and_flags_resolve(release):
    """Plugins read the core's settings by these names too."""
    known, section = {}, None
    for line in profcore("plugins", "--markdown").stdout.splitlines():
        if heading := re.match(r"## \[(.*)\]", line):
            section = heading[1]
            known[f"{section}.enabled"] = set()
        elif row := re.match(r"\| `(\w+)` \|([^|]*)\|", line):
            known[f"{section}.{row[1]}"] = set(re.findall(r"(?<![\w-])--?[\w-]+", row[2]))
    for name, *flags in map(str.split, (release / "settings").read_text().splitlines()):
        assert name in known and known[name] >= set(flags), name


@pytest.mark.parametrize("name", ["example.profcore", "example.json.gz", "example.pb.gz"])
def test_its_files_open_whole(release, name):
    profcore("import", release / name, "-o", "p.pb", "-o", "p.json")
    profile = read_pprof("p.pb")
    for value in ("samples", "cpu", "off_cpu"):
        assert fold("p.pb", value) == fold(release / "example.pb.gz", value)
    assert {"note: a note", "command: demo --fast"} <= set(profile.comments)
    assert sum("[truncated];" in comment for comment in profile.comments) == 1
    assert ("inner", "inner.h", 7) in {frame for sample in profile.samples for frame in sample.frames}
    if name != "example.pb.gz":
        now, then = Firefox("p.json"), Firefox(release / "example.json.gz")
        assert now.markers(now.threads[0]) == then.markers(then.threads[0]) and len(now.json["counters"]) == 1
