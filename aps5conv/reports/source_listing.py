"""A function's samples beside its source lines."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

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
    profile: Profile, functions: Sequence[Function], context: Context, *, with_text: bool = True, around: int = 3
) -> list[SourceListing]:
    """A listing for each function. Text is read only from below the `--source` folders and the current one."""
    profile = without_line_rows(profile)
    functions = [function.whole for function in functions]
    texts = SourceTexts(profile, context) if with_text else None
    all_visits = visits_of(profile, [[function] for function in functions])
    return [
        SourceListing(
            function=function,
            own=visits.own,
            inclusive=visits.total(),
            parts=_parts(profile, function, visits, texts, around),
        )
        for function, visits in zip(functions, all_visits, strict=True)
    ]


def _parts(
    profile: Profile, function: Function, visits: Visits, texts: SourceTexts | None, around: int
) -> list[SourcePart]:
    @cache
    def from_the_function_inwards(location: int, is_leaf: bool) -> tuple[Frame, ...]:
        frames = profile.frames[location]
        return frames[[profile.functions[frame.function] for frame in frames].index(function) :]

    own, inclusive = visits.by(from_the_function_inwards)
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
    return sorted(parts, key=lambda part: (part.function != function, -sum(line.own for line in part.lines)))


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
