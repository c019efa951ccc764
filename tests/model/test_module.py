"""Modules are keys of dictionaries, by all that makes them unequal."""

from aps5conv.api import Module


def test_a_path_is_no_part_of_a_module():
    assert Module("game").as_recorded(path="/bin/game") in {Module("game")}


def test_builds_and_layouts_of_one_name_do_not_share_a_hash():
    """If they did, a profile of many would take quadratic time."""
    builds = [Module("game").as_recorded(build_id=f"{number:040x}") for number in range(100)]
    layouts = [Module("game").as_recorded(addresses="file offset", code_mapping=(0x401000, at)) for at in range(100)]
    assert len(set(map(hash, builds + layouts))) == 200
