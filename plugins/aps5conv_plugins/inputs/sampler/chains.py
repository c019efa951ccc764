"""`FILE.stacks`: a fork's commonest stacks, count first and leaf first. Frames after `~` are guesses.

# 10 samples, 3 distinct chains
5 F;F;~;F
"""

import re

from aps5conv.api import Capture, CaptureBuilder, Context, Origin, Source
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.siblings import borrow_records
from aps5conv_plugins.inputs.sampler.text import second_capture, warn_if_a_numbered_part
from aps5conv_plugins.inputs.sampler.timed import own_lines, stack_of

_CHAIN = re.compile(r"([0-9]+)(?: +(.*))?")
_MOST_CHAINS, _DEEPEST = 2000, 96


def read_chains(source: Source, context: Context) -> Capture:
    builder = CaptureBuilder()
    borrow_records(builder, source, context)
    warn_if_a_numbered_part(source, context)
    thread = builder.thread()
    samples, lines_to_come = None, 0
    has_guesses = False
    for number, text in own_lines(source, "chains"):
        if header := re.match(grammar.CHAINS_HEADER, text):
            if samples is not None:
                raise second_capture(source, number)
            samples = source.count(number, header[1])
            lines_to_come = min(source.count(number, header[2]), _MOST_CHAINS)
        if text.startswith("#"):
            continue
        lines_to_come -= 1
        if source.is_unfinished(number) and lines_to_come > 0:  # Its last address may have lost digits.
            source.cut_off(number)
        elif (chain := _CHAIN.fullmatch(text)) and (
            stack := stack_of(builder, chain[2].split(";") if chain[2] else [], deepest=_DEEPEST)
        ):
            thread.stacks[stack] = thread.stacks.get(stack, 0) + source.count(number, chain[1])
            has_guesses = has_guesses or "~;" in text
        else:
            source.reject(number, "expected `COUNT FRAME;FRAME;...`")
    if lines_to_come > 0 and not source.is_cut_off:
        source.cut_off(None)
    if (unlisted := (samples or 0) - sum(thread.stacks.values())) > 0:
        thread.stacks[(builder.label("[unlisted]"),)] = unlisted
        thread.is_partial = True
    if has_guesses:
        context.note(f"{source.name}: callers that the sampler only guessed have a ~, and are counted apart")
    return builder.build(origin=Origin(omits=f"keeps only the commonest {_MOST_CHAINS:,} stacks"))
