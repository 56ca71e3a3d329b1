"""locate-http, against Debian's debuginfod and a file server, both on loopback."""
import gzip
import socket
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import BUILD, tool
from symbol_files import ElfProgram, WindowsProgram, cabinet, put

pytestmark = pytest.mark.skipif(not (BUILD / "lib/profcore/locate-http.so").exists(), reason="built without libcurl")


@pytest.fixture(autouse=True)
def only_loopback(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("DEBUGINFOD_CACHE_PATH", raising=False)


@pytest.fixture(scope="module")
def elf(session_folder):
    built = ElfProgram(session_folder / "http-elf")
    built.binary = put(session_folder / "http-elf-alone/app", built.binary)
    built.url_path = f"/buildid/{built.build_id}/debuginfo"
    return built


@pytest.fixture(scope="module")
def windows(session_folder):
    built = WindowsProgram(session_folder / "http-windows", pdb_path=r"..\..\my app#1.pdb")
    built.key = f"my app#1.pdb/{built.debug_id}/my app#1.pdb"
    built.url_path = "/" + built.key.replace(" ", "%20").replace("#", "%23")
    return built


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        answer = self.server.answers.get(self.path)
        if callable(answer):
            answer(self)
        else:
            self.reply(404 if answer is None else 200, answer or b"not here")

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} if headers is None else headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as started:
        started.answers, started.requests = {}, []
        started.url = f"http://127.0.0.1:{started.server_port}"
        threading.Thread(target=started.serve_forever, args=(0.01,)).start()
        yield started
        started.shutdown()


def downloads():
    return [path for path in Path(".cache").rglob("*") if path.is_file() and path.parent.name != "ledger"]


def test_real_debuginfod(elf):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    put("served/app.debug", elf.debug)
    daemon = subprocess.Popen([tool("debuginfod"), "-F", "-p", str(port), "-d", ":memory:", "-c", "1", "served"],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(1200):
            try:
                urllib.request.urlopen(url + elf.url_path).close()
                break
            except OSError:
                assert daemon.poll() is None
                time.sleep(0.05)
        assert elf.name() != "hidden"
        assert elf.name(env={"DEBUGINFOD_URLS": url + "/"}) == "hidden"
    finally:
        daemon.kill()
        daemon.wait()
    assert downloads() == [Path(f".cache/debuginfod_client/{elf.build_id}/debuginfo")]
    assert elf.name() == "hidden"


def test_windows_server_and_its_cache(server, windows):
    server.answers[windows.url_path] = windows.debug.read_bytes()
    for _ in range(2):
        assert windows.name("--windows-symbol-server", server.url, "--windows-symbol-cache", "kept") == "entry"
    assert server.requests == [windows.url_path]
    assert Path("kept", windows.key).read_bytes() == windows.debug.read_bytes()


@pytest.mark.parametrize("path, cache", [
    ("srv*{url}", ".cache/profcore/symbols/windows"),
    ("missing;SRV*kept*{url}", "kept"),
    ("cache*kept;symsrv*symsrv.dll*{url}", "kept"),
    (r"srv*C:\symbols*{url}", ".cache/profcore/symbols/windows"),
])
def test_nt_symbol_path(server, windows, path, cache):
    server.answers[windows.url_path] = windows.debug.read_bytes()
    assert windows.name(env={"_NT_SYMBOL_PATH": path.format(url=server.url)}) == "entry"
    assert Path(cache, windows.key).is_file()


def test_compressed_pdb(server, windows):
    server.answers[windows.url_path[:-1] + "_"] = cabinet(windows.debug.read_bytes())
    assert windows.name("--windows-symbol-server", server.url) == "entry"
    assert [path.read_bytes() for path in downloads()] == [windows.debug.read_bytes()]


def test_breakpad_server_with_redirect_and_gzip(server, elf):
    path = f"/sub/app/{elf.debug_id}/app.sym"
    server.answers[path] = lambda client: client.reply(302, b"moved", {"Location": "/blob"})
    server.answers["/blob"] = lambda client: client.reply(200, gzip.compress(elf.sym("served")),
                                                          {"Content-Encoding": "gzip"})
    assert elf.name("--breakpad-symbol-server", server.url + "/sub/", "--breakpad-symbol-cache", "kept") == "served"
    assert Path(f"kept/app/{elf.debug_id}/app.sym").read_bytes() == elf.sym("served")


def test_misses_are_remembered(server, elf):
    for _ in range(2):
        assert elf.name("--debuginfod", server.url) != "hidden"
    assert server.requests == [elf.url_path] and not elf.messages
    server.answers[elf.url_path] = elf.debug.read_bytes()
    assert elf.name("--debuginfod", server.url, "--set", "locate-http.remember_misses=0") == "hidden"


@pytest.mark.parametrize("fault", ["cut", "cut without a length", "page", "other build", "error", "loop", "file"])
def test_a_bad_answer_never_reaches_the_cache(folder, server, elf, fault):
    whole = elf.debug.read_bytes()
    server.answers[elf.url_path] = {
        "other build": lambda client: client.reply(200, ElfProgram(folder / "other", "impostor").debug.read_bytes()),
        "cut": lambda client: client.reply(200, whole[:-100], {"Content-Length": len(whole)}),
        "cut without a length": lambda client: client.reply(200, whole[:-100], {}),
        "page": b"<html>Please sign in</html>",
        "error": lambda client: client.reply(503),
        "loop": lambda client: client.reply(302, b"", {"Location": elf.url_path}),
        "file": lambda client: client.reply(302, b"", {"Location": f"file://{elf.debug}"}),
    }[fault]
    assert elf.name("--debuginfod", server.url) not in ("hidden", "impostor")
    assert f"from {server.url}" in elf.messages
    assert not downloads()
    server.answers["/good" + elf.url_path] = whole
    assert elf.name(env={"DEBUGINFOD_URLS": f"{server.url} {server.url}/good"}) == "hidden"


@pytest.mark.parametrize("listens", [False, True])
def test_a_dead_or_silent_server_costs_only_its_symbols(elf, listens):
    put("symbols/app.sym", elf.sym("from_elsewhere"))
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        address = "127.0.0.1:%d" % dead.getsockname()[1]
        assert elf.name("--debuginfod", f"http://me:hunter2@{address}", "--symbol-timeout", "100ms", "-v",
                        "--symbol-dir", "symbols") == "from_elsewhere"
    assert f"from http://{address}:" in elf.messages and "hunter2" not in elf.messages


@pytest.mark.parametrize("trouble", ["busy", "hangs up", "breaks off", "slow"])
def test_a_passing_trouble_is_waited_out(server, elf, trouble):
    def answer(handler):
        if len(server.requests) > 1:
            handler.reply(200, elf.debug.read_bytes())
        elif trouble == "busy":
            handler.reply(503)
        elif trouble == "breaks off":
            handler.reply(200, b"the start", {"Content-Length": 1000})
        elif trouble == "slow":
            handler.rfile.read()  # until profcore gives up

    server.answers[elf.url_path] = answer
    environment = {"DEBUGINFOD_URLS": server.url, "DEBUGINFOD_TIMEOUT": "1" if trouble == "slow" else "0"}
    assert elf.name(env=environment) == "hidden" and "cannot get" not in elf.messages


@pytest.mark.parametrize("status, limit, tries", [(500, "", 3), (500, "0", 1), (403, "", 1)])
def test_retries_are_bounded(server, elf, status, limit, tries):
    server.answers[elf.url_path] = lambda handler: handler.reply(status)
    assert elf.name(env={"DEBUGINFOD_URLS": server.url, "DEBUGINFOD_RETRY_LIMIT": limit}) != "hidden"
    assert server.requests.count(elf.url_path) == tries and f"status {status}" in elf.messages


def test_a_damaged_cache_entry_is_replaced(server, windows):
    server.answers[windows.url_path] = windows.debug.read_bytes()
    put(Path("kept", windows.key), b"left by a crash")
    assert windows.name("--windows-symbol-server", server.url, "--windows-symbol-cache", "kept") == "entry"


def test_the_cache_is_bounded_and_spares_others_files(server, elf, windows):
    server.answers = {elf.url_path: elf.debug.read_bytes(), windows.url_path: windows.debug.read_bytes()}
    size = windows.debug.stat().st_size
    assert windows.name("--windows-symbol-server", server.url, "--symbol-cache-size", size - 1) != "entry"
    assert "--symbol-cache-size" in windows.messages
    debuggers = put(".cache/debuginfod_client/0123/debuginfo", b"x" * 100000)
    assert elf.name("--debuginfod", server.url) == "hidden"
    assert windows.name("--windows-symbol-server", server.url, "--symbol-cache-size", size) == "entry"
    assert set(downloads()) == {debuggers, Path(".cache/profcore/symbols/windows", windows.key)}
