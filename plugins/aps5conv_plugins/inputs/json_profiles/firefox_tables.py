"""The tables of the Firefox Profiler's processed format, whichever version laid them out.

| From | What changed for us                                    |
|------|--------------------------------------------------------|
| 41   | `libs` belongs to the profile                          |
| 56   | The threads share their strings                        |
| 58   | A function's file is in `sources`                      |
| 60   | The threads share all tables                           |
| 66   | A stack says how far back its prefix is                |
| 70   | A frame has its own library                            |
| 71   | Flags say which of a frame's columns hold something    |
| 75   | Likewise for a function                                |
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from aps5conv.api import Stack
from aps5conv_plugins.inputs.json_profiles import checked
from aps5conv_plugins.inputs.json_profiles.tree import Budget, Tree

OLDEST, NEWEST = 41, 75

_FRAME_FLAGS = {"address": 2, "lib": 2, "category": 4, "line": 16}
_IS_INLINED = 1
_FUNCTION_FLAGS = {"resource": 4, "source": 8, "lineNumber": 16, "columnNumber": 32}
_LIBRARY_RESOURCE = 1


class FunctionRow(NamedTuple):
    name: str
    file: str
    first_line: int
    column: int
    lib: int | None


class FrameRow(NamedTuple):
    function: int
    lib: int | None
    address: int | None
    line: int
    is_inlined: bool
    category: int | None


class Tables:
    """Those of one thread, or those that all share."""

    def __init__(self, root: Any, owner: Any, budget: Budget) -> None:
        self._root, self._owner, self._budget = root, owner, budget
        self._version = root["meta"]["preprocessedProfileVersion"]
        self._strings = (root["shared"] if self._version >= 56 else owner)["stringArray"]
        self.functions = self._functions()
        self.frames = self._frames()
        self._inlined = {index for index, frame in enumerate(self.frames) if frame.is_inlined}
        self._tree = Tree(self._node_at, budget)

    def stacks(self, nodes: list[Any]) -> list[Stack]:
        """Of indexes into `frames`. That of null is empty."""
        return list(map(self._tree.stack, nodes))

    def grouped(self, stack: Stack) -> list[Stack]:
        """Each call's frame, with those that are inlined into it."""
        if self._inlined.isdisjoint(stack):
            return list(zip(stack))
        groups: list[list[int]] = []
        for index in stack:
            if groups and index in self._inlined:
                groups[-1].append(index)
            else:
                groups.append([index])
        return list(map(tuple, groups))

    def _node_at(self, node: Any) -> tuple[Any, int]:
        table = self._owner["stackTable"]
        frame = checked.item(table["frame"], node, "stack")
        checked.item(self.frames, frame, "frame")
        if self._version < 66:
            return table["prefix"][node], frame
        offset = table["prefixOffset"][node]
        return node - offset if offset else None, frame

    def _functions(self) -> list[FunctionRow]:
        table = self._owner["funcTable"]
        column = _columns(table, len(table["name"]), _FUNCTION_FLAGS if self._version >= 75 else {})
        files = column("fileName")
        if self._version >= 58:
            names = self._root["shared"]["sources"]["filename"]
            files = [None if index is None else checked.item(names, index, "source") for index in column("source")]
        libs = self._libs_of_resources()
        rows = zip(table["name"], files, column("lineNumber"), column("columnNumber"), column("resource"), strict=True)
        return [
            FunctionRow(
                self._string(name),
                self._string(file),
                checked.line(line),
                checked.line(column_number),
                None if resource is None else checked.item(libs, resource, "resource"),
            )
            for name, file, line, column_number, resource in rows
        ]

    def _libs_of_resources(self) -> list[int | None]:
        table = self._owner["resourceTable"]
        if self._version < 70:
            return _columns(table, len(table["name"]), {})("lib")
        named = {lib["name"]: index for index, lib in enumerate(self._root["libs"])}
        return [
            named.get(self._string(name)) if kind == _LIBRARY_RESOURCE else None
            for name, kind in zip(table["name"], table["type"], strict=True)
        ]

    def _frames(self) -> list[FrameRow]:
        table = self._owner["frameTable"]
        column = _columns(table, len(table["func"]), _FRAME_FLAGS if self._version >= 71 else {})
        depths = [flags & _IS_INLINED for flags in table["flags"]] if self._version >= 71 else column("inlineDepth")
        frames = []
        for function, lib, address, line, depth, category in zip(
            table["func"], column("lib"), column("address"), column("line"), depths, column("category"), strict=True
        ):
            home = checked.item(self.functions, function, "function").lib
            if address is not None and (type(address) is not int or not 0 <= address < 1 << 64):
                raise checked.DamagedError(f"an address is {address!r:.40}")
            frames.append(
                FrameRow(function, home if lib is None else lib, address, checked.line(line), bool(depth), category)
            )
        return frames

    def _string(self, index: Any) -> str:
        if index is None:
            return ""
        text = checked.text(checked.item(self._strings, index, "string"))
        self._budget.spend_on_text(len(text))
        return text


def tables_of(root: Any, threads: Sequence[Any], budget: Budget) -> list[Tables]:
    """For each of these threads."""
    if root["meta"]["preprocessedProfileVersion"] >= 60:
        return [Tables(root, root["shared"], budget)] * len(threads)
    return [Tables(root, thread, budget) for thread in threads]


def _columns(table: Any, length: int, flags: dict[str, int]) -> Callable[[str], list[Any]]:
    """Gives a column with None for each of the ways to say "none": null, -1, a flag that is not set, or no column."""

    def column(name: str) -> list[Any]:
        cells = table.get(name) or [None] * length
        if name in flags:
            return [cell if given & flags[name] else None for cell, given in zip(cells, table["flags"], strict=True)]
        return [None if cell == -1 else cell for cell in cells]

    return column
