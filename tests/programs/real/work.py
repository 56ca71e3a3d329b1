"""Usage: work.py SECONDS. The interpreter, its C modules and OpenSSL, on two threads."""
import hashlib
import json
import re
import sys
import threading
import time
import zlib


def work():
    while time.process_time() < float(sys.argv[1]):
        text = json.dumps([{"key": [n, [str(n)]]} for n in range(300)], indent=1).encode()
        json.loads(zlib.decompress(zlib.compress(text)))
        for name in ("sha1", "sha256", "sha512", "sha3_256", "md5"):
            hashlib.new(name, text * 4).digest()
        re.purge()
        re.compile(r"(\w+|[a-f]{2,9})*\s(x|y)")


thread = threading.Thread(target=work)
thread.start()
work()
thread.join()
