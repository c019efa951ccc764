"""Builds a profile's tables of frames and functions from what the chain found."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import get_args

from aps5conv.base.text import printable
from aps5conv.model import samples
from aps5conv.model.capture import Capture, Location
from aps5conv.model.function import TRUNCATED, UNLISTED, Frame, Function, told_apart
from aps5conv.model.module import Module, ModuleReport, Naming
from aps5conv.model.names import NameStyle
from aps5conv.model.profile import Profile
from aps5conv.naming.answers import SourceLine, SourceLines
from aps5conv.naming.chain import Verdict
from aps5conv.naming.copies import as_any_variant, called_by_symbol


class FrameTable:
    """Interns functions in an order that does not depend on the order of the capture's lines."""

    def __init__(self, capture: Capture, style: NameStyle | None) -> None:
        self._capture = capture
        self._style = style
        self._frames: list[tuple[Frame, ...]] = [()] * len(capture.locations)
        self._functions: dict[Function, int] = {}

    def keep_given(self, locations: Sequence[int]) -> None:
        """Take over the frames that came with the capture."""
        functions, frames = self._capture.functions, self._capture.frames
        distinct = {tuple(frames[index]) for index in locations}
        used = {frame.function for inside in distinct for frame in inside}
        in_order = sorted(used, key=lambda index: str(functions[index]))
        new = {old: self._intern(restyled(functions[old], self._style)) for old in in_order}
        moved = {
            inside: tuple([Frame(new[function], file, line) for function, file, line in inside]) for inside in distinct
        }
        for index in locations:
            self._frames[index] = moved[tuple(frames[index])]

    def name(
        self,
        module: Module,
        lookups: Mapping[int, int],
        verdicts: Mapping[int, Verdict],
        inlines: Mapping[int, SourceLines],
    ) -> None:
        """Give frames to a module's locations. `lookups` has the address under which each one's answers stand."""
        style = self._style or "full"
        frames_of = {}
        for verdict in sorted(set(verdicts.values())):
            function = Function(verdict.symbol, module, verdict.start, verdict.kind, style if verdict.symbol else "raw")
            frames_of[verdict] = (Frame(self._intern(function.with_aliases(verdict.aliases))),)
        raw = []
        table = self._frames
        for index, address in lookups.items():
            if found := verdicts.get(address):
                table[index] = frames_of[found]
            else:
                raw.append((self._capture.locations[index].rva, index))
        for rva, index in sorted(raw):
            self._frames[index] = (Frame(self._intern(Function("", module, rva, "address"))),)
        if inlines:
            function_of = {verdict: frame.function for verdict, (frame,) in frames_of.items()}
            self._add_inlines(module, lookups, function_of, inlines)
        if guessed := lookups.keys() & self._capture._guessed:
            self._mark_as_guesses(sorted(guessed, key=self._capture.locations.__getitem__))

    def profile(self, reports: Mapping[Module, ModuleReport]) -> Profile:
        capture = self._capture
        locations, threads = list(capture.locations), []
        for thread in capture.threads:
            if samples.unlisted(thread):
                thread = samples.with_unlisted(thread, len(locations))
                locations.append(Location(None, None, False))
                self._frames.append((Frame(self._intern(UNLISTED)),))
            threads.append(thread)
        found_now = {module: report._with_doubts_of(capture.reports.get(module)) for module, report in reports.items()}
        functions, reports = told_apart(list(self._functions)), {**capture.reports, **found_now}
        as_read = Profile(**{field.name: getattr(capture, field.name) for field in fields(capture) if field.init})
        return replace(
            as_read,
            locations=locations,
            frames=self._frames,
            functions=functions,
            threads=threads,
            reports=reports,
            _naming=_naming(functions, reports),
        )

    def _add_inlines(
        self,
        module: Module,
        lookups: Mapping[int, int],
        whole: Mapping[Verdict, int],
        inlines: Mapping[int, SourceLines],
    ) -> None:
        in_order = sorted(lookups, key=self._capture.locations.__getitem__)
        sampled = {
            index: (self._frames[index][0].function, lines)
            for index in in_order
            if (lines := inlines.get(lookups[index]))
        }
        own = called_by_symbol(whole, set(sampled.values()))
        variants = {as_any_variant(symbol): function for symbol, function in own.items()}

        @cache
        def inlined(level: SourceLine) -> Frame:
            variant = as_any_variant(level.symbol)
            function = own.get(level.symbol, variants.get(variant))
            if function is None:
                function = self._intern(Function(level.symbol, module, None, "named", self._style or "full"))
                variants[variant] = function
            return Frame(function, printable(level.file), level.line)

        @cache
        def frames_in(host: int, lines: SourceLines) -> tuple[Frame, ...]:
            return Frame(host, printable(lines[0].file), lines[0].line), *map(inlined, lines[1:])

        for index, (host, lines) in sampled.items():
            self._frames[index] = frames_in(host, lines)

    def _mark_as_guesses(self, locations: Sequence[int]) -> None:
        """A caller that may not have called counts apart from the function itself."""
        functions = list(self._functions)
        for index in locations:
            function = functions[self._frames[index][0].function]
            if function.kind == "named":
                self._frames[index] = (Frame(self._intern(function._replace(kind="guess"))),)

    def _intern(self, function: Function) -> int:
        return self._functions.setdefault(function, len(self._functions))


def restyled(function: Function, style: NameStyle | None) -> Function:
    """A given name changes only if `--names` asks. If not, it still joins the same function from a binary."""
    if not function._has_a_name or function == TRUNCATED:
        return function
    in_style = function._replace(style=style or "full", given_name="")
    return in_style if style or in_style.name == function.name else function


def _naming(functions: Sequence[Function], reports: Mapping[Module, ModuleReport]) -> dict[str, Naming]:
    """How well each module was named. Of two builds with one name, the better counts."""
    found: list[tuple[Module, Naming]] = []
    for module, kind in {(function.module, function.kind) for function in functions}:
        if module and kind != "group":
            found.append((module, "none" if kind == "address" else "given"))
    for module, report in reports.items():
        if not report.accepted:
            found.append((module, "none"))
        elif report.has_symbols is None:
            found.append((module, "given"))
        else:
            found.append((module, "symbols" if report.has_symbols else "exports"))
    found.sort(key=lambda pair: get_args(Naming).index(pair[1]))
    return {module.name.lower(): naming for module, naming in found}
