"""A function's samples beside its source lines."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile

from aps5conv.analysis.grouping import without_line_rows
from aps5conv.model.function import Frame, Function
from aps5conv.model.profile import Profile
from aps5conv.naming.source_text import NOT_FOUND, SourceText, SourceTexts
from aps5conv.reports.annotation import Visits, near, visits_of
from aps5conv.run.context import Context


@dataclass(frozen=True, kw_only=True)
class CountedLine:
    number: int
    """0 is unknown."""
    own: int
    inclusive: int
    text: str | None
    """None without the source."""


@dataclass(frozen=True, kw_only=True)
class SourcePart:
    """The lines that one function has in one file."""

    function: Function
    file: str
    """As the build recorded it."""
    path: str | None
    """The file that the text is from."""
    remark: str
    """Why there is no text, or why it is in doubt."""
    lines: list[CountedLine]
    """Ascending: those that have samples, and those around them."""

    @property
    def is_missing(self) -> bool:
        """Whether its file was looked for, and none of that name was found."""
        return self.remark == NOT_FOUND


@dataclass(frozen=True, kw_only=True)
class SourceListing:
    function: Function
    own: int
    """With what is inlined in it. The lines of its parts add up to this."""
    inclusive: int
    parts: list[SourcePart]
    """Its own, then those of the functions inlined in it, hottest first. Empty if no line is known."""


def source_listings(
    profile: Profile,
    functions: Sequence[Function],
    context: Context,
    *,
    with_text: bool = True,
    around: int = 3,
    along_with: Mapping[Function, Collection[Function]] | None = None,
) -> list[SourceListing]:
    """A listing for each function, which also holds the others that `along_with` gives for it.

    Text is read only from below the `--source` folders and the current one.
    """
    profile, along_with = without_line_rows(profile), along_with or {}
    groups = [{each.whole for each in (function, *along_with.get(function, ()))} for function in functions]
    texts = SourceTexts(profile, context) if with_text else None
    return [
        SourceListing(
            function=function.whole,
            own=visits.own,
            inclusive=visits.total(),
            parts=_parts(profile, group, visits, texts, around),
        )
        for function, group, visits in zip(functions, groups, visits_of(profile, groups), strict=True)
    ]


def _parts(
    profile: Profile, listed: Collection[Function], visits: Visits, texts: SourceTexts | None, around: int
) -> list[SourcePart]:
    own, inclusive = visits.by(cache(lambda location, is_leaf: _frames_within(listed, location, profile)))
    if not any(frame.line for frame in inclusive):
        return []
    frames_of_part: dict[tuple[int, str], list[Frame]] = defaultdict(list)
    for frame in sorted(inclusive):
        frames_of_part[frame.function, frame.file].append(frame)
    parts = []
    for (index, file), frames in frames_of_part.items():
        inner = profile.functions[index]
        source = texts.of(file, inner.module) if texts and file else SourceText()
        lines = _lines(frames, own, inclusive, source, around)
        parts.append(SourcePart(function=inner, file=file, path=source.path, remark=source.remark, lines=lines))
    return sorted(parts, key=lambda part: (part.function not in listed, -sum(line.own for line in part.lines)))


def _frames_within(listed: Collection[Function], location: int, profile: Profile) -> list[Frame]:
    """From the outermost of the functions inwards. Where that is inlined into itself, the lines are its own."""
    functions, frames = profile.functions, profile.frames[location]
    outermost, *inlined = dropwhile(lambda frame: functions[frame.function] not in listed, frames)
    within = [outermost]
    for frame in inlined:
        is_a_copy = functions[frame.function].symbol == functions[outermost.function].symbol
        within.append(outermost._replace(line=frame.line) if is_a_copy and frame.file == outermost.file else frame)
    return within


def _lines(
    frames: Sequence[Frame], own: Counter[Frame], inclusive: Counter[Frame], source: SourceText, around: int
) -> list[CountedLine]:
    sampled = {frame.line for frame in frames}
    with_text = set(near((line for line in sampled if line > 0), around, 1, len(source.lines)))
    lines = []
    for number in sorted(sampled | with_text):
        frame = frames[0]._replace(line=number)
        text = source.line(number) if number in with_text else None
        lines.append(CountedLine(number=number, own=own[frame], inclusive=inclusive[frame], text=text))
    return lines
