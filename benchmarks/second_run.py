"""Time a first and a second run with a real PDB beside llvm-symbolizer, and print a Markdown table.

    python benchmarks/second_run.py MODULE [--stacks 300 8000] [--runs 5] [--cpu]

For Linux. The module's PDB must be beside it, and docs/performance.md says where to get one.
llvm-symbolizer gets the capture's distinct addresses, ready to look up.
"""

import argparse
import os
import random
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import make_large
import pefile

Column = dict[str, str]


def load_module(path: Path) -> make_large.Module:
    """With the functions of its unwind table."""
    image = pefile.PE(data=path.read_bytes(), fast_load=True)
    table = image.OPTIONAL_HEADER.DATA_DIRECTORY[pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXCEPTION"]]
    entries = struct.iter_unpack("<III", image.get_data(table.VirtualAddress, table.Size))
    functions = [range(start, end) for start, end, _ in entries if end - start >= 32]
    return make_large.Module(path, image.OPTIONAL_HEADER.SizeOfImage, image.FILE_HEADER.TimeDateStamp, functions)


def write_capture(folder: Path, module: make_large.Module, stacks: int, seed: int) -> set[int]:
    """Returns the addresses to look up. Every seed walks the same calls, as two runs of one program do."""
    graph = make_large.CallGraph(random.Random(0), [module])
    graph.rng = rng = random.Random(seed)
    tree = make_large.grow_tree(rng, graph, stacks)
    folder.mkdir()
    make_large.write_capture(folder, [module], tree, make_large.zipf_weights(rng, stacks))
    addresses = {address - 1 for context in tree for address in context.returns}.union(*tree.values())
    (folder / "addresses").write_text("".join(f"{address:#x}\n" for address in sorted(addresses)))
    return addresses


def newest_symbolizer() -> str:
    names = [*(f"llvm-symbolizer-{version}" for version in range(30, 12, -1)), "llvm-symbolizer"]
    return next(filter(None, map(shutil.which, names)), None) or sys.exit("llvm-symbolizer is not on PATH")


def measure(command: list[object], folder: Path, cache: Path, *, cpu: bool) -> tuple[float, float]:
    """Seconds and peak megabytes of one process and its children."""
    # An installed package has its bytecode, so let the first round write it.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"XDG_CACHE_HOME": str(cache), "APS5CONV_TABLE_CACHE": ""}  # Finding the usual place counts too.
    with (folder / "addresses").open() as addresses:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdin=addresses, stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return usage.ru_utime + usage.ru_stime if cpu else wall, usage.ru_maxrss * 1024 / 1e6


def one_round(module: Path, work: Path, *, inline: bool, cpu: bool) -> dict[str, tuple[float, float]]:
    one, other, cache = work / "one", work / "other", work / "cache"
    shutil.rmtree(cache, ignore_errors=True)

    def ours(folder: Path) -> tuple[float, float]:
        command = [sys.executable, "-m", "aps5conv", folder / "cpu.collapsed.txt", "--libs", module.parent, "--strict"]
        command.append("--quiet")  # The calls are invented, which would draw a note in every run.
        return measure([*command, *(["--inline"] if inline else [])], folder, cache, cpu=cpu)

    peer = [newest_symbolizer(), f"--obj={module}", "--relative-address", "--inlines" if inline else "--no-inlines"]
    return {
        "llvm-symbolizer": measure(peer, one, cache, cpu=cpu),
        "first run": ours(one),
        "second run": ours(one),
        "then another capture": ours(other),
    }


def columns_for(module: make_large.Module, stacks: int, work: Path, runs: int, *, cpu: bool) -> dict[str, Column]:
    work.mkdir()
    one = write_capture(work / "one", module, stacks, seed=1)
    other = write_capture(work / "other", module, stacks, seed=2)
    print(f"{stacks:,} stacks: the other capture has {len(other):,} addresses, of which {len(other - one):,} are new")
    columns: dict[str, Column] = {}
    for title, inline in ((f"{len(one):,} addresses", False), (f"{len(one):,}, `--inline`", True)):
        rounds = [one_round(module.path, work, inline=inline, cpu=cpu) for _ in range(runs)]
        seconds = {name: statistics.median(each[name][0] for each in rounds) for name in rounds[0]}
        columns[title] = {}
        for name, median in seconds.items():
            peak = max(each[name][1] for each in rounds)
            columns[title][name] = f"{median:.2f} s, {median / seconds['llvm-symbolizer']:.1f}x, {peak:.0f} MB"
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("module", type=Path)
    parser.add_argument("--stacks", type=int, nargs="+", default=[300, 8000], help="distinct stacks")
    parser.add_argument("--runs", type=int, default=5, help="rounds; the median is printed")
    parser.add_argument("--cpu", action="store_true", help="CPU time in place of wall time, for a busy machine")
    arguments = parser.parse_args()

    columns: dict[str, Column] = {}
    with tempfile.TemporaryDirectory() as folder:
        libs = Path(folder, "libs")
        libs.mkdir()
        for path in (arguments.module, arguments.module.with_suffix(".pdb")):
            shutil.copy(path, libs)
        module = load_module(libs / arguments.module.name)
        for stacks in arguments.stacks:
            columns |= columns_for(module, stacks, Path(folder, str(stacks)), arguments.runs, cpu=arguments.cpu)
    print(f"\n| | {' | '.join(columns)} |")
    print("|---|" + "--:|" * len(columns))
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


if __name__ == "__main__":
    main()
