"""The stages in their order, from paths to the profile that a question is asked of."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from aps5conv.analysis.filters import filtered
from aps5conv.analysis.grouping import grouped, without_line_rows
from aps5conv.analysis.rewrite import rewrite_functions, without_unused
from aps5conv.analysis.threads import select_process, select_thread
from aps5conv.analysis.waiting import mark_waiting
from aps5conv.analysis.window import select_window, warn_of_a_standstill
from aps5conv.base.errors import Error
from aps5conv.model import ticks
from aps5conv.model.capture import Capture, Grouping
from aps5conv.model.profile import Profile, one_of_each_run
from aps5conv.naming.advice import messages
from aps5conv.naming.frames import restyled
from aps5conv.naming.reopen import reopen
from aps5conv.naming.symbolize import symbolize
from aps5conv.reading.gather import gather
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins
from aps5conv.run.settings import Settings

# The settings that choose which samples are read, and those that only say how to read and name them.
_WHICH_SAMPLES = ("since", "frame_times")
_HOW_TO_READ = (
    "input_format",
    "value",
    "skip_bad_lines",
    "libs",
    "unverified",
    "system_root",
    "system_dlls",
    "symbol_servers",
    "symbol_cache",
    "offline",
    "inline",
    "nids",
    "debuginfod",
    "runs",
)


def read_and_name(paths: Sequence[Path], plugins: Plugins, context: Context, side: str = "") -> Profile:
    return name(gather(paths, plugins, context), plugins, context, side)


def name(capture: Capture, plugins: Plugins, context: Context, side: str = "") -> Profile:
    """The chosen threads of a capture, named. `side` heads the messages, where a run names two captures."""
    settings = context.settings
    if settings.process is not None:
        capture = select_process(capture, settings.process)
    if settings.frame_ms:
        warn_of_a_standstill(capture, context)
    if settings.thread is not None:
        capture = select_thread(capture, settings.thread)
    if not capture.captured:
        fix = "sample for longer"
        if settings.since:
            fix = "take the copies further apart"
        elif settings.window:
            fix = "widen the window"
        context.warn(f"{capture.title} has no samples; {fix}")
    capture, reopened = reopen(capture, settings)
    profile = symbolize(capture, plugins, context)
    if capture.origin.is_saved and len(capture.paths) > 1:
        profile = _reconciled(profile, context)
    as_asked = replace(settings, inline=False) if context._can_do_without_lines else settings
    for level, text in messages(profile, as_asked):
        say = context.warn if level == "warning" else context.note
        say(f"{side}: {text}" if side else text)
    return _timed(replace(mark_waiting(profile, reopened), _made_with=vars(settings)), context)


def _reconciled(merged: Profile, context: Context) -> Profile:
    """Of merged captures, a saved one was named at another time, perhaps with other files at hand."""
    from aps5conv.analysis.true_names import with_true_names  # Most runs have one capture.
    from aps5conv.analysis.unequal_inlining import warn_of_mixed_inlining
    from aps5conv.analysis.unequal_names import warn_of_spelled_addresses

    warn_of_mixed_inlining(merged, context)
    warn_of_spelled_addresses(merged, context)
    (merged,) = with_true_names([merged])
    return merged


def reuse(profile: Profile, context: Context, shared_with: Settings | None = None) -> Profile:
    """A profile that is named already, as these settings would have it. A setting that comes too late is an error.

    `shared_with` are the settings of another capture in this run, for which those on reading and naming may be meant.
    """
    settings = context.settings
    too_late = list(_WHICH_SAMPLES)
    for key in _HOW_TO_READ:
        if shared_with is None or getattr(settings, key) != getattr(shared_with, key):
            too_late.append(key)
    if settings.by == "line" and "inline" in too_late:  # It implies `inline`, but a saved profile brings its lines.
        too_late.remove("inline")
        if not (profile.has_lines or profile._made_with.get("inline")):
            raise Error('by="line" cannot apply to a Profile that has no lines', "give it, or inline=True, to load")
    refuse_unused(settings, too_late, profile._made_with, "a Profile, which is read already", "give it to load")
    made_with = dict(profile._made_with)
    if settings.per_frame and not (profile.frame_ms or settings.frame_ms):
        raise Error("the keyword per_frame cannot apply to a Profile, which is read already", "give it to load")
    if settings.window and settings.window != made_with.get("window"):
        if profile.clock is None:
            raise Error("the keyword window cannot apply to a Profile that has no times", "load a folder of snapshots")
        if any(thread.frame_ms for thread in profile.threads):  # The mean is the whole run's, and not the user's.
            profile = replace(profile, frame_ms=None)
        profile = without_unused(select_window(profile, settings.window, context))
        made_with["window"] = settings.window
    if settings.process not in (None, made_with.get("process")):
        profile = without_unused(select_process(profile, str(settings.process)))
        made_with["process"] = settings.process
    if settings.thread not in (None, made_with.get("thread")):
        profile = without_unused(select_thread(profile, str(settings.thread)))
        made_with["thread"] = settings.thread
    if settings.names not in (None, made_with.get("names")):
        if profile.grouping == "address":
            raise Error("the keyword names cannot apply to a Profile that is grouped by address", "give it to load")
        profile = rewrite_functions(profile, [restyled(function, settings.names) for function in profile.functions])
        made_with["names"] = settings.names
    return _timed(replace(profile, _made_with=made_with), context)


def _timed(profile: Profile, context: Context) -> Profile:
    """With the interval and the frame time that the user gave, or else the capture's own."""
    settings = context.settings
    threads, frame_ms = ticks.with_even_rates(profile.threads, profile.clock), settings.frame_ms
    if frame_ms:
        threads = [replace(thread, frame_ms=None, frame_times=None) for thread in threads]
    elif all(thread.frame_ms for thread in threads):
        means = [thread.frame_ms or 0 for thread in one_of_each_run(threads)]
        frame_ms = sum(means) / len(means)
    else:
        frame_ms = profile.frame_ms
    if frame_ms and not profile.unit.is_time:
        if settings.wants_frames:
            raise Error(f"{profile.title} counts {profile.unit.label}, which take no time", "leave out the frame times")
        threads, frame_ms = [replace(thread, frame_ms=None, frame_times=None) for thread in threads], None
    if frame_ms:
        from aps5conv.analysis.id_roots import warn_of_threads_in_roots  # Only a run with frames needs it.

        warn_if_rate_is_unknown(profile, "milliseconds a frame", context)
        warn_of_threads_in_roots(profile, context)
    sampling = profile.sampling
    if settings.interval:
        if profile.unit.label != "samples":
            raise Error(f"{profile.title} counts {profile.unit.label}, which have no interval", "leave out --interval")
        sampling = replace(sampling, interval_ms=settings.interval / 10**profile.unit.decimals)
    return replace(profile, threads=threads, sampling=sampling, frame_ms=frame_ms)


def warn_if_rate_is_unknown(profile: Profile, figures: str, context: Context) -> None:
    """Threads that were sampled only while they ran do not show by their totals how much time passed."""
    if profile.unit.is_time and any(thread.never_waits and not thread.ticks_a_second for thread in profile.threads):
        unknown, fix = "how often it sampled", "pass --interval, which is 0.25 at perf's usual rate"
        if profile.clock is None:
            unknown, fix = "how much time it covers", "go by shares, or record it with times"
        context.warn(
            f"{profile.title} does not say {unknown}, so {figures} are too high unless its busiest thread never "
            f"paused; {fix}"
        )


def refuse_unused(
    settings: Settings, keys: Iterable[str], in_effect: Mapping[str, object], subject: str, fix: str
) -> None:
    """Raise for any of these settings that was given, unless it is in effect already."""
    defaults = Settings()
    for key in keys:
        if getattr(settings, key) not in (getattr(defaults, key), in_effect.get(key)):
            raise Error(f"the keyword {key} cannot apply to {subject}", fix)


def answer_questions(profile: Profile, context: Context) -> Profile:
    """Filter and group the profile."""
    settings = context.settings
    is_asked_for = settings._by_was_given or settings.by != "function"
    if is_asked_for and profile.grouping in ("module", "address") and settings.by not in (profile.grouping, "module"):
        context.note(f"{profile.title} was saved --by {profile.grouping}, and stays so; convert the capture itself")
    (left,) = filtered([without_line_rows(profile)], {}, context)
    return grouped(left, grouping_for(profile, settings))


def grouping_for(profile: Profile, settings: Settings) -> Grouping:
    """A profile that was saved by line is shown so, unless `--by` asks for something else."""
    is_left_open = settings.by == "function" and not settings._by_was_given
    return "line" if is_left_open and profile.grouping == "line" else settings.by
