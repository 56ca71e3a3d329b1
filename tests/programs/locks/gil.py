"""hold() computes, and so keeps the GIL from want(), which needs it after each short sleep."""
import threading
import time


def hold():
    end = time.monotonic() + 1.5
    while time.monotonic() < end:
        pass


def want():
    while True:
        time.sleep(0.001)


threading.Thread(target=want, daemon=True).start()
hold()
