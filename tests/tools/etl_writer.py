"""Writes small ETL traces. Times are in ticks of 100 ns."""
import struct
import uuid

IMAGE_ID = uuid.UUID("b3e675d7-2554-4f18-830b-2762732560de")
DOTNET = uuid.UUID("e13c0d23-ccbc-4e12-931b-d9cc2eee27e4")
START, END, OPENING, CLOSING = 1, 2, 3, 4


def wide(text):
    return (text + "\0").encode("utf-16-le")


def xpress(data):
    """Plain LZ77 of [MS-XCA], greedy."""
    out, flags, flags_at, nibble_at, seen, at = bytearray(4), [], 0, None, {}, 0
    while at < len(data):
        earlier, length = seen.get(data[at:at + 3], -9999), 0
        seen[data[at:at + 3]] = at
        while at - earlier <= 8192 and at + length < len(data) and data[earlier + length] == data[at + length]:
            length += 1
        flags.append(length >= 3)
        if length < 3:
            out.append(data[at])
        else:
            extra = length - 3
            out += struct.pack("<H", (at - earlier - 1) << 3 | min(extra, 7))
            if extra >= 7 and nibble_at is None:
                nibble_at = len(out)
                out.append(min(extra - 7, 15))
            elif extra >= 7:
                out[nibble_at] |= min(extra - 7, 15) << 4
                nibble_at = None
            if extra >= 22:
                out += bytes([extra - 22]) if extra < 277 else struct.pack("<BH", 255, extra)
        at += length if length >= 3 else 1
        if len(flags) == 32 or at == len(data):
            bits = "".join(str(int(flag)) for flag in flags).ljust(32, "1")
            out[flags_at:flags_at + 4] = struct.pack("<I", int(bits, 2))
            flags, flags_at = [], len(out)
            out += bytes(4)
    return bytes(out)


class Trace:
    def __init__(self, pointer_size=8, events_lost=0):
        self.size, self.events_lost, self.cpus = pointer_size, events_lost, {}
        self.kernel = 0xfffff80000000000 if pointer_size == 8 else 0x80000000

    def pointers(self, *values):
        return b"".join(value.to_bytes(self.size, "little") for value in values)

    def add(self, event, cpu=0):
        self.cpus.setdefault(cpu, []).append(event + bytes(-len(event) % 8))

    def system_event(self, time, group, opcode, version, payload):
        return struct.pack("<HBBHBB8xQ8x", version, self.size // 4, 0xc0, 32 + len(payload), opcode, group,
                           time) + payload

    def brief(self, time, group, opcode, payload, cpu=0):
        form = 15 + self.size // 4
        self.add(struct.pack("<HBBHBBQ", 2, form, 0xc0, 16 + len(payload), opcode, group, time) + payload, cpu)

    def image_id(self, time, opcode, payload):
        self.add(struct.pack("<HBBB3x8xQ16s8x", 48 + len(payload), self.size // 4 * 10, 0xc0, opcode, time,
                             IMAGE_ID.bytes_le) + payload)

    def process(self, time, opcode, pid, name, line="", parent=0):
        user = self.pointers(0x1000, 0) + bytes([1, 1, 0, 0, 0, 0, 0, 5, 18, 0, 0, 0])
        fields = self.pointers(0) + struct.pack("<II8x", pid, parent) + self.pointers(0) + bytes(4)
        self.add(self.system_event(time, 3, opcode, 4, fields + user + name.encode() + b"\0" + wide(line)))

    def thread(self, time, opcode, pid, tid, name=""):
        fields = struct.pack("<II", pid, tid) + bytes(7 * self.size + 8)
        self.add(self.system_event(time, 5, opcode, 3, fields + wide(name)))

    def image(self, time, opcode, pid, base, path, size=0x10000, code_id=None, debug_id=None, pdb=""):
        """The opcode 10 is a load."""
        if code_id:
            self.image_id(time, 0, self.pointers(base, size) + struct.pack("<II", pid, int(code_id[:8], 16)))
        if debug_id:
            identity = struct.pack("<I16sI", pid, uuid.UUID(debug_id[:32]).bytes_le, int(debug_id[32:], 16))
            self.image_id(time, 36, self.pointers(base) + identity + pdb.encode() + b"\0")
        fields = self.pointers(base, size) + struct.pack("<I12x", pid) + bytes(self.size + 16)
        self.add(self.system_event(time, 3 if opcode == 10 else 20, opcode, 2, fields + wide(path)))

    def method(self, time, event, pid, start, size, name, provider=DOTNET):
        """The event 143 is a load, and 144 an unload."""
        payload = struct.pack("<16xQI8x", start, size) + wide("Type") + wide(name) + wide("void ()")
        self.add(struct.pack("<HBB8xIQ16sH38x", 80 + len(payload), 19, 0xc0, pid, time, provider.bytes_le, event)
                 + payload)

    def interval(self, time, ticks):
        self.brief(time, 15, 73, struct.pack("<III", 0, ticks, 0))

    def sample(self, time, tid, address, flags=0, cpu=1):
        self.brief(time, 15, 46, self.pointers(address) + struct.pack("<IHBx", tid, 1, flags), cpu)

    def stack(self, time, pid, tid, *addresses, delay=1, opcode=32, cpu=2):
        """With the opcode 37 or 38, the one address is the key of a kernel or a user stack."""
        self.brief(time + delay, 24, opcode, struct.pack("<QII", time, pid, tid) + self.pointers(*addresses), cpu)

    def define(self, time, key, *addresses):
        self.brief(time, 24, 35, self.pointers(key, *addresses))

    def switch(self, time, incoming, outgoing, state):
        self.brief(time, 5, 36, struct.pack("<II6xB9x", incoming, outgoing, state), 1)

    def encode(self, compress=False):
        def buffer(cpu, events, packed):
            body = xpress(events) if packed else events + b"\xff" * 16
            return struct.pack("<II32xH10xH18x", 72 + len(body), 72 + len(events), cpu, 0x40 * packed) + body

        header = struct.pack("<8xII28xII", 19045, 4, self.size, self.events_lost).ljust(240 + 2 * self.size, b"\0")
        header += struct.pack("<QQII", 10**7, 133 * 10**15, 1, 0)
        # The last CPU first, so that the file's order is not that of time.
        return buffer(0, self.system_event(1, 0, 0, 2, header), False) + b"".join(
            buffer(cpu, b"".join(events), compress) for cpu, events in sorted(self.cpus.items(), reverse=True))


APP, LIBRARY, NTDLL = 0x400000, 0x10000000, 0x77000000
ROOT = NTDLL + 0x101


def machine(opcode=OPENING, time=10, **options):
    """A trace in which thread 11 of app.exe, process 10, runs already."""
    trace = Trace(**options)
    trace.process(time, opcode, 10, "app.exe", '"C:\\my apps\\app.exe" --fast é')
    trace.thread(time, opcode, 10, 11, "wörker")
    trace.image(time, opcode, 0, trace.kernel, "\\SystemRoot\\system32\\ntoskrnl.exe")
    trace.image(time, opcode, 10, NTDLL, "\\Device\\HarddiskVolume2\\Windows\\System32\\ntdll.dll")
    trace.image(time, opcode, 10, APP, "\\Device\\HarddiskVolume2\\my apps\\app.exe", code_id="5F00000110000",
                debug_id="00112233445566778899AABBCCDDEEFF2", pdb="C:\\build\\app.pdb")
    return trace
