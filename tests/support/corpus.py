"""The real captures in examples/, and what binutils and LLVM say about them."""

import csv
import hashlib
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
LIBS, OTHER_BUILD, LINUX = EXAMPLES / "libs", EXAMPLES / "libs-other-build", EXAMPLES / "linux"
STACKS, ADDRESSES, THREADS = (EXAMPLES / "late" / name for name in ("cpu.collapsed.txt", "cpu.txt", "threads.txt"))
KINDS = {"stacks": STACKS, "addresses": ADDRESSES, "threads": THREADS}
TOTALS = {"stacks": 7770, "addresses": 7770, "threads": 1943 + 1943 + 1942}

DRIVER_RECORD = "# module libDriver.prx 0x271000 0x68e77864\n"
SUBMIT, BLIT, CRC = "libDriver.prx!drv::gpu::submit(int)", "libDriver.prx!blit8888", "libDriver.prx!crc"
_ROWS = "libDriver.prx 0x1734 4 4\nlibDriver.prx 0x1bc4 6 6\nlibDriver.prx 0x1c90 0 10\n"
# Ten samples in each kind of file: 6 in blit8888 and 4 in crc, all called by submit.
SMALL = {
    "stacks": "# samples=10 depth=64 truncated=0\n"
    + DRIVER_RECORD
    + "libDriver.prx+0x1c90;libDriver.prx+0x1bc4 6\nlibDriver.prx+0x1c90;libDriver.prx+0x1734 4\n",
    "addresses": "# 10 samples\n" + _ROWS + DRIVER_RECORD,
    "threads": "# 10 rounds\nthread 7 samples 10\n" + _ROWS + DRIVER_RECORD,
}
# The truth tables have libwork.so's PLT as one function. These are the sampled stubs in it, from objdump.
PLT_START = 0x1020
PLT_STUBS = (0x10C0, 0x10E0)
SMALL_COUNTS = {BLIT: (6, 6), CRC: (4, 4), SUBMIT: (0, 10)}


def early(capture):
    return capture.parent.parent / "early" / capture.name


@cache
def truth(table, root=EXAMPLES):
    with open(root / "truth" / f"{table}.tsv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def installed_file(module, root=EXAMPLES):
    """Debian's copy of a module that the capture sampled, if this machine has that very build."""
    row = next(row for row in truth("modules", root) if row["module"] == module)
    path = Path("/", row["origin"].split()[-1])
    return path if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == row["sha256"] else None


def capture_of_frames(rows, root=EXAMPLES):
    """A collapsed file with a stack for each row of frames.tsv."""
    records = [f"# module {row['module']} {row['size']} {row['stamp']}" for row in truth("modules", root)]
    stacks = [f"{row['module']}+{row['rva']}{'' if row['is_leaf'] == '1' else ';leaf'} 1" for row in rows]
    return "\n".join([*records, *stacks, ""])


def frames_at(profile):
    """By (module, RVA, is it a leaf), a location's functions and lines, outermost first."""
    return {
        (profile.modules[module].name, rva, not is_return): [(profile.functions[f.function], f) for f in frames]
        for (module, rva, is_return), frames in zip(profile.locations, profile.frames, strict=True)
        if frames and module is not None
    }


def key_of(row):
    return row["module"], int(row["rva"], 16), row["is_leaf"] == "1"


def counts(profile):
    """Self and inclusive samples by spelling."""
    found = {}
    for function, own, inclusive in zip(profile.functions, *profile.totals(), strict=True):
        old = found.get(function.spelling, (0, 0))
        found[function.spelling] = (old[0] + own, old[1] + inclusive)
    return found


def named_stacks(profile):
    """Samples by thread id and stack of spellings."""
    found = {}
    for thread in profile.threads:
        for stack, count in profile.function_stacks(thread).items():
            key = (thread.id, *(profile.functions[index].spelling for index in stack))
            found[key] = found.get(key, 0) + count
    return found


def rows_of(module, root=EXAMPLES):
    return [row for row in truth("frames", root) if row["module"] == module]


def assert_named_as_in_truth(profile, rows):
    assert rows
    found = frames_at(profile)
    for row in rows:
        function = found[key_of(row)][0][0]
        if row["symbol"]:
            assert (function.kind, function.start) == ("named", int(row["func_start"], 16)), row
            assert function.symbol in [row["symbol"], *row["aliases"].split()], row
        elif function.symbol.endswith("@plt"):  # The names of stubs are tested against objdump's.
            assert function.start == int(row["lookup"], 16) // 16 * 16, row
        elif row["func_start"]:
            assert function.name == f"sub_{row['func_start'][2:]}"
        else:
            assert function.spelling == f"{row['module']}+{row['rva']}"
