"""Writes small profiles whose right report is known exactly."""
import re
from pathlib import Path

MS = 1_000_000
HOSTILE_NAMES = [
    "</script><script>window.hacked=1</script>", "<img src=x onerror='window.hacked=1'>", "<!--<script>", "]]>&amp;",
    'say "hi" \\ \'there\'', "Ljava/lang/String;.length", "\x1b[2J\x1b]0;title\x07", "two\nlines", "{{data}} %s%n",
    "__proto__", "caf\u00e9 \u2028\uffff\x9b", b"not utf-8 \xff\xc0",
]


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def write_pprof(path, samples, types=("samples", "cpu"), period=MS):
    """Each sample is (stack, values) or (stack, values, thread name). A stack lists frames from the root, and a
    frame is a name or (name, file, line)."""
    strings, frames, threads = {"": 0}, {}, {}

    def text(value):
        return strings.setdefault(value, len(strings))

    def value_type(name):
        return field(1, text(name)) + field(2, text("count" if name == "samples" else "nanoseconds"))

    parts = [field(1, value_type(name)) for name in types]
    parts += [field(11, value_type("cpu")), field(12, period), field(14, text("cpu" if "cpu" in types else types[0]))]
    for stack, values, *thread in samples:
        ids = b"".join(varint(frames.setdefault(frame, len(frames) + 1)) for frame in reversed(stack))
        sample = field(1, ids) + field(2, b"".join(map(varint, values)))
        for name in thread:
            sample += field(3, field(1, text("thread_name")) + field(2, text(name)))
            sample += field(3, field(1, text("tid")) + field(3, threads.setdefault(name, len(threads) + 1)))
        parts.append(field(2, sample))
    for frame, number in frames.items():
        name, file, line = frame if isinstance(frame, tuple) else (frame, "", 0)
        parts.append(field(4, field(1, number) + field(4, field(1, number) + field(2, line))))
        parts.append(field(5, field(1, number) + field(2, text(name)) + field(4, text(file))))
    parts += [field(6, value if isinstance(value, bytes) else value.encode()) for value in strings]
    Path(path).write_bytes(b"".join(parts))
    return path


def write_folded(path, counts):
    Path(path).write_text("".join(f"{stack} {count}\n" for stack, count in counts.items()))
    return path


def write_server(path):
    """Two threads that compute for 1 s and wait for 3 s."""
    return write_pprof(path, [
        (["main", "parse", "copy"], [400, 400 * MS, 0], "front"),
        (["main", "parse"], [200, 200 * MS, 0], "front"),
        (["main", "render", "render", "copy"], [150, 150 * MS, 0], "front"),
        (["serve", "compress"], [250, 250 * MS, 0], "back"),
        (["serve", "poll"], [0, 0, 3000 * MS], "back"),
    ], types=("samples", "cpu", "off_cpu"))


def write_hostile(path):
    return write_pprof(path, [(["main", (name, name, 1)], [10, 10 * MS], name) for name in HOSTILE_NAMES])


def assert_harmless(text):
    """Nothing in it can drive a terminal."""
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
