"""Time a usual capture in a game's folder of a real title's size, and print a Markdown table.

    python benchmarks/game.py [--runs 5]

The folder, which make_game.py describes, takes 700 MB.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys

from run import HERE, measure

WORK = HERE / "work" / "title"
QUESTIONS = {
    "summary": ["--to", "summary"],
    "flamegraph": ["--to", "flamegraph"],
    "summary, with the guests' originals": ["--to", "summary", "--libs", WORK / "originals"],
    "summary, `--inline`": ["--to", "summary", "--inline"],
    "html": ["--to", "html"],
}


def cell(command: list[object], runs: int) -> str:
    results = [measure(command) for _ in range(runs)]
    return f"{statistics.median(seconds for seconds, _ in results):.1f} s, {max(peak for _, peak in results):.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5, help="for each cell; the median is printed")
    runs = parser.parse_args().runs
    capture, tables = WORK / "game" / "cpu.collapsed.txt", WORK / "tables"
    if not capture.exists():
        subprocess.run([sys.executable, HERE / "make_game.py", WORK], check=True)
    shutil.rmtree(tables, ignore_errors=True)
    print("| | First run | Second run |\n|---|--:|--:|")
    for name, flags in QUESTIONS.items():
        command = [sys.executable, "-m", "aps5conv", capture, "--strict", *flags, "-o", WORK / "out"]
        os.environ["APS5CONV_TABLE_CACHE"] = "off"
        first = cell(command, runs)
        os.environ["APS5CONV_TABLE_CACHE"] = str(tables)
        measure(command)
        print(f"| {name} | {first} | {cell(command, runs)} |", flush=True)


if __name__ == "__main__":
    main()
