"""Time whole runs of aps5conv beside the floor and flamegraph.pl, and print a Markdown table.

    python benchmarks/run.py [--stacks 8000 80000 800000] [--runs 7]

For Linux. Needs Debian's g++-mingw-w64-x86-64-posix for the inputs, libdevel-nytprof-perl for flamegraph.pl, and
llvm-19 for the formats source and disasm.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
FORMATS = (
    "summary",
    "pprof",
    "speedscope",
    "firefox",
    "flamegraph",
    "collapsed",
    "json",
    "markdown",
    "tree",
    "callers",
    "waits",
    "source",
    "disasm",
)
DEBIAN_FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def find_flamegraph() -> Path | None:
    on_path = shutil.which("flamegraph.pl")
    places = [DEBIAN_FLAMEGRAPH, *Path("/usr/lib").glob("*/perl5/*/Devel/NYTProf/flamegraph.pl")]
    return Path(on_path) if on_path else next((place for place in places if place.exists()), None)


def commands_for(folder: Path, formats: list[str]) -> dict[str, list[object]]:
    capture = folder / "cpu.collapsed.txt"
    commands = {"floor": [sys.executable, HERE / "floor.py", capture]}
    for name in formats:
        commands[name] = [sys.executable, "-m", "aps5conv", capture, "--strict", "--to", name, "-o", folder / "out"]
    if flamegraph := find_flamegraph():
        plain = folder / "lf.folded"  # flamegraph.pl rejects CRLF, and would count the header as a stack.
        if not plain.exists():
            with capture.open(encoding="utf-8") as lines, plain.open("w", encoding="utf-8") as out:
                out.writelines(line for line in lines if line[0] != "#")
        commands["flamegraph.pl, no naming"] = ["perl", flamegraph, plain]
    commands["--help"] = [sys.executable, "-m", "aps5conv", "--help"]
    return commands


def measure(command: list[object]) -> tuple[float, float]:
    """Wall seconds and peak megabytes of one process."""
    # An installed package has its bytecode, so let the warm-up run write it.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment.setdefault("APS5CONV_TABLE_CACHE", "off")  # So that each run is a first run.
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def generated(folder: Path, stacks: int, seed: int = 1) -> Path:
    """The folder, with a capture and its modules in it."""
    if not (folder / "cpu.txt").exists():
        command = [sys.executable, HERE / "make_large.py", folder, "--stacks", str(stacks), "--seed", str(seed)]
        subprocess.run(command, check=True)
    return folder


def print_table(commands_by_size: dict[int, dict[str, list[object]]], runs: int) -> None:
    """A column for each number of stacks. Each has the same commands, one of which is the floor."""
    for command in commands_by_size[min(commands_by_size)].values():
        measure(command)
    cells: dict[str, list[str]] = {}
    for commands in commands_by_size.values():
        # Each round runs every command once, so that a busy moment on the machine falls on them all.
        # The fastest run would favour the floor, since only a short command fits into a quiet moment.
        rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(runs)]
        seconds = {name: statistics.median(each[name][0] for each in rounds) for name in commands}
        for name in commands:
            peak = max(each[name][1] for each in rounds)
            cell = f"{seconds[name]:.2f} s, {seconds[name] / seconds['floor']:.1f}x, {peak:.0f} MB"
            cells.setdefault(name, []).append(cell)
    print("| | " + " | ".join(f"{stacks:,} stacks" for stacks in commands_by_size) + " |")
    print("|---|" + "--:|" * len(commands_by_size))
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stacks", type=int, nargs="+", default=[8000, 80000, 800000], help="distinct stacks")
    parser.add_argument("--runs", type=int, default=7, help="rounds for each size; the median is printed")
    parser.add_argument("--formats", nargs="+", default=FORMATS)
    parser.add_argument("--work", type=Path, default=HERE / "work", help="where the inputs are generated and kept")
    arguments = parser.parse_args()
    if not find_flamegraph():
        print("flamegraph.pl is missing, and left out", file=sys.stderr)
    folders = {stacks: generated(arguments.work / f"b{stacks}", stacks) for stacks in arguments.stacks}
    print_table({stacks: commands_for(folder, arguments.formats) for stacks, folder in folders.items()}, arguments.runs)


if __name__ == "__main__":
    main()
