"""Seven real runs of a capped game with a stopwatch's truth, and made-up runs with frames of any lengths."""

import csv
import gzip
import json
from pathlib import Path

from tests.support.corpus import EXAMPLES, ROOT

GOOD, BAD = EXAMPLES / "runs" / "good-1", EXAMPLES / "runs" / "bad-1"
REPEATS = ROOT / "tests" / "data" / "runs"
RUNS = {"good-1": GOOD, "bad-1": BAD} | {path.name: path for path in sorted(REPEATS.iterdir())}
# The repeats ran the binaries of the first run of their build.
RUN_LIBS = ["--libs", GOOD, "--libs", BAD]
DRAW, COMPACT = "libAgc.prx!Agc::Draw(unsigned int)", "libAgc.prx!Agc::CompactCache()"
# The line of aps5-summary.jsonl for a window of traced frames.
TRACED = '{"commit":"abc","window":{"spec":"frames 5:2","ms":900.0},"presents":2}\n'


def stopwatch(*runs):
    """Milliseconds a frame by part, as the mean of the runs."""
    found = {}
    for run in runs:
        with open(RUNS[run] / "stopwatch.tsv", encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                found[row["part"]] = found.get(row["part"], 0) + float(row["ms_per_frame"]) / len(runs)
    return found


def traced_line(seconds, mean, *, commit="abc", pid=7, first_present=0):
    window = {"spec": f"seconds 5:{seconds}", "first_present": first_present, "ms": 1000 * seconds}
    line = {"commit": commit, "window": window, "presents": round(1000 * seconds / mean)}
    return json.dumps(line | {"trace": f"aps5-trace-{commit}-{pid}.json.gz"}) + "\n"


def summary_lines(means, seconds=10, commit="abc"):
    """An interval for each mean frame."""
    return "".join(
        json.dumps(
            {
                "commit": commit,
                "window": {"ms": 1000 * seconds},
                "interval_start_s": index * seconds,
                "interval_end_s": (index + 1) * seconds,
                "presents": round(1000 * seconds / mean),
                "frame_ms": dict.fromkeys(("p50", "p90", "p99", "max"), mean),
            }
        )
        + "\n"
        for index, mean in enumerate(means)
    )


def bench_file(frames_ms, commit="abc"):
    interval = {"start_s": 0, "end_s": sum(frames_ms) / 1000, "frame_us": [round(1000 * ms) for ms in frames_ms]}
    return gzip.compress(json.dumps({"format": "aps5-bench/1", "commit": commit, "intervals": [interval]}).encode())


def write_snapshots(folder, stretches, seconds=10):
    """`stretches` has, for each one, the samples that each stack gains."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    totals = {}
    for index, gains in enumerate(stretches, 1):
        for stack, count in gains.items():
            totals[stack] = totals.get(stack, 0) + count
        text = "".join(f"{stack} {count}\n" for stack, count in totals.items())
        Path(folder, f"{index * seconds:07.1f}.txt").write_text(text, encoding="utf-8")
    return text
