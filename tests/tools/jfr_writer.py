"""Writes small Flight Recorder chunks, with only the fields that the importer reads."""
import struct

PRIMITIVES = ["boolean", "int", "long", "java.lang.String"]
# A field is NAME:TYPE, with * before the type for a constant and [ for an array.
TYPES = {
    "jdk.types.Symbol": "string:java.lang.String", "jdk.types.FrameType": "description:java.lang.String",
    "java.lang.Class": "name:*jdk.types.Symbol",
    "java.lang.Thread": "osName:java.lang.String osThreadId:long javaName:java.lang.String javaThreadId:long",
    "jdk.types.Method": "type:*java.lang.Class name:*jdk.types.Symbol descriptor:*jdk.types.Symbol",
    "jdk.types.StackFrame": "method:*jdk.types.Method lineNumber:int type:*jdk.types.FrameType",
    "jdk.types.StackTrace": "truncated:boolean frames:[jdk.types.StackFrame"}
SAMPLED = "startTime:long sampledThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace"
PLACED = "startTime:long eventThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace"
EVENTS = {
    "jdk.ExecutionSample": SAMPLED, "jdk.NativeMethodSample": SAMPLED,
    "profiler.WallClockSample": f"{SAMPLED} samples:int",
    "jdk.ObjectAllocationSample": f"{PLACED} objectClass:*java.lang.Class weight:long",
    "jdk.ObjectAllocationInNewTLAB": f"{PLACED} objectClass:*java.lang.Class allocationSize:long tlabSize:long",
    "profiler.LiveObject": f"{PLACED} objectClass:*java.lang.Class allocationSize:long",
    "jdk.JavaMonitorEnter": f"{PLACED} duration:long monitorClass:*java.lang.Class",
    "jdk.ThreadPark": f"{PLACED} duration:long parkedClass:*java.lang.Class",
    "jdk.ActiveSetting": "startTime:long name:java.lang.String value:java.lang.String"}
FIELDS = {name: [field.split(":") for field in fields.split()]
          for name, fields in {**dict.fromkeys(PRIMITIVES, ""), **TYPES, **EVENTS}.items()}
IDS = {name: number for number, name in enumerate(FIELDS, 10)}


def number(value):
    groups = [value >> shift & 0x7f | 0x80 * (value >> shift > 0x7f) for shift in range(0, value.bit_length() or 1, 7)]
    return bytes(groups)


def text(value):
    return b"\3" + number(len(value.encode())) + value.encode()


def listed(items):
    return number(len(items)) + b"".join(items)


def event(type_id, body):
    size = 4 + len(number(type_id) + body)
    return bytes([size & 0x7f | 0x80, size >> 7 & 0x7f | 0x80, size >> 14 | 0x80, 0]) + number(type_id) + body


def metadata():
    texts = {}

    def element(name, attributes, children=()):
        def index(value):
            return number(texts.setdefault(str(value), len(texts)))
        return index(name) + listed([index(key) + index(value) for key, value in attributes.items()]) + listed(children)

    def field(name, kind):
        marks = {"*": {"constantPool": "true"}, "[": {"dimension": 1}}.get(kind[0], {})
        return element("field", {"name": name, "class": IDS[kind.lstrip("*[")], **marks})

    classes = [element("class", {"name": name, "id": IDS[name]}, [field(*pair) for pair in fields])
               for name, fields in FIELDS.items()]
    root = element("root", {}, [element("metadata", {}, classes), element("region", {"gmtOffset": 0})])
    return event(0, bytes(3) + listed([text(value) for value in texts]) + root)


def chunk(*events):
    """An event is its type's name and then its fields; a value with several fields is a tuple. A tick is 1 us."""
    pools = {}

    def encode(kind, value):
        if kind[0] == "*":
            data = encode(kind[1:], value)
            pool = pools.setdefault(kind[1:], {})
            return number(pool.setdefault(data, len(pool) + 1))
        if kind[0] == "[":
            return listed([encode(kind[1:], item) for item in value])
        if kind in PRIMITIVES:
            return text(value) if isinstance(value, str) else number(value)
        values = value if isinstance(value, tuple) else (value,)
        return b"".join(encode(field[1], part) for field, part in zip(FIELDS[kind], values))

    body = b"".join(event(IDS[name], encode(name, tuple(values))) for name, *values in events)
    constants = event(1, bytes(4) + listed([
        number(IDS[kind]) + listed([number(key) + data for data, key in pool.items()])
        for kind, pool in pools.items()]))
    ends = [68 + len(body), 68 + len(body + constants)]
    header = struct.pack(">4sHH7QI", b"FLR", 2, 0, ends[1] + len(metadata()), *ends, 17 * 10**17, 10**9, 0, 10**6, 1)
    return header + body + constants + metadata()


THREAD = ("os", 12, "w\u00f6rker", 1)
MAIN, WORK = ((("com/shop/Cart", name, "()V"), 7, "Interpreted") for name in ("main", "work"))
STACK = (False, [WORK, MAIN])


def jdk_chunk():
    return chunk(
        ("jdk.ExecutionSample", 30, THREAD, STACK), ("jdk.ExecutionSample", 10, THREAD, (True, [WORK])),
        ("jdk.NativeMethodSample", 40, THREAD, STACK), ("jdk.ObjectAllocationSample", 50, THREAD, STACK, "[B", 4096),
        ("jdk.ObjectAllocationInNewTLAB", 50, THREAD, STACK, "[B", 16, 4096),
        ("jdk.JavaMonitorEnter", 60, THREAD, STACK, 5, "java/lang/Object"),
        ("jdk.ThreadPark", 70, THREAD, STACK, 6, "java/util/concurrent/locks/ReentrantLock$NonfairSync"),
        ("jdk.ThreadPark", 80, THREAD, STACK, 900,
         "java/util/concurrent/locks/AbstractQueuedSynchronizer$ConditionObject"))


def async_profiler_chunk():
    native = [(("", "vfs_read", "(Lk;)L;"), 0, "Kernel"), (("libc.so.6", "read", "()L;"), 0, "Native")]
    return chunk(
        ("jdk.ActiveSetting", 0, "event", "cpu"), ("jdk.ActiveSetting", 0, "interval", "0"),
        ("jdk.ExecutionSample", 10, THREAD, (False, [*native, MAIN])),
        ("profiler.WallClockSample", 20, THREAD, STACK, 5),
        ("jdk.ObjectAllocationInNewTLAB", 50, THREAD, STACK, "[B", 16, 4096),
        ("profiler.LiveObject", 60, THREAD, STACK, "[B", 16))
