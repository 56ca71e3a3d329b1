"""Runs the case that is named until killed, after it has printed a line."""
import ctypes
import gc
import json
import os
import sys
import threading
import time
import zlib


def say(what="ready"):
    print(json.dumps(what), flush=True)


def spin(rounds):
    while rounds:
        rounds -= 1


def own_stack():
    frame, stack = sys._getframe(1), []
    while frame:
        code = frame.f_code
        stack.insert(0, ["py::" + getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return stack


class Größe:
    def __init__(self):
        list(self.生成())

    def 生成(self):
        yield (say(own_stack()), time.sleep(1000))


def lines():
    """Sleeps under a class, a generator, a lambda and a long function, and prints Python's own view of that."""
    source = "def long(then):\n" + "    x = [1, 2]\n\n" * 300 + "    then(\n        x)\n"
    exec(compile(source, "made.py", "exec"), globals())
    globals()["long"](lambda _: Größe())


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int), ctypes.c_void_p)
def compare(depth, _):
    return descend(depth[0])


def descend(depth):
    if not depth:
        say()
        spin(-1)
    if depth % 40:
        return descend(depth - 1)
    return ctypes.CDLL(None).qsort((ctypes.c_int * 2)(depth - 1, depth - 1), 2, 4, compare)


def deep():
    """2,000 calls, of which each fortieth goes through the C library's qsort."""
    sys.setrecursionlimit(10000)
    descend(2000)


def even():
    spin(3000)


def odd():
    spin(3000)


def churn():
    """Makes and frees functions. Each one's name and file tell which function it calls."""
    say()
    for number in range(10 ** 9):
        callee, names = ("even", "odd")[number % 2], {"even": even, "odd": odd}
        exec(compile(f"def made_{number}(): {callee}()", f"made_{number}", "exec"), names)
        for _ in range(1 + number % 7 // 6 * 100):
            names[f"made_{number}"]()
        names.clear()


def collect():
    kept = [[] for _ in range(200000)]
    say()
    while kept:
        gc.collect()


def wait():
    time.sleep(1000)


def threads():
    threading.Thread(target=wait, name="a sleeper with a long name").start()
    threading.Thread(target=spin, args=[-1], name="spinner").start()
    say()
    time.sleep(1000)


def crowd():
    """The oldest thread, which is the last in Python's list, runs with the GIL and without it."""
    for _ in range(300):
        threading.Thread(target=wait, daemon=True).start()
    say()
    while True:
        spin(10000)
        zlib.crc32(bytes(1 << 20))


def fork():
    """Ends by itself."""
    def child():
        spin(10 ** 7)

    if os.fork():
        os.wait()
    else:
        child()


def transfer():
    """Ends by itself, and fails if a large write comes back short."""
    reading, writing = os.pipe()
    if not os.fork():
        os.close(writing)
        while os.read(reading, 1 << 16):
            pass
        return
    block = bytes(8 << 20)
    for _ in range(40):
        spin(50000)
        assert os.write(writing, block) == len(block)


globals()[sys.argv[1]]()
