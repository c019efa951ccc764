"""Drives a page of `--to html` in Chromium. tests/viewers/use_page.js has the steps, and what is seen after each."""

import base64
import json
import re
import zlib
from pathlib import Path

import pytest

from tests.support import viewers

in_a_browser = pytest.mark.needs("chromium", "npm:playwright-core")


def perf_sample(command, ids, seconds, leaf):
    return f"{command} {ids} {seconds:.6f}: 1000000 cpu-clock:\n\t10 {leaf} (/game)\n\t20 main (/game)\n\n"


# The text of `perf script`. In each of ten seconds `game` draws three times and mixes once, and `shell` reads once.
PROCESSES = "".join(
    perf_sample(command, ids, 100 + second + offset, leaf)
    for second in range(10)
    for command, ids, offset, leaf in (
        ("game", "10/10", 0.0, "draw"),
        ("game", "10/10", 0.21, "draw"),
        ("game", "10/10", 0.41, "draw" if second < 5 else "stall"),
        ("audio", "10/11", 0.61, "mix"),
        ("shell", "20/20", 0.81, "read"),
    )
)


def use(path, *steps):
    """What the page shows at first, and after each step. Any error or request is a failure."""
    found = json.loads(viewers.node("use_page.js", Path(path).resolve(), json.dumps(steps)))
    assert found["problems"] == []
    return found["seen"]


def rows(seen, table="function-table"):
    """The cells before the name, by the function's spelling."""
    return {row["spelling"]: row["cells"][:-1] for row in seen["tables"].get(table, ())}


def labels(seen):
    return [label["text"] for label in seen["labels"] if label["text"]]


def held_text(path):
    """All that the file holds, with its data unpacked."""
    text = Path(path).read_text(encoding="utf-8")
    packed = re.search(r'<script id="data"[^>]*>(.*?)</script>', text)[1]
    return text.replace(packed, zlib.decompress(base64.b64decode(packed)).decode())
