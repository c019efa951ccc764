"""`load` and `convert`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aps5conv.base.errors import Error, out_of_memory_as_error
from aps5conv.base.text import percent
from aps5conv.model.profile import Profile
from aps5conv.pipeline.stages import (
    answer_questions,
    name,
    read_and_name,
    refuse_unused,
    reuse,
    warn_if_rate_is_unknown,
)
from aps5conv.pipeline.start import Paths, StrPath, as_outputs_need, paths_of, start
from aps5conv.reading.descriptors import usual_text_rules
from aps5conv.reading.read import read_source
from aps5conv.reading.source import Source
from aps5conv.run.context import Context
from aps5conv.run.settings import several
from aps5conv.writing.deliver import write_all
from aps5conv.writing.targets import Target, plan, protect


@out_of_memory_as_error()
def load(captures: Paths, **options: Any) -> Profile:
    """Read, name and filter a capture, or several merged.

    The options are the fields of `aps5conv.api.Settings`, and:

    plugins     objects with hooks, to use besides the installed plugins
    on_message  called with "warning" or "note" and the text; without it, warnings are Python warnings
    progress    whether long work shows a bar, if standard error is a terminal
    """
    registry, context = start(options)
    return answer_questions(read_and_name(paths_of(captures), registry, context), context)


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
        paths = paths_of(captures)
        targets = plan(several(to), out, paths[0] if len(paths) == 1 else "merged", registry, printed=printed)
        context = as_outputs_need(targets, context)
        profile = read_and_name(paths, registry, context)
    profile = answer_questions(profile, context)
    _check_fit(profile, targets, context)
    protect(targets, [profile], registry, context)
    return write_all(targets, lambda output, context: output.write(profile, context), context, open=open)


def profile_from_text(text: str, **options: Any) -> Profile:
    """A profile for a plugin's tests, from lines in any text format, such as `main;game.dll!draw 5`."""
    registry, context = start(options)
    refuse_unused(context.settings, ["since", "window", "per_frame", "frame_times"], {}, "a text", "use aps5conv.load")
    source = Source(f"{text}\n".encode(), "<text>", context, rules=usual_text_rules(registry))
    capture = replace(read_source(source, registry, context), title="text")
    return answer_questions(name(capture, registry, context), context)


def _check_fit(profile: Profile, targets: Sequence[Target], context: Context) -> None:
    """Refuse the formats that cannot show this profile, and say what the others will lack."""
    for output, _ in targets:
        if output.needs_stacks:
            profile.require_stacks(f"--to {output.name}")
        if output.needs_times and profile.clock is None:
            fix = "give a folder of snapshots that aps5conv watch filled, or a run folder that holds one"
            raise Error(f"--to {output.name} needs times, and {profile.title} has none", fix)
        if output.needs_times and not profile.frame_ms:
            warn_if_rate_is_unknown(profile, "shares of the time", context)
        if output.needs_inlines and not context.settings.inline and not profile.has_lines:
            context.warn(f"--to {output.name} shows source lines, and the profile has none; load it with inline=True")
    settings = context.settings
    if (settings.function or settings.source) and not any(
        out.needs_inlines or out.prefers_inlines or out.shows_code for out, _ in targets
    ):
        context.note("--function and --source are for --to source, disasm and html; to filter stacks, use --focus")
    if profile.is_flat and not all(output.shows_inclusive for output, _ in targets):
        context.note(
            f"{profile.title} has no stacks, so each address stands alone; for callers, {profile.where_stacks_are}"
        )
    if profile.frame_ms and profile.clock and not profile.clock.is_continuous:
        context.note(f"{profile.title} was sampled only at times, so its functions have no milliseconds a frame")
    if profile.total < profile.captured:
        share = percent(profile.total, profile.captured)
        left, captured = profile.unit.cell(profile.total), profile.unit.amount(profile.captured)
        context.note(f"the filters leave {left} of {captured} ({share:.1f}%)")
