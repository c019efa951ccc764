"""The Python API, which the command line uses too: each function is the whole way from files to a result."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from aps5conv.analysis.joining import recognise_spellings
from aps5conv.base.errors import PLUGIN_FAILURES, Error, explain_plugin, out_of_memory_as_error
from aps5conv.base.text import percent, printable
from aps5conv.hooks import Registry
from aps5conv.model.profile import Profile
from aps5conv.reading.descriptors import usual_text_rules
from aps5conv.reading.gather import expand
from aps5conv.reading.read import read_source
from aps5conv.reading.source import Source, TextRules
from aps5conv.reports.comparison import Comparison, compare
from aps5conv.run.context import Context, Reporter
from aps5conv.run.plugins import context_for
from aps5conv.run.settings import Settings, several
from aps5conv.stages import answer_questions, name, read_and_name, refuse_unused, reuse
from aps5conv.writing.deliver import deliver
from aps5conv.writing.descriptors import Content, Output
from aps5conv.writing.targets import Target, plan, protect

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]


@out_of_memory_as_error()
def load(captures: Paths, **options: Any) -> Profile:
    """Read, name and filter a capture, or several merged.

    The options are the fields of `aps5conv.api.Settings`, and:

    plugins     objects with hooks, to use besides the installed plugins
    on_message  called with "warning" or "note" and the text; without it, warnings are Python warnings
    progress    whether long work shows a bar, if standard error is a terminal
    """
    registry, context = start(options)
    (profile,) = answer_questions([read_and_name(_paths(captures), registry, context)], context)
    return profile


@out_of_memory_as_error()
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
    if isinstance(captures, Profile):
        targets = plan(several(to), out, captures.paths[0] if captures.paths else "profile", registry, printed=printed)
        profile = reuse(captures, context)
    else:
        paths = _paths(captures)
        targets = plan(several(to), out, paths[0] if len(paths) == 1 else "merged", registry, printed=printed)
        context = _as_outputs_need(targets, context)
        profile = read_and_name(paths, registry, context)
    (profile,) = answer_questions([profile], context)
    _check_fit(profile, targets, context)
    protect(targets, [profile], registry, context)
    return _write(targets, lambda output, context: output.write(profile, context), context, open=open)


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
        context = _as_outputs_need(targets, context)
    sides = []
    for label, side, libs, since in (
        ("before", before, before_libs, before_since),
        ("after", after, after_libs, after_since),
    ):
        own = {"libs": (*several(libs or ()), *context.settings.libs), "since": since}
        side_context = replace(context, settings=Settings.from_keywords(vars(context.settings) | own))
        if isinstance(side, Profile):
            sides.append(reuse(side, side_context, shared_with=context.settings if reads_files else None))
        else:
            sides.append(read_and_name(_paths(side), registry, side_context, label))
    if sides[0].title == sides[1].title:
        sides = [replace(side, title=_with_folder(side.paths[0])) if side.paths else side for side in sides]
    protect(targets, sides, registry, context)
    old, new = answer_questions(recognise_spellings(sides), context)
    comparison = compare(old, new, context)

    def write(output: Output, context: Context) -> Content:
        assert output.write_diff
        return output.write_diff(comparison, context)

    _write(targets, write, context, open=open)
    return comparison


def profile_from_text(text: str, **options: Any) -> Profile:
    """A profile for a plugin's tests, from lines in any text format, such as `main;game.dll!draw 5`."""
    registry, context = start(options)
    refuse_unused(context.settings, ["since", "window"], {}, "a text", "use aps5conv.load")
    source = Source(f"{text}\n".encode(), "<text>", context, rules=usual_text_rules(registry))
    capture = replace(read_source(source, registry, context), title="text")
    (profile,) = answer_questions([name(capture, registry, context)], context)
    return profile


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


def installed_text_rules() -> TextRules:
    return usual_text_rules(Registry())


def _paths(captures: Paths) -> list[Path]:
    return expand([Path(capture) for capture in several(captures)])


def _with_folder(path: Path) -> str:
    return printable(f"{path.absolute().parent.name}/{path.name}")


def _as_outputs_need(targets: Sequence[Target], context: Context) -> Context:
    if any(output.needs_inlines for output, _ in targets):
        return replace(context, settings=replace(context.settings, inline=True))
    return context


def _check_fit(profile: Profile, targets: Sequence[Target], context: Context) -> None:
    """Refuse the formats that cannot show this profile, and say what the others will lack."""
    for output, _ in targets:
        if output.needs_stacks:
            profile.require_stacks(f"--to {output.name}")
        if output.needs_inlines and not context.settings.inline and not profile.has_lines:
            context.warn(f"--to {output.name} shows source lines, and the profile has none; load it with inline=True")
    if profile.is_flat and not all(output.shows_inclusive for output, _ in targets):
        context.note(
            f"{profile.title} has no stacks, so each address stands alone; for callers, {profile.where_stacks_are}"
        )
    if profile.total < profile.captured:
        share = percent(profile.total, profile.captured)
        context.note(f"the filters leave {profile.total} of {profile.captured} samples ({share:.1f}%)")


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
            context.warn(f"cannot open {path}: {explain_plugin(failure)}")
    return [path for _, path in targets if path]
