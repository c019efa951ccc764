"""Address files and thread files: rows of `MODULE 0xRVA SELF INCLUSIVE`, with no stacks."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from aps5conv.api import Capture, Context, Origin, Source, Thread
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.file import SamplerFile
from aps5conv_plugins.inputs.sampler.text import warn_if_a_numbered_part

_ROW = "`MODULE 0xRVA SELF INCLUSIVE`"
_NO_NAME = "-"  # What one fork writes for a thread that has none.


def read_addresses(source: Source, context: Context) -> Capture:
    file = SamplerFile(source, context)
    warn_if_a_numbered_part(source, context)
    thread = _flat(file.builder.thread(), file.samples or 0)
    for number, text in source.lines():
        if text[0] == "#":
            file.comment(number, text)
        elif row := grammar.FLAT_ROW.fullmatch(text):
            _add_row(file, thread, number, row)
        else:
            file.reject(number, text, _ROW)
    if file.samples is None:
        context.warn(f"{source.name} has no `# N samples` line, so the total is the sum of its self counts")
        thread.total = sum(thread.stacks.values())
    twins = _twins(source.path)
    name = twins[0].name if twins else "STEM.collapsed.txt"
    return _finish(file, Origin(twins=twins, for_stacks=f"use the sampler's collapsed file ({name})"))


def read_threads(source: Source, context: Context) -> Capture:
    file = SamplerFile(source, context)
    thread = None
    for number, text in source.lines():
        if text[0] == "#":
            file.comment(number, text)
        elif heading := grammar.THREAD_HEADING.fullmatch(text):
            samples = source.count(number, heading[2])
            if samples and source.is_unfinished(number):  # Its rows are missing, and perhaps some digits.
                source.cut_off(number)
            else:
                name = "" if heading[3] in (None, _NO_NAME) else heading[3]
                thread = _flat(file.builder.thread(int(heading[1]), name), samples)
                thread.is_partial = True
        elif thread and (row := grammar.FLAT_ROW.fullmatch(text)):
            _add_row(file, thread, number, row)
        else:
            file.reject(number, text, f"`thread ID samples N` or {_ROW}" if thread else "`thread ID samples N`")
            if text.lower().startswith("thread "):  # The rows that follow are not the previous thread's.
                thread = None
    origin = Origin(
        omits="keeps only each thread's top 40 addresses",
        twins=_twins(source.path),
        for_stacks="sample the thread into a collapsed file (STEM.collapsed.txt)",
    )
    return _finish(file, origin)


def _flat(thread: Thread, samples: int) -> Thread:
    thread.is_flat, thread.returns = True, thread.returns or {}
    thread.total += samples
    return thread


def _add_row(file: SamplerFile, thread: Thread, number: int, row: re.Match[str]) -> None:
    own, inclusive = file.source.count(number, row[3]), file.source.count(number, row[4])
    if inclusive < own:
        file.source.reject(number, f"the inclusive count {inclusive} is below the self count {own}")
        return
    if file.may_be_cut(number, inclusive, thread.total):
        return
    module, rva = file.builder.module(row[1]), int(row[2], 16)
    if own:
        leaf = (file.builder.address(module, rva, False),)
        thread.stacks[leaf] = thread.stacks.get(leaf, 0) + own
    if inclusive > own and thread.returns is not None:
        caller = file.builder.address(module, rva, True)
        thread.returns[caller] = thread.returns.get(caller, 0) + inclusive - own


def _twins(path: Path | None) -> tuple[Path, ...]:
    if path is None:
        return ()
    names = f"{path.stem}.collapsed.txt", f"{path.name}.collapsed.txt", f"{path.name}.stacks"
    return tuple(map(path.with_name, names))


def _finish(file: SamplerFile, origin: Origin) -> Capture:
    capture = file.build()
    return replace(capture, origin=replace(origin, ending=_ending(capture)))


def _ending(capture: Capture) -> Literal["whole", "short", "unmarked"]:
    """A flat file ends with its module lines, if the sampler is new enough to write them."""
    recorded = [bool(module.records) for module in capture.modules if module.name != "?"]
    if not any(recorded):
        return "unmarked"
    return "whole" if all(recorded) else "short"
