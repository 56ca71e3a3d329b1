"""OpenTelemetry's own classes decode our files and requests."""
import gzip
import json
from pathlib import Path

import pytest

from harness import conda, profcore, run, statistical
from journal_writer import example, service_example
from receivers import needs_curl, no_proxy, receiver  # noqa: F401

DECODER = """
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceRequest
from opentelemetry.proto.profiles.v1development.profiles_pb2 import ProfilesData
data = open(sys.argv[1], "rb").read()
message = (ExportProfilesServiceRequest if sys.argv[1] == "request" else ProfilesData).FromString(data)
size = message.ByteSize()
message.DiscardUnknownFields()
assert message.ByteSize() == size, "unknown fields"
print(MessageToJson(message, always_print_fields_with_no_presence=True))
"""


def decode(path):
    python = conda("otlp", "python=3.13", "opentelemetry-proto=1.45.1") / "bin/python"
    return json.loads(run(python, "-c", DECODER, path).stdout)


def samples(data, wanted):
    """Each as (resource attributes, [(name, frame type, line)] from the root, amount)."""
    tables = data["dictionary"]
    strings = tables["stringTable"]
    for resource in data["resourceProfiles"]:
        labels = {entry["key"]: [*entry["value"].values()][0] for entry in resource["resource"]["attributes"]}
        for profile in resource["scopeProfiles"][0]["profiles"]:
            for sample in profile["samples"] if strings[profile["sampleType"]["typeStrindex"]] == wanted else []:
                frames = [(strings[tables["functionTable"][line["functionIndex"]]["nameStrindex"]],
                           [tables["attributeTable"][row]["value"]["stringValue"]
                            for row in location["attributeIndices"]], int(line["line"]))
                          for row in tables["stackTable"][sample["stackIndex"]]["locationIndices"]
                          for location in [tables["locationTable"][row]] for line in location["lines"]]
                [amount] = sample["values"]
                yield labels, frames[::-1], int(amount)


@needs_curl
def test_a_real_program_as_a_file_and_as_a_request(workloads):
    with receiver(lambda path, headers, body: gzip.decompress(body), then=(200, b"")) as server:
        profcore("-o", "p.otlp", "--otlp", server.url, "OTEL_SERVICE_NAME=shop", workloads / "split")
    Path("request").write_bytes(server.uploads[0])
    for path in ("p.otlp", "request"):
        found = list(samples(decode(path), "cpu"))
        assert {labels["service.name"] for labels, _, _ in found} == {"shop"}
        for name, percent in (("outer", 60), ("thirty", 30), ("ten", 10)):
            part = sum(amount for _, frames, amount in found if name in [frame[0] for frame in frames])
            with statistical():
                assert 100 * part / sum(amount for _, _, amount in found) == pytest.approx(percent, abs=3)


def test_the_tables_follow_the_specification():
    profcore("import", service_example().save(), "-o", "service.otlp")
    profcore("import", example().save(), "-o", "plain.otlp")
    service, plain = decode("service.otlp"), decode("plain.otlp")
    [(labels, frames, amount)] = samples(service, "inuse_space")
    assert labels["container.id"] == "ab" * 32 and amount == 500 and frames[1] == ("py::handle", ["cpython"], 12)
    stacks = [frames for _, frames, _ in samples(plain, "samples")]
    assert [("main", ["native"], 5), ("outer<int>(char)", ["native"], 20), ("inner", ["native"], 7)] in stacks
    assert [("main", ["native"], 5), ("sys_read", ["kernel"], 0)] in stacks
    for name, rows in plain["dictionary"].items():
        assert len({json.dumps(row) for row in rows}) == len(rows), name
        empty = rows[0] if name == "stringTable" else "".join(map(str, rows[0].values()))
        assert not empty.strip("0[]A="), name
