"""The command line and the INI."""
import codecs
import os
from pathlib import Path

import pytest

from harness import ROOT, fold, profcore

CLEAN = "[record]\nrate = 250\noff_cpu = yes\n\n[output-pprof]\npath = a b;c.pb.gz\n"


def effective(*arguments):
    """The settings that are not comments, as {section.key: [values]}."""
    settings, section = {}, None
    for line in profcore("config", *arguments).stdout.splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith(";"):
            key, value = line.split(" =", 1)
            settings.setdefault(f"{section}.{key}", []).append(value.strip())
    return settings


def from_ini(content, *arguments):
    Path("p.ini").write_bytes(content if isinstance(content, bytes) else content.encode())
    return effective("-c", "p.ini", *arguments)


@pytest.mark.parametrize("content", [
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    codecs.BOM_UTF8 + CLEAN.encode(),
    CLEAN.replace("\n", "\r\n").encode("utf-16"),
    codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    CLEAN.encode("utf-16-le"),
    CLEAN.rstrip(),
    "# x\n  [ RECORD ] ; x\n\tRate: 250 # x\n  OFF-CPU=On\n[Output_Pprof]\n    path = 'a b;c.pb.gz' ; x\n",
    f"; {'x' * 5000}\n[record]\nrate\u00a0=\u00a0\"250\"\noff_cpu = TRUE\n[output-pprof]\npath = “a b;c.pb.gz”\n",
], ids=range(9))
def test_an_ini_as_people_save_it(content):
    clean = from_ini(CLEAN)
    settings = from_ini(content)
    assert settings.pop("record.off_cpu")[0].lower() in ("yes", "on", "true") and clean.pop("record.off_cpu")
    assert settings == clean and clean["record.rate"] == ["250"] and clean["output-pprof.path"] == ['"a b;c.pb.gz"']


def test_long_values_are_whole():
    assert from_ini(f"[profcore]\nprofile_name = {'n' * 9000}\n")["profcore.profile_name"] == ["n" * 9000]


@pytest.mark.parametrize("content, words", [
    ("[record]\n\nrat = 5\n", ["p.ini:3", "did you mean rate"]),
    ("\n[recrod]\n", ["p.ini:2", "did you mean [record]"]),
    ("[backend-prf]\n", ["p.ini:1", "[backend-perf]"]),
    ("[record]\nrate = fast\n", ["p.ini:2", '"fast"', "whole number"]),
    ("[record]\nrate = 1.000\n", ["p.ini:2", "whole number"]),
    ("[record]\nrate = 0\n", ["p.ini:2", "at least 1"]),
    ("[record]\nduration = 3 weeks\n", ["p.ini:2", "1.5s"]),
    ("[record]\noff_cpu = maybe\n", ["p.ini:2", "yes or no"]),
    ("[profcore]\nrate = 5\n", ["p.ini:2", "belongs under [record]"]),
    ("rate = 5\n", ["p.ini:1", "before any section"]),
    ("[record]\nrate\n", ["p.ini:2", "KEY = VALUE"]),
    ("[record\n", ["p.ini:1", "[SECTION]"]),
    ('[profcore]\nprofile_name = "open\n', ["p.ini:2", "quote"]),
    ("[profcore]\nplugin_dir = nowhere\n", ["p.ini:2", "nowhere"]),
    ("[output-pprof]\npath = a.pb\n[output-pprof]\npath = b.pb\n", ["p.ini:4", "[output-pprof:NAME]"]),
    ("[output-pprof]\npath = no/folder/a.pb.gz\n", ["no/folder/a.pb.gz", "No such file"]),
    ("[output-pprof]\npath = a.pb\n[output-pprof:2]\npath = ./a.pb\n", ["two outputs"]),
])
def test_a_bad_ini_stops_before_the_program_starts(content, words):
    Path("p.ini").write_text(content)
    message = profcore("-c", "p.ini", "touch", "ran", status=125).stderr
    assert all(word in message for word in words) and message.count("\n") == 1, message
    assert os.listdir() == ["p.ini"]


@pytest.mark.parametrize("arguments, word", [
    (["--rat", "5", "true"], "did you mean --rate"),
    (["record", "-F", "99", "-g", "true"], "--rate 99"),
    (["-F99", "true"], "--rate 99"),
    (["-ag", "true"], "leave it out"),
    (["--call-graph=dwarf", "true"], "leave it out"),
    (["-t", "1"], "--thread"),
    (["-p", "0"], 'bad value "0" for pid: expected at least 1'),
    (["-p", "-5"], "at least 1"),
    (["-p", "99999999999"], "at most 2147483647"),
    (["-p", "no-such-program"], "no process is named no-such-program"),
    (["--rate"], "needs a value"),
    (["-o", "a.xyz", "true"], ".pb.gz"),
    (["-c", "missing.ini", "true"], "missing.ini"),
    (["--set", "rate=5", "true"], "SECTION.KEY"),
    (["--backend", "nope", "true"], "perf"),
    (["-p", "1", "true"], "only one"),
    (["--keep", "3", "true"], "--every"),
    (["--serve", "-P", "99999", "true"], "99999"),
    (["--serve", "--set", "viewer-firefox.enabled=no", "true"], "no viewer"),
    (["-o", "", "true"], "empty value"),
    (["--duration=", "true"], "empty value"),
    (["--from", "2", "--to", "1", "true"], "later than"),
    (["-o", "-", "true"], "path=-"),
    (["-o", "no/p.txt", "true"], "create its folder"),
    ([], "nothing to record"),
    (["import", "."], "is a folder"),
    (["import", "a", "b", "-o", "both.profcore"], "only one recording"),
    (["import"], "needs a file"),
    (["plugins", "output-prof"], "output-pprof"),
])
def test_bad_arguments(arguments, word):
    assert word in profcore(*arguments, status=125).stderr
    assert not os.listdir()


def test_the_command_line_wins():
    settings = from_ini("[record]\nrate = 5\noff_cpu = yes\npid = 7\n", "-qr99", "--no-off-cpu", "--pid=1,2",
                        "--set", "record.duration=1.5s")
    assert [settings[f"record.{key}"] for key in ("rate", "off_cpu", "pid", "duration")] == \
        [["99"], ["no"], ["1", "2"], ["1.5s"]]


def test_config_prints_an_ini_that_means_the_same():
    arguments = ("-r", "77", "--focus", "a #b", "--set", "output-pprof:x.path=q.pb")
    assert from_ini(profcore("config", *arguments).stdout) == effective(*arguments)


def test_everything_from_the_command_on_is_the_programs():
    result = profcore("-q", "A=1", "B=x y", "sh", "-c", 'echo "$A $B $*"; cat', "sh", "-o", "--help", input="in\n")
    assert (result.stdout, result.stderr) == ("1 x y -o --help\nin\n", "")
    Path("import").write_text("echo a script without a first line\n")
    Path("import").chmod(0o755)
    assert "a script" in profcore("--", "PATH=.", "import").stdout


def test_which_outputs_are_written():
    Path("team").mkdir()
    Path("team/p.ini").write_text("[backend-mach]\n[output-pprof]\npath = a.pb.gz\n[output-pprof:b]\npath = b.pb\n"
                                  "[output-text]\nenabled = no\n")
    profcore("-c", "team/p.ini", "-o", "only.json", "true")
    assert sorted(set(os.listdir()) - {".cache"}) == ["only.json", "team"] and os.listdir("team") == ["p.ini"]
    profcore("-c", "team/p.ini", "true")
    assert sorted(os.listdir("team")) == ["a.pb.gz", "b.pb", "p.ini"] and not Path("profile.json.gz").exists()
    profcore("true")
    fold("profile.json.gz")


def test_no_ini_or_plugin_comes_from_the_working_directory():
    Path("profile.ini").write_text("nonsense")
    Path("output-planted.so").write_text("nonsense")
    assert "planted" not in profcore("plugins", env={"PROFCORE_PLUGIN_PATH": ":"}).stdout
    profcore("true")


def test_the_shipped_ini_works():
    Path("profile.ini").write_text((ROOT / "profile.ini").read_text())
    profcore("-c", "profile.ini", "true")
    fold("profile.json.gz")
    fold("cpu.pb.gz")


def test_only_the_plugins_in_use_are_loaded():
    loaded = profcore("-o", "a.pb.gz", "sh", "-c", "cat /proc/$PPID/maps").stdout
    assert "output-pprof" in loaded
    assert not any(name in loaded for name in ("output-gecko", "import-", "libcurl", "capstone", "microhttpd"))


def test_the_options_page_is_current():
    sections = profcore("plugins", "--markdown").stdout.split("\n## ")
    page = (ROOT / "docs/options.md").read_text()
    assert [section for section in sections if section not in page] == [], \
        "run: build/bin/profcore plugins --markdown >docs/options.md"


def test_pids_as_pidof_and_pgrep_print_them():
    assert effective("-p", "1 2", "-p", "3\n4, 5")["record.pid"] == list("12345")


def test_a_profile_in_place_of_a_program():
    Path("old.json").write_text("{}")
    assert "profcore load old.json" in profcore("old.json", status=127).stderr


def test_flags_that_do_nothing_say_so():
    message = profcore("import", "-", "-d", "1", "--symbol-dir", "nowhere", input="a;b 1\n").stderr
    assert "--duration has no effect" in message and "nowhere does not exist" in message
    assert "--kill has no effect" in profcore("-p", os.getpid(), "-d", "1ms", "--kill", status=None).stderr


def test_config_keeps_the_order_of_the_backends():
    Path("p.ini").write_text("[backend-ptrace]\n[backend-perf]\n")
    printed = profcore("config", "-c", "p.ini").stdout
    assert printed.index("\n[backend-ptrace]") < printed.index("\n[backend-perf]")


def test_help_for_a_subcommand():
    assert profcore("help", "diff").stdout == profcore("diff", "--help").stdout != profcore("help").stdout
