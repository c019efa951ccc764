"""Named stacks, one a line, as flamegraph.pl reads them: LF, no comments, and equal stacks merged."""

import re
from collections.abc import Iterator

from aps5conv.api import Context, Profile, Unit

_NUMBER_AT_END = re.compile(r"(?<! ) +(?=[0-9]+(?:\.[0-9]*)?$)")
_ENDS_OF_NUMBERS = tuple("0123456789.")
# Of the roots that begin with #, readers take only those like `#run#3` for frames.
_COMMENT = re.compile(r"(?!#+[^ #;]+#(?![^;]*\+0x))#")


def write(profile: Profile, context: Context) -> Iterator[str]:
    name = [_frame(function.spelling) for function in profile.functions].__getitem__
    counts: dict[str, int] = {}
    if profile.unit.label != "samples":
        context.note(f"folded text has no place for a unit; these counts are {profile.unit.label}")
    has_several_processes = len(profile.processes()) > 1
    for thread in profile.threads:
        process = thread.process_label if has_several_processes else ""
        roots = [thread.source, process, thread.name if thread.id is None else f"thread-{thread.id}"]
        prefix = "".join(f"{_frame(root)};" for root in roots if root)
        for stack, count in profile.function_stacks(thread).items():
            text = prefix + ";".join(map(name, stack))
            counts[text] = counts.get(text, 0) + count
    as_digits = Unit(decimals=profile.unit.decimals).cell if profile.unit.decimals else str
    for text in sorted(counts):
        if _COMMENT.match(text):
            yield "_"
        yield f"{text} {as_digits(counts[text])}\n"


def _frame(name: str) -> str:
    """Without what readers take for a separator, or for the first of two counts."""
    name = name.replace(";", ":").strip()
    if name.endswith(_ENDS_OF_NUMBERS):
        return _NUMBER_AT_END.sub("_", name)
    return name or "_"
