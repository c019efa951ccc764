"""The Python API, which the command line uses too: each function is the whole way from files to a result."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from aps5conv.analysis.comparison import Comparison, compare
from aps5conv.analysis.filters import apply_filters
from aps5conv.analysis.grouping import by_address, by_module
from aps5conv.analysis.waiting import mark_waiting
from aps5conv.captures.gather import expand, gather, with_baselines
from aps5conv.captures.read import read_source
from aps5conv.context import Context, Reporter
from aps5conv.descriptors import Content, Output
from aps5conv.errors import PLUGIN_FAILURES, Error, explain
from aps5conv.model.capture import Capture
from aps5conv.model.profile import Profile
from aps5conv.reading.content import stem_of
from aps5conv.reading.source import Source
from aps5conv.registry import Registry, context_for
from aps5conv.settings import Settings, several
from aps5conv.symbols.advice import messages
from aps5conv.symbols.symbolize import symbolize
from aps5conv.text import percent, printable
from aps5conv.writing.deliver import deliver
from aps5conv.writing.targets import Target, plan, protect

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]


def load(captures: Paths, **options: Any) -> Profile:
    """Read, name and filter a capture, or several merged.

    The options are the fields of `aps5conv.api.Settings`, and:

    plugins     objects with hooks, to use besides the installed plugins
    on_message  called with "warning" or "note" and the text; without it, warnings are Python warnings
    progress    whether long work shows a bar, if standard error is a terminal
    """
    registry, context = start(options)
    return _load(_paths(captures), registry, context)


def convert(
    captures: Paths | Profile,
    to: str | Iterable[str] = (),
    out: StrPath | None = None,
    *,
    open: bool = False,
    printed: str = "summary",
    **options: Any,
) -> list[Path]:
    """Do what the command does, with the options of `load`, and return the files written.

    With `out` and no `to`, the suffix picks the format, and the format `printed` goes to standard output as well.
    """
    registry, context = start(options)
    paths = captures.paths[:1] if isinstance(captures, Profile) else _paths(captures)
    stem = "merged" if len(paths) > 1 else stem_of(paths[0]) if paths else "profile"
    targets = plan(several(to), out, stem, registry, printed=printed)
    profile = _finish([captures], context)[0] if isinstance(captures, Profile) else _load(paths, registry, context)
    for output, _ in targets:
        if output.needs_stacks:
            profile.require_stacks(f"--to {output.name}")
    protect(targets, [profile], context)
    if profile.is_flat and not all(output.shows_inclusive for output, _ in targets):
        context.note(
            f"{profile.title} has no stacks, so each address stands alone; for callers, {profile.where_stacks_are}"
        )
    if profile.total < profile.captured:
        share = percent(profile.total, profile.captured)
        context.note(f"the filters leave {profile.total} of {profile.captured} samples ({share:.1f}%)")
    return _write(targets, lambda output, context: output.write(profile, context), context, open=open)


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
    open: bool = False,
    **options: Any,
) -> Comparison:
    """Name each side with its own binaries, and compare them. Nothing is written unless `to` or `out` is given."""
    registry, context = start(options)
    if context.settings.since:
        raise Error("--since does not say which side it is for", "use --before-since and --after-since")
    targets = plan(several(to), out, "diff", registry, for_diff=True) if to or out else []
    sides = []
    for label, side, libs, since in (
        ("before", before, before_libs, before_since),
        ("after", after, after_libs, after_since),
    ):
        own = {"libs": (*several(libs or ()), *context.settings.libs), "since": since}
        side_context = replace(context, settings=Settings.from_keywords(vars(context.settings) | own))
        if not isinstance(side, Profile):
            side = _name(gather(_paths(side), registry, side_context), registry, side_context, label)
        sides.append(side)
    if sides[0].title == sides[1].title:
        sides = [replace(side, title=_with_folder(side.paths[0])) if side.paths else side for side in sides]
    protect(targets, sides, context)
    old, new = _finish(sides, context)
    comparison = compare(old, new, context)

    def write(output: Output, context: Context) -> Content:
        assert output.write_diff
        return output.write_diff(comparison, context)

    _write(targets, write, context, open=open)
    return comparison


def profile_from_text(text: str, **options: Any) -> Profile:
    """A profile for a plugin's tests, from lines in any text format, such as `main;game.dll!draw 5`."""
    registry, context = start(options)
    capture = read_source(Source(f"{text}\n".encode(), "<text>", context), registry, context)
    return _finish([_name(with_baselines(replace(capture, title="text")), registry, context)], context)[0]


def start(options: Mapping[str, Any]) -> tuple[Registry, Context]:
    """The plugins and the context of a run."""
    keywords = dict(options)
    plugins = keywords.pop("plugins", ())
    reporter = Reporter(keywords.pop("on_message", None), progress=keywords.pop("progress", False))
    context = Context(settings=Settings.from_keywords(keywords), _reporter=reporter)
    # The command line has loaded the plugins already, for their options.
    registry = plugins if isinstance(plugins, Registry) else Registry(plugins)
    registry.check_options(context.settings.plugin_options)
    for problem in registry.problems():
        context.warn(problem)
    return registry, context


def _paths(captures: Paths) -> list[Path]:
    return expand([Path(capture) for capture in several(captures)])


def _with_folder(path: Path) -> str:
    return printable(f"{path.absolute().parent.name}/{path.name}")


def _load(paths: Sequence[Path], registry: Registry, context: Context) -> Profile:
    return _finish([_name(gather(paths, registry, context), registry, context)], context)[0]


def _name(capture: Capture, registry: Registry, context: Context, side: str = "") -> Profile:
    profile = symbolize(capture, registry, context)
    for level, text in messages(profile, context.settings):
        (context.warn if level == "warning" else context.note)(f"{side}: {text}" if side else text)
    return mark_waiting(profile)


def _finish(profiles: Sequence[Profile], context: Context) -> list[Profile]:
    """Filter, group and time the profiles. A pattern need match in only one of them."""
    settings = context.settings
    finished = []
    unmatched: list[list[str]] = []
    for profile in profiles:
        unmatched.append([])
        profile = apply_filters(profile, context, unmatched[-1])
        if settings.by != "function":
            profile = by_module(profile) if settings.by == "module" else by_address(profile)
        sampling = replace(profile.sampling, interval_ms=settings.interval or profile.sampling.interval_ms)
        finished.append(replace(profile, sampling=sampling, frame_ms=settings.frame_ms or profile.frame_ms))
    for flag in unmatched[0]:
        if flag in unmatched[-1]:
            context.warn(f"{flag} matches no frame; patterns are matched against frames as the summary spells them")
    return finished


def _write(
    targets: Sequence[Target], write: Callable[[Output, Context], Content], context: Context, *, open: bool
) -> list[Path]:
    viewers = [(output, output.open, path) for output, path in targets if output.open and path] if open else []
    if open and not viewers:
        raise Error("--open has no file to open", "add --to flamegraph, speedscope, firefox or pprof, without -o -")
    for target in targets:
        deliver(target, partial(write, target.output, context_for(target.output, context)), context)
    for output, show, path in viewers:
        try:
            show(path, context_for(output, context))
        except PLUGIN_FAILURES as failure:
            context.warn(f"cannot open {path}: {explain(failure)}")
    return [path for _, path in targets if path]
