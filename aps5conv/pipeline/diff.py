"""`diff`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aps5conv.analysis.filters import filtered
from aps5conv.analysis.grouping import grouped, with_spelled_lines, without_line_rows
from aps5conv.analysis.joining import evened_out
from aps5conv.analysis.row_spellings import other_spellings
from aps5conv.analysis.text_profiles import recognise_spellings, spelled_alike
from aps5conv.analysis.true_names import with_true_names
from aps5conv.analysis.unequal_filters import Doubt, doubt_about_filters, remark_on_saved_filters
from aps5conv.base.errors import Error, out_of_memory_as_error
from aps5conv.base.text import printable
from aps5conv.model.profile import Profile
from aps5conv.pipeline.stages import grouping_for, read_and_name, reuse
from aps5conv.pipeline.start import Paths, StrPath, as_outputs_need, paths_of, start
from aps5conv.reading.content import STANDARD_STREAM
from aps5conv.reports.comparison import Comparison, compare
from aps5conv.run.context import Context
from aps5conv.run.settings import Settings, several
from aps5conv.writing.deliver import write_all
from aps5conv.writing.descriptors import Content, Output
from aps5conv.writing.targets import plan, protect


@out_of_memory_as_error()
def diff(
    before: Paths | Profile,
    after: Paths | Profile,
    to: str | Iterable[str] = (),
    out: StrPath | None = None,
    *,
    before_libs: Paths = (),
    after_libs: Paths = (),
    before_since: Paths = (),
    after_since: Paths = (),
    before_window: str | tuple[float, float] | None = None,
    after_window: str | tuple[float, float] | None = None,
    before_frame_ms: float | None = None,
    after_frame_ms: float | None = None,
    open: bool = False,
    **options: Any,
) -> Comparison:
    """Name each side with its own binaries, and compare them. Nothing is written unless `to` or `out` is given."""
    registry, context = start(options)
    if context.settings.since:
        raise Error("--since does not say which side it is for", "use --before-since and --after-since")
    targets = plan(several(to), out, "diff", registry, for_diff=True) if to or out else []
    reads_files = not (isinstance(before, Profile) and isinstance(after, Profile))
    if reads_files:
        context = as_outputs_need(targets, context)
    sides, places = [], []
    for label, side, own_context in (
        ("before", before, _for_one_side(context, before_libs, before_since, before_window, before_frame_ms)),
        ("after", after, _for_one_side(context, after_libs, after_since, after_window, after_frame_ms)),
    ):
        if isinstance(side, Profile):
            sides.append(reuse(side, own_context, shared_with=context.settings if reads_files else None))
            places.append(side.paths[:1])
        else:
            paths = paths_of(side)
            sides.append(read_and_name(paths, registry, own_context, label))
            places.append(tuple(path for path in paths[:1] if path != STANDARD_STREAM))
    sides = _with_different_titles(sides, places)
    protect(targets, sides, registry, context)
    by_line = any(grouping_for(side, context.settings) == "line" for side in sides)
    sides = _ready_for_filters(sides, context, by_line=by_line)
    others = other_spellings(sides, context)
    doubt = doubt_about_filters(sides, others, context.settings) or _doubt_about_addresses(sides, context.settings)
    if doubt:
        context.warn(str(doubt))
    else:
        remark_on_saved_filters(sides, context)
    old, new = filtered(sides, others, context)
    if not by_line:  # Lines move between builds, so they are never rows.
        old, new = grouped(old, context.settings.by), grouped(new, context.settings.by)
    comparison = compare(old, new, context, by_line=by_line)
    if doubt:
        comparison = replace(comparison, _doubt=doubt.problem)

    def write(output: Output, context: Context) -> Content:
        assert output.write_diff
        return output.write_diff(comparison, context)

    write_all(targets, write, context, open=open)
    return comparison


def _ready_for_filters(sides: Sequence[Profile], context: Context, *, by_line: bool) -> list[Profile]:
    settings, sides = context.settings, with_true_names(list(map(without_line_rows, sides)))
    if by_line:
        sides = [side if side.has_lines else with_spelled_lines(side) for side in sides]
    sides = spelled_alike(sides, context)
    return evened_out(sides, context) if settings._patterns else recognise_spellings(sides, settings.by)


def _doubt_about_addresses(sides: Sequence[Profile], settings: Settings) -> Doubt | None:
    """A viewer's file or folded text keeps names alone, which `--by address` leaves as they are."""
    if settings.by != "address":
        return None
    for side, other in (sides, sides[::-1]):
        without_addresses = _named_modules(side, by_address=False) - _named_modules(side, by_address=True)
        if without_addresses & _named_modules(other, by_address=True):
            problem = f"{side.title} has names without their addresses, so no row of it matches"
            return Doubt(problem, "leave out --by address, or save the baseline as pprof")
    return None


def _named_modules(profile: Profile, *, by_address: bool) -> set[str]:
    """Those with a named function at a location that has an address, or at one that has none."""
    locations = (at for at in profile.used_locations() if (profile.locations[at].rva is not None) == by_address)
    functions = (profile.functions[profile.frames[at][0].function] for at in locations)
    return {function.module.name.lower() for function in functions if function.module and function.kind != "address"}


def _for_one_side(context: Context, libs: Paths, since: Paths, window: object, frame_ms: float | None) -> Context:
    settings = vars(context.settings) | {"libs": (*several(libs or ()), *context.settings.libs), "since": since}
    if window is not None:
        settings["window"] = window
    if frame_ms is not None:
        settings |= {"frame_ms": frame_ms, "frame_times": None}
    return replace(context, settings=Settings.from_keywords(settings))


def _with_different_titles(sides: list[Profile], places: Sequence[tuple[Path, ...]]) -> list[Profile]:
    """Sides of one name are told apart by their folders."""
    if sides[0].title != sides[1].title:
        return sides
    titled = []
    for side, place in zip(sides, places, strict=True):
        if place:
            path = Path(os.path.abspath(place[0]))
            side = replace(side, title=printable(f"{path.parent.name}/{path.name}"))
        titled.append(side)
    return titled
