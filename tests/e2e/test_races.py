"""Whole runs in which every thread of profcore has work. .ci/run repeats them under ThreadSanitizer."""
import re
import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PROFCORE, profcore, start, statistical, wait_until
from journal_writer import example, service_example
from perf_recording import perf_events  # noqa: F401
from readers import Pprof

BUSY = "for i in 1 2 3; do (while kill -0 $$ 2>&-; do ls / | wc -l; done >/dev/null) & done; wait"


def test_windows_captures_shards_and_a_journal_at_once():
    with start(PROFCORE, "--backend", "perf", "--set", "backend-perf.readers=3", "--off-cpu", "--every", "100ms",
               "--listen", "0", "-o", "w.pb.gz", "-o", "w.json", "-o", "run.profcore", "OTEL_SERVICE_NAME=busy",
               "sh", "-c", BUSY) as recorder:
        url = next(found for line in recorder.stderr if (found := re.search(r"http://\S+", line)))[0] + "?seconds=1"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with ThreadPoolExecutor() as pool:
            said = pool.submit(recorder.stderr.read)
            try:
                scrapes = list(pool.map(lambda _: opener.open(url).read(), range(3)))
                wait_until(lambda: Path("w-5.json").exists())
            finally:
                recorder.send_signal(signal.SIGTERM)
            assert "Sanitizer" not in said.result(), said.result()
    with statistical():
        assert all(Pprof(scrape).samples for scrape in scrapes)
    profcore("import", "run.profcore", "-o", "run.pb")
    windows = sum(Pprof(path.read_bytes()).total("samples") for path in Path().glob("w-*.pb.gz"))
    assert windows == Pprof(Path("run.pb").read_bytes()).total("samples")


def test_a_merge():
    profcore("import", example().save("a.profcore"), service_example().save("b.profcore"), "-o", "p.pb")
    assert Pprof(Path("p.pb").read_bytes()).total("samples") == 11
