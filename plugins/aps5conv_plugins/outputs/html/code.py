"""What the page holds of the hottest functions' source lines and instructions."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PureWindowsPath

from aps5conv.api import (
    Context,
    Detail,
    Disassembly,
    Function,
    Instruction,
    SourcePart,
    chosen_functions,
    disassemblies,
    source_listings,
)
from aps5conv_plugins.outputs.html.functions import FunctionList, Json
from aps5conv_plugins.outputs.remarks import MEASURES

_INSTRUCTIONS_AROUND = 12
_NO_LINES = "No lines are known. They need a full PDB, or a build with -g and llvm-symbolizer or addr2line."
_NOT_READ = (
    "It has no debug information, or was too narrow for its lines to be read. --function or --inline reads them."
)


def code_data(detail: Detail, functions: FunctionList, context: Context, changed: Sequence[Function]) -> Json:
    """The listings, and by a function's index which of them is its own. Several rows of `--by line` share one."""
    profile = detail.named
    wanted = _wanted(detail, context, changed)
    with_text = bool(context.settings.source)
    sources = source_listings(profile, wanted, context, with_text=with_text) if wanted else []
    decoded = disassemblies(profile, wanted, context, around=_INSTRUCTIONS_AROUND) if wanted else []
    parts_of = {listing.function: listing.parts for listing in sources}
    place = {function: index for index, listing in enumerate(decoded) for function in listing.functions}
    named = {functions[function]: detail.as_named(function) for function in detail.counted.functions}
    return {
        "listings": [_listing(listing, parts_of[listing.function]) for listing in decoded],
        "listingOf": {index: place[function] for index, function in named.items() if function in place},
        "whyNone": _why_none(context),
        "whyNoLines": _NOT_READ if detail.lacks_some_lines else _NO_LINES,
    }


def holds_source(code: Json) -> bool:
    parts = (part for listing in code["listings"] for part in listing["parts"])
    return any(line["text"] is not None for part in parts for line in part["lines"])


def line_remarks(details: Sequence[Detail]) -> Iterator[str]:
    if any(detail.drawn is not detail.counted for detail in details):
        yield "inlined code is drawn, and counts for the function that holds it; with --inline it counts on its own"
    if any(detail.lacks_some_lines for detail in details):
        yield "only the widest functions have inlined frames and lines, which changes no count; --inline reads them all"


def without_paths(remark: str, instead: str) -> str:
    """The page is made to be passed on, and a remark that names a path is of no use on another machine."""
    return instead if "/" in remark or "\\" in remark else remark


def _wanted(detail: Detail, context: Context, changed: Sequence[Function]) -> list[Function]:
    profile, top = detail.counted, context.settings.top
    if profile.grouping in ("module", "address"):
        return []
    wanted = chosen_functions(detail.named, context, top or len(detail.named.functions))
    if not context.settings.function:
        hottest = [row.function for measure in MEASURES for row in profile.hottest(measure, top)]
        wanted += filter(None, map(detail.as_named, [*changed, *hottest]))
    return list(dict.fromkeys(wanted))


def _why_none(context: Context) -> str:
    held = "that --function matched" if context.settings.function else f"among the {context.settings.top} hottest"
    return f"The page holds the code of the functions {held}. --function or --top chooses others."


def _listing(listing: Disassembly, parts: Sequence[SourcePart]) -> Json:
    no_file = "the build that ran was not at hand when the page was made; see aps5conv doctor"
    return {
        "own": listing.own,
        "neighbours": len(listing.functions) - 1,
        "parts": [_part(part, listing.function) for part in parts],
        "instructions": list(map(_instruction, listing.instructions)),
        "remark": without_paths(listing.remark, no_file),
    }


def _part(part: SourcePart, host: Function) -> Json:
    return {
        "function": part.function.short_name,
        "isInlined": part.function != host,
        "file": _file_name(part.file),
        "remark": without_paths(part.remark, "not shown; --to source says why"),
        "lines": [
            {"number": line.number, "own": line.own, "inclusive": line.inclusive, "text": line.text}
            for line in part.lines
        ],
    }


def _instruction(instruction: Instruction) -> Json:
    """Addresses are text, since those of a kernel are too large for JavaScript's numbers."""
    return {
        "rva": f"{instruction.rva:#x}",
        "end": f"{instruction.rva + instruction.size:#x}",
        "own": instruction.own,
        "inclusive": instruction.inclusive,
        "text": instruction.text,
        "target": "" if instruction.target is None else f"{instruction.target:#x}",
        "targetName": instruction.target_name,
        "place": f"{_file_name(instruction.file)}:{instruction.line}" if instruction.line else "",
        "inlined": instruction.inlined,
        "host": instruction.host,
    }


@lru_cache(1 << 10)  # Thousands of instructions share a few files.
def _file_name(file: str) -> str:
    """Without its folders, which are the builder's own, whichever slash parts them."""
    return PureWindowsPath(file).name
