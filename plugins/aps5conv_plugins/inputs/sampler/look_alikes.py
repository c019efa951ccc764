"""Text that the collapsed reader would get, since it takes any, but that is something else."""

import re

from aps5conv.api import Source
from aps5conv_plugins.inputs.sampler import grammar

_TWO_COUNTS = re.compile(r" [0-9]+(?:\.[0-9]*)? +[0-9]+(?:\.[0-9]*)?$")
_OLD_PPROF = r"heap profile: +\d|heap_v2/\d|--- (?:heap|contention|mutex|threadz|symbol)|\w+ profile: total \d+$"
_CALLGRINDS_FIELDS = ("version:", "creator:", "cmd:", "pid:", "desc:", "positions:", "events:")
# By their first lines. None says which build ran.
_UNREAD_FORKS = {
    "the report of a macOS fork": r"thread .{1,200}: [0-9]+ samples\n(?:inclusive|self)\b.*:$",
    "a fork's table of threads and stacks": r"[0-9]+ \S* [0-9]+ (?:\S+\+|0x)[0-9a-f]+(?: \S+\+[0-9a-f]+| 0x|$)",
    "a fork's `[sample]` report": r"\[sample\] [0-9]+ rounds over ",
    "a fork's `.stacks` file without a header": r"[0-9]+ \S+:0x[0-9a-f]+(?: \S+:0x|$)",
}


def refuse_look_alikes(source: Source) -> None:
    if not source.head:
        raise source.error(None, "the file is empty but for a code fence", "paste the capture into it")
    lines = [(number, text) for number, text in source.head if text[0] != "#"]
    if not lines:
        return
    number, first = lines[0]
    is_json = first[:100].replace(" ", "").startswith(('{"', '[{"')) or first in ("{", "[", "{}", "[]")
    if is_json and b"```" in source.start:
        raise source.error(number, "this is JSON in a code fence", "save the JSON alone")
    if is_json or first.startswith(("<?xml", "<svg", "<!DOCTYPE")):
        raise source.error(number, "this is JSON or XML, not a capture", "give the file that the sampler wrote")
    if first.startswith(_CALLGRINDS_FIELDS) and any(text.startswith("events: ") for _, text in lines):
        fix = "open it in KCachegrind, or export it from speedscope, which estimates stacks"
        raise source.error(number, "this is a callgrind profile, which has calls and no stacks", fix)
    if not source.header and re.match(_OLD_PPROF, first):
        fix = "convert it with `pprof -proto -output out.pb.gz PROGRAM FILE`"
        raise source.error(number, "this is one of pprof's old text formats, which aps5conv does not read", fix)
    if not grammar.COUNT_AT_END.search(first):
        _refuse_unread_forks(source, number, "\n".join(text for _, text in lines[:2]))

    def has_two_counts(text: str) -> bool:
        return text[0] == "#" or bool(_TWO_COUNTS.search(text[-80:]))

    could_be_flat = grammar.FLAT_ROW.fullmatch(first) or grammar.LEAF_FIRST.match(first) or source.header
    if could_be_flat or not all(has_two_counts(text) for _, text in lines):
        return
    if all(has_two_counts(text) for _, text in source.lines()):
        problem = "every line has two counts, as in a differential file"
        raise source.error(number, problem, "give the two captures to aps5conv diff BEFORE AFTER")


def _refuse_unread_forks(source: Source, number: int, first_lines: str) -> None:
    for what, pattern in _UNREAD_FORKS.items():
        if re.match(pattern, first_lines, re.MULTILINE):
            fix = "give a file of another sampler, or add an input plugin for this one"
            raise source.error(number, f"this is {what}, which aps5conv does not read", fix)
