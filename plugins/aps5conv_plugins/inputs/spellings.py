"""Reads back the names that aps5conv gives functions in a viewer's file."""

import re

from aps5conv.api import Function

_HEX = "(0|[1-9a-f][0-9a-f]{0,15})"
_ADDRESS = re.compile(rf"\+0x{_HEX}")
_UNNAMED = re.compile(f"sub_{_HEX}")


def function_spelled(name: str, module: str, start: int | None = None) -> Function:
    """The function that has this one of a profile's `viewer_names`. Without a module, a name is only a name."""
    if not module:
        return Function(name)
    name = name.removeprefix(f"{module}!")
    if name.startswith(module) and (address := _ADDRESS.fullmatch(name, len(module))):
        return Function("", start=int(address[1], 16), kind="address")
    if unnamed := _UNNAMED.fullmatch(name):
        return Function("", start=int(unnamed[1], 16), kind="unnamed")
    if name.startswith("~") and name != "~":
        return Function(name.removeprefix("~"), start=start, kind="guess")
    return Function(name, start=start)
