"""OTLP files and pushes, and what every format keeps of labels, languages and levels."""
import gzip
import json
import re
from pathlib import Path

import pytest

from fold_profile import message
from harness import fold, profcore
from journal_writer import example, number, service_example
from readers import Pprof, go_pprof, read_pprof
from receivers import SECRET, needs_curl, no_proxy, receiver  # noqa: F401

HEAP = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]


def encode(*fields):
    return b"".join(number(id << 3) + number(value) if isinstance(value, int) else
                    number(id << 3 | 2) + number(len(value)) + value for id, value in fields)


def contents(path):
    profile = read_pprof(path)
    samples = sorted(repr((sample.frames, sorted(sample.values.items()), sorted(sample.labels.items())))
                     for sample in profile.samples)
    return samples, sorted(profile.comments), profile.time_ns, profile.default_type, profile.period


@pytest.mark.parametrize("journal", [example, service_example])
@pytest.mark.parametrize("way", ["way.otlp", "way.otlp.gz", "way.pb.gz", "way.profcore"])
def test_a_round_trip_loses_nothing(journal, way):
    profcore("import", journal().save(), "-o", "direct.pb", "-o", way)
    profcore("import", way, "-o", "back.pb")
    assert contents("back.pb") == contents("direct.pb")
    assert Path("back.pb").read_bytes().count(b"[language cpython]") == (journal is service_example)


def test_go_pprof_reads_the_heap_and_the_labels():
    profcore("import", service_example().save(), "-o", "p.pb.gz")
    assert re.search(r"500B +100% +100% .* keep\n", go_pprof("-top", "-inuse_space", "p.pb.gz"))
    top = go_pprof("-top", "-alloc_space", "-tagfocus=service.name=shop", "p.pb.gz")
    assert "700B total" in top and "# level" not in top


@pytest.mark.parametrize("rules, count", [(["service.name=sh*"], 3), (["service.name=x", "service.name=shop"], 3),
                                          (["service.name=shop", "container.id=ab*"], 3), (["service.name=*"], 3)])
def test_the_label_filter(rules, count):
    profcore("import", service_example().save(), "-o", "p.pb", *(f"--label={rule}" for rule in rules))
    assert sum(fold("p.pb", "samples").values()) == count


def test_the_label_filter_leaves_no_empty_process():
    profcore("import", service_example().save(), "-o", "p.json", "--label=service.name=shop")
    assert {thread["processName"] for thread in json.loads(Path("p.json").read_text())["threads"]} == {"web"}


def test_the_label_filter_sees_samples_and_says_when_none_is_left():
    profcore("import", example().save(), "-o", "p.pb", "--label", "state=blocked")
    assert fold("p.pb", "off_cpu") == {("start", "lock"): 30_000_000}
    assert "left no sample" in profcore("import", "in.profcore", "-o", "p.pb", "--label", "a=b", status=125).stderr
    assert "KEY=PATTERN" in profcore("import", "in.profcore", "--label", "state", status=125).stderr


def test_levels_of_merged_windows_are_not_added_up():
    profcore("import", service_example().save(), "-o", "a.pb", "-o", "b.pb")
    said = profcore("import", "a.pb", "b.pb", "-o", "both.pb").stderr
    both = read_pprof("both.pb")
    assert (both.total("alloc_space"), both.total("inuse_space")) == (1400, 500) and "is a level" in said


def test_another_writers_samples_with_only_times():
    strings = [b"", b"samples", b"count", b"work", b"profile.frame.type"]
    sample = encode((1, 1), (5, bytes(8 * 3)))
    resource = encode((1, encode((1, b"service.name"), (2, encode((1, b"shop"))))))
    tables = encode((2, b""), (2, encode((3, encode((1, 1), (2, 7))), (4, 1))), (3, b""), (3, encode((1, 3))),
                    *((5, text) for text in strings), (6, b""), (6, encode((1, 4), (2, encode((1, b"ruby"))))),
                    (7, b""), (7, encode((1, number(1)))))
    data = encode((1, encode((1, resource), (2, encode((2, encode((1, encode((1, 1), (2, 2))), (2, sample))))))),
                  (2, tables))
    Path("in.otlp").write_bytes(data)
    profcore("import", "in.otlp", "-o", "p.pb")
    [sample] = Pprof(Path("p.pb").read_bytes()).samples
    assert sample.values == {"samples": 3} and sample.frames[0].line == 7 and sample.labels["service.name"] == "shop"
    assert b"[language ruby]" in Path("p.pb").read_bytes()
    Path("in.otlp").write_bytes(data[:-3])
    assert "cut short" in profcore("import", "in.otlp", "-o", "p.pb", status=125).stderr


def accept(path, headers, body):
    assert headers["Content-Type"] == "application/x-protobuf" and headers["Content-Encoding"] == "gzip"
    request = message(gzip.decompress(body))
    strings = message(request[2][0])[5]
    # pprof has no fixed-size numbers, so its reader stops at a profile's time. The sample type comes just before.
    types = [strings[re.findall(rb"\x0a\x04\x08(.)\x10.\x19", profile, re.S)[0][0]].decode() for resource in request[1]
             for profile in message(message(resource)[2][0])[2]]
    return path, headers, types


def push(*arguments, **options):
    settings = [f"--set=output-otlp-push.{setting}" for setting in ("retry_delay=5ms", "flush_timeout=30s")]
    return profcore("import", service_example().save(), *settings, *arguments, **options).stderr


@needs_curl
def test_push_retries_by_the_protocols_rules():
    with receiver(accept, 429, 502, 503, 504, (200, b"")) as server:
        push("--otlp", server.url)
    [(path, _, types)] = server.uploads
    assert server.attempts == 5 and path == "/v1development/profiles" and types == ["cpu", *HEAP, "cpu"]
    assert not Path("profile.json.gz").exists()
    for status in (400, 408, 500):
        with receiver(accept, then=status) as server:
            said = push("--otlp", server.url, f"--set=output-otlp-push.token={SECRET}", status=125)
        assert server.attempts == 1 and f"answered {status}" in said and SECRET not in said


@needs_curl
def test_push_takes_the_standard_variables():
    with receiver(accept, then=(200, b"")) as server:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url + "/base/",
               "OTEL_EXPORTER_OTLP_HEADERS": f"x-team=a%20b, authorization=Bearer%20{SECRET}"}
        push("--otlp=", env=env)
        push("--otlp=", env={**env, "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT": server.url + "/own"})
        assert "http/protobuf" in push("--otlp=", env={**env, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, status=125)
        profcore("import", "in.profcore", "-o", "p.pb", env=env)
    assert [path for path, _, _ in server.uploads] == ["/base/v1development/profiles", "/own"]
    assert [server.uploads[0][1][name] for name in ("x-team", "authorization")] == ["a b", f"Bearer {SECRET}"]


@needs_curl
@pytest.mark.parametrize("words, shown", [("too many labels", True), (f"bad token {SECRET}", False)])
def test_a_partial_success_is_reported_and_not_sent_again(words, shown):
    with receiver(accept, then=(200, encode((1, encode((1, 2), (2, words.encode())))))) as server:
        said = push("--otlp", server.url, f"--set=output-otlp-push.token={SECRET}", status=125)
    assert server.attempts == 1 and "rejected 2" in said and (words in said) == shown and SECRET not in said
