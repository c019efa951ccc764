"""Time captures of unusual shapes at a usual size and at ten times that, and print a Markdown table.

    python benchmarks/shapes.py [--shapes threads deep] [--formats summary pprof]

Each cell is the slowest format's. A time that grows much more than tenfold is a fault. For Linux.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from run import FORMATS, measure

LIBS = Path(__file__).resolve().parent.parent / "examples" / "libs"
MODULE_BYTES = 24_000_000


def threads(count: int, folder: Path) -> Iterator[str]:
    """Each has its own functions, and some unnamed system code."""
    for thread in range(count):
        for function in range(8):
            yield f"thread {thread};main;work_{thread};step_{thread}_{function} {function + 1}"
        yield f"thread {thread};main;ntdll.dll+{thread + 1:#x} 5"


def wide(count: int, folder: Path) -> Iterator[str]:
    for function in range(count):
        yield f"main;function_{function} {function % 9 + 1}"


def deep(count: int, folder: Path) -> Iterator[str]:
    trunk = ";".join(f"level_{depth}" for depth in range(count))
    for leaf in range(20):
        yield f"{trunk};leaf_{leaf} {leaf + 1}"


def modules(count: int, folder: Path) -> Iterator[str]:
    return _copies("libDriver.prx", "0x271000 0x68e77864", "0x1bc4", count, folder)


def modules_with_pdbs(count: int, folder: Path) -> Iterator[str]:
    (folder / "msvc style.pdb").write_bytes(
        (LIBS / "msvc style.pdb").read_bytes().ljust(MODULE_BYTES // 4096 * 4096, b"\0")
    )
    return _copies("msvc style.dll", "0x5000 0x68e7792c", "0x1066", count, folder)


def _copies(name: str, record: str, address: str, count: int, folder: Path) -> Iterator[str]:
    """One real module, padded to a game's size, under many names."""
    padded = folder / "padded"
    padded.write_bytes((LIBS / name).read_bytes().ljust(MODULE_BYTES, b"\0"))
    for index in range(count):
        os.link(padded, folder / f"module{index}.dll")
        yield f"# module module{index}.dll {record}"
        yield f"main;module{index}.dll+{address} 3"


SHAPES = {
    "threads": (threads, 500),
    "wide": (wide, 10_000),
    "deep": (deep, 1_000),
    "modules": (modules, 30),
    "pdbs": (modules_with_pdbs, 10),
}


def slowest(shape: str, size: int, formats: list[str], runs: int) -> str:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        capture = folder / "cpu.collapsed.txt"
        make, _ = SHAPES[shape]
        capture.write_text("".join(f"{line}\n" for line in make(size, folder)), encoding="utf-8")
        results = {}
        for name in formats:
            command = [
                sys.executable,
                "-m",
                "aps5conv",
                capture,
                "--frame-ms",
                "16",
                "--to",
                name,
                "-o",
                folder / "out",
            ]
            results[name] = min(measure(command) for _ in range(runs))
    worst = max(results, key=lambda name: results[name][0])
    peak = max(megabytes for _, megabytes in results.values())
    return f"{size:,}: {results[worst][0]:.2f} s ({worst}), {peak:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--formats", nargs="+", default=FORMATS)
    parser.add_argument("--runs", type=int, default=3, help="for each format; the fastest counts")
    arguments = parser.parse_args()
    print("| Shape | Usual | Ten times that |\n|---|--:|--:|")
    for shape in arguments.shapes:
        _, usual = SHAPES[shape]
        cells = [slowest(shape, size, arguments.formats, arguments.runs) for size in (usual, 10 * usual)]
        print(f"| {shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
