"""Which formats a run writes, and to where."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from aps5conv.base.errors import Error
from aps5conv.base.files import read_start
from aps5conv.model.profile import Profile
from aps5conv.reading.content import STANDARD_STREAM, binary_kind
from aps5conv.reading.frames.files import files_in
from aps5conv.reading.read import has_a_header, input_suffixes, packs_a_recording, starts_a_recording, stem_of
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins
from aps5conv.writing.descriptors import Output

_OTHER_NAMES = {"text": "summary"}


class Target(NamedTuple):
    output: Output
    path: Path | None
    """None is standard output."""


def plan(
    formats: Sequence[str],
    out: str | os.PathLike[str] | None,
    named_after: Path | str,
    plugins: Plugins,
    *,
    printed: str = "summary",
    for_diff: bool = False,
) -> list[Target]:
    """The targets for `--to` and `-o`. A file that `-o` does not name is named after a capture, or a stem."""
    names = dict.fromkeys(name.strip().lower() for each in formats for name in each.split(","))
    outputs = [plugins.named(Output, _OTHER_NAMES.get(name, name)) for name in names]
    plain = "summary" if for_diff else "collapsed"
    path = None if out is None else Path(out)
    is_folder = out is not None and (os.path.isdir(out) or os.fspath(out).endswith(("/", os.sep)))
    if path == STANDARD_STREAM:
        if len(outputs) > 1:
            raise Error("several formats cannot share standard output", "give -o a folder")
        targets = [Target(outputs[0] if outputs else plugins.named(Output, plain), None)]
    elif path is None:
        targets = [
            Target(output, None if output.to_stdout else _file_in(Path(), output, named_after, plugins))
            for output in outputs or [plugins.named(Output, "summary")]
        ]
    elif not outputs:
        if is_folder:
            raise Error("this is a folder", "say with --to what to write there, or give -o a file", path=path)
        by_suffix = _by_suffix(path, plugins) or plugins.named(Output, plain)
        targets = [Target(by_suffix, path), Target(plugins.named(Output, printed), None)]
    elif len(outputs) == 1 and not is_folder:
        targets = [Target(outputs[0], path)]
    else:
        if os.path.isfile(path):
            raise Error("this is a file, and with several formats -o is a folder", "give -o a folder", path=path)
        targets = [Target(output, _file_in(path, output, named_after, plugins)) for output in outputs]
    _check_formats(targets, plugins, for_diff)
    return targets


def protect(targets: Iterable[Target], profiles: Sequence[Profile], plugins: Plugins, context: Context) -> None:
    """Refuse to write over a file that this run read, or over a module, source file, frame-time file or capture."""
    captures = [path for profile in profiles for path in profile.paths]
    modules = {module.name.lower() for profile in profiles for module in profile.modules if module.is_recorded}
    companions = [report.companion_path for profile in profiles for report in profile.reports.values()]
    also_read = list(filter(None, [*companions, *context.settings.nids, context.settings.frame_times]))
    for _, path in targets:
        if path is None:
            continue
        if any(_is_same_file(path, capture) for capture in captures):
            what: str | None = "a capture"
        elif any(_is_same_file(path, other) for other in also_read):
            what = "a file that this run read"
        elif _is_a_source_file(path, profiles, context):
            what = "one of the profile's source files"
        elif path.name.lower() in modules:
            what = "a module"
        else:
            what = _kind(path, plugins, context)
        if what:
            raise Error(f"this is {what}, and will not be overwritten", "choose another name with -o", path=path)


def _file_in(folder: Path, output: Output, named_after: Path | str, plugins: Plugins) -> Path:
    if isinstance(named_after, str):
        return folder / (named_after + output.suffix)
    # A file that we wrote gives its stem back, as cpu.pb.gz gives cpu.svg, except where that would be its own name.
    ours = [other.suffix for other in plugins.all(Output) if other.suffix != output.suffix]
    return folder / (stem_of(named_after, [*input_suffixes(plugins), *ours]) + output.suffix)


def _by_suffix(path: Path, plugins: Plugins) -> Output | None:
    fitting = [output for output in plugins.all(Output) if path.name.lower().endswith(output.suffix)]
    return plugins.named(Output, max(fitting, key=lambda output: len(output.suffix)).name) if fitting else None


def _check_formats(targets: Sequence[Target], plugins: Plugins, for_diff: bool) -> None:
    for output, path in targets:
        if for_diff and not output.write_diff:
            able = ", ".join(other.name for other in plugins.all(Output) if other.write_diff)
            raise Error(f"the format {output.name} cannot show a diff", f"choose from {able}")
        if path is None and output.gzip and sys.stdout is not None and sys.stdout.isatty():
            raise Error(f"{output.name} is binary, and standard output is a terminal", "give -o a file, or pipe it")
        if path is not None and sum(other.path == path for other in targets) > 1:
            raise Error("two formats would be written to this one file", "convert once for each, with -o", path=path)


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return os.path.isfile(one) and os.path.samefile(one, other)
    except OSError:
        return False


def _is_a_source_file(path: Path, profiles: Sequence[Profile], context: Context) -> bool:
    if not os.path.isfile(path) or not any(profile.has_lines for profile in profiles):
        return False
    from aps5conv.naming.source_search import SourceSearch, last_lines  # Here, since few runs get this far.

    search = SourceSearch(context.settings.source, [file for profile in profiles for file in last_lines(profile)])
    return search.could_read(path)


def _kind(path: Path, plugins: Plugins, context: Context) -> str | None:
    """What the file is, if it must be kept."""
    if not os.path.isfile(path):  # Reading a pipe or a device could wait for ever.
        return None
    if any(_is_same_file(path, file.path) for file in files_in([path.parent], plugins)):
        return "a frame-time file"
    try:
        start = read_start(path, 4096)
        is_a_recording = starts_a_recording(start, plugins) or packs_a_recording(start, path, plugins, context)
        is_a_capture = is_a_recording or has_a_header(start, path, plugins, context)
        return binary_kind(start) or ("a capture" if is_a_capture else None)
    except (OSError, Error):
        return None
