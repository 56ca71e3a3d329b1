"""The Firefox Profiler's server with its guards, and annotate. Every server here is on a loopback port of its own."""
import contextlib
import gzip
import http.client
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import PROFCORE, PROGRAMS, compile_c, needs_root, profcore, run, statistical, tool
from journal_writer import JIT, Journal
from made_profiles import MS, assert_harmless, write_folded, write_pprof
from readers import Firefox, profiler_cli

SOURCE = (PROGRAMS / "listed.c").read_text()
SECRET = "swordfish"


class Server:
    def __init__(self, process):
        self.said = ""
        while "/from-url/" not in (line := process.stderr.readline()):
            assert line, self.said
            self.said += line
        self.url = line.strip()
        self.base = parse_qs(urlsplit(self.url).query)["symbolServer"][0]
        self.port, self.token = urlsplit(self.base).port, urlsplit(self.base).path

    def request(self, path, method="GET", body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            reply = connection.getresponse()
            reply.body = reply.read()
            return reply

    def ask(self, name, **request):
        return json.loads(self.request(f"{self.token}/{name}", "POST", json.dumps(request)).body)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=120)


@contextlib.contextmanager
def serving(path, *options, port="0", **env):
    """Afterwards `said` has all of standard error."""
    unset = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "PROFILER_URL", "SSH_CONNECTION")
    env = {**{name: value for name, value in os.environ.items() if name not in unset}, **env}
    command = [PROFCORE, "import", "--serve", "-P", port, *options, path]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            server = Server(process)
            yield server
            server.request("/")  # it has said all that it will once it answers
        finally:
            process.send_signal(signal.SIGINT)
        server.said += process.stderr.read()
        assert process.wait() == 0, server.said


class Recording:
    def __init__(self, folder, *flags):
        self.binary = compile_c("listed.c", folder / "listed", "-fno-ipa-cp", *flags)
        self.path = folder / "listed.json"
        profcore("-o", self.path, self.binary)
        self.profile = json.loads(self.path.read_text())
        library = next(lib for lib in self.profile["libs"] if lib["name"] == "listed")
        self.module = {"debugName": library["debugName"], "debugId": library["breakpadId"]}
        self.symbols = {name: (int(start, 16), int(size, 16)) for start, size, name
                        in re.findall(r"(\w+) (\w+) [tT] (\w+)", run("nm", "-S", self.binary).stdout)}

    def source(self, server, file, function="churn"):
        return server.ask("source/v1", **self.module, moduleOffset=hex(self.symbols[function][0]), file=str(file))


@pytest.fixture(scope="module")
def listed(session_folder):
    return Recording(Path(tempfile.mkdtemp(dir=session_folder)))


@pytest.fixture
def tiny():
    return write_folded("tiny.folded", {"main;work": 3})


def test_profiler_cli_annotates_through_the_server(listed):
    with serving(listed.path) as server, profiler_cli(f"{server.base}/profile.json", server.base) as cli:
        functions = json.loads(cli("thread", "functions", "--json"))["functions"]
        handle = next(function["functionHandle"] for function in functions if function["name"] == "drive")
        listing = cli("function", "annotate", handle, "--mode", "all")
    assert "state = churn(state); // the call" in listing
    assert re.search(r"(call|bl) \S+ <churn>", listing)


def test_symbols_source_and_assembly(listed):
    start, size = listed.symbols["drive"]
    with serving(listed.path) as server:
        memory_map = [["other", "0" * 33], list(listed.module.values())]
        job = {"memoryMap": memory_map, "stacks": [[[0, 5], [1, start + 1]]]}
        [result] = server.ask("symbolicate/v5", jobs=[job])["results"]
        code = server.ask("asm/v1", **listed.module, startAddress=hex(start), size="0x1", continueUntilFunctionEnd=True)
        assert listed.source(server, PROGRAMS / "listed.c")["source"] == SOURCE
    unknown, known = result["stacks"][0]
    assert unknown == {"frame": 0, "module": "other", "module_offset": "0x5"}
    assert (known["function"], known["function_offset"], known["function_size"]) == ("drive", "0x1", hex(size))
    assert list(result["found_modules"].values()) == [False, True]
    dump = run("objdump", "-d", "--no-show-raw-insn", "--disassemble=drive", listed.binary).stdout
    assert [f"{start + offset:x}" for offset, _ in code["instructions"]] == re.findall(r"(\w+):\t", dump)


@pytest.mark.parametrize("target, arch, body, expected", [
    ("aarch64-linux-gnu", "arm64", "bl callee; .inst 0xffffffff; ret", ["bl #0x* <callee>", ".byte*", "ret"]),
    ("i386-linux-gnu", "x86", "call callee; ret", ["call 0x* <callee>", "ret"]),
    ("x86_64-linux-gnu", "x86_64", "vpternlogd $7, 8(%rax,%rbx), %ymm17, %ymm18; vptestnmb %ymm17, %ymm17, %k1;"
     "kmovd %k1, %eax; vpcmpub $1, 0x12345(%rip), %ymm17, %k2; jmp callee", ["*", "*", "*", "*", "jmp 0x* <callee>"]),
])
def test_other_instruction_sets(listed, target, arch, body, expected):
    Path("code.s").write_text("".join(
        f".globl {name}\n.type {name}, %function\n{name}: {code}\n.size {name}, .-{name}\n"
        for name, code in (("_start", body), ("callee", "ret"))))
    run(tool("clang-19", "clang"), f"--target={target}", "-nostdlib", "-static", "-fuse-ld=lld", "code.s", "-o", "code",
        "-Wl,--image-base=0,--build-id=0x" + "11" * 20)
    start, size = re.search(r"(\w+) (\w+) T _start", run(tool("llvm-nm-19", "llvm-nm"), "-S", "code").stdout).groups()
    profile = json.loads(listed.path.read_text())
    next(lib for lib in profile["libs"] if lib["name"] == "listed").update(
        name="code", debugName="code", path=os.path.abspath("code"), debugPath=os.path.abspath("code"), arch=arch,
        codeId="11" * 20, breakpadId="11" * 16 + "0")
    Path("code.json").write_text(json.dumps(profile))
    with serving("code.json") as server:
        code = server.ask("asm/v1", debugName="code", debugId="11" * 16 + "0", startAddress=start, size=size)
    assert len(code["instructions"]) == len(expected)
    for (_, text), pattern in zip(code["instructions"], expected):
        assert fnmatch(text, pattern)


def test_only_the_token_opens_the_profile(tiny):
    with serving(tiny) as server, serving(tiny) as other:
        assert re.fullmatch("/[0-9a-f]{48}", server.token) and server.token != other.token
        reply = server.request(f"{server.token}/profile.json")
        assert reply.getheader("Access-Control-Allow-Origin") == "*"
        assert "work" in json.loads(gzip.decompress(reply.body))["shared"]["stringArray"]
        preflight = server.request(f"{server.token}/asm/v1", "OPTIONS", Access_Control_Request_Headers="x-a")
        assert (preflight.status, preflight.getheader("Access-Control-Allow-Headers")) == (204, "x-a")
        for path in ("/", "/profile.json", "//profile.json", f"{other.token}/profile.json",
                     f"{server.token[:-1]}/profile.json", f"{server.token}0/profile.json"):
            for method in ("GET", "POST", "OPTIONS"):
                reply = server.request(path, method)
                assert reply.status == 404 and not reply.getheader("Access-Control-Allow-Origin")
                assert server.token[1:] not in f"{reply.headers}{reply.body}"


def test_host_is_checked(tiny):
    with serving(tiny) as server:
        for host in ("localhost:1234", "LOCALHOST", "127.0.0.1", "[::1]:80"):
            assert server.request(f"{server.token}/profile.json", Host=host).status == 200
        for host in ("", "site.example", "localhost.example", "127.0.0.1.example", "127.0.0.1:1@a.example", "[::1]x"):
            assert server.request(f"{server.token}/profile.json", Host=host).status == 403


def test_requests_are_limited_in_size(tiny):
    with serving(tiny) as server:
        assert server.request(f"{server.token}/asm/v1", "POST", Content_Length=str(1 << 30)).status == 413
        with pytest.raises(ConnectionError):
            server.request(f"{server.token}/asm/v1", "POST", iter([b" " * (1 << 20)] * 9))  # in chunks
        for body in ("", "[" * 100000, '{"jobs": [{"memoryMap": [], "stacks": [[[0, 1]]]}]}'):
            assert "error" in json.loads(server.request(f"{server.token}/symbolicate/v5", "POST", body).body)


def test_a_trickling_client_neither_blocks_others_nor_stays(tiny):
    with serving(tiny, "--set", "viewer-firefox.request_timeout=3s") as server, server.connect() as slow:
        slow.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nX: ")
        assert server.request("/").status == 404
        with contextlib.suppress(ConnectionError):
            for _ in range(600):
                if select.select([slow], [], [], 0.1)[0]:
                    assert slow.recv(1) == b""
                    return
                slow.send(b"x")
            pytest.fail("the connection stayed open")


def test_a_busy_port(tiny):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port N+" in profcore("import", "--serve", "-n", "-P", port, tiny, status=125).stderr
        with serving(tiny, port=f"{port}+") as server:
            assert port < server.port < port + 100


@pytest.mark.parametrize("options, message", [
    (["-P", "70000"], "70000"), (["--address", "site.example"], "not an IP address"),
    (["--viewer-dir", "."], "index.html"),
])
def test_mistakes(tiny, options, message):
    assert message in profcore("import", "--serve", "-n", *options, tiny, status=125).stderr


def test_a_path_in_a_profile_opens_nothing(listed, folder):
    secret = folder / "secret.c"
    secret.write_text(SECRET)
    Path("edited.json").write_text(listed.path.read_text().replace(str(PROGRAMS / "listed.c"), str(secret)))
    with serving("edited.json") as server:
        for file in (secret, f"{PROGRAMS}/../../../../../../../..{secret}"):
            assert list(listed.source(server, file)) == ["error"]
        foreign = {"debugName": str(listed.binary), "debugId": "0" * 33}
        assert list(server.ask("asm/v1", **foreign, startAddress="0x0", size="0x10")) == ["error"]
    assert SECRET not in profcore("annotate", "edited.json", "churn", "--full").stdout
    with serving("edited.json", "--source-dir", folder) as server:
        assert listed.source(server, secret)["source"] == SECRET
        assert list(listed.source(server, folder / "edited.json")) == ["error"], "the profile does not name it"


def test_a_strangers_binary_opens_only_source(folder):
    named = folder / "named.c"
    stranger = Recording(folder, f'-DNAMED_FILE="{named}"')
    Path("id_key").write_text(SECRET)
    with serving(stranger.path) as server:
        named.write_text("int x;")
        assert stranger.source(server, named, "main")["source"] == "int x;"
        for make in (lambda: named.symlink_to("id_key"), lambda: os.mkfifo(named), lambda: named.write_bytes(b"\0")):
            named.unlink()
            make()
            assert list(stranger.source(server, named, "main")) == ["error"]
    stranger = Recording(folder, f'-DNAMED_FILE="{folder}/id_key"')
    with serving(stranger.path) as server:
        assert "not named like source" in stranger.source(server, folder / "id_key", "main")["error"]
    assert SECRET not in profcore("annotate", stranger.path, "main").stdout


def ask_as_the_page_does(server, profile, file):
    """It asks only on behalf of a frame with a library and an address."""
    frame = next(frame for frame in profile.samples(profile.threads[0])[0].frames if frame.file == str(file))
    assert frame.lib and frame.address >= 0
    return server.ask("source/v1", debugName=frame.lib, debugId="0" * 33, moduleOffset=hex(frame.address),
                      file=frame.file)


def test_scripts_are_shown_to_the_user_and_embedded_only_from_a_vouched_folder(folder):
    script, link, data, native, unnamed = (folder / name for name in ("a.py", "b.py", "key", "c.py", "d.py"))
    for path in (data, native, unnamed):
        path.write_text(SECRET)
    script.write_text("print(1)")
    link.symlink_to(data)
    journal = Journal()
    journal.sample(1, [journal.location(("f", str(file), 1), language=None if file == native else "cpython")
                       for file in (script, link, data, native, "<string>")])
    profcore("import", journal.save(), "-o", "out.json", "--embed-sources")
    profile = Firefox("out.json")
    assert not any(profile.shared["sources"]["content"])
    with serving("out.json") as server:
        assert ask_as_the_page_does(server, profile, script)["source"] == "print(1)"
        for file in (link, data, native):
            assert "--source-dir" in ask_as_the_page_does(server, profile, file)["error"]
        assert "has no file" in ask_as_the_page_does(server, profile, "<string>")["error"]
        assert list(server.ask("source/v1", moduleOffset="0x0", file=str(unnamed))) == ["error"]
    profcore("import", "in.profcore", "-o", "out.json", "--embed-sources", "--source-dir", folder)
    assert "print(1)" in Firefox("out.json").shared["sources"]["content"]


def test_generated_and_kernel_code_get_no_remedy_that_cannot_help():
    journal = Journal()
    modules = journal.module("[jit 10]", kind=2), journal.module("[kernel.kallsyms]", kind=1)
    journal.sample(1, [journal.location(("f", "f.c", 1), module=modules[0], address=16, category=JIT),
                       journal.location(("g", "g.c", 1), module=modules[1], address=16)])
    profcore("import", journal.save(), "-o", "out.json")
    profile = Firefox("out.json")
    with serving("out.json") as server:
        for frame, word in zip(profile.samples(profile.threads[0])[0].frames, ("jitdump", "objdump")):
            code = server.ask("asm/v1", debugName=frame.lib, debugId="0" * 33, startAddress="0x10", size="0x4")
            assert word in code["error"]
            assert "--symbol-dir" not in code["error"] + ask_as_the_page_does(server, profile, frame.file)["error"]


def test_a_self_hosted_viewer(tiny):
    Path("dist").mkdir()
    files = {"dist/index.html": "index", "dist/a.wasm": "code", "dist/.env": SECRET, "dist-secret": SECRET}
    for name, text in files.items():
        Path(name).write_text(text)
    Path("dist/link").symlink_to("../dist-secret")
    with serving(tiny, "--viewer-dir", "dist") as server:
        assert server.url.startswith(f"http://127.0.0.1:{server.port}/from-url/http%3A%2F%2F127.0.0.1")
        reply = server.request("/a.wasm")
        assert (reply.body, reply.getheader("Content-Type")) == (b"code", "application/wasm")
        assert not reply.getheader("Access-Control-Allow-Origin")
        for path in ("/", urlsplit(server.url).path, "/../dist-secret", "/%2e%2e%2fdist-secret", "/link", "/.env",
                     "/" + os.path.abspath("dist-secret")):
            assert server.request(path).body == b"index"


@pytest.fixture
def browser(folder):
    """A program that writes its arguments to the pipe `opened`."""
    os.mkfifo("opened")
    Path("xdg-open").write_text('#!/bin/sh\nprintf "%s\\n" "$@" >opened\n')
    Path("xdg-open").chmod(0o755)
    with open(os.open("opened", os.O_RDWR), "rb", buffering=0) as pipe:
        def arguments(timeout=60):
            return pipe.read(4096).decode().splitlines() if select.select([pipe], [], [], timeout)[0] else None

        yield arguments


def test_the_browser_gets_the_url(tiny, browser, folder):
    viewer = "http://localhost:1/$(touch hacked);"
    with serving(tiny, "-q", BROWSER="./missing:./xdg-open --new %s", PROFILER_URL=f"{viewer}/") as server:
        assert server.url.startswith(f"{viewer}/from-url/") and browser() == ["--new", server.url]
    assert not server.said and not Path("hacked").exists()
    with serving(tiny, DISPLAY=":99", PATH=str(folder)) as server:
        assert server.url.startswith("https://profiler.firefox.com/from-url/") and browser() == [server.url]
    with serving(tiny, "-n", BROWSER="./xdg-open"):
        assert browser(0.3) is None


@needs_root
def test_no_browser_runs_as_root_under_sudo(tiny, browser):
    with serving(tiny, BROWSER="./xdg-open", SUDO_UID="65534", SUDO_GID="65534") as server:
        assert browser(0.3) is None
    assert "No browser is started" in server.said


def test_ssh_forwarding_is_explained(tiny):
    with serving(tiny, SSH_CONNECTION="192.0.2.1 5000 192.0.2.7 2222", USER="me", SUDO_USER="") as server:
        pass
    assert f"ssh -N -L {server.port}:127.0.0.1:{server.port} -p 2222 me@192.0.2.7" in server.said


def percent_at(listing, pattern):
    return float(re.search(rf"([\d.]+)%.*{pattern}", listing)[1])


def test_annotate(folder):
    listed = Recording(folder)  # its own, so that another try has other samples
    hottest = profcore("annotate", listed.path).stdout
    assert hottest.startswith("churn  (listed)") and "// the hot line" in hottest and "changed" not in hottest
    for part in hottest.split("Assembly:"):
        assert sum(map(float, re.findall(r"([\d.]+)%  ", part))) == pytest.approx(100, abs=1)
    profcore("import", listed.path, "-o", "listed.pb.gz")
    for path in (listed.path, "listed.pb.gz"):
        caller = profcore("annotate", path, "dri").stdout
        with statistical():
            assert percent_at(caller, "// the call") > 80 and percent_at(caller, "<churn>") > 80
    assert "no sampled function matches nothing" in profcore("annotate", listed.path, "nothing", status=125).stderr


def test_annotate_follows_moved_source(listed):
    Path("moved").mkdir()
    Path("moved/listed.c").write_text(SOURCE.replace("the hot line", "the moved line"))
    listing = profcore("annotate", "--source-map", f"{PROGRAMS}={Path('moved').resolve()}", listed.path).stdout
    assert "the moved line" in listing and "has changed since the recording" in listing


def test_annotate_never_shows_another_builds_code(folder):
    recording = Recording(folder)
    shutil.move(recording.binary, folder / "kept")
    compile_c("listed.c", recording.binary, "-O0")
    listing = profcore("annotate", recording.path).stdout
    assert "--symbol-dir" in listing and not re.search(r"\bret\b", listing)


def test_annotate_counts_a_recursive_line_once():
    Path("walk.py").write_text("def walk():\r\n\twalk()  # \x1b[2J\r\n\twork\r\n")
    calls, works = ("walk", "walk.py", 2), ("walk", "walk.py", 3)
    write_pprof("in.pb", [([calls, calls, calls, works], [30, 30 * MS]), ([works], [10, 10 * MS])])
    listing = profcore("annotate", "--source-dir", ".", "in.pb").stdout
    assert_harmless(listing)
    rows = [line.split() for line in listing.splitlines()]
    assert r"30 75.0% 2 walk() # \x1b[2J".split() in rows and "40 40 100.0% 3 work".split() in rows
