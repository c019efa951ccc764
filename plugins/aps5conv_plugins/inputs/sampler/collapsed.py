"""Collapsed stacks: `root;...;leaf COUNT`, from a sampler or from any other tool."""

import itertools
import re
import sys
from collections.abc import Mapping
from dataclasses import replace

from aps5conv.api import Capture, Context, Source, Stack, Unit
from aps5conv_plugins.inputs.sampler import grammar, offsets
from aps5conv_plugins.inputs.sampler.file import SamplerFile, looks_like_a_stack
from aps5conv_plugins.inputs.sampler.look_alikes import refuse_look_alikes
from aps5conv_plugins.inputs.sampler.text import leading_header

_STACK = "`FRAME;FRAME;... COUNT`"
_NUMBER = re.compile(r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
# Rust writes an array type as `[T; 4]`.
_SEPARATOR = re.compile(r";(?! [^\[\];]{1,200}\])")
_BROKEN_ADDRESS = re.compile(
    r"\+0x[0-9a-f]+(?: +[0-9]|[ ,].{0,300}\+0x)| 0x[0-9a-f]+ +[0-9]+$|^thread +[0-9]+ +samples\b", re.I
)
_CLOSURE = r"#+[^ #]+#"
_DATED_COPY = r"(.*\.collapsed)\.t[0-9]+\.txt"  # A fork leaves one of each rewrite.
_NO_STACK = "[truncated]"
_SHORT_COUNT = 15
_SHORT_LINE = 10_000
_USUAL_NEW_CALLERS = 5
_HEX_DIGITS = "0123456789abcdefABCDEF"


class _UnusualFrameError(Exception):
    pass


class _PlainCounts(dict[str, int]):
    """Counts by their text. Zero stands for any that needs a closer look."""

    def __missing__(self, text: str) -> int:
        self[text] = count = int(text) if text.isdigit() and text.isascii() and len(text) < _SHORT_COUNT else 0
        return count


class _Frames(dict[str, int]):
    """Locations by the text of a frame. Only a text that is new needs any work.

    A frame that only the whole file can explain gets a negative number, until `settle`.
    """

    __slots__ = (
        "_builder",
        "_from_sampler",
        "_is_return",
        "_modules",
        "_placeholders",
        "_recorded",
        "doubtful",
        "has_modules",
        "labels",
    )

    def __init__(self, file: SamplerFile, *, is_return: bool, from_sampler: bool) -> None:
        self._builder, self._recorded = file.builder, file.recorded
        self._is_return, self._from_sampler = is_return, from_sampler
        self._modules: dict[str, int] = {}
        self.labels: dict[str, int] = {}
        self.doubtful: dict[str, int] = {}
        self._placeholders = itertools.count(-2 if is_return else -1, -2)  # Callers get the even ones.
        self.has_modules = from_sampler
        """Whether `NAME+0x1a` is known to be an address."""

    def add(self, text: str) -> int:
        name, _, digits = text.rpartition("+0x")
        module = self._modules.get(name)
        if module is not None and 0 < len(digits) <= 16 and not digits.strip(_HEX_DIGITS):
            self[text] = location = self._builder.address(module, int(digits, 16), self._is_return)
        else:
            self[text] = location = self._examine(text)
        return location

    __missing__ = add

    def _examine(self, text: str) -> int:
        # Games have names such as `13 Knights.exe`, which could be taken for a line that has its count first.
        if self._recorded and (match := grammar.ADDRESS.fullmatch(text)) and match[1].lower() in self._recorded:
            return self._address(match)
        if not text or text != text.strip() or _BROKEN_ADDRESS.search(text) or grammar.LEAF_FIRST.match(text):
            raise _UnusualFrameError
        if not self.has_modules and offsets.is_in_doubt(text):
            return self.doubtful.setdefault(text, next(self._placeholders))
        return self._location(text)

    def settle(self, functions: Mapping[str, str]) -> dict[int, int]:
        """The location for each negative number, given the doubtful frames that are functions."""
        return {
            number: self._builder.label(functions[text]) if text in functions else self._location(text)
            for text, number in self.doubtful.items()
        }

    def _location(self, text: str) -> int:
        match = grammar.ADDRESS.fullmatch(text)
        # `module!function+0x10` is a name, and `Go! 2.exe+0x10` an address. More suffixes would take `m!Node.Self`.
        if "!" in text and not (match and match[1].endswith((".exe", ".dll", ".prx"))):
            return self._builder.label(text)
        if match:
            return self._address(match)
        if self._from_sampler and "+0x" in text.lower():
            raise _UnusualFrameError
        return self.labels.setdefault(text, self._builder.label(text))

    def _address(self, match: re.Match[str]) -> int:
        module = self._modules[match[1]] = self._builder.module(match[1])
        return self._builder.address(module, int(match[2], 16), self._is_return)


class _Reader:
    def __init__(self, source: Source, context: Context) -> None:
        self.file = SamplerFile(source, context)
        self.stacks: dict[Stack, int] = {}
        self.unit = Unit()
        self.lost_weights = 0
        """How many stacks weigh too little to be counted beside the rest."""
        self._fractions: list[tuple[Stack, float]] = []
        self.perhaps_commented_out: list[int] = []
        self._source = source
        self._from_sampler = leading_header(source) is not None
        self._callers = _Frames(self.file, is_return=True, from_sampler=self._from_sampler)
        self._leaves = _Frames(self.file, is_return=False, from_sampler=self._from_sampler)
        if context.settings.unverified:
            self._expect_modules()

    def read(self) -> None:
        """The loop is quick for plain lines, and hands any other to `_read_carefully`."""
        source, stacks, leaves = self._source, self.stacks, self._leaves
        counts, ends_well = _PlainCounts(), source.data.endswith(b"\n")
        previous_text = ""
        previous: Stack = ()
        for number, line in source.lines():
            if line[0] == "#":
                if not _has_a_hash_root(line):
                    self.file.comment(number, line)
                    if grammar.RECORD_START.match(line) and "0x" in line.lower():
                        self._expect_modules()
                    continue
                if not re.match(_CLOSURE, line):
                    self.perhaps_commented_out.append(number)
            callers, _, last = line.rpartition(";")
            leaf, _, digits = last.rpartition(" ")
            count = counts[digits]
            if count and callers and len(line) < _SHORT_LINE and (ends_well or not source.is_unfinished(number)):
                try:
                    if callers != previous_text:  # Neighbours often differ only in their leaf.
                        previous, previous_text = self._stack_of(callers, previous_text, previous), callers
                    if (location := leaves.get(leaf)) is None:  # Many are new, and `__missing__` is a slow way in.
                        location = leaves.add(leaf)
                    stack = previous + (location,)  # noqa: RUF005 (unpacking makes a list first)
                except _UnusualFrameError:
                    pass
                else:
                    distinct = len(stacks)
                    stacks.setdefault(stack, count)  # Nearly all are new, and hashing one takes a while.
                    if len(stacks) == distinct:
                        stacks[stack] += count
                    continue
            self._read_carefully(number, line)
        self._add_fractions()
        self._settle_doubts()

    def thread_ids(self) -> dict[int, int]:
        """By location, the id in each frame that reads like `thread 7`."""
        labels = self._callers.labels | self._leaves.labels
        return {location: int(m[1]) for text, location in labels.items() if (m := grammar.THREAD_ROOT.fullmatch(text))}

    def _stack_of(self, callers: str, previous_text: str, previous: Stack) -> Stack:
        """In a sorted file, a line's callers mostly begin as the previous line's do."""
        trunk: Stack = ()
        if len(previous) > _USUAL_NEW_CALLERS:
            trunk_text = previous_text.rsplit(";", _USUAL_NEW_CALLERS)[0] + ";"
            if callers.startswith(trunk_text):
                trunk, callers = previous[:-_USUAL_NEW_CALLERS], callers[len(trunk_text) :]
        return trunk + tuple(map(self._callers.__getitem__, callers.split(";")))

    def _expect_modules(self) -> None:
        self._callers.has_modules = self._leaves.has_modules = True

    def _add_fractions(self) -> None:
        """Counts are whole numbers, so all are scaled to a unit that is fine enough."""
        if not self._fractions:
            return
        unit = self.unit = Unit.fitting([sum(self.stacks.values()), *(weight for _, weight in self._fractions)])
        weights: dict[Stack, float] = dict(self.stacks)
        for stack, weight in self._fractions:
            weights[stack] = weights.get(stack, 0) + weight
        self.stacks = {stack: count for stack, weight in weights.items() if (count := unit.count(weight))}
        self.lost_weights = len(weights) - len(self.stacks)

    def _settle_doubts(self) -> None:
        callers, leaves = self._callers, self._leaves
        if not (doubtful := callers.doubtful | leaves.doubtful):
            return
        functions = {} if callers.has_modules else offsets.functions_among(doubtful, callers.labels | leaves.labels)
        settled = callers.settle(functions) | leaves.settle(functions)
        stacks: dict[Stack, int] = {}
        for stack, count in self.stacks.items():
            stack = tuple(map(settled.get, stack, stack))
            stacks[stack] = stacks.get(stack, 0) + count
        self.stacks = stacks

    def _read_carefully(self, number: int, line: str) -> None:
        source, file = self._source, self.file
        text, _, digits = line.rpartition(" ")
        source.check_depth(number, text.count(";") + 1)
        frames = [frame.strip() for frame in _SEPARATOR.split(text)]
        if not self._from_sampler:  # py-spy writes a count alone for the samples that have no stack.
            frames = list(filter(None, frames)) or [_NO_STACK]
        if not _NUMBER.fullmatch(digits) or (self._from_sampler and self._is_foreign(frames, digits)):
            file.reject(number, line, _STACK)
            return
        try:
            stack = (*map(self._callers.__getitem__, frames[:-1]), self._leaves[frames[-1]])
        except _UnusualFrameError:
            file.reject(number, line, _STACK)
            return
        weight = min(float(digits), sys.float_info.max)
        count = source.count(number, digits if digits.isdigit() else f"{weight:.0f}")
        if weight % 1:
            self._fractions.append((stack, weight))
        elif count and not (source.is_unfinished(number) and file.may_be_cut(number, count, self._room(stack))):
            self.stacks[stack] = self.stacks.get(stack, 0) + count

    @staticmethod
    def _is_foreign(frames: list[str], digits: str) -> bool:
        """Whether a line that would do in another tool's file cannot be from a sampler: prose, or a fraction."""
        only = frames[0] if len(frames) == 1 else ""
        is_prose = (" " in only or only.lower() == "thread") and "!" not in only and "+0x" not in only.lower()
        return not digits.isdigit() or (is_prose and not grammar.THREAD_ROOT.fullmatch(only))

    def _room(self, stack: Stack) -> int | None:
        """How many samples the header leaves for this stack."""
        if self.file.rounds is not None:
            return self.file.rounds - sum(count for other, count in self.stacks.items() if other[0] == stack[0])
        return None if self.file.samples is None else self.file.samples - sum(self.stacks.values())


def read_collapsed(source: Source, context: Context) -> Capture:
    refuse_look_alikes(source)
    reader = _Reader(source, context)
    reader.read()
    builder, stacks, ids = reader.file.builder, reader.stacks, reader.thread_ids()
    if ids and (reader.file.rounds is not None or all(stack[0] in ids for stack in stacks)):
        for stack, count in stacks.items():
            thread = builder.thread(ids.get(stack[0]))
            if stack[0] in ids:
                stack = stack[1:] or (builder.label(_NO_STACK),)
            thread.stacks[stack] = thread.stacks.get(stack, 0) + count
    else:
        builder.thread().stacks = stacks
    if reader.lost_weights:
        context.warn(f"{source.name}: {reader.lost_weights} of its stacks weigh too little to count, and are left out")
    if lines := reader.perhaps_commented_out:
        context.note(
            f"{source.name}:{lines[0]}: this is read as a stack whose root begins with #; for a comment, add a space"
        )
    capture = reader.file.build()
    if source.path and (dated := re.fullmatch(_DATED_COPY, source.path.name)):
        capture.origin = replace(capture.origin, twins=(source.path.with_name(f"{dated[1]}.txt"),))
    if reader.unit.decimals:
        return replace(capture, unit=reader.unit)
    return _checked_against_the_header(capture, reader.file, context)


def _checked_against_the_header(capture: Capture, file: SamplerFile, context: Context) -> Capture:
    source, stated = file.source, file.samples
    if stated is None:
        return capture
    if capture.total > stated:
        say = context.note if leading_header(source) else context.warn  # Before a header, a title may have counted.
        say(f"{source.name}: its stacks hold {capture.total} samples, and its header says only {stated}")
    elif capture.total < stated * 0.9 or source.is_cut_off:
        if not source.is_cut_off:
            context.warn(
                f"{source.name}: its stacks hold {capture.total} of {stated} samples; walks failed, or it is cut off"
            )
        # The missing samples took time too, which must not go to the stacks that are left.
        if len(capture.threads) == 1:
            capture.threads[0].ticks = stated
        capture.origin = replace(capture.origin, lacks_samples=True)
    return capture


def _has_a_hash_root(line: str) -> bool:
    """Julia names closures `#run#3`. Without callees or that second #, it is a remark such as `#pid 4312`."""
    if not looks_like_a_stack(line):
        return False
    root, *callees = line.rpartition(" ")[0].split(";")
    return "+0x" not in root.lower() and bool(callees or re.match(_CLOSURE, root))
