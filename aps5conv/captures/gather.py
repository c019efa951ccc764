"""Expands what the user named into files, and subtracts and merges them into one Capture."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aps5conv import limits
from aps5conv.analysis.merge import merge
from aps5conv.analysis.since import subtract
from aps5conv.analysis.threads import select_thread
from aps5conv.captures.read import read_path
from aps5conv.captures.snapshots import choose_window
from aps5conv.context import Context
from aps5conv.errors import Error
from aps5conv.model.capture import Capture
from aps5conv.reading.content import STANDARD_STREAM, stem_of
from aps5conv.registry import Registry
from aps5conv.text import plural, printable


def expand(arguments: Sequence[Path]) -> list[Path]:
    """The paths with wildcards expanded, which Windows shells leave to the program. No file is there twice."""
    paths: dict[str, Path] = {}
    for argument in arguments:
        matches = [argument]
        if not os.path.lexists(argument) and any(wildcard in str(argument) for wildcard in "*?["):
            import glob

            # In a Windows path a bracket is far more often part of a name than a wildcard.
            found = glob.glob(str(argument).replace("[", "[[]"), recursive=True) or glob.glob(str(argument))
            if not found:
                raise Error("no file matches", "check the path", path=argument)
            matches = sorted(map(Path, found))
        for path in matches:
            paths.setdefault(os.path.normcase(os.path.realpath(path)), path)
    if not paths:
        raise Error("no capture is given", "name a file that a sampler wrote")
    return list(paths.values())


def gather(paths: Sequence[Path], registry: Registry, context: Context) -> Capture:
    settings = context.settings
    earlier: Sequence[Path | None] = expand(settings.since) if settings.since else [None] * len(paths)
    if len(earlier) != len(paths):
        problem = f"there are {plural(len(paths), 'capture')} and {plural(len(earlier), 'file')} for --since"
        raise Error(problem, "give --since once for each capture, in the same order")
    if STANDARD_STREAM in paths and STANDARD_STREAM in earlier:
        raise Error("standard input can be read only once", "save one of the captures to a file")
    captures = [_read_window(late, early, registry, context) for late, early in zip(paths, earlier, strict=True)]
    capture = captures[0] if len(captures) == 1 else _merge(captures, paths, context)
    if settings.thread is not None:
        capture = select_thread(capture, settings.thread)
    if not capture.total:
        fix = "take the copies further apart" if settings.since or settings.window else "sample for longer"
        context.warn(f"{capture.title} has no samples; {fix}")
    return capture


def with_baselines(capture: Capture) -> Capture:
    """Note each thread's size before anything is merged with it or filtered out of it."""
    ticks = max(thread.total for thread in capture.threads)
    threads = [replace(t, captured=t.captured or t.total, ticks=t.ticks or ticks) for t in capture.threads]
    return replace(capture, threads=threads)


def _read_window(late: Path, early: Path | None, registry: Registry, context: Context) -> Capture:
    folder = late
    if context.settings.window:
        early, late = choose_window(folder, context.settings.window, context)
    capture = read_path(late, registry, context)
    if early:
        capture = subtract(capture, read_path(early, registry, context), context)
        capture.threads = [replace(thread, captured=0, ticks=0) for thread in capture.threads]
    if context.settings.window:
        capture.title = printable(folder.resolve().name)
    return with_baselines(capture)


def _merge(captures: Sequence[Capture], paths: Sequence[Path], context: Context) -> Capture:
    for path, capture in zip(paths, captures, strict=True):
        if capture.is_flat and (twin := path.with_name(f"{path.stem}.collapsed.txt")) in paths:
            context.warn(f"{path} and {twin} hold the same samples, which now count twice; leave out {path.name}")
    choices = (
        [stem_of(path) for path in paths],
        [path.name for path in paths],
        [f"{path.absolute().parent.name}/{stem_of(path)}" for path in paths],
        [path.as_posix() for path in paths],
    )
    labels = next(labels for labels in choices if len(set(labels)) == len(labels))
    merged = merge(captures, [printable(label) for label in labels])
    if merged.total > limits.SAMPLES:
        raise Error(f"the total count is over the limit of {limits.SAMPLES:,}", "merge fewer captures")
    return merged
