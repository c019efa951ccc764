"""Names for the Linux kernel's addresses, which come from its own list of symbols and from no binary."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from aps5conv.api import CaptureBuilder, Context, Frame, Function, Location, best_alias
from aps5conv_plugins.inputs import address_space
from aps5conv_plugins.inputs.perf.memory import MappingRecord

KERNEL = "[kernel.kallsyms]"
_CODE = (b"t", b"T", b"w", b"W")
_DIGITS = 16


class _Symbols:
    """Lines of `ADDRESS TYPE NAME [MODULE]`. Addresses have one width, so the lines are searched as they are."""

    def __init__(self, text: bytes) -> None:
        self._lines = sorted(text.split(b"\n"))

    def at(self, address: int) -> tuple[int, str, bytes] | None:
        """The start, name and module of the code that begins nearest at or below the address."""
        last = bisect_right(self._lines, b"%016x~" % address)
        start = self._lines[last - 1][:_DIGITS] if last else b""
        rows = [line.split() for line in self._lines[bisect_left(self._lines, start) : last]]
        rows = [row for row in rows if len(row) > 2 and row[1] in _CODE]
        if not rows or not re.fullmatch(rb"[0-9a-f]{16}", start):
            return None
        name = best_alias(row[2].decode("utf-8", "backslashreplace") for row in rows)
        return int(start, 16), name, b"".join(rows[0][3:])


class Kernel:
    def __init__(self, builder: CaptureBuilder, build_ids: Mapping[str, set[str]], context: Context) -> None:
        self._builder, self._build_ids, self._context = builder, build_ids, context
        self._space = address_space.AddressSpace()
        self._tags: dict[int, bytes] = {}
        """By module, what follows its symbols in the list."""
        self._anchor: tuple[str, int] | None = None
        """A symbol and its address, which differs from boot to boot."""
        self._own_build_id = ""

    def add(self, mapped: MappingRecord) -> None:
        name, tag = mapped.file.name, ""
        if name.startswith(KERNEL):
            name, self._anchor = KERNEL, (name.removeprefix(KERNEL), mapped.offset)
            self._own_build_id = mapped.file.build_id
        else:
            stem = re.sub(r"\.ko(\.\w+)?$", "", name).strip("[]").replace("-", "_")
            name, tag = f"{stem}.ko", f"[{stem}]"
        module = self._builder.module(name)
        self._tags[module] = tag.encode()
        self._space.map(address_space.Mapping(mapped.start, mapped.end, module))

    def location(self, address: int, is_return: bool) -> int:
        builder, mapping = self._builder, self._space.at(address)
        if mapping is None:
            return builder.address(builder.module("?"), address, is_return)
        rva = address - mapping.start
        function = self._function(address - 1 if is_return else address, mapping)
        frame = Frame(builder.function(function or Function("", start=rva, kind="address"), mapping.module))
        return builder.named(Location(mapping.module, rva, is_return), [frame])

    def _function(self, address: int, mapping: address_space.Mapping) -> Function | None:
        if self._symbols is None:
            return None
        symbols, shift = self._symbols
        tag = self._tags[mapping.module]
        if tag:  # A module's symbols hold only if it lay in the same place when the list was made.
            first = symbols.at(mapping.start)
            if shift or first is None or (first[0], first[2]) != (mapping.start, tag):
                return None
        found = symbols.at(address + shift)
        if found is None or found[2] != tag or found[0] - shift < mapping.start:
            return None
        return Function(found[1], start=found[0] - shift - mapping.start)

    @cached_property
    def _symbols(self) -> tuple[_Symbols, int] | None:
        """The list of the build that ran, and what to add to an address for that list's."""
        best = None
        for text in self._lists():
            if (shift := self._shift_in(text)) is not None:
                best = text, shift
                if not shift:
                    break
        if best is None:
            cause, fix = "its symbols are not on this machine or are hidden", "convert where it was recorded"
            if not self._build_id:
                cause, fix = "the recording does not say which build ran", "record with --buildid-mmap"
            self._context.warn(
                f"the kernel's addresses are not named, because {cause}; "
                f"{fix}, or give the text that perf script prints on that machine"
            )
            return None
        return _Symbols(best[0]), best[1]

    @property
    def _build_id(self) -> str:
        return self._own_build_id or min(self._build_ids.get(KERNEL) or [""])

    def _lists(self) -> Iterator[bytes]:
        """perf's copy, and then the running kernel's own."""
        build_id = self._build_id
        if not build_id:
            return
        own_cache = Path(os.path.expanduser("~/.debug"))
        for cache in (*self._context.settings.libs, own_cache):
            with suppress(OSError):
                yield (cache / KERNEL / build_id / "kallsyms").read_bytes()
        with suppress(OSError):
            if b"GNU\0" + bytes.fromhex(build_id) in Path("/sys/kernel/notes").read_bytes():
                yield Path("/proc/kallsyms").read_bytes()

    def _shift_in(self, text: bytes) -> int | None:
        """None if the list lacks the anchor, or hides addresses as zeros."""
        if self._anchor is None:
            return None
        name, address = self._anchor
        line = re.search(rb"(?m)^([0-9a-f]{16}) \w " + re.escape(name.encode()) + b"$", text)
        return int(line[1], 16) - address if line and int(line[1], 16) and address else None
