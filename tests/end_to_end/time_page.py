"""Prints the milliseconds that Chromium takes over a report, for tools/benchmarks/viewing.py."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from browser import Browser

with tempfile.TemporaryDirectory() as profile:
    page = Browser(profile)
    for name, action in {
        "open the page": lambda: (page.open(Path(sys.argv[1]).resolve()), page.await_frame()),
        "choose a finding": partial(page.click, "nav .finding"),
        "draw all steps": partial(page.click, ".whole"),
    }.items():
        times = []
        for _ in range(5):
            began = time.monotonic()
            action()
            times.append(1000 * (time.monotonic() - began))
        print(f"{name}:", *times)
    page.close()
