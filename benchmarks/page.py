"""Measure `--to html`: the page's size, and how soon Chromium draws it and answers. Prints a Markdown table.

    python benchmarks/page.py [--stacks 8000 80000] [--samples 1000000] [--runs 5]

A step's time runs from its event until the next frame is painted. In brackets is the processor's time in the page's
thread, which a busy machine changes little.

Needs what run.py needs for its inputs, and the Chromium and playwright-core that .ci/install-tools installs.
It fails if the page for 80,000 stacks is over 5 MB, takes over a second to draw, or over 100 ms to answer.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

from run import HERE, generated, measure

TOOLS = Path(os.environ.get("APS5CONV_TOOLS", HERE.parent / ".ci" / "work" / "tools"))
PROMISED_FOR, MOST_MB, MOST_MS_TO_DRAW, MOST_MS_TO_ANSWER = "80,000 stacks", 5, 1000, 100
THREADS, PROCESSES, STACKS_OF_A_RECORDING = 300, 10, 20_000


def make_recording(path: Path, samples: int) -> None:
    """The text of `perf script`, in which each sample has its own time."""
    rng = random.Random(1)
    stacks = [("main",)]
    while len(stacks) < STACKS_OF_A_RECORDING:
        stacks.append((f"function_{rng.randrange(3000)}", *rng.choice(stacks)))
    texts = ["".join(f"\t{0x1000:16x} {name} (game)\n" for name in stack) for stack in stacks]
    with path.open("w", encoding="utf-8") as file:
        for sample in range(samples):
            thread, stack = rng.randrange(THREADS), texts[int(len(texts) * rng.random() ** 4)]
            ids = f"{100 + thread % PROCESSES}/{1000 + thread}"
            file.write(f"worker {ids} {100 + 60 * sample / samples:.6f}: 1000000 cpu-clock:\n{stack}\n")


def processor_seconds() -> float:
    return os.times().children_user + os.times().children_system


def figures_for(capture: Path, page: Path, runs: int) -> tuple[dict[str, str], list[str]]:
    """The table's cells, and the limits that were passed."""
    before = processor_seconds()
    seconds, peak = measure([sys.executable, "-m", "aps5conv", capture, "--to", "html", "-o", page])
    megabytes = page.stat().st_size / 1e6
    cells = {
        "writing it": f"{seconds:.1f} s ({processor_seconds() - before:.1f}), {peak:.0f} MB",
        "its size": f"{megabytes:.1f} MB",
    }
    passed = [f"it is over {MOST_MB} MB"] if megabytes > MOST_MB else []
    browser = {"NODE_PATH": str(TOOLS / "node_modules"), "CHROMIUM": shutil.which("chromium") or "chromium"}
    command = ["node", HERE / "time_page.js", page.resolve(), str(runs)]
    rounds = json.loads(subprocess.run(command, env=os.environ | browser, stdout=subprocess.PIPE, check=True).stdout)
    for step in rounds[0]:
        on_the_clock, in_the_thread = map(min, zip(*(each[step] for each in rounds), strict=True))
        cells[step] = f"{on_the_clock:.0f} ms ({in_the_thread:.0f})"
        limit = MOST_MS_TO_DRAW if step == "drawn" else MOST_MS_TO_ANSWER
        if on_the_clock > limit:
            passed.append(f"{step} takes over {limit} ms")
    return cells, passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stacks", type=int, nargs="*", default=[8000, 80000], help="distinct stacks")
    parser.add_argument("--samples", type=int, nargs="*", default=[], help=f"timed samples in {THREADS} threads")
    parser.add_argument("--runs", type=int, default=5, help="rounds in the browser; the fastest is printed")
    parser.add_argument("--work", type=Path, default=HERE / "work", help="where the inputs are generated and kept")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)

    captures = {}
    for stacks in arguments.stacks:
        captures[f"{stacks:,} stacks"] = generated(arguments.work / f"b{stacks}", stacks) / "cpu.collapsed.txt"
    for samples in arguments.samples:
        path = captures[f"{samples:,} timed samples"] = arguments.work / f"timed{samples}.txt"
        if not path.exists():
            make_recording(path, samples)
    results = {name: figures_for(path, arguments.work / "page.html", arguments.runs) for name, path in captures.items()}

    columns = [cells for cells, _ in results.values()]
    print(f"| | {' | '.join(results)} |\n|---|" + "--:|" * len(columns))
    for row in dict.fromkeys(row for cells in columns for row in cells):
        print(f"| {row} | {' | '.join(cells.get(row, '') for cells in columns)} |")
    _, passed = results.get(PROMISED_FOR, ({}, []))
    if passed:
        sys.exit(f"for {PROMISED_FOR}, {'; '.join(passed)}")


if __name__ == "__main__":
    main()
