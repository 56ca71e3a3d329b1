"""Writes journals from docs/journal.md alone, so tests can hand profcore any events that they like."""
import struct
import zlib
from pathlib import Path

MS = 1_000_000
START_NS = 1000 * MS
HEADER = b"\x89PROFCORE\r\n\x1a" + struct.pack("<I", 1)
RUN, METADATA, NOTE, PROCESS, THREAD, MAPPING, SAMPLE, MARKER, COUNTER, LOST = range(1, 11)
VALUE, RELEASE, LABELS = range(11, 14)
MODULE, LOCATION, END = range(64, 67)
NAME, STARTED, ENDED, FORKED, EXECUTED = range(5)
USER, KERNEL, JIT, OTHER = range(4)
HEAP_VALUES = [("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"),
               ("inuse_space", "bytes")]


def number(value):
    result = bytearray()
    while value >= 128:
        result.append(value & 127 | 128)
        value >>= 7
    return bytes(result + bytes([value]))


def signed(value):
    return 2 * value if value >= 0 else -2 * value - 1


def field(value):
    """A number, or a text that may be None."""
    if isinstance(value, int):
        return number(value)
    text = value.encode() if isinstance(value, str) else value
    return b"\0" if value is None else number(len(text) + 1) + text + b"\0"


def zstd_stored(data):
    """A Zstandard frame of raw blocks (RFC 8878)."""
    blocks = [data[at:at + 65536] for at in range(0, len(data), 65536)] or [b""]
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(
        (len(block) << 3 | (index == len(blocks) - 1)).to_bytes(3, "little") + block
        for index, block in enumerate(blocks))


def chunk(sequence, records):
    payload = zstd_stored(records)
    sizes = struct.pack("<III", sequence, len(records), len(payload))
    return sizes + struct.pack("<I", zlib.crc32(sizes + payload)) + payload


class Journal:
    """Times are milliseconds after the start."""

    def __init__(self, timeline=True, interval_ns=MS, unix_time_ns=1_700_000_000_000 * MS, default_value=None):
        self.chunks, self.locations, self.module_count = [bytearray()], {}, 0
        self.event(RUN, 0, int(not timeline), unix_time_ns, 0, interval_ns, "demo", default_value)

    def record(self, kind, *fields):
        body = b"".join(map(field, fields))
        self.chunks[-1] += number(kind) + number(len(body)) + body

    def event(self, kind, time, *fields):
        self.record(kind, START_NS + round(time * MS), *fields)

    def process(self, pid, name, time=0, change=STARTED):
        self.event(PROCESS, time, change, pid, 0, name, None)

    def thread(self, pid, tid, name, time=0):
        self.event(THREAD, time, STARTED, pid, tid, name)

    def module(self, path, code_id=None, kind=0):
        self.module_count += 1
        self.record(MODULE, self.module_count, kind, str(path), None, "elf", "x86_64", code_id,
                    None, None, None, 0, 0, 0)
        return self.module_count

    def location(self, *symbols, module=0, address=None, function=(0, 0), category=USER, language=None):
        """Each symbol is a name or (name, file, line), the innermost first."""
        key = (symbols, module, address, function, category, language)
        if key not in self.locations:
            rows = [symbol if isinstance(symbol, tuple) else (symbol, None, 0) for symbol in symbols]
            self.record(LOCATION, int(address is not None), module, address or 0, *function, category, len(rows),
                        *(value for name, file, line in rows for value in (name, None, file, line, 0)),
                        *[language] * bool(language))
            self.locations[key] = len(self.locations) + 1
        return self.locations[key]

    def sample(self, time, stack, pid=10, tid=10, count=1, cpu_ns=MS, off_cpu_ns=0, cpu=None, truncated=False,
               values=(), labels=(), held=0):
        """`stack` runs from the root, with names or numbers of locations. Values are (name, unit, amount)."""
        frames = [frame if isinstance(frame, int) else self.location(frame) for frame in reversed(stack)]
        self.event(SAMPLE, time, truncated | (cpu is not None) << 1, cpu or 0, pid, tid,
                   signed(count), signed(cpu_ns), signed(off_cpu_ns),
                   len(frames), *(value for frame in frames for value in (2, frame)),
                   len(values), *(value for name, unit, amount in values for value in (name, unit, signed(amount))),
                   len(labels), *(value for key, text in labels for value in (key, text, None, 0)),
                   *[held] * bool(held))

    def labels(self, pid, labels):
        self.record(LABELS, 0, pid, len(labels),
                    *(value for key, text in labels.items() for value in (key, text, None, 0)))

    def describe_heap(self):
        for name, unit in HEAP_VALUES:
            self.event(VALUE, 0, name, unit, int(name.startswith("inuse")), signed(4096), "space", "bytes")

    def allocate(self, time, stack, address, size, **options):
        self.sample(time, stack, count=0, cpu_ns=0, held=address, **options,
                    values=[(name, unit, size if unit == "bytes" else 1) for name, unit in HEAP_VALUES])

    def release(self, time, address, pid=10):
        self.event(RELEASE, time, pid, address)

    def wait(self, end, duration, stack, state, **options):
        self.sample(end, stack, count=0, cpu_ns=0, off_cpu_ns=round(duration * MS),
                    labels=[("state", state)], **options)

    def marker(self, start, end, name, text=None, pid=10, tid=10):
        self.event(MARKER, end, pid, tid, START_NS + round(start * MS), START_NS + round(end * MS), name, text)

    def counter(self, time, level, pid=10):
        self.event(COUNTER, time, pid, "RSS", "bytes", signed(level))

    def end_chunk(self):
        self.chunks.append(bytearray())

    def save(self, path="in.profcore"):
        chunks = [*self.chunks[:-1], self.chunks[-1] + number(END) + number(0)]
        Path(path).write_bytes(HEADER + b"".join(chunk(index, bytes(data)) for index, data in enumerate(chunks)))
        return path


def example():
    """A little of everything."""
    journal = Journal()
    journal.event(METADATA, 0, "command", "demo --fast")
    journal.event(NOTE, 0, "a note")
    journal.process(10, "demo")
    journal.thread(10, 10, "main")
    journal.thread(10, 11, "worker")
    program = journal.module("/opt/demo", "00112233445566778899aabbccddeeff00112233")
    kernel = journal.module("[kernel.kallsyms]", "ffeeddccbbaa99887766554433221100ffeeddcc", kind=1)
    main = journal.location(("main", "demo.c", 5), module=program, address=0x1010, function=(0x1000, 0x40))
    inlined = journal.location(("inner", "inner.h", 7), ("outer<int>(char)", "demo.c", 20),
                               module=program, address=0x1110, function=(0x1100, 0x80))
    unnamed = journal.location(module=program, address=0x1234, function=(0x1200, 0x100))
    system_call = journal.location("sys_read", module=kernel, address=0x5000)
    for time in (1, 2, 3):
        journal.sample(time, [main, inlined], cpu=time % 2)
    journal.sample(4, [main, unnamed], cpu=0)
    journal.sample(5, [main, system_call], cpu=0)
    journal.sample(6, [inlined], truncated=True, cpu=0)
    journal.sample(1.5, ["start", journal.location("compiled", category=JIT)], tid=11, cpu=0)
    journal.wait(32, 30, ["start", "lock"], "blocked", tid=11)
    journal.wait(33, 0.25, ["start"], "preempted", tid=11)
    journal.marker(1, 3, "parse", "a.txt")
    journal.marker(4, 4, "tick")
    journal.counter(1, 4096)
    journal.counter(5, 1024)
    return journal


def service_example(unix_time_ns=1_700_000_000_000 * MS):
    """Two labelled processes, with script frames and a heap. Of the 700 bytes allocated, 500 are still held."""
    journal = Journal(unix_time_ns=unix_time_ns)
    journal.describe_heap()
    journal.event(NOTE, 0, "a note with a kind", "example")
    journal.process(10, "web")
    journal.labels(10, {"service.name": "shop", "container.id": "ab" * 32})
    journal.process(20, "cron")
    handler = journal.location(("py::handle", "app.py", 12), language="cpython")
    for time in (1, 2, 3):
        journal.sample(time, ["main", handler])
    journal.sample(4, ["main", "tick"], pid=20, tid=20)
    journal.allocate(2.5, ["main", handler, "keep"], 0x1000, 500)
    journal.allocate(5, ["main", "scratch"], 0x2000, 200)
    journal.release(7, 0x2000)
    return journal
