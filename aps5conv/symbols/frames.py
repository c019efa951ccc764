"""Builds a profile's tables of frames and functions from what the chain found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from aps5conv.binary.answers import SourceLine
from aps5conv.model.capture import Capture, Location
from aps5conv.model.function import TRUNCATED, UNLISTED, Frame, Function
from aps5conv.model.module import Module, ModuleReport
from aps5conv.model.names import NameStyle
from aps5conv.model.profile import Profile
from aps5conv.symbols.chain import Verdict
from aps5conv.text import printable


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
        used = {frame.function for index in locations for frame in frames[index]}
        new = {
            old: self._intern(self._restyled(functions[old])) for old in sorted(used, key=lambda i: str(functions[i]))
        }
        for index in locations:
            self._frames[index] = tuple(Frame(new[function], file, line) for function, file, line in frames[index])

    def name(
        self,
        module: Module,
        lookups: Mapping[int, int],
        verdicts: Mapping[int, Verdict],
        inlines: Mapping[int, Sequence[SourceLine]],
    ) -> None:
        """Give frames to a module's locations. `lookups` has the address under which each one's answers stand."""
        style = self._style or "full"
        frames_of = {
            v: (Frame(self._intern(Function(v.symbol, module, v.start, v.kind, style if v.symbol else "raw"))),)
            for v in sorted(set(verdicts.values()))
        }
        raw = []
        for index, address in lookups.items():
            if verdict := verdicts.get(address):
                self._frames[index] = frames_of[verdict]
            else:
                raw.append((self._capture.locations[index].rva, index))
        for rva, index in sorted(raw):
            self._frames[index] = (Frame(self._intern(Function("", module, rva, "address"))),)
        if inlines:
            self._add_inlines(module, lookups, {v: frames[0].function for v, frames in frames_of.items()}, inlines)

    def profile(self, reports: Mapping[Module, ModuleReport]) -> Profile:
        capture = self._capture
        locations, threads = list(capture.locations), []
        for thread in capture.threads:
            if thread.is_flat and (rest := thread.total - sum(thread.stacks.values())) > 0:
                thread = replace(thread, stacks={**thread.stacks, (len(locations),): rest})
                locations.append(Location(None, None, False))
                self._frames.append((Frame(self._intern(UNLISTED)),))
            threads.append(thread)
        named = replace(
            capture,
            locations=locations,
            frames=self._frames,
            functions=list(self._functions),
            threads=threads,
            reports={**capture.reports, **reports},
        )
        return Profile(**vars(named))

    def _add_inlines(
        self,
        module: Module,
        lookups: Mapping[int, int],
        whole: Mapping[Verdict, int],
        inlines: Mapping[int, Sequence[SourceLine]],
    ) -> None:
        # An inlined copy counts for the function itself, where its symbol leaves no doubt which that is.
        copies = Counter(verdict.symbol for verdict in whole)
        own = {v.symbol: function for v, function in whole.items() if v.kind == "named" and copies[v.symbol] == 1}
        for index in sorted(lookups, key=self._capture.locations.__getitem__):
            if lines := inlines.get(lookups[index]):
                functions = [self._frames[index][0].function]
                for symbol, _, _ in lines[1:]:
                    inlined = Function(symbol, module, None, "named", self._style or "full")
                    functions.append(own[symbol] if symbol in own else self._intern(inlined))
                self._frames[index] = tuple(
                    Frame(function, printable(line.file), line.line)
                    for function, line in zip(functions, lines, strict=True)
                )

    def _restyled(self, function: Function) -> Function:
        """A given name changes only if `--names` asks. If not, it still joins the same function from a binary."""
        if function.kind not in ("named", "guess") or function == TRUNCATED:
            return function
        restyled = function._replace(style=self._style or "full", given_name="")
        return restyled if self._style or restyled.name == function.name else function

    def _intern(self, function: Function) -> int:
        return self._functions.setdefault(function, len(self._functions))
