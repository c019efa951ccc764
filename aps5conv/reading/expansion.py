"""A file lists a name or an address's frames once and uses them anywhere, so a small one could fill any memory."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from aps5conv.base import limits
from aps5conv.model.capture import Capture
from aps5conv.reading.source import Source


def check_expansion(source: Source, capture: Capture) -> None:
    """A saved profile must open, however many frames and names it was given before it was saved."""
    deepest = max(max(map(len, thread.stacks), default=0) for thread in capture.threads)
    source.check_depth(None, deepest)
    if not capture.origin.is_saved:
        _check_inlined_frames(source, capture, deepest)
        _check_names(source, capture)


def _check_inlined_frames(source: Source, capture: Capture, deepest: int) -> None:
    most_levels = max(map(len, capture.frames), default=1)
    if most_levels <= limits.FRAMES_AN_ADDRESS and most_levels * deepest <= limits.STACK_DEPTH:
        return
    stacks = [stack for thread in capture.threads for stack in thread.stacks]
    depths = [sum(len(capture.frames[location]) or 1 for location in stack) for stack in stacks]
    source.check_depth(None, max(depths, default=0))
    if sum(depths) > max(limits.FRAMES_ALWAYS_ALLOWED, limits.FRAMES_AN_ADDRESS * sum(map(len, stacks))):
        problem = f"its inlined frames are over the limit of {limits.FRAMES_AN_ADDRESS} for each address, on average"
        raise source.error(None, problem, "have it written again without inlined frames")


def _check_names(source: Source, capture: Capture) -> None:
    characters = sum(len(thread.name) + len(thread.process) for thread in capture.threads)
    lengths = [len(function.symbol) + len(function.given_name) for function in capture.functions]
    characters += sum(lengths) + _of_long_names_in_stacks(capture, lengths)
    longest = max([len(module.name) for module in capture.modules], default=0)
    if characters + longest * len(capture.locations) <= limits.NAME_CHARACTERS:
        return
    # An address may become a function of its own, whose name has the module's in it.
    for module, addresses in Counter(map(attrgetter("module"), capture.locations)).items():
        if module is not None:
            characters += addresses * len(capture.modules[module].name)
    if characters > limits.NAME_CHARACTERS:
        problem = f"its names, written out, are over the limit of {limits.NAME_CHARACTERS:,} characters"
        raise source.error(None, problem, "have it written again with shorter names")


def _of_long_names_in_stacks(capture: Capture, lengths: Sequence[int]) -> int:
    """Their characters. Trees and folded text write a name again for each stack that has it."""
    if max(lengths, default=0) <= limits.USUAL_NAME_CHARACTERS:
        return 0
    long = [length if length > limits.USUAL_NAME_CHARACTERS else 0 for length in lengths]
    at_location = [sum(long[frame.function] for frame in frames) for frames in capture.frames]
    return sum(at_location[location] for thread in capture.threads for stack in thread.stacks for location in stack)
