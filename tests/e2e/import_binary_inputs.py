"""Writers of gperftools profiles and perf.data files, for the cases that this machine cannot record."""
import io
import struct
import zipfile

import etl_writer
import jfr_writer

KERNEL, USER = 1, 2
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
IP, TID, TIME, CALLCHAIN, PERIOD, RAW, REGISTERS, STACK, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 5, 8, 10, 12, 13, 16))
CPU_CLOCK, CYCLES, INSTRUCTIONS, SCHED_SWITCH = (1, 0), (0, 0), (0, 1), (2, 316)
SCHED_SWITCH_FORMAT = (b"name: sched_switch\nID: 316\nformat:\n\tfield:long prev_state;\toffset:4;\tsize:4;\n"
                       b"\tfield:pid_t next_pid;\toffset:8;\tsize:4;\n\0")


def gperftools(records, maps, word="<Q"):
    """`records` are counts with their addresses, leaf first."""
    words = [0, 3, 0, 10000, 0]
    for count, addresses in records:
        words += [count, len(addresses), *addresses]
    return b"".join(struct.pack(word, value) for value in [*words, 0, 1, 0]) + maps.encode()


def padded(data):
    return data + bytes(-len(data) % 8)


def text(value):
    return padded(value.encode() + b"\0")


def zstd_frame(data):
    """One block, stored as it is."""
    return b"\x28\xb5\x2f\xfd\x00\x50" + struct.pack("<I", len(data) << 3 | 1)[:3] + data


class PerfData:
    """The methods return records, and file() or pipe() puts a header before them. Event N has the id N + 1."""

    def __init__(self, *events, order="<", fields=CALLCHAIN, register_mask=0):
        self.events, self.order, self.register_mask = events or [CPU_CLOCK], order, register_mask
        self.fields = IDENTIFIER | IP | TID | TIME | PERIOD | fields
        self.features = {}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def attr(self, event):
        sample_id_all = 1 << (18 if self.order == "<" else 63 - 18)
        return self.pack("IIQQQQQ32xQ8x", event[0], 96, event[1], 1000, self.fields, 0, sample_id_all,
                         self.register_mask)

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def side_record(self, kind, body, tid, time, misc=0):
        return self.record(kind, body + self.pack("IIQQ", tid, tid, time, 1), misc)

    def sample(self, time, *chain, tid=7, event=0, period=1000, mode=USER, raw=b"\0" * 4, registers=(), stack=b""):
        body = self.pack("QQIIQQ", event + 1, next((at for at in chain if at < IN_USER), 0), tid, tid, time, period)
        if self.fields & CALLCHAIN:
            body += self.pack(f"{len(chain) + 1}Q", len(chain), *chain)
        if self.fields & RAW:
            body += self.pack("I", len(raw)) + raw
        if self.fields & STACK:
            body += self.pack(f"{len(registers) + 2}Q", 2, *registers, len(stack)) + stack + self.pack("Q", len(stack))
        return self.record(9, body, mode)

    def mmap(self, time, start, length, path, offset=0, pid=7, mode=USER, inode=0):
        body = self.pack("IIQQQIIQQII", pid, pid, start, length, offset, 0, 0, inode, 0, 5, 2) + text(path)
        return self.side_record(10, body, pid, time, mode)

    def comm(self, time, name, pid=7, is_exec=False):
        return self.side_record(3, self.pack("II", pid, pid) + text(name), pid, time, is_exec << 13)

    def fork(self, time, pid, parent):
        return self.side_record(7, self.pack("IIIIQ", pid, parent, pid, parent, time), parent, time)

    def lost(self, time, count):
        return self.side_record(2, self.pack("QQ", 1, count), 7, time)

    def switch_out(self, time, *chain, tid=7, event=1, state=1, next_tid=0):
        return self.sample(time, *chain, tid=tid, event=event, period=1, raw=self.pack("III", 0, state, next_tid))

    def switch_in(self, time, tid=7):
        return self.side_record(14, b"", tid, time)

    def round(self):
        return self.record(68, b"")

    def compressed(self, records, kind):
        """In pieces that ignore the bounds of the records."""
        stream = zstd_frame(b"".join(records))
        pieces = [stream[at:at + 50] for at in range(0, len(stream), 50)]
        return [self.record(kind, piece if kind == 81 else self.pack("Q", len(piece)) + padded(piece))
                for piece in pieces]

    def set_text(self, feature, value):
        self.features[feature] = self.pack("I", len(text(value))) + text(value)

    def set_arch(self, name):
        self.set_text(6, name)

    def add_build_id(self, path, build_id, mode=USER):
        body = self.pack("i20sB3x", -1, bytes.fromhex(build_id), len(build_id) // 2) + text(path)
        self.features[2] = self.features.get(2, b"") + self.record(0, body, mode | 1 << 15)

    def add_simpleperf_symbols(self, path, kind, address, offset, symbols, protobuf):
        """`symbols` are addresses, sizes and names."""
        def number(value):
            return bytes([value & 127 | 128]) + number(value >> 7) if value > 127 else bytes([value])

        def message(fields):
            return b"".join(number(key << 3) + number(value) if isinstance(value, int) else
                            number(key << 3 | 2) + number(len(value)) + value for key, value in fields)

        if protobuf:
            entry = message([(1, path.encode()), (2, kind), (3, address), (6, message([(1, offset)])),
                             *((4, message([(1, at), (2, size), (3, name.encode())])) for at, size, name in symbols)])
        else:
            entry = (path.encode() + b"\0" + self.pack("IQI", kind, address, len(symbols)) +
                     b"".join(self.pack("QI", at, size) + name.encode() + b"\0" for at, size, name in symbols) +
                     self.pack("Q", offset))
        feature = 132 if protobuf else 128
        self.features[feature] = self.features.get(feature, b"") + self.pack("I", len(entry)) + entry

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def file(self, records):
        ids = b"".join(self.pack("Q", index + 1) for index in range(len(self.events)))
        attrs = b"".join(self.attr(event) + self.pack("QQ", 104 + 8 * index, 8)
                         for index, event in enumerate(self.events))
        data, data_at = b"".join(records), 104 + len(ids) + len(attrs)
        table, bodies = b"", b""
        for _, body in sorted(self.features.items()):
            table += self.pack("QQ", data_at + len(data) + 16 * len(self.features) + len(bodies), len(body))
            bodies += body
        bits = sum(1 << feature for feature in self.features)
        header = self.pack("12Q", 104, 112, 104 + len(ids), len(attrs), data_at, len(data), 0, 0,
                           *(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)))
        return self.magic() + header + ids + attrs + data + table + bodies

    def pipe(self, records):
        attrs = [self.record(64, self.attr(event) + self.pack("Q", index + 1))
                 for index, event in enumerate(self.events)]
        features = [self.record(80, self.pack("Q", feature) + padded(body)) for feature, body in self.features.items()]
        return self.magic() + self.pack("Q", 16) + b"".join([*attrs, *features, *records])


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return data.getvalue()


def etl_trace():
    trace = etl_writer.machine()
    for time in (100, 200, 300):
        trace.sample(time, 11, etl_writer.APP + 0x10)
        trace.stack(time, 10, 11, etl_writer.APP + 0x10, etl_writer.ROOT)
    return trace.encode(False)


def seeds():
    maps = "build=/app\n1000-2000 r-xp 0 00:00 0 $build\n2000-3000 r-xp 0 00:00 0 /app\n 4000-5000: /lib/libc.so\n"
    found = {f"gperftools/{name}": gperftools([(2, [0x2100, 0x4000, 0x2200]), (1, [0x2104, 0x4000])], maps, word)
             for name, word in {"64": "<Q", "32": "<I", "big": ">I"}.items()}
    for order in "<>":
        perf = PerfData(CPU_CLOCK, SCHED_SWITCH, order=order, fields=CALLCHAIN | RAW | REGISTERS | STACK,
                        register_mask=0x1c0)
        perf.features[1] = SCHED_SWITCH_FORMAT
        perf.set_arch("x86_64")
        perf.add_build_id("/app", "ab" * 20)
        perf.add_simpleperf_symbols("/app", 2, 0x1000, 0, [(0x1000, 16, "main")], protobuf=order == "<")
        state = {"registers": (1, 2, 0x1004), "stack": bytes(16)}
        records = [perf.comm(1, "app", is_exec=True), perf.mmap(2, 0x1000, 0x1000, "/app"), perf.fork(3, 8, 7),
                   perf.mmap(0, 2**63, 0x1000, "[kernel.kallsyms]_text", 2**63, mode=KERNEL), perf.round(),
                   perf.sample(4, IN_KERNEL, 2**63, mode=KERNEL, **state), perf.lost(5, 1),
                   perf.sample(6, IN_USER, 0x1004, 0x1008, event=1, raw=bytes(12), **state), perf.switch_in(9)]
        name = "perf-data/" + ("little" if order == "<" else "big")
        found.update({f"{name}-file": perf.file(records), f"{name}-pipe": perf.pipe(records),
                      f"{name}-zstd": perf.file(perf.compressed(records, 81 if order == "<" else 83))})
    return {**found, "jfr/jdk": jfr_writer.jdk_chunk() * 2, "jfr/async-profiler": jfr_writer.async_profiler_chunk(),
            "etl-zip/trace": zipped({"app.etl": etl_trace()})}
