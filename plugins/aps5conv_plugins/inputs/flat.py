"""Address files and thread files: rows of `MODULE 0xRVA SELF INCLUSIVE`, with no stacks."""

import re

from aps5conv.api import Capture, Context, Source, Thread
from aps5conv_plugins.inputs import grammar
from aps5conv_plugins.inputs.sampler import SamplerFile

_ROW = "`MODULE 0xRVA SELF INCLUSIVE`"


def read_addresses(source: Source, context: Context) -> Capture:
    file = SamplerFile(source)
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
    return _checked(file, context)


def read_threads(source: Source, context: Context) -> Capture:
    file = SamplerFile(source)
    thread = None
    for number, text in source.lines():
        if text[0] == "#":
            file.comment(number, text)
        elif heading := grammar.THREAD_HEADING.fullmatch(text):
            samples = source.count(number, heading[2])
            if samples and source.is_unfinished(number):  # Its rows are missing, and perhaps some digits.
                source.cut_off(number)
            else:
                thread = _flat(file.builder.thread(int(heading[1]), heading[3] or ""), samples)
                thread.is_partial = True
        elif thread and (row := grammar.FLAT_ROW.fullmatch(text)):
            _add_row(file, thread, number, row)
        else:
            file.reject(number, text, f"`thread ID samples N` or {_ROW}" if thread else "`thread ID samples N`")
            if text.lower().startswith("thread "):  # The rows that follow are not the previous thread's.
                thread = None
    return _checked(file, context)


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


def _checked(file: SamplerFile, context: Context) -> Capture:
    capture = file.build()
    for thread in capture.threads:
        if (listed := sum(thread.stacks.values())) > thread.total:
            context.warn(f"{file.source.name}: self counts add up to {listed}, more than the total of {thread.total}")
    return capture
