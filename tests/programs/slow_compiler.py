"""A JIT whose compile time is known: slow_compiler.py NAME...

Each entry of the `notes` tool that is missing takes half a second of CPU time. Before that the
program sleeps for $PAUSE seconds. It prints how long it compiled.
"""

import os
import sys
import time
from pathlib import Path


def work(seconds):
    until = time.process_time() + seconds
    while time.process_time() < until:
        pass


compiled = 0.0
work(0.15)
for name in sys.argv[1:]:
    time.sleep(float(os.environ.get("PAUSE", "0")))
    entry = Path(os.environ["NOTES"], name)
    if entry.exists():
        entry.read_text()
        continue
    began = time.monotonic()
    work(0.5)
    entry.write_text("code\n")
    compiled += time.monotonic() - began
print(compiled, flush=True)
os._exit(0)  # At once, so that it is gone before anybody sees its last entry.
