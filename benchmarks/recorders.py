"""Time each kind of input to a flame graph, at a usual size and at ten times that, and print a Markdown table.

    python benchmarks/recorders.py [--inputs perf etw] [--runs 3]

For Linux. Needs gcc, Debian's linux-perf, and what run.py needs. samply is left out if it is not on PATH.
"""

import argparse
import gzip
import json
import random
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from run import HERE, generated, measure

APS5CONV = [sys.executable, "-m", "aps5conv"]
SAMPLES, STACKS, SNAPSHOTS, DEPTH = 60_000, 8000, 10, 17


def perf_data(folder: Path, scale: int) -> Path:
    path = folder / f"perf-{scale}.data"
    if not path.exists():
        if not (folder / "calls").exists():
            run("gcc", "-O1", "-fno-omit-frame-pointer", HERE / "calls.c", "-o", folder / "calls")
        seconds = scale * SAMPLES / 10_000
        run("perf", "record", "-q", "-e", "cpu-clock", "-F", 10_000, "-g", "-o", path, folder / "calls", seconds)
    return path


def perf_text(folder: Path, scale: int) -> Path:
    path = folder / f"perf-{scale}.txt"
    if not path.exists():
        with path.open("wb") as text:
            subprocess.run(["perf", "script", "-i", perf_data(folder, scale)], stdout=text, check=True)
    return path


def etw(folder: Path, scale: int) -> Path:
    path = folder / f"trace-{scale}.etl"
    if not path.exists():
        run(sys.executable, HERE / "make_etl.py", path, scale * SAMPLES // 4000)
    return path


def converted(to: str) -> Callable[[Path, int], Path]:
    def make(folder: Path, scale: int) -> Path:
        path = folder / f"{to}-{scale}"
        if not path.exists():
            run(*APS5CONV, perf_data(folder, scale), "--to", to, "-o", path, "--quiet")
        return path

    return make


def saved(folder: Path, scale: int) -> Path:
    path = folder / f"saved-{scale}.pb.gz"
    if not path.exists():
        capture = generated(folder / f"b{scale * STACKS}", scale * STACKS) / "cpu.collapsed.txt"
        run(*APS5CONV, capture, "--to", "pprof", "-o", path, "--quiet")
    return path


def foreign(folder: Path, scale: int) -> Path:
    """The saved profile as another program would have written it, without aps5conv's comment."""
    from aps5conv_plugins.inputs.pprof.message import parse  # Here, so that only the process that makes inputs grows.

    message = parse(gzip.decompress(saved(folder, scale).read_bytes()))
    message.string_table[message.comment.pop()] = ""
    path = folder / f"foreign-{scale}.pb.gz"
    path.write_bytes(gzip.compress(message.SerializeToString(), compresslevel=1))
    return path


def cpuprofile(folder: Path, scale: int) -> Path:
    chance, nodes = random.Random(1), []
    for number in range(1, 5001):
        frame = {"functionName": f"f{number % 500}", "url": "app.js", "lineNumber": number % 500, "columnNumber": 0}
        nodes.append({"id": number, "callFrame": frame, "children": []})
        if number > 1:
            nodes[chance.randrange(number // 2, number) - 1]["children"].append(number)
    samples = [chance.randint(2, len(nodes)) for _ in range(scale * SAMPLES)]
    deltas = [chance.randint(990, 1100) for _ in samples]
    document = {"nodes": nodes, "startTime": 0, "endTime": sum(deltas), "samples": samples, "timeDeltas": deltas}
    path = folder / f"node-{scale}.cpuprofile"
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


def trace_events(folder: Path, scale: int) -> Path:
    chance, events = random.Random(1), []
    for frame in range(scale * SAMPLES // DEPTH):
        kind = chance.randrange(200)
        for depth in range(DEPTH):
            span = {"ts": 100 * frame + depth, "dur": 90 - 2 * depth}
            events.append({"name": f"f{kind % (depth + 1)}", "ph": "X", "pid": 1, "tid": 1, **span})
    path = folder / f"trace-{scale}.json"
    path.write_text(json.dumps({"traceEvents": events}), encoding="utf-8")
    return path


def snapshots(folder: Path, scale: int) -> Path:
    """Copies of a usual capture, in each of which every stack has gained one sample."""
    path = folder / "run" / f"watched-{scale}"
    generated(folder / "run", STACKS)
    if not path.exists():
        path.mkdir()
        lines = (folder / "run" / "cpu.collapsed.txt").read_text(encoding="utf-8").splitlines()
        records = [line for line in lines if line.startswith("# module")]
        stacks = [line.rpartition(" ")[0] for line in lines if line[0] != "#"]
        for copy in range(1, scale * SNAPSHOTS + 1):
            text = [f"# samples={copy * len(stacks)}", *records, *(f"{stack} {copy}" for stack in stacks), ""]
            (path / f"{20 * copy:07.1f}.txt").write_text("\n".join(text), encoding="utf-8")
    return path


INPUTS = {
    "perf": perf_data,
    "perf-script": perf_text,
    "etw": etw,
    "firefox": converted("firefox"),
    "speedscope": converted("speedscope"),
    "cpuprofile": cpuprofile,
    "trace": trace_events,
    "snapshots": snapshots,
    "pprof": saved,
    "foreign-pprof": foreign,
}


def make_input(name: str, folder: Path, scale: int) -> Path:
    return INPUTS[name](folder, scale)


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)


def commands_for(name: str, path: Path, folder: Path) -> dict[str, list[object]]:
    commands = {f"`{name}`": [*APS5CONV, path, "--to", "flamegraph", "-o", folder / "out.svg"]}
    if name == "perf":
        commands["`perf script` on the same"] = ["perf", "script", "-i", path]
        if shutil.which("samply"):
            commands["`samply import` on the same"] = ["samply", "import", path, "-s", "-o", folder / "out.json.gz"]
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--runs", type=int, default=3, help="for each command; the median counts")
    parser.add_argument("--work", type=Path, default=HERE / "work" / "recorders", help="where the inputs are kept")
    arguments = parser.parse_args()
    folder = arguments.work.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    print("| Input | Usual | Ten times that | Ratio |\n|---|--:|--:|--:|")
    for name in arguments.inputs:
        with ProcessPoolExecutor(1) as maker:  # A command's peak memory would begin at this process's own.
            paths = list(maker.map(make_input, [name] * 2, [folder] * 2, (1, 10)))
        usual, large = (commands_for(name, path, folder) for path in paths)
        for label in usual:
            rounds = [(measure(usual[label]), measure(large[label])) for _ in range(arguments.runs)]
            results = [statistics.median_low(runs) for runs in zip(*rounds, strict=True)]
            cells = " | ".join(f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in results)
            print(f"| {label} | {cells} | {results[1][0] / results[0][0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
