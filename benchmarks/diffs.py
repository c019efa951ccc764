"""Time `aps5conv diff` beside the floor and flamegraph.pl, and print a Markdown table.

    python benchmarks/diffs.py [--stacks 8000 80000] [--runs 7]

For Linux. Needs what run.py needs. The two sides come from different seeds and so have hardly a stack in common,
which is more work than two runs of one game are.
"""

import argparse
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from run import HERE, find_flamegraph, generated, print_table

CAPTURE = "cpu.collapsed.txt"
FRAME_TIMES = ["--before-frame-ms", "16", "--after-frame-ms", "17"]


def write_both(before: Path, after: Path, path: Path) -> None:
    """The floor reads one file."""
    with path.open("wb") as both:
        for side in (before, after):
            with side.open("rb") as capture:
                shutil.copyfileobj(capture, both)


def write_paired(before: Path, after: Path, path: Path) -> None:
    """flamegraph.pl draws a diff from lines of `STACK BEFORE AFTER`."""
    counts: dict[str, list[str]] = {}
    for column, side in enumerate((before, after)):
        for line in side.read_text(encoding="utf-8").splitlines():
            if line[0] != "#":
                stack, _, count = line.rpartition(" ")
                counts.setdefault(stack, ["0", "0"])[column] = count
    path.write_text("".join(f"{stack} {old} {new}\n" for stack, (old, new) in counts.items()), encoding="utf-8")


def commands_for(stacks: int, work: Path) -> dict[str, list[object]]:
    before = generated(work / f"b{stacks}", stacks) / CAPTURE
    after = generated(work / f"after{stacks}", stacks, seed=2) / CAPTURE
    both, paired = after.with_name("both"), after.with_name("paired")
    write_both(before, after, both)
    write_paired(before, after, paired)
    diff = [sys.executable, "-m", "aps5conv", "diff", before, after, "--strict", "-o", after.with_name("out"), "--to"]
    commands = {
        "floor": [sys.executable, HERE / "floor.py", both],
        "summary": [*diff, "summary"],
        "summary, in ms a frame": [*diff, "summary", *FRAME_TIMES],
        "flamegraph": [*diff, "flamegraph"],
        "flamegraph, in ms a frame": [*diff, "flamegraph", *FRAME_TIMES],
    }
    if flamegraph := find_flamegraph():
        commands["flamegraph.pl, no naming or pairing"] = ["perl", flamegraph, paired]
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stacks", type=int, nargs="+", default=[8000, 80000], help="distinct stacks on each side")
    parser.add_argument("--runs", type=int, default=7, help="rounds for each size; the median is printed")
    parser.add_argument("--work", type=Path, default=HERE / "work", help="where the inputs are generated and kept")
    arguments = parser.parse_args()
    if not find_flamegraph():
        print("flamegraph.pl is missing, and left out", file=sys.stderr)
    with ProcessPoolExecutor(1) as maker:  # A command's peak memory would begin at this process's own.
        commands = {stacks: maker.submit(commands_for, stacks, arguments.work).result() for stacks in arguments.stacks}
    print_table(commands, arguments.runs)


if __name__ == "__main__":
    main()
