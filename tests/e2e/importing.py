"""What the tests of the importers share."""
import gzip
import json
from collections import Counter
from pathlib import Path

from harness import fold, profcore


class Imported:
    """Imports a file, given by its path or its contents, to pprof."""

    def __init__(self, source, *options, **run_options):
        if not isinstance(source, Path):
            Path("input").write_bytes(source.encode() if isinstance(source, str) else source)
            source = Path("input")
        self.source = source
        self.messages = profcore("import", "-s", "-o", "out.pb.gz", *options, source, **run_options).stderr
        self.pprof = Path("out.pb.gz").read_bytes()
        self.stacks = self.value(None)

    def value(self, name):
        Path("read.pb.gz").write_bytes(self.pprof)
        return Counter({";".join(stack): amount for stack, amount in fold("read.pb.gz", name).items() if amount})

    def total(self, name=None):
        return sum(self.value(name).values())

    def threads(self):
        """The threads with samples, as the Firefox Profiler gets them."""
        profcore("import", "-s", "-o", "out.json.gz", self.source)
        threads = json.loads(gzip.decompress(Path("out.json.gz").read_bytes()))["threads"]
        return [thread for thread in threads if thread["samples"]["length"]]


def refusal(contents, *options):
    """The message for a file that must not be imported."""
    Path("input").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    message = profcore("import", "-s", "-o", "refused.pb.gz", *options, "input", status=125).stderr
    assert not Path("refused.pb.gz").exists()
    return message
