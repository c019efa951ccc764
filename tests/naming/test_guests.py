"""The game's own code, in images that are wrapped as AnyPS5's relinker wraps them."""

import json
import struct
from pathlib import Path

import pytest

from aps5conv.api import nid_of
from tests.support import images
from tests.support.corpus import LINUX, counts, frames_at, rows_of
from tests.support.images import CODE, DATA, EXTERNAL
from tests.support.viewers import output_of

ORIGINAL = (LINUX / "libs/libwork.so").read_bytes()
BIAS = 0x10000
GUEST = "libGame.prx.guest.prx"
ROWS = [row for row in rows_of("libwork.so", LINUX) if row["symbol"] and row["unwind"]]
START = int(ROWS[0]["func_start"], 16) + BIAS
MIX, MIX_NID = "GameAudioMix", "F7122MX-Csw"  # As AnyPS5's nid_patcher gives it.


@pytest.fixture
def sampled(write):
    def sampled(image, *stacks, name=GUEST):
        write(image, f"app0/sce_module/{name}")
        lines = (";".join(f"{name}+{rva:#x}" for rva in stack) + " 1\n" for stack in stacks)
        return write(images.record_for(name, image) + "".join(lines))

    return sampled


@pytest.fixture
def exporting_a_nid(sampled):
    return sampled(images.wrap_elf(ORIGINAL, bias=BIAS, exports={MIX_NID: START}), [START + 1])


def patched(elf, offset, size):
    return elf[:offset] + bytes(byte ^ 0xFF for byte in elf[offset : offset + size]) + elf[offset + size :]


def test_the_hash_is_anyps5s():
    assert nid_of(MIX.encode()) == MIX_NID


@pytest.mark.parametrize(
    "saved",
    [
        f"{MIX_NID} {MIX}\n".encode(),
        f'NID,name\r\n"{MIX_NID}","{MIX}"\r\n'.encode("utf-16"),
        f"NID name\r{MIX_NID}\N{NO-BREAK SPACE}{MIX}\r".encode(),
        f"{MIX_NID}#A#B {MIX}\n".encode(),
        f"{MIX_NID} Before\n{MIX_NID} {MIX}\n{MIX_NID} After\n".encode(),
    ],
)
def test_a_dictionary_names_a_nid(load, write, exporting_a_nid, saved):
    assert counts(load(exporting_a_nid)) == {f"{GUEST}!{MIX_NID}": (1, 1)}
    assert counts(load(exporting_a_nid, nids=write(saved, "nids.csv"))) == {f"{GUEST}!{MIX}": (1, 1)}


def test_a_dictionary_without_entries_is_a_warning(run, write, exporting_a_nid):
    (warning,) = run(exporting_a_nid, "--nids", write(b"PK\3\4", "nids.xlsx")).warnings
    assert "nids.xlsx: no line of it is `NID NAME`" in warning


@pytest.mark.parametrize("filters", [[], ["--focus", MIX]])
def test_a_diff_joins_a_nid_with_the_name_that_hashes_to_it(run, write, exporting_a_nid, filters):
    run(exporting_a_nid, "-o", "baseline.pb.gz")
    dictionary = write(f"{MIX_NID} {MIX}\n", "nids.csv")
    rows = run("diff", "baseline.pb.gz", exporting_a_nid, "--nids", dictionary, *filters, "--json").json["self"]
    assert [(row["symbol"], row["before"], row["after"]) for row in rows] == [(f"{GUEST}!{MIX}", 1, 1)]


def test_a_merge_joins_them_too(run, load, write, exporting_a_nid):
    run(exporting_a_nid, "-o", "baseline.pb.gz")
    merged = load(["baseline.pb.gz", exporting_a_nid], nids=write(f"{MIX_NID} {MIX}\n", "nids.csv"))
    assert counts(merged) == {f"{GUEST}!{MIX}": (2, 2)}


def test_a_name_with_another_hash_is_not_used(load, write, said, exporting_a_nid):
    assert counts(load(exporting_a_nid, nids=write(f"{MIX_NID} Other\n", "nids.csv"))) == {f"{GUEST}!{MIX_NID}": (1, 1)}
    assert f"Other does not hash to {MIX_NID}" in said[0]


def test_anyps5s_own_dictionary_is_found(load, write, monkeypatch, exporting_a_nid):
    monkeypatch.setenv("ANYPS5_NID_DB", str(write(f"{MIX_NID} {MIX}\n", "db/aerolib.csv").parent))
    assert counts(load(exporting_a_nid)) == {f"{GUEST}!{MIX}": (1, 1)}


@pytest.mark.parametrize("variable", ["TMPDIR", "TEMP", "TMP"])
def test_it_is_found_in_the_temporary_folder(load, write, monkeypatch, tmp_path, exporting_a_nid, variable):
    write(f"{MIX_NID} {MIX}\n", "temporary/anyps5-nid-db/aerolib.csv")
    monkeypatch.delenv("ANYPS5_NID_DB")
    monkeypatch.setenv(variable, str(tmp_path / "temporary"))
    assert counts(load(exporting_a_nid)) == {f"{GUEST}!{MIX}": (1, 1)}


def test_it_is_found_on_a_full_disk(spawn_on_a_full_disk, write, monkeypatch, tmp_path, exporting_a_nid):
    write(f"{MIX_NID} {MIX}\n", "temporary/anyps5-nid-db/aerolib.csv")
    monkeypatch.delenv("ANYPS5_NID_DB")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    result = spawn_on_a_full_disk(exporting_a_nid, "--json", room=0)
    assert [row["symbol"] for row in json.loads(result.stdout)["self"]] == [f"{GUEST}!{MIX}"]


def test_a_host_librarys_symbols_are_a_dictionary(load, write, exporting_a_nid):
    symbols = [(f"{MIX}_nid_postfix", 1, 0, EXTERNAL, 0x20)]
    write(images.pe_file([(".text", 0x1000, 16, b"\xc3", CODE)], symbols=symbols), "libs/libSceAudio.prx")
    assert counts(load(exporting_a_nid)) == {f"{GUEST}!{MIX}": (1, 1)}


@pytest.mark.parametrize("has_section_headers", [True, False])
def test_so_are_those_of_a_host_library_for_linux(load, write, exporting_a_nid, has_section_headers):
    before, _, after = ORIGINAL.rpartition(b"frame_dummy\0")  # The last is in .strtab.
    name = MIX.encode() + b"\0"
    library = before + name + after[len(name) - len(b"frame_dummy\0") :]
    write(library if has_section_headers else library[:0x3C] + bytes(2) + library[0x3E:], "libs/libSceAudio.prx")
    assert counts(load(exporting_a_nid)) == {f"{GUEST}!{MIX}": (1, 1)}


def test_doctor_does_not_count_a_nid_as_a_name(run, write, exporting_a_nid):
    unresolved = run("doctor", exporting_a_nid).out
    assert ("0.0%  libGame" in unresolved, "100.0%  libGame" in unresolved) == (True, False)
    assert "--nids FILE" in unresolved
    assert "not stripped" not in unresolved
    assert "100.0%  libGame" in run("doctor", exporting_a_nid, "--nids", write(f"{MIX_NID} {MIX}\n", "n.csv")).out


def test_an_original_names_everything_though_the_relinker_patched_the_image(load, write, sampled):
    image = images.wrap_elf(patched(ORIGINAL, START - BIAS, 9), bias=BIAS)
    capture = sampled(image, *([int(row["lookup"], 16) + BIAS] for row in ROWS))
    write(ORIGINAL, "originals/any name.elf")
    write((LINUX / "libs/host").read_bytes(), "originals/another.elf")
    found = frames_at(load(capture, libs="originals"))
    for row in ROWS:
        function = found[GUEST, int(row["lookup"], 16) + BIAS, True][0][0]
        assert function.symbol in [row["symbol"], *row["aliases"].split()]
        assert function.start == int(row["func_start"], 16) + BIAS


def test_an_original_whose_code_moved_is_refused(run, write, sampled):
    capture = sampled(images.wrap_elf(ORIGINAL, bias=BIAS), [START + 1])
    at = START - BIAS
    write(ORIGINAL[:at] + b"\x90" + ORIGINAL[at : at + 200] + ORIGINAL[at + 201 :], "originals/game.elf")
    assert list(run(capture, "--libs", "originals", "--json").counts) == [f"{GUEST}!sub_{START:x}"]
    assert "not its original: its code differs" in run("doctor", capture, "--libs", "originals").out


def test_on_linux_exports_are_read_without_section_headers(load, write):
    row = next(row for row in ROWS if row["nearest_export"].startswith(row["symbol"]))
    write(images.without_section_headers(ORIGINAL), GUEST)
    profile = load(write(f"# module {GUEST} 0x5130 0x0\n{GUEST}+{row['lookup']} 1\n"))
    assert [function.symbol for function in profile.functions] == [row["symbol"]]


@pytest.mark.parametrize(("name", "folder"), [("app.elf", "."), (GUEST, "app0/sce_module"), (GUEST, "sce_modules")])
def test_on_linux_what_the_relinker_adds_costs_no_names(load, write, said, name, folder):
    image, size = images.relinked_for_linux(ORIGINAL, is_a_program=name == "app.elf")
    write(image, f"{folder}/{name}")
    stacks = "".join(f"{name}+{row['lookup']} 1\n" for row in ROWS)
    capture = write(f"# module {name} {size:#x} 0x0\n{stacks}")

    def functions(**options):
        found = frames_at(load(capture, **options))
        return [found[name, int(row["lookup"], 16), True][0][0] for row in ROWS]

    assert [function.start for function in functions()] == [int(row["func_start"], 16) for row in ROWS]
    write(ORIGINAL, "originals/game.elf")
    write((LINUX / "libs/host").read_bytes(), "originals/another.elf")
    for function, row in zip(functions(libs="originals"), ROWS, strict=True):
        assert function.symbol in [row["symbol"], *row["aliases"].split()]
    assert said == []


def test_on_linux_an_original_with_other_data_is_refused(load, write):
    image, size = images.relinked_for_linux(ORIGINAL, is_a_program=False)
    write(image, GUEST)
    other = bytearray(ORIGINAL)
    last_load = max(at for at in range(64, 64 + 56 * ORIGINAL[56], 56) if ORIGINAL[at : at + 4] == b"\1\0\0\0")
    other[last_load + 40] += 8  # Its size in memory.
    write(bytes(other), "originals/game.elf")
    capture = write(f"# module {GUEST} {size:#x} 0x0\n{GUEST}+{ROWS[0]['lookup']} 1\n")
    (report,) = load(capture, libs="originals").reports.values()
    assert (report.companion_path, "other sizes" in report.rejected_companions[0].reason) == (None, True)


def test_what_an_older_relinker_left_is_no_rival(load, write, said, exporting_a_nid):
    write(Path(f"app0/sce_module/{GUEST}").read_bytes() + b"older", f"sce_module/{GUEST}")
    assert (counts(load(exporting_a_nid)), said) == ({f"{GUEST}!{MIX_NID}": (1, 1)}, [])


def test_a_tail_call_after_a_guests_padding_is_no_thunk(load, sampled):
    code = b"\xcc" * 16 + b"\xe9" + struct.pack("<i", 0x20 - 0x15) + b"\xcc" * 11 + b"\x90" * 15 + b"\xc3"
    table = images.export_table(0x11000, {MIX: BIAS + 0x10})
    sections = [(".elf0", BIAS, len(code), code, CODE), (".edata", 0x11000, len(table), table, DATA)]
    capture = sampled(images.pe_file(sections, timestamp=0, directories={0: (0x11000, len(table))}), [BIAS + 0x22])
    assert list(counts(load(capture))) == [f"{GUEST}!~sub_10020"]


def test_a_host_functions_hash_is_not_its_name_or_another_function(load, write):
    name = "sceLibcInternalMultiPrecisionGet"
    symbols = [(each, 1, 0, EXTERNAL, 0x20) for each in (f"{MIX_NID}_nid_no_patch_cut", name)]
    image = images.pe_file([(".text", 0x1000, 16, b"\xc3", CODE)], symbols=symbols)
    write(image, "libc.prx")
    (function,) = load(write(images.record_for("libc.prx", image) + "libc.prx+0x1000 1\n")).functions
    assert (function.name, function.twins) == (name, [])


def test_of_a_library_and_its_unpatched_twin_the_one_with_true_names_is_taken(load, write, said):
    row = next(row for row in ROWS if row["nearest_export"].startswith(row["symbol"]))
    name = row["symbol"].encode()
    write(ORIGINAL.replace(name, MIX_NID.encode().ljust(len(name), b"\0"), 1), "libs/libwork.so")  # In dynstr.
    write(ORIGINAL, "libs/unpatched/libwork.so")
    capture = write(f"# module libwork.so 0x5130 0x0\nlibwork.so+{row['lookup']} 1\n")
    assert [function.symbol for function in load(capture, libs="libs").functions] == [row["symbol"]]
    Path("libs/unpatched/libwork.so").unlink()
    assert [function.symbol for function in load(capture).functions] == [row["symbol"]]
    assert said == []


def guest_of(code):
    sections = [(".elf0", BIAS, 0x1000, code, CODE), (".elf1", BIAS + 0x1000, 0x1000, b"\1", DATA)]
    return images.pe_file(sections, timestamp=0)


def test_without_unwind_data_padding_and_call_targets_give_guessed_bounds(load, sampled):
    caller = b"\x90\xe8" + struct.pack("<i", 0x30 - 0x16) + b"\xc3"
    code = b"\xcc" * 16 + caller.ljust(16, b"\xcc") + b"\x90" * 15 + b"\xc3" + b"\x90" * 15 + b"\xc3"
    capture = sampled(guest_of(code), [BIAS + 0x16, BIAS + 0x31], [BIAS + 0x16, BIAS + 0x38], [BIAS + 0x24])
    assert counts(load(capture)) == {
        f"{GUEST}!~sub_10010": (0, 2),
        f"{GUEST}!~sub_10020": (1, 1),
        f"{GUEST}!~sub_10030": (2, 2),
    }


def test_the_closest_original_is_taken_and_a_difference_is_said(run, write, sampled):
    capture = sampled(images.wrap_elf(ORIGINAL, bias=BIAS), [START + 1])
    write(patched(ORIGINAL, START - BIAS, 9), "originals/a/game.elf")
    assert "9 bytes of its code differ" in run(capture, "--libs", "originals").err
    write(ORIGINAL, "originals/b/game.elf")
    (module,) = run("doctor", capture, "--libs", "originals", "--json").json["modules"]
    assert Path(module["companion"]).parent.name == "b"


def test_patched_guests_share_a_note_that_begins_with_the_most_changed(run, write):
    text = ""
    for name, size in [("a.guest.prx", 3), ("b.guest.prx", 9), ("c.guest.prx", 0), ("d.guest.prx", 5)]:
        image = images.wrap_elf(patched(ORIGINAL, START - BIAS, size), bias=BIAS)
        write(image, f"app0/sce_module/{name}")
        text += images.record_for(name, image) + f"{name}+{START + 1:#x} 1\n"
    write(ORIGINAL, "originals/game.elf")
    (note,) = [line for line in run(write(text), "--libs", "originals").err.splitlines() if "code differ" in line]
    assert "b.guest.prx: 9 bytes" in note
    assert "The same goes for d.guest.prx, a.guest.prx:" in note
    details = map(str.split, run("doctor", write(text), "--libs", "originals").out.splitlines())
    assert [words[1] for words in details if words[:1] == ["patched"]] == ["3", "9", "5"]


def test_an_app0_that_holds_only_data_hides_no_module(load, write, exporting_a_nid):
    Path("app0/sce_module").rename("sce_module")
    write("", "app0/data.pak")
    assert counts(load(exporting_a_nid)) == {f"{GUEST}!{MIX_NID}": (1, 1)}


def linux_guest(write, image, size, *rvas, name=GUEST):
    write(image, name)
    return write(f"# module {name} {size:#x} 0x0\n" + "".join(f"{name}+{rva:#x} 1\n" for rva in rvas))


def added_segment(image):
    """The offset and the address of what the relinker adds."""
    return next((offset, address) for kind, flags, offset, address in segments_of(image) if (kind, flags) == (1, 7))


def segments_of(elf):
    table_at, count = struct.unpack_from("<32xQ16xH", elf)
    return [struct.unpack_from("<IIQQ", elf, table_at + 56 * index) for index in range(count)]


@pytest.mark.parametrize("leads_to_stubs", [True, False])
def test_jumps_to_the_relinkers_stubs_may_lie_close_together(load, write, leads_to_stubs):
    image, size = images.relinked_for_linux(ORIGINAL, is_a_program=False)
    target = added_segment(image)[1] if leads_to_stubs else START - BIAS
    image = bytearray(image)
    for site in range(START - BIAS, START - BIAS + 128, 8):  # In this file, code has its address as its offset.
        image[site : site + 8] = b"\xe9" + struct.pack("<i", target - site - 5) + b"\x90" * 3
    write(ORIGINAL, "originals/game.elf")
    (report,) = load(linux_guest(write, bytes(image), size, START - BIAS), libs="originals").reports.values()
    assert (report.companion_path is not None) == leads_to_stubs


@pytest.mark.parametrize("system", ["linux", "windows"])
@pytest.mark.parametrize("changed_bytes", [0, 2])
def test_a_rebuild_with_another_build_id_must_have_the_same_code(load, write, said, sampled, system, changed_bytes):
    build_id = ORIGINAL.index(struct.pack("<III4s", 4, 20, 3, b"GNU")) + 16
    write(patched(patched(ORIGINAL, build_id, 20), START - BIAS, changed_bytes), "originals/game.elf")
    if system == "linux":
        capture = linux_guest(write, *images.relinked_for_linux(ORIGINAL, is_a_program=False), START - BIAS)
    else:
        capture = sampled(images.wrap_elf(ORIGINAL, bias=BIAS), [START + 1])
    (report,) = load(capture, libs="originals").reports.values()
    assert (report.companion_path is None) == ("another build id" in str(said)) == bool(changed_bytes)


def test_a_rebuild_that_only_renamed_a_function_draws_a_note(run, write, sampled):
    build_id = ORIGINAL.index(struct.pack("<III4s", 4, 20, 3, b"GNU")) + 16
    capture = sampled(images.wrap_elf(ORIGINAL, bias=BIAS), [START + 1])
    name = ROWS[0]["symbol"].encode()
    write(patched(ORIGINAL, build_id, 20).replace(name, name.swapcase()), "rebuilt/game.elf")
    write(ORIGINAL, "relinked/game.elf")
    assert f"another build id ({Path('rebuilt/game.elf')})" in run(capture, "--libs", "rebuilt").err
    assert "build id" not in run(capture, "--libs", "relinked").err


def test_of_two_originals_with_equal_code_the_one_with_the_images_build_id_is_taken(load, write, sampled):
    build_id = ORIGINAL.index(struct.pack("<III4s", 4, 20, 3, b"GNU")) + 16
    write(patched(ORIGINAL, build_id, 20), "originals/a.elf")
    write(ORIGINAL, "originals/b.elf")
    (report,) = load(sampled(images.wrap_elf(ORIGINAL, bias=BIAS), [START + 1]), libs="originals").reports.values()
    assert report.companion_path.name == "b.elf"


@pytest.mark.needs("strip")
def test_a_stripped_original_leads_to_its_debug_file(load, write, said, sampled):
    row = next(row for row in ROWS if not row["nearest_export"].startswith(row["symbol"]))
    build_id = ORIGINAL.partition(struct.pack("<III4s", 4, 20, 3, b"GNU"))[2][:20].hex()
    write(ORIGINAL, f"originals/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    output_of("strip", write(ORIGINAL, "originals/game.elf"))
    capture = sampled(images.wrap_elf(ORIGINAL, bias=BIAS), [int(row["lookup"], 16) + BIAS])
    profile = load(capture, libs="originals")
    assert ([function.symbol for function in profile.functions], said) == ([row["symbol"]], [])
    assert [report.companion_path.name for report in profile.reports.values()] == ["game.elf"]


@pytest.mark.needs("objcopy")
def test_a_stripped_originals_wrong_debug_file_costs_a_warning(run, write, sampled):
    write(ORIGINAL, "originals/game.debug")
    original = write(ORIGINAL, "originals/game.elf")
    output_of("objcopy", "--strip-all", "--add-gnu-debuglink=originals/game.debug", original)
    capture = sampled(images.wrap_elf(ORIGINAL, bias=BIAS), [START + 1])
    write((LINUX / "libs/host").read_bytes(), "originals/game.debug")
    (warning,) = run(capture, "--libs", "originals").warnings
    assert f"its debug file is not used: {Path('originals/game.debug')} is another build's" in warning
    write(ORIGINAL, "originals/older/game.debug")
    assert run(capture, "--libs", "originals").warnings == []


def test_a_consoles_file_without_its_sections_is_not_damaged(load, write, said):
    end_of_segments = struct.unpack_from("<Q", ORIGINAL, 40)[0]
    write(ORIGINAL[:16] + struct.pack("<H", 0xFE10) + ORIGINAL[18:end_of_segments], "dump/eboot.bin")
    load(linux_guest(write, *images.relinked_for_linux(ORIGINAL, is_a_program=False), START - BIAS), libs="dump")
    assert said == []


@pytest.mark.parametrize("debug_file", [ORIGINAL, images.as_molds_debug_file(ORIGINAL)], ids=["whole", "mold"])
def test_a_debug_file_follows_its_program_to_a_fixed_base(load, write, debug_file):
    base = 0x1000  # Small, so that the unmoved addresses would be in the code too.
    image, size = images.relinked_for_linux(ORIGINAL, is_a_program=True)
    image = images.at_base(image, base)
    build_id = ORIGINAL.partition(struct.pack("<III4s", 4, 20, 3, b"GNU"))[2][:20].hex()
    write(debug_file, f".build-id/{build_id[:2]}/{build_id[2:]}.debug")
    capture = linux_guest(write, image, size, int(ROWS[0]["lookup"], 16) + base, name="app.elf")
    profile = load(capture)
    (report,), (function,) = profile.reports.values(), profile.functions
    assert report.companion_path.suffix == ".debug"
    assert function.symbol in [ROWS[0]["symbol"], *ROWS[0]["aliases"].split()]


def test_the_relinkers_stubs_are_not_guessed_to_be_one_function(load, write):
    image, size = images.relinked_for_linux(ORIGINAL, is_a_program=False)
    offset, address = added_segment(image)
    image = bytearray(image)
    # The relinker writes new dynamic symbols into its segment.
    dynamic = next(at for kind, _, at, _ in segments_of(image) if kind == 2)
    entry = next(at for at in range(dynamic, len(image), 16) if struct.unpack_from("<q", image, at) == (6,))
    struct.pack_into("<Q", image, entry + 8, address + 0x400)
    stub = b"\x90" * 11 + b"\xe9\0\0\0\0"
    image[offset + 0xE0 - 16 : offset + 0x100] = b"\xcc" * 16 + stub * 2
    capture = linux_guest(write, bytes(image), size, address + 0xE1, address + 0xF1)
    assert [function.kind for function in load(capture).functions] == ["address", "address"]
