"""Write a game's folder of a real title's size, as AnyPS5's relinker leaves it on Windows.

    python benchmarks/make_game.py OUT

OUT/game has the program, 30 guest modules among 100,000 empty data files, 80 host libraries with their unpatched twins,
and a capture of 8,000 stacks. OUT/originals has the ELF files that were relinked.

LLVM's library stands in for the program, libstdc++ for the guests and MinGW's DLLs for the host libraries. The return
addresses follow real calls, and the stacks are invented. Needs Debian's llvm-19 and g++-mingw-w64-x86-64-posix.
"""

import argparse
import random
import re
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from aps5conv.api import nid_of
from aps5conv.naming.gate import _binary
from tests.support import images

PROGRAM = Path("/usr/lib/x86_64-linux-gnu/libLLVM.so.19.1")
GUEST = Path("/usr/lib/x86_64-linux-gnu/libstdc++.so.6")
MINGW = Path("/usr/lib/gcc/x86_64-w64-mingw32/12-posix")
HOSTS = [MINGW / "libstdc++-6.dll"] * 3 + [MINGW / "libgomp-1.dll"] * 77
GUESTS, PATCHES, DATA_FILES, STACKS = 30, 5000, 100_000, 8000
BIAS = 0x10000
CALL_BYTES, NOP = 5, b"\x90"


class Module(NamedTuple):
    name: str
    record: str
    returns: list[int]
    weight: float
    """Its part of the capture's frames."""


class Call(NamedTuple):
    rva: int
    offset: int
    target: int


def calls_in(path: Path) -> list[Call]:
    """The direct calls that lead to a likely start of a function."""
    binary = _binary(path.name, path, path.read_bytes())
    text, calls = binary.section_named(".text"), []
    for call in re.finditer(rb"(?s)\xe8(....)", binary.contents(text)):
        target = text.rva + call.end() + int.from_bytes(call[1], "little", signed=True)
        if text.rva <= target < text.end and target % 16 == 0:
            calls.append(Call(text.rva + call.start(), text.offset + call.start(), target))
    return calls


def write_guest(original: Path, path: Path, weight: float, chance: random.Random) -> Module:
    """Some calls are patched, and a module exports its functions as NIDs that no dictionary has."""
    data, calls = bytearray(original.read_bytes()), calls_in(original)
    patched = set(chance.sample(calls, min(PATCHES, len(calls) // 100)))
    for call in patched:
        data[call.offset : call.offset + CALL_BYTES] = NOP * CALL_BYTES
    exported = [] if original == PROGRAM else [call.target for call in calls]
    exports = dict(sorted((nid_of(b"game%d" % start), BIAS + start) for start in exported))
    image = images.wrap_elf(bytes(data), bias=BIAS, exports=exports)
    path.write_bytes(image)
    returns = [BIAS + call.rva + CALL_BYTES for call in calls if call not in patched]
    return Module(path.name, images.record_for(path.name, image), returns, weight)


def write_host(dll: Path, path: Path, weight: float) -> Module:
    image = dll.read_bytes()
    path.write_bytes(image)
    (path.parent / "unpatched" / path.name).write_bytes(image)
    returns = [call.rva + CALL_BYTES for call in calls_in(dll)]
    return Module(path.name, images.record_for(path.name, image), returns, weight)


def write_data_files(folder: Path) -> None:
    suffixes = ["bin", "gnf", "at9", "mdl", "anim", "json", "pak", "wem", "mat", "tex"]
    for index in range(DATA_FILES):
        path = folder / f"level{index // 2500}" / f"set{index // 25 % 100}" / f"asset{index}.{suffixes[index % 10]}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def write_capture(path: Path, modules: list[Module], chance: random.Random) -> None:
    """Each stack branches off an earlier one. Its frames come from a few hot places in each module."""
    hot = []
    for module in modules:
        starts = chance.sample(range(len(module.returns)), max(2, int(60 * module.weight)))
        hot.append([f"{module.name}+{rva:#x}" for start in starts for rva in module.returns[start : start + 4]])
    weights = [module.weight for module in modules]
    stacks = [chance.choices(hot[0], k=8)]
    while len(stacks) < STACKS:
        earlier = chance.choice(stacks)
        trunk = earlier[: min(40, max(3, len(earlier) - chance.randint(1, 3)))]
        stacks.append(trunk + [chance.choice(each) for each in chance.choices(hot, weights, k=chance.randint(2, 5))])
    counts = [int(chance.paretovariate(1.2)) for _ in stacks]
    with path.open("w", encoding="utf-8") as out:
        out.write(f"# samples={sum(counts)}\n")
        out.writelines(module.record for module in modules)
        out.writelines(f"{';'.join(stack)} {count}\n" for stack, count in zip(stacks, counts, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    out, chance = parser.parse_args().out, random.Random(1)
    game, originals = out / "game", out / "originals"
    for folder in (game / "libs" / "unpatched", game / "app0" / "sce_module", originals):
        folder.mkdir(parents=True, exist_ok=True)
    (originals / "eboot.elf").write_bytes(PROGRAM.read_bytes())
    (originals / "libGame.elf").write_bytes(GUEST.read_bytes())
    modules = [write_guest(PROGRAM, game / "app.exe", 60, chance)]
    for index in range(GUESTS):
        modules.append(write_guest(GUEST, game / "app0" / "sce_module" / f"libGame{index}.prx.guest.prx", 0.5, chance))
    for index, dll in enumerate(HOSTS):
        modules.append(write_host(dll, game / "libs" / f"libSceHost{index}.prx", 5 if index < 3 else 0.15))
    write_data_files(game / "app0" / "data")
    write_capture(game / "cpu.collapsed.txt", modules, chance)


if __name__ == "__main__":
    main()
