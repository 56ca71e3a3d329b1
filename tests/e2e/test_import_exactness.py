"""Large counts and deep trees come through whole."""
import gzip
import json
import random
from pathlib import Path

import pytest

from harness import profcore
from import_text_inputs import v8_node
from importing import Imported


@pytest.mark.parametrize("name", ["out.json.gz", "out.pb.gz", "out.profcore"])
def test_large_counts_come_back(name):
    text = f"main;exit 3\nmain;wait 10000000000000\nmain;work 5000000000000\nmain;write {2**62 + 1}\n"
    profcore("import", "-s", "-o", name, "-", input=text)
    profcore("import", "-s", "-o", "back.folded", name)
    assert Path("back.folded").read_text() == text


def test_a_total_that_does_not_fit_is_reported():
    assert "too large" in Imported(f"a;b {2**62}\n" * 3).messages


def chain(length):
    samples = random.Random(1).sample(range(1, length + 1), length)
    nodes = [v8_node(number, f"f{number}", [number + 1][:length - number]) for number in range(1, length + 1)]
    return json.dumps({"nodes": nodes, "samples": samples, "timeDeltas": [1000] * length})


def test_a_chain_of_nodes_takes_linear_work():
    """Its stacks have two billion frames, which no machine visits within this limit of CPU time."""
    profcore("import", "-s", "-o", "out.json.gz", "-", input=chain(65000), prefix=["prlimit", "--cpu=15"])
    profile = json.loads(gzip.decompress(Path("out.json.gz").read_bytes()))
    assert profile["shared"]["stackTable"]["length"] == 65000
    assert sum(thread["samples"]["length"] for thread in profile["threads"]) == 65000


def test_a_journal_gets_the_frames_of_a_tree():
    profcore("import", "-s", "-o", "out.profcore", "-", input=chain(3))
    assert Imported(Path("out.profcore")).value("samples") == {"f1": 1, "f1;f2": 1, "f1;f2;f3": 1}
