"""Notes on what perf could not place or follow, which it passes over in silence."""

from collections.abc import Callable, Container, Iterator, Sequence

from aps5conv.api import Capture, Location, Stack, percent

_UNPLACED_PERCENT = 25
# With frame pointers in the program but none in libc, up to a fifth is usual. With none at all, over two thirds.
_CALLERLESS_PERCENT = 50
_FEWEST_CALLERLESS = 20
_IDLE_ID = 0


def notes_on_gaps(capture: Capture) -> Iterator[str]:
    nowhere = {index for index, module in enumerate(capture.modules) if module.name == "?"}
    yield from _about_unplaced_code(capture, nowhere)
    advice = "ELF code needs -fno-omit-frame-pointer, or --call-graph dwarf and the text that perf script prints"
    yield from about_missing_callers(capture, lambda stack: _lacks_callers(stack, capture.locations, nowhere), advice)


def _about_unplaced_code(capture: Capture, nowhere: Container[int]) -> Iterator[str]:
    stacks = (each for thread in capture.threads for each in thread.stacks.items())
    unplaced = sum(count for stack, count in stacks if capture.locations[stack[-1]].module in nowhere)
    if (share := percent(unplaced, capture.total)) > _UNPLACED_PERCENT:
        advice = "unless that is generated code, perf missed the mappings: to attach under Wine with -p, add -d"
        yield f"{share:.0f}% of the samples lie in no file; {advice}"


def about_missing_callers(capture: Capture, lacks_callers: Callable[[Stack], bool], advice: str) -> Iterator[str]:
    threads = [thread for thread in capture.threads if not thread.is_flat and _IDLE_ID not in (thread.pid, thread.id)]
    stacks = (each for thread in threads for each in thread.stacks.items())
    callerless = sum(count for stack, count in stacks if lacks_callers(stack))
    share = percent(callerless, sum(thread.total for thread in threads))
    if callerless >= _FEWEST_CALLERLESS and share > _CALLERLESS_PERCENT:
        effect = "inclusive counts are too low and some callers false"
        yield f"{share:.0f}% of the programs' samples have no caller in any file, so {effect}; {advice}"


def _lacks_callers(stack: Sequence[int], locations: Sequence[Location], nowhere: Container[int]) -> bool:
    """Whether the program was interrupted in a file, and no frame outside that lies in one."""
    for index in stack:
        module, _, is_return = locations[index]
        if module is None:
            continue
        if module not in nowhere:
            return not is_return
        if not is_return:  # Any frames that follow are the kernel's.
            return False
    return False
