"""Which formats a run writes, and to where."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from aps5conv.context import Context
from aps5conv.descriptors import Output
from aps5conv.errors import Error
from aps5conv.files import read_start
from aps5conv.model.profile import Profile
from aps5conv.reading.content import STANDARD_STREAM, binary_kind
from aps5conv.reading.source import Source
from aps5conv.registry import Registry

_OTHER_NAMES = {"text": "summary"}


class Target(NamedTuple):
    output: Output
    path: Path | None
    """None is standard output."""


def plan(
    formats: Sequence[str],
    out: str | os.PathLike[str] | None,
    stem: str,
    registry: Registry,
    *,
    printed: str = "summary",
    for_diff: bool = False,
) -> list[Target]:
    """The targets for `--to` and `-o`."""
    names = dict.fromkeys(name.strip().lower() for each in formats for name in each.split(","))
    outputs = [registry.named(Output, _OTHER_NAMES.get(name, name)) for name in names]
    path = None if out is None else Path(out)
    is_folder = out is not None and (os.path.isdir(out) or os.fspath(out).endswith(("/", os.sep)))
    if path == STANDARD_STREAM:
        if len(outputs) > 1:
            raise Error("several formats cannot share standard output", "give -o a folder")
        targets = [Target(outputs[0] if outputs else registry.named(Output, _plain_format(for_diff)), None)]
    elif path is None:
        outputs = outputs or [registry.named(Output, "summary")]
        targets = [Target(output, None if output.to_stdout else Path(stem + output.suffix)) for output in outputs]
    elif not outputs:
        if is_folder:
            raise Error("this is a folder", "say with --to what to write there, or give -o a file", path=path)
        by_suffix = _by_suffix(path, registry) or registry.named(Output, _plain_format(for_diff))
        targets = [Target(by_suffix, path), Target(registry.named(Output, printed), None)]
    elif len(outputs) == 1 and not is_folder:
        targets = [Target(outputs[0], path)]
    else:
        if os.path.isfile(path):
            raise Error("this is a file, and with several formats -o is a folder", "give -o a folder", path=path)
        targets = [Target(output, path / (stem + output.suffix)) for output in outputs]
    _check_formats(targets, registry, for_diff)
    return targets


def protect(targets: Iterable[Target], profiles: Sequence[Profile], context: Context) -> None:
    """Refuse to write over a capture or a module, whether or not this run read it."""
    captures = [path for profile in profiles for path in profile.paths]
    modules = {module.name.lower() for profile in profiles for module in profile.modules if module.records}
    for _, path in targets:
        if path is None:
            continue
        what = "a module" if path.name.lower() in modules else None
        if os.path.isfile(path):
            what = (
                "a capture" if any(_is_same_file(path, other) for other in captures) else what or _kind(path, context)
            )
        if what:
            raise Error(f"this is {what}, and will not be overwritten", "choose another name with -o", path=path)


def _plain_format(for_diff: bool) -> str:
    return "summary" if for_diff else "collapsed"


def _by_suffix(path: Path, registry: Registry) -> Output | None:
    fitting = [output for output in registry.all(Output) if path.name.lower().endswith(output.suffix)]
    return registry.named(Output, max(fitting, key=lambda output: len(output.suffix)).name) if fitting else None


def _check_formats(targets: Sequence[Target], registry: Registry, for_diff: bool) -> None:
    for output, path in targets:
        if for_diff and not output.write_diff:
            able = ", ".join(other.name for other in registry.all(Output) if other.write_diff)
            raise Error(f"the format {output.name} cannot show a diff", f"choose from {able}")
        if path is None and output.gzip and sys.stdout is not None and sys.stdout.isatty():
            raise Error(f"{output.name} is binary, and standard output is a terminal", "give -o a file, or pipe it")
        if path is not None and sum(other.path == path for other in targets) > 1:
            raise Error("two formats would be written to this one file", "convert once for each, with -o", path=path)


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False


def _kind(path: Path, context: Context) -> str | None:
    try:
        start = read_start(path, 4096)
        return binary_kind(start) or ("a capture" if Source(start, str(path), context).header else None)
    except (OSError, Error):
        return None
