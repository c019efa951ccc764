"""What `doctor` says of a module's share."""

import json

from tests.support.corpus import EXAMPLES

FLAT = EXAMPLES / "late" / "threads.txt"


def test_a_flat_capture_gives_no_module_more_than_all_its_samples(run):
    (row,) = (line for line in run("doctor", FLAT).out.splitlines() if "host.exe" in line)
    assert row.split()[:4] == ["2.2%", "-", "0.0%", "host.exe"]
    found = json.loads(run("doctor", FLAT, "--json").out)
    assert max(module["inclusive"] for module in found["modules"]) == found["samples"]
