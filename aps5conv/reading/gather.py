"""Expands what the user named into files, and subtracts and merges them into one Capture."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aps5conv.base import limits
from aps5conv.base.errors import Error
from aps5conv.base.files import real_path
from aps5conv.base.text import plural, printable
from aps5conv.model.capture import Capture
from aps5conv.reading.arguments import read_argument
from aps5conv.reading.content import STANDARD_STREAM, display_path
from aps5conv.reading.read import input_suffixes, stem_of
from aps5conv.reading.snapshot_names import list_snapshots
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins


def expand(arguments: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """The paths with wildcards expanded, which Windows shells leave to the program. No file is there twice."""
    paths: dict[str, Path] = {}
    for given in arguments:
        argument = Path(given)
        matches = [argument]
        if not os.path.lexists(argument) and any(wildcard in str(argument) for wildcard in "*?["):
            import glob

            # In a Windows path a bracket is far more often part of a name than a wildcard.
            found = glob.glob(str(argument).replace("[", "[[]"), recursive=True) or glob.glob(str(argument))
            if os.fspath(given).endswith(("/", os.sep)):
                found = list(filter(os.path.isdir, found))
            if not found:
                raise Error("no file matches", "check the path", path=argument)
            matches = sorted(map(Path, found))
        for path in matches:
            paths.setdefault(real_path(path), path)
    if not paths:
        raise Error("no capture is given", "name a file that a sampler wrote")
    return list(paths.values())


def gather(paths: Sequence[Path], plugins: Plugins, context: Context) -> Capture:
    settings = context.settings
    earlier: Sequence[Path | None] = expand(settings.since) if settings.since else [None] * len(paths)
    if len(earlier) != len(paths):
        problem = f"there are {plural(len(paths), 'capture')} and {plural(len(earlier), 'file')} for --since"
        raise Error(problem, "give --since once for each capture, in the same order")
    if STANDARD_STREAM in paths and STANDARD_STREAM in earlier:
        raise Error("standard input can be read only once", "save one of the captures to a file")
    captures = [read_argument(late, early, plugins, context) for late, early in zip(paths, earlier, strict=True)]
    for capture, path in zip(captures, paths, strict=True):
        if capture.clock and (settings.frame_ms or capture.threads[0].frame_ms):
            from aps5conv.reading.frames.evenness import warn_of_an_uneven_rate

            warn_of_an_uneven_rate(capture, display_path(path), context)
    return captures[0] if len(captures) == 1 else _merge(captures, paths, plugins, context)


def _merge(captures: Sequence[Capture], paths: Sequence[Path], plugins: Plugins, context: Context) -> Capture:
    from aps5conv.analysis.merge import merge  # Most runs have one capture.
    from aps5conv.analysis.unequal_filters import saved_with_other_filters
    from aps5conv.reading.copies import warn_of_copies

    warn_of_copies(captures, paths, plugins, context)
    if doubt := saved_with_other_filters(captures, context.settings):
        context.warn(str(doubt))
    has_frames = [all(thread.frame_ms for thread in capture.threads) for capture in captures]
    if any(has_frames) and not all(has_frames) and not context.settings.frame_ms:
        context.warn(f"{paths[has_frames.index(False)]} has no frame times, so the merge has no milliseconds a frame")
        captures = list(map(_without_frames, captures))
    if context.settings.runs:
        _check_own_frames(captures, paths)
    run_keys = paths if context.settings.runs else _run_folders_of(captures, paths)
    merged = merge(captures, _labels(paths, plugins), run_keys, context)
    if all(has_frames) or context.settings.frame_ms:
        _warn_of_false_sums(merged, captures, paths, context)
    if merged.total > limits.SAMPLES:
        raise Error(f"the total count is over the limit of {limits.SAMPLES:,}", "merge fewer captures")
    return merged


def _warn_of_false_sums(merged: Capture, captures: Sequence[Capture], paths: Sequence[Path], context: Context) -> None:
    from aps5conv.reading.copies import look_like_repeats
    from aps5conv.reading.same_thread import thread_in_two_captures

    if merged.clock and not merged.clock.is_continuous:  # It gets no milliseconds a frame.
        return
    is_one_run = not any(thread.run for thread in merged.threads)
    if is_one_run and look_like_repeats(captures, paths):
        context.warn(f"{merged.title}: their milliseconds a frame add up, as threads'; for repeats, pass diff --runs")
    elif is_one_run and not context.settings.thread and (twice := thread_in_two_captures(captures, paths)):
        problem = f"thread {twice.id} of {twice.path} seems to be in {twice.other} too"
        context.warn(f"{problem}, so its milliseconds a frame count twice; give only one")
    for capture, path in zip(captures, paths, strict=True):
        if capture.clock and not capture.clock.is_continuous and merged.clock is None:
            context.warn(f"{path} was sampled only at times, so its milliseconds a frame are too high; leave it out")


def _run_folders_of(captures: Sequence[Capture], paths: Sequence[Path]) -> list[Path | None]:
    """For each capture, the run folder among the paths that it is, or of whose run it is another thread."""
    from aps5conv.reading.copies import are_other_threads_of_one_run

    folders = {path: capture for capture, path in zip(captures, paths, strict=True) if _is_a_run_folder(path)}

    def folder_of(capture: Capture, path: Path) -> Path | None:
        if path in folders:
            return path
        for folder, own in folders.items():
            if are_other_threads_of_one_run([own, capture], [folder, path]):
                return folder
        return None

    return list(map(folder_of, captures, paths))


def _is_a_run_folder(path: Path) -> bool:
    return os.path.isdir(path) and not list_snapshots(path)


def _without_frames(capture: Capture) -> Capture:
    return replace(capture, threads=[replace(thread, frame_ms=None, frame_times=None) for thread in capture.threads])


def _check_own_frames(repeats: Sequence[Capture], paths: Sequence[Path]) -> None:
    first_with: dict[tuple[str, str], Path] = {}
    for capture, path in zip(repeats, paths, strict=True):
        frames = capture.threads[0].frame_times
        if frames and frames.path:
            other = first_with.setdefault((os.path.realpath(frames.path), frames.run), path)
            if other != path:
                problem = f"{other} and {path} would both get the frames of one run, from {frames.path}"
                raise Error(problem, "for --runs, give one capture of each run, each in a folder with its frame times")


def _labels(paths: Sequence[Path], plugins: Plugins) -> list[str]:
    """The shortest names that tell the captures apart."""
    stems = [stem_of(path, input_suffixes(plugins)) for path in paths]
    choices = (
        stems,
        [path.name for path in paths],
        [f"{Path(os.path.abspath(path)).parent.name}/{stem}" for path, stem in zip(paths, stems, strict=True)],
        [path.as_posix() for path in paths],
    )
    labels = next(labels for labels in choices if len(set(labels)) == len(labels))
    return list(map(printable, labels))
