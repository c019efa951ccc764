"""Module lines for a file that has none, from the captures that its run wrote beside it."""

import os
import re
from pathlib import Path

from aps5conv.api import CaptureBuilder, Context, Error, Identity, Source, TextRules
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.file import SamplerFile
from aps5conv_plugins.inputs.sampler.text import encoding, kind_of

_Records = dict[str, tuple[str, tuple[Identity, ...]]]
"""By lower-case name, a module's name and its records."""

_OWN_ENDING = re.compile(r"(?:\.hitches\.txt|\.stacks|\.txt)?(?:\.gz)?$", re.I)
_MOST_SIBLINGS = 50
_SAME_RUN_SECONDS = 120
_LONGEST_TICK_SECONDS = 0.016
_BYTES_AT_EACH_END = 1 << 17


def borrow_records(builder: CaptureBuilder, source: Source, context: Context) -> None:
    """Take the module lines from the captures that the same run wrote beside this file."""
    siblings = _siblings(source.path) if source.path else {}
    merged: _Records = {}
    for records in siblings.values():
        for key, (name, identities) in records.items():
            if merged.setdefault(key, (name, identities))[1] != identities:
                context.warn(f"{source.name} has no module lines, and the captures beside it differ about {name}")
                return
    for name, identities in merged.values():
        for identity in identities:
            builder.record(name, identity)
    if not siblings or not source.path:
        return
    sibling = source.path.with_name(next(iter(siblings)))
    borrowed = f"{source.name} has no module lines, so those of {sibling.name} say which builds ran"
    if (age := _seconds_older(source.path, sibling)) > _SAME_RUN_SECONDS:
        context.warn(
            f"{borrowed}; but it is {age / 60:,.0f} minutes older, and a run without a hitch leaves an earlier "
            "run's file, so check that they are one run's"
        )
    else:
        context.note(borrowed)


def _siblings(path: Path) -> dict[str, _Records]:
    """By file name: the captures that have this file's stem, or else any. Each is of this file's run."""
    stem = _OWN_ENDING.sub("", path.name, count=1).lower()
    own_names = {stem, f"{stem}.txt", f"{stem}.collapsed.txt"}
    try:
        names = [name for name in sorted(os.listdir(path.parent)) if name != path.name]
    except OSError:
        return {}
    namesakes = [name for name in names if name.lower() in own_names]
    others = [name for name in names if name.lower().endswith(".txt")][:_MOST_SIBLINGS]
    for candidates in (namesakes, others):
        if found := {name: records for name in candidates if (records := _records_in(path.with_name(name), path))}:
            return found
    return {}


def _is_of_one_run(path: Path, sibling: Path, ticks: int) -> bool:
    """A sampler writes until the game ends. But the last hitch may have come at any time in the sibling's run."""
    run_seconds = ticks * _LONGEST_TICK_SECONDS if ".hitches." in path.name.lower() else 0
    return -_SAME_RUN_SECONDS <= _seconds_older(path, sibling) <= _SAME_RUN_SECONDS + run_seconds


def _seconds_older(path: Path, sibling: Path) -> float:
    return os.path.getmtime(sibling) - os.path.getmtime(path)


def _records_in(path: Path, borrower: Path) -> _Records:
    """Module lines stand at a capture's start or at its end."""
    if not os.path.isfile(path):
        return {}
    try:
        with open(path, "rb") as file:
            data = file.read(2 * _BYTES_AT_EACH_END)
            if file.seek(0, os.SEEK_END) > len(data):
                file.seek(-_BYTES_AT_EACH_END, os.SEEK_END)
                data = data[: data.rfind(b"\n")] + b"\n" + file.read().partition(b"\n")[2]
        source = Source(data, path.name, Context(), rules=TextRules(kind_of=kind_of, encoding=encoding))
        sibling = SamplerFile(source, Context())
        if source.header is None or not _is_of_one_run(borrower, path, sibling.rounds or sibling.samples or 0):
            return {}
        for number, text in source.lines():
            if grammar.RECORD_START.match(text):
                sibling.comment(number, text)
    except (OSError, Error):
        return {}
    return {module.name.lower(): (module.name, module.records) for module in sibling.builder.build().modules}
