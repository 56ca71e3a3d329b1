"""Being scraped, and pushing to a loopback server that enforces Pyroscope's documented rules."""
import contextlib
import gzip
import http.client
import re
import select
import signal
import socket
import subprocess
import threading
import time
import urllib.parse
from collections import namedtuple
from pathlib import Path

import pytest

from harness import PROFCORE, ROOT, profcore, run, tool
from journal_writer import MS, Journal, service_example
from readers import Pprof, go_pprof
from receivers import SECRET, needs_curl, no_proxy, receiver  # noqa: F401

# Busy for a tenth of the time, until it is ended.
SERVICE = """#include "burn.h"
#include <unistd.h>
NOINLINE void serve(void) { burn(2); }
int main(void) { for (alarm(300);; usleep(18000)) serve(); }
"""


@pytest.fixture(scope="module")
def service(session_folder):
    (session_folder / "service.c").write_text(SERVICE)
    run("cc", "-O2", "-g", f"-I{ROOT}/tests/workloads", session_folder / "service.c", "-o", session_folder / "service")
    return session_folder / "service"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def log():
    return Path("log").read_text()


@contextlib.contextmanager
def recording(*arguments):
    with open("log", "w") as file:
        process = subprocess.Popen([PROFCORE, *arguments], stdin=subprocess.DEVNULL, stderr=file)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(120)


def served_port():
    return int(wait_for(lambda: re.search(r"serving http://127\.0\.0\.1:(\d+)/", log()))[1])


def send(port, target, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request(method, target, headers=headers)
    return connection


def ask(*arguments, **headers):
    with contextlib.closing(send(*arguments, **headers)) as connection:
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def test_go_pprof_scrapes_a_live_recording(service):
    with recording("--listen", "0", service):
        port = served_port()
        assert re.search(r" serve\n", go_pprof("-top", f"http://127.0.0.1:{port}/debug/pprof/profile?seconds=1"))
        status, body, headers = ask(port, "/debug/pprof/profile?seconds=1")
    assert (status, headers["Content-Type"], headers["Content-Encoding"]) == (200, "application/octet-stream", None)
    profile = Pprof(gzip.decompress(body))
    assert profile.duration_ns == 1000 * MS and 0 < profile.total("samples") < 300
    assert not Path("profile.json.gz").exists()


def test_scrape_guards(service):
    with recording("--listen", ":0", "--set", "output-scrape.max_seconds=100", service) as process:
        port, path = served_port(), "/debug/pprof/profile"
        assert ask(port, path + "?seconds=101")[0] == ask(port, path + "?seconds=" + "9" * 30)[0] == 400
        assert ask(port, "/debug/pprof/heap")[0] == 404
        assert ask(port, path, "POST")[0] == 405
        assert ask(port, path, Host="rebound.example:6060")[0] == 403
        assert ask(port, path, Padding="x" * 20000)[0] == 431
        assert f"cannot listen on {port}" in profcore("--listen", port, "true", status=125).stderr

        # The fifth is turned away, and the rest get what there is when the recording ends.
        statuses = []
        askers = [threading.Thread(target=lambda: statuses.append(ask(port, path + "?seconds=100")[0]))
                  for _ in range(5)]
        for asker in askers:
            asker.start()
        wait_for(lambda: statuses)
        process.send_signal(signal.SIGTERM)
        for asker in askers:
            asker.join()
    assert statuses[0] == 503 and len(statuses) == 5 and 200 in statuses
    assert "cannot listen on" in profcore("--listen", "somewhere:80", "true", status=125).stderr


def test_scrapes_whose_clients_left_make_room(service):
    with recording("--listen", "0", service):
        port, path = served_port(), "/debug/pprof/profile?seconds="
        clients = [send(port, path + "120") for _ in range(8)]
        select.select([client.sock for client in clients], [], [], 120)  # one is turned away, so four are taken
        for client in clients:
            client.close()
        for _ in range(300):
            if (status := ask(port, path + "1")[0]) != 503:
                break
            time.sleep(0.1)
    assert status == 200


def test_scrape_token(service):
    Path("p.ini").write_text(f"[output-scrape]\nlisten = 0\ntoken = {SECRET}\nmax_seconds = 1\n")
    with recording("-v", "-c", "p.ini", service):
        port, path = served_port(), "/debug/pprof/profile"
        for wrong in ("", SECRET[:-1], SECRET + "x"):
            assert ask(port, path, Authorization=f"Bearer {wrong}")[0] == ask(port, f"{path}?token={wrong}")[0] == 401
        assert ask(port, "/other")[0] == 401
        assert ask(port, f"{path}?token={SECRET}&seconds=2")[0] == 400
        status, body, _ = ask(port, path + "?seconds=soon", Authorization=f"Bearer {SECRET}")
    assert status == 200 and SECRET.encode() not in gzip.decompress(body)
    assert SECRET not in log() + profcore("config", "-c", "p.ini").stdout


Upload = namedtuple("Upload", "name headers profile")


def accept(path, headers, body):
    """Fails an assertion at whatever Pyroscope would refuse or misfile."""
    url = urllib.parse.urlsplit(path)
    query = dict(urllib.parse.parse_qsl(url.query, strict_parsing=True))
    assert url.path == "/ingest" and query["format"] == "pprof" and "{" not in url.query
    assert re.fullmatch(r"[\w.-]+\{([A-Za-z_]\w*=[^{},=]+,?)*\}", query["name"])
    assert time.time() - 3600 < int(query["from"]) < int(query["until"]) < time.time() + 600
    profile = Pprof(gzip.decompress(body))
    names = [name for name, _ in profile.types]
    assert len(gzip.decompress(body)) <= 2 << 20 and len(profile.samples) <= 16000
    assert time.time() - 3600 < profile.time_ns / 1e9 < time.time() + 600
    assert not any("-" in name or name == "off_cpu" for name in names)
    return Upload(query["name"], headers, profile)


def pyroscope(*script, **options):
    return receiver(accept, *script, **options)


def settings(**values):
    return [f"--set=output-pyroscope.{key}={value}" for key, value in {"retry_delay": "5ms", **values}.items()]


def recent_journal():
    journal = Journal(unix_time_ns=time.time_ns())
    journal.sample(1, ["main", "work"], values=[("cache-misses", "count", 9)])
    return journal


def push(journal, url, status=0, **values):
    return profcore("import", "-v", journal.save(), "--push", url, *settings(**{"flush_timeout": "200s", **values}),
                    status=status).stderr


@needs_curl
def test_push_sends_labels_and_headers_and_waits_apart():
    journal = recent_journal()
    journal.wait(9, 5, ["main", "sleep"], "blocked")
    with pyroscope() as server:
        said = push(journal, server.url + "/", service="shop", label="zone=a b/é", tenant="t1", token=SECRET,
                    header=f"X-Key: {SECRET}")
    cpu, waits = server.uploads
    assert cpu.name == waits.name == "shop{zone=a b/é}"
    assert [cpu.headers[name] for name in ("X-Scope-OrgID", "Authorization", "X-Key")] == [
        "t1", f"Bearer {SECRET}", SECRET]
    assert [sample.values for sample in cpu.profile.samples] == [{"samples": 1, "cpu": MS, "cache_misses": 9}]
    assert [sample.values for sample in waits.profile.samples] == [{"wait": 5 * MS}]
    assert SECRET not in said and not Path("profile.json.gz").exists()


@needs_curl
@pytest.mark.parametrize("count, padding", [(17000, 1), (300, 20000)])
def test_push_splits_what_is_too_large(count, padding):
    journal = recent_journal()
    for index in range(count):
        journal.sample(2, [f"{'f' * padding}{index % 300}", f"g{index // 300}"])
    with pyroscope() as server:
        push(journal, server.url)
    assert sum(upload.profile.total("samples") for upload in server.uploads) == count + 1
    assert len({upload.profile.time_ns for upload in server.uploads}) == len(server.uploads) > 1


@needs_curl
def test_push_tries_again_until_it_is_heard():
    with pyroscope(429, 500, None, 503) as server:
        said = push(recent_journal(), server.url, timeout="2s")
    assert server.attempts >= 5 and server.uploads and "429" in said


@needs_curl
@pytest.mark.parametrize("status", [302, 401, 422])
def test_a_refusal_is_final_and_gives_no_secret_away(status):
    with pyroscope(then=status) as server:
        url = server.url.replace("//", f"//user:{SECRET}@") + f"/?key={SECRET}"
        said = push(recent_journal(), url, status=125, header=f"X-Key: {SECRET}")
        config = profcore("config", "--push", url, *settings(header=f"X-Key: {SECRET}", token=SECRET)).stdout
    assert server.attempts == 1 and f"1 of 1 uploads were dropped: 127.0.0.1 answered {status}" in said
    assert SECRET not in said + config


@needs_curl
def test_push_to_a_server_that_is_down_still_writes_the_file():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        said = profcore("import", recent_journal().save(), "--push", f"http://127.0.0.1:{closed.getsockname()[1]}",
                        "-o", "out.pb.gz", *settings(flush_timeout="50ms"), status=125).stderr
    assert "1 of 1 uploads were dropped" in said and Path("out.pb.gz").exists()


@needs_curl
def test_push_checks_the_certificate():
    run(tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "ca.pem")
    Path("both.pem").write_text(Path("key.pem").read_text() + Path("ca.pem").read_text())
    with pyroscope(certificate="both.pem") as server:
        assert "certificate" in push(recent_journal(), server.url, status=125) and not server.attempts
        push(recent_journal(), server.url.replace("//", "//user:word@"), ca_file="ca.pem")
    assert [upload.headers["Authorization"] for upload in server.uploads] == ["Basic dXNlcjp3b3Jk"]


@needs_curl
@pytest.mark.parametrize("setting", [{"label": "no-dash=1"}, {"label": "a={b}"}, {"service": "a b"},
                                     {"header": SECRET}, {"url": f"ftp://user:{SECRET}@127.0.0.1/"}])
def test_bad_push_settings_stop_before_the_program(setting):
    with pyroscope() as server:
        said = profcore(*settings(**{"url": server.url, **setting}), "touch", "ran", status=125).stderr
    assert not Path("ran").exists() and SECRET not in said


@needs_curl
def test_a_silent_collector_stalls_nothing_and_drops_are_counted(service):
    with pyroscope(then=None) as server:
        with recording("--every", "100ms", "-o", "w%n.pb.gz", "--push", server.url,
                       *settings(queue_size=1, timeout="1000s", flush_timeout="10ms"), service):
            wait_for(lambda: "uploads dropped so far: 2" in log() and server.attempts)
    dropped, added = map(int, re.search(r"(\d+) of (\d+) uploads were dropped", log()).groups())
    assert dropped == added == sum(bool(Pprof(path.read_bytes()).samples) for path in Path().glob("w*.pb.gz"))


@needs_curl
def test_pushed_windows_add_up_to_the_run(service):
    with pyroscope(500, 429) as server:
        with recording("--every", "100ms", "-o", "run.profcore", "--push", server.url,
                       *settings(flush_timeout="100s"), service):
            wait_for(lambda: len(server.uploads) >= 3)
    profcore("import", "run.profcore", "-o", "run.pb.gz")
    assert {upload.name for upload in server.uploads} == {"service{}"}
    assert sum(upload.profile.total("samples") for upload in server.uploads) == Pprof(
        Path("run.pb.gz").read_bytes()).total("samples")


@needs_curl
def test_422_is_tried_again_only_where_the_server_is_at_fault():
    def answer(cause):
        return 422, b'{"code":"unknown","message":"pushing IngestInput-pprof failed %s"}' % cause

    with pyroscope(answer(b"unavailable: no ingesters"), answer(b"at least 1 live replicas required")) as server:
        push(recent_journal(), server.url)
    assert server.attempts == 3 and len(server.uploads) == 1
    with pyroscope(answer(b"invalid_argument: too old")) as server:
        push(recent_journal(), server.url, status=125)
    assert server.attempts == 1


@needs_curl
def test_an_upload_that_is_over_the_limit_holds_up_no_other():
    def answer(body):
        return 200 if server.uploads or "wait" in dict(Pprof(body).types) else 429

    journal = recent_journal()
    journal.wait(9, 5, ["main", "sleep"], "blocked")
    with pyroscope(then=answer) as server:
        push(journal, server.url)
    assert [upload.profile.types[0][0] for upload in server.uploads] == ["wait", "samples"] and server.attempts > 2


@needs_curl
def test_each_service_is_a_series_and_the_heap_goes_apart():
    with pyroscope() as server:
        push(service_example(time.time_ns()), server.url)
    found = {(upload.name, *(name for name, _ in upload.profile.types)): upload.profile for upload in server.uploads}
    heap = ("shop{}", "alloc_objects", "alloc_space", "inuse_objects", "inuse_space")
    assert set(found) == {("shop{}", "samples", "cpu"), heap, ("demo{}", "samples", "cpu")}
    assert found["shop{}", "samples", "cpu"].total("samples") == 3
    assert (found[heap].total("alloc_space"), found[heap].total("inuse_space"), found[heap].period) == (700, 500, 4096)
    assert all(sample.labels["container_id"] == "ab" * 32 and "service.name" not in sample.labels
               for sample in found[heap].samples)


def test_the_shipped_ini_is_valid():
    shown = profcore("config", "-c", ROOT / "packaging/continuous.ini").stdout
    assert re.search(r"^every = 10s", shown, re.M) and re.search(r"^all = yes", shown, re.M)
