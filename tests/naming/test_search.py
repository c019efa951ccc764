"""Finding the build that ran, and the gate that keeps every other file from the symbol sources."""

import os
import shutil
import sys

import pytest

from aps5conv.api import Locator, SymbolSource, hookimpl
from aps5conv_plugins.locators import folders
from tests.support import images
from tests.support.corpus import BLIT, DRIVER_RECORD, LIBS, LINUX, OTHER_BUILD, SMALL, SMALL_COUNTS, STACKS, counts
from tests.support.toolchains import unpack

DRIVER, WRONG = (LIBS / "libDriver.prx").read_bytes(), (OTHER_BUILD / "libDriver.prx").read_bytes()
NO_RECORD = SMALL["stacks"].replace(DRIVER_RECORD, "")
WEAK = "# module libwork.so 0x5130 0x0\nlibwork.so+0x18f4 1\n"


class Spy:
    """A symbol source that notes each binary that it is shown, and a locator that suggests anything."""

    def __init__(self, *suggestions):
        self.suggestions, self.calls = suggestions, []

    def look(self, binary, addresses, context):
        self.calls.append((binary.data, addresses))
        return {}

    @hookimpl
    def aps5conv_symbol_sources(self):
        yield SymbolSource(name="spy", help="", priority=0, bounds=self.look, names=self.look, inlines=self.look)

    @hookimpl
    def aps5conv_locators(self):
        yield Locator(name="pushy", help="", priority=0, find=lambda wanted, context: self.suggestions)


@pytest.mark.parametrize(
    ("capture", "file", "unverified"),
    [
        pytest.param(SMALL["stacks"], WRONG, False, id="another timestamp"),
        pytest.param(SMALL["stacks"], WRONG, True, id="another timestamp, unverified"),
        pytest.param(SMALL["stacks"].replace("0x271000", "0x272000"), DRIVER, True, id="another size"),
        pytest.param(SMALL["stacks"], DRIVER[:-100], False, id="truncated"),
        pytest.param(SMALL["stacks"], b"game data", False, id="no PE"),
        pytest.param(NO_RECORD, DRIVER, False, id="no record"),
        pytest.param(SMALL["stacks"] + "# module libDriver.prx 0x9000 0x1234\n", DRIVER, True, id="two of one name"),
    ],
)
def test_no_failed_binary_reaches_a_plugin(load, write, said, capture, file, unverified):
    spy = Spy(write(file, "elsewhere/libDriver.prx"))
    profile = load(write(capture), plugins=[spy], unverified=unverified, inline=True)
    assert spy.calls == []
    assert {function.kind for function in profile.functions} == {"address"}
    assert len(said) == 1


def test_a_source_gets_the_checked_bytes_and_sorted_adjusted_addresses(load, write):
    spy = Spy(OTHER_BUILD / "libDriver.prx", LIBS / "libDriver.prx")
    load(write(SMALL["stacks"]), plugins=[spy])
    assert spy.calls == [(DRIVER, (0x1734, 0x1BC4, 0x1C8F))] * 2


def test_unverified_admits_a_module_without_a_record(load, write, said):
    load(write(NO_RECORD), libs=LIBS)
    assert "--unverified" in said[0]
    assert counts(load(write(NO_RECORD), libs=LIBS, unverified=True)) == SMALL_COUNTS


@pytest.mark.parametrize(
    "place", ["run/LIBDRIVER.PRX", "run/Libs/libdriver.prx", "libDriver.prx", "libs/libDriver.prx"]
)
def test_the_usual_run_needs_no_flag(load, write, said, place):
    write(DRIVER, place)
    assert counts(load(write(SMALL["stacks"], "run/in.txt"))) == SMALL_COUNTS
    assert said == []


@pytest.mark.parametrize("wrong", [WRONG, DRIVER[:5000], b"game data"], ids=["other build", "truncated", "no PE"])
def test_a_wrong_file_hides_no_right_one(load, write, said, wrong):
    write(wrong, "build/libDriver.prx")
    write(DRIVER, "build/a/b/libDriver.prx")
    assert counts(load(write(SMALL["stacks"]), libs="build")) == SMALL_COUNTS
    assert said == []


@pytest.mark.parametrize("name", ["libDriver-H7.prx", "backup.bin"])
def test_a_renamed_copy_is_found_by_its_identity(load, write, name):
    write(WRONG, "build/libDriver.prx")
    write(DRIVER, f"build/old/{name}")
    assert counts(load(write(SMALL["stacks"]), libs="build")) == SMALL_COUNTS


@pytest.mark.parametrize(
    ("module", "pdb"),
    [("before.dll", "before.pdb"), ("before.dll", "BEFORE.PDB"), ("msvc style.dll", "msvc style.dll.pdb")],
)
def test_a_pdb_may_be_named_after_its_modules_file(load, run, write, said, module, pdb):
    image = write((LIBS / "msvc style.dll").read_bytes(), f"build/{module}").read_bytes()
    write((LIBS / "msvc style.pdb").read_bytes(), f"build/{pdb}")
    shutil.copy(unpack("folded").with_suffix(".pdb"), "build/msvc style.pdb")  # As a later build leaves it.
    capture = write(images.record_for("msvc style.dll", image) + "msvc style.dll+0x1066 1\n")
    assert counts(load(capture, libs="build")) == {"msvc style.dll!physics::broad_phase": (1, 1)}
    assert said == []

    os.replace("build/msvc style.pdb", f"build/{pdb}")  # It may be another module's, so it is no fault.
    assert run(capture, "--libs", "build", "--json").counts == {"msvc style.dll+0x1066": (1, 1)}
    assert not any("is not used" in warning for warning in run(capture, "--libs", "build").warnings)


def test_another_module_with_the_same_identity_is_no_renamed_copy(load, write):
    assert BLIT.replace("libDriver", "libTwin") not in counts(
        load(write(SMALL["stacks"].replace("libDriver", "libTwin")), libs=LIBS)
    )


def test_a_weak_identity_finds_no_renamed_copy(load, write):
    write((LINUX / "libs/libwork.so").read_bytes(), "build/other.dll")
    assert counts(load(write(WEAK), libs="build")) == {"libwork.so+0x18f4": (1, 1)}


def test_copies_of_one_build_are_not_ambiguous_and_different_weak_matches_are(load, write, said):
    whole = (LINUX / "libs/libwork.so").read_bytes()
    write(whole, "build/a/libwork.so")
    write(whole, "build/b/libwork.so")
    assert load(write(WEAK), libs="build").functions[0].kind == "named"
    build_id = whole.partition(b"\3\0\0\0GNU\0")[2][:20]
    write(whole.replace(build_id, build_id[::-1]), "build/b/libwork.so")
    assert load(write(WEAK), libs="build").functions[0].kind == "address"
    assert "ambiguous" in said[0]


def test_guest_modules_are_found_among_the_games_data(load, write):
    image = images.wrap_elf((LINUX / "libs/libwork.so").read_bytes())
    write(image, "app0/sce_module/x.prx.guest.prx")
    capture = write(images.record_for("x.prx.guest.prx", image) + "x.prx.guest.prx+0x28f4 1\n")
    assert load(capture).functions[0].kind == "unnamed"


def test_among_many_game_files_only_likely_ones_are_opened(load, write, monkeypatch):
    for index in range(30):
        write(b"", f"game/{index % 3}/{index}.dat")
    write(DRIVER, "game/libDriver.prx.bak")
    opened, read_identity = [], folders.read_identity
    monkeypatch.setattr(folders, "_MOST_UNLIKELY_FILES", 20)
    monkeypatch.setattr(folders, "read_identity", lambda path: opened.append(path.name) or read_identity(path))
    assert counts(load(write(SMALL["stacks"]), libs="game")) == SMALL_COUNTS
    assert opened == ["libDriver.prx.bak"]


@pytest.mark.skipif(sys.platform == "win32", reason="links and named pipes are POSIX's")
def test_links_and_pipes_do_not_hang_the_search(load, write):
    write(DRIVER, "build/deep/x.prx")
    os.symlink("..", "build/deep/loop")
    os.mkfifo("build/libDriver.prx")
    assert counts(load(write(SMALL["stacks"]), libs="build")) == SMALL_COUNTS


@pytest.mark.parametrize(
    "folder",
    ["Windows/System32", "drive_c/windows/system32", "System32", "Windows/System32/DriverStore/FileRepository/gpu_1"],
)
def test_system_root(run, write, folder):
    write((LIBS / "libStripped.dll").read_bytes(), f"root/{folder}/libstripped.dll")
    capture = write("# module libStripped.dll 0xd000 0x68e778c8\nlibStripped.dll+0x1414 1\n")
    assert list(run(capture, "--json", "--system-root", "root").counts) == ["libStripped.dll!pack_open"]
    assert list(run(capture, "--json", "--system-root", "root", "--no-system-dlls").counts) == [
        "libStripped.dll+0x1414"
    ]


def test_one_line_says_what_was_not_found_and_its_share(run, write):
    records = "# module a.dll 0x1000 0x1\n# module b.dll 0x1000 0x1\n"
    (warning,) = run(write(SMALL["stacks"] + records + "a.dll+0x1 2\nb.dll+0x1 8\n?+0x1 5\n"), "--libs", LIBS).warnings
    assert "not found: b.dll, a.dll, with 40.0% of the samples" in warning


def test_a_module_can_be_replaced_right_after_a_run(load, write):
    module = write(DRIVER, "libDriver.prx")
    profile = load(write(SMALL["stacks"]))
    module.write_bytes(WRONG)
    module.unlink()
    assert counts(profile) == SMALL_COUNTS


def test_doctor_explains_each_module(run):
    shutil.copy(LIBS / "msvc style.dll", ".")
    arguments = ["doctor", STACKS, "--libs", OTHER_BUILD, "--no-system-dlls", "--interval", "10"]
    findings = run(*arguments, "--json").json
    modules = {module["name"]: module for module in findings["modules"]}
    assert (findings["truncated"], findings["overhead_percent"]) == (196, pytest.approx(18.293))
    assert [module["self"] for module in modules.values()] == sorted(
        (m["self"] for m in modules.values()), reverse=True
    )
    assert "another build" in modules["libDriver.prx"]["rejected"][0]["reason"]
    assert (modules["ntdll.dll"]["status"], modules["ntdll.dll"]["inclusive"]) == ("not found", 7574)
    assert modules["msvc style.dll"]["self"] == 641
    assert set(modules["msvc style.dll"]["sources"]) == {"exports", "pdata"}
    assert "msvc style.pdb" in modules["msvc style.dll"]["next"]
    text = run(*arguments).out
    assert all(part in text for part in ("196 samples (2.5%)", "18.29%", "timestamp 0x68e77864", "libs-other-build"))


def test_renamed_programs_that_differ_are_ambiguous_and_a_lone_one_is_named_in_a_note(run, write):
    host = (LIBS / "host.exe").read_bytes()
    capture = write("# module host.exe 0x53000 0x68e77800\nhost.exe+0x1559 1\n")
    write(host, "build/old.exe")
    assert "host.exe: using build" in run(capture, "--libs", "build").err
    write(host.replace(b"mostly_idle", b"another_one"), "build/a_tool.exe")
    assert "ambiguous" in run(capture, "--libs", "build").warnings[0]


def test_a_dotted_name_is_compared_whole(load, write, said):
    exports = images.export_table(0x1000, {}, own_name="Gfx.Audio.dll")
    image = images.pe_file([(".edata", 0x1000, 0x100, exports, images.DATA)], directories={0: (0x1000, len(exports))})
    write(image, "Gfx.Audio.dll")
    load(write(images.record_for("Gfx.Core.dll", image) + "Gfx.Core.dll+0x1000 1\n"))
    assert "linked as Gfx.Audio.dll" in said[0]


@pytest.mark.parametrize("private", ["later libs", "libs", "."])
def test_a_pdb_with_only_public_symbols_gives_way_to_a_full_one(load, write, said, private):
    capture = write_a_public_package(write)
    write(b"", "later libs/empty")
    write((LIBS / "msvc style.pdb").read_bytes(), f"{private}/msvc style.pdb")
    (report,) = load(capture, libs=["public", "later libs"]).reports.values()
    assert report.pdb_path.parent.samefile(private)
    assert report.rejected_pdbs == said == []


@pytest.mark.parametrize("damage", [images.marked_as_stripped, lambda pdb: pdb[:5000]])
def test_a_pdb_with_only_public_symbols_is_used_if_no_later_one_is_better(load, run, write, said, damage):
    capture = write_a_public_package(write)
    write(damage((LIBS / "msvc style.pdb").read_bytes()), "msvc style.pdb")
    (report,) = load(capture, libs="public").reports.values()
    assert report.pdb_path.parent.name == "public"
    assert report.sources["pdb"] == 1
    assert said == []
    assert "has only public symbols" in run("doctor", capture, "--libs", "public").out


def write_a_public_package(write):
    """A module and its stripped PDB in public/. Returns a capture of it."""
    write((LIBS / "msvc style.dll").read_bytes(), "public/msvc style.dll")
    write(images.marked_as_stripped((LIBS / "msvc style.pdb").read_bytes()), "public/msvc style.pdb")
    return write("# module msvc style.dll 0x5000 0x68e7792c\nmsvc style.dll+0x1066 1\nmsvc style.dll+0x4000 1\n")
