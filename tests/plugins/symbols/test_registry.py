"""The relinker's registry names a program's import stubs, if it fits the image."""

import json
import struct

import pytest

from tests.naming.test_guests import BIAS, MIX, MIX_NID, ORIGINAL, START
from tests.support import images
from tests.support.corpus import counts
from tests.support.images import CODE, DATA

SLOT, RELINKERS_CODE = 0x1008, 0x2000
NAMED = f"{MIX}@plt"


def offset_to(target, *, ending_at):
    return struct.pack("<i", target - ending_at)


def call_and_stub(start, slot):
    """A call, and 16 bytes on, the stub that it calls."""
    call, stub = b"\xe8" + offset_to(16, ending_at=5), b"\xff\x25" + offset_to(slot, ending_at=start + 22)
    return call.ljust(16, b"\xcc") + stub.ljust(16, b"\xcc")


@pytest.fixture
def name_of(load, write):
    def name_of(program, image, record, rva, *, slot, sites):
        write(image, program)
        entry = {"nid": MIX_NID, "library": "a", "targetOffset": slot, "callSites": list(map(hex, sites))}
        write(json.dumps([entry]), "app.registry.json")
        profile = load(write(f"{record}{program}+{rva:#x} 1\n"), nids=write(f"{MIX_NID} {MIX}\n", "nids.csv"))
        (spelling,) = counts(profile)
        return spelling.removeprefix(f"{program}!")

    return name_of


@pytest.fixture
def name_on_windows(name_of):
    def name_on_windows(more_code=b"", *, slot=f"{SLOT:#x}", sites=(0,), at=16):
        code = call_and_stub(0, SLOT) + more_code
        sections = [
            (".elf0", BIAS, 0x1000, code, CODE),
            (".elf1", BIAS + 0x1000, 0x1000, b"", DATA),
            (".amdstub", BIAS + RELINKERS_CODE, 16, b"\x90" * 16, CODE),
        ]
        image = images.pe_file(sections, timestamp=0)
        return name_of("app.exe", image, images.record_for("app.exe", image), BIAS + at, slot=slot, sites=sites)

    return name_on_windows


@pytest.mark.parametrize(("slot", "expected"), [(hex(SLOT), NAMED), (hex(SLOT + 8), "~sub_10010"), (7, "~sub_10010")])
def test_it_must_fit_the_image(name_on_windows, said, slot, expected):
    assert name_on_windows(slot=slot) == expected
    assert len(said) == (0 if expected == NAMED else 1)


@pytest.mark.parametrize(
    ("target", "site", "fits"),
    [(RELINKERS_CODE, 32, True), (RELINKERS_CODE, 35, True), (RELINKERS_CODE, 42, False), (0, 32, False)],
    ids=["moved", "moved with the instruction before it", "after what was moved", "a jump of the game's own"],
)
def test_a_call_site_may_have_been_moved(name_on_windows, said, target, site, fits):
    detour = b"\xe9" + offset_to(target, ending_at=37) + b"\x90" * 5 + b"\xc3"
    assert (name_on_windows(detour, sites=[0, site]) == NAMED) == fits
    assert ("another build's" in str(said)) != fits


@pytest.mark.parametrize(
    ("after_the_jump", "expected"),
    [(b"\x66\x90", f"~{NAMED}"), (b"\x68\0\0\0\0\xe9\0\0\0\0", NAMED)],
    ids=["perhaps a function's last", "bound lazily"],
)
def test_a_jump_that_no_site_calls_is_a_stub_only_by_its_shape(name_on_windows, after_the_jump, expected):
    code = b"\x90" * 8 + b"\xff\x25" + offset_to(SLOT, ending_at=46) + after_the_jump
    assert name_on_windows(code, sites=[0, 40], at=40) == expected


def test_the_original_of_a_windows_program_may_have_a_fixed_base(name_on_windows, said):
    assert (name_on_windows(slot=hex(0x400000 + SLOT), sites=[0x400000]), said) == (NAMED, [])


def test_moved_call_sites_confirm_no_name(name_on_windows):
    detour = b"\xe9" + offset_to(RELINKERS_CODE, ending_at=37)
    assert name_on_windows(detour, sites=[32]) == name_on_windows(detour, sites=[]) != NAMED


@pytest.mark.parametrize(
    ("base", "originals_base"), [(0, 0), (0x400000, 0), (0x400000, 0x400000)], ids=["anywhere", "moved", "fixed before"]
)
def test_a_linux_program_may_have_a_fixed_base(name_of, said, base, originals_base):
    start, slot = (START - BIAS) // 16 * 16, 8  # In this file, code has its address as its offset.
    code = call_and_stub(start, slot)
    image, size = images.relinked_for_linux(ORIGINAL[:start] + code + ORIGINAL[start + len(code) :], is_a_program=True)
    image, record = images.at_base(image, base), f"# module app.elf {size:#x} 0x0\n"
    registry = {"slot": hex(originals_base + slot), "sites": [originals_base + start]}
    assert (name_of("app.elf", image, record, base + start + 16, **registry), said) == (NAMED, [])
