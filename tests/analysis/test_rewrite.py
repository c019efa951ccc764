"""A changed profile's functions have one order, so that the same input gives the same bytes."""

from aps5conv.analysis.rewrite import rewrite_functions
from aps5conv.api import Function, Module

FIRST, SECOND = Module("a.dll"), Module("b.dll")
IN_ORDER = [
    Function("z", FIRST, 0),
    Function("z", FIRST, None),
    Function("y", FIRST, 1),
    Function("z", FIRST, 1, "guess"),
    Function("z", FIRST, 1, "named", "full"),
    Function("z", FIRST, 1, "named", "raw"),
    Function("z", FIRST, 1, "named", "short"),
    Function("z", FIRST, 1, "named", "full", "given"),
    Function("a", SECOND, 0),
]


def test_functions_are_ordered_by_module_then_place_then_name(load, write):
    profile = load(write("".join(f"main;f{number} 1\n" for number in range(len(IN_ORDER) - 1))))
    assert rewrite_functions(profile, IN_ORDER[::-1]).functions == IN_ORDER
