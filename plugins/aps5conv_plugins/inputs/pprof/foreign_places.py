"""The locations of another program's pprof profile, and the stacks that they make."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from aps5conv.api import CaptureBuilder, Frame, Function, Location, Stack
from aps5conv_plugins.inputs.pprof.foreign_mappings import Mapping, read_mappings
from aps5conv_plugins.inputs.spellings import function_spelled


class _Named(NamedTuple):
    """One of the profile's functions, in one mapping."""

    function: int
    file: str
    shown: str


class Places:
    def __init__(self, builder: CaptureBuilder, message: Any, strings: list[str], dropped_names: set[str]) -> None:
        self._builder, self._strings, self._dropped_names = builder, strings, dropped_names
        self._mappings = read_mappings(builder, message, strings)
        self._functions = {function.id: function for function in message.function}
        self._named = cache(self._new_named)
        self._whole: dict[int, int] = {}
        """Our index for each location's id."""
        self._pruned: dict[int, int | None] = {}
        """The same for what is left of those with a dropped frame, which may be nothing."""
        for entry in message.location:
            self._add(entry)

    def stack(self, ids: Sequence[int]) -> Stack:
        """A dropped frame takes all that it calls with it.

        As in pprof, frames are dropped only below one that is not, so that no stack is left empty.
        """
        unpruned = tuple(map(self._whole.__getitem__, ids))
        if not self._pruned:
            return unpruned
        stack: list[int] = []
        has_a_kept_caller = False
        for id, whole in zip(ids, unpruned, strict=True):
            if id not in self._pruned:
                stack.append(whole)
                has_a_kept_caller = True
                continue
            rest = self._pruned[id]
            if has_a_kept_caller:
                return tuple(stack) if rest is None else (*stack, rest)
            stack.append(whole if rest is None else rest)
        return tuple(stack)

    def _add(self, entry: Any) -> None:
        id, mapping_id, address = entry.id, entry.mapping_id, entry.address
        mapping = self._mappings.get(mapping_id)
        frames, names = [], []
        for line in reversed(entry.line):
            if named := self._named(line.function_id, mapping_id):
                frames.append(Frame(named.function, named.file, line.line))
                names.append(named.shown)
        if not frames:
            self._whole[id] = self._unnamed(mapping, address)
            return
        module, rva = (mapping.module, address + mapping.bias) if mapping else (None, address)
        location = Location(module, rva if address and rva >= 0 else None, False)
        for depth, name in enumerate(names):
            if name in self._dropped_names:
                self._pruned[id] = self._builder.named(location, frames[:depth]) if depth else None
                break
        self._whole[id] = self._builder.named(location, frames)

    def _new_named(self, function_id: int, mapping_id: int) -> _Named | None:
        """None if it has no name."""
        entry, mapping = self._functions[function_id], self._mappings.get(mapping_id)
        shown, symbol = self._strings[entry.name], self._strings[entry.system_name]
        if not (shown or symbol):
            return None
        module, module_name = (mapping.module, mapping.name) if mapping else (None, "")
        function = self._builder.function(_function(shown, symbol, module_name), module)
        return _Named(function, self._strings[entry.filename], shown)

    def _unnamed(self, mapping: Mapping | None, address: int) -> int:
        """A caller's address lies within its call already, by the format's own rule."""
        builder = self._builder
        if mapping is None or address + mapping.bias < 0:
            module, rva = builder.module("?"), address
        else:
            module, rva = mapping.module, address + mapping.bias
            if mapping.is_to_be_named:
                return builder.address(module, rva, is_return=False)
        function = builder.function(Function("", start=rva, kind="address"), module)
        return builder.named(Location(module, rva if address else None, False), [Frame(function)])


def _function(shown: str, symbol: str, module: str) -> Function:
    """Our own spellings are recognised, because the profile may be one of ours that pprof saved again."""
    spelled = function_spelled(shown, module)
    if spelled.kind in ("address", "unnamed"):
        return spelled
    name = spelled.symbol
    return Function(symbol or name, kind=spelled.kind, style="full", given_name="" if name == symbol else name)
