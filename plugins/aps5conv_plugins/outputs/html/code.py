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
    Profile,
    SourcePart,
    chosen_functions,
    disassemblies,
    source_listings,
)
from aps5conv_plugins.outputs.html.functions import FunctionList, Json
from aps5conv_plugins.outputs.remarks import MEASURES

_INSTRUCTIONS_AROUND = 12
_MOST_OF_A_ROW = 10  # A diff may join a whole module in one.
_NO_LINES = "No lines are known. They need a full PDB, or a build with -g and llvm-symbolizer or addr2line."
_NOT_READ = (
    "It has no debug information, or was too narrow for its lines to be read. --function or --inline reads them."
)

Group = tuple[Function, ...]
"""The functions of one build that a row stands for, the hottest first."""


def code_data(detail: Detail, functions: FunctionList, context: Context, changed: Sequence[Function]) -> Json:
    """The listings, and by a function's index which of them is its own.

    Several rows of `--by line` share a listing, and several addresses a disassembly. A diff's row may have several.
    """
    members_of = {functions[row]: detail.all_as_named(row) for row in detail.counted.functions}
    groups = list(dict.fromkeys(members_of.values()))
    wanted = _with_their_groups(_wanted(detail, context, changed), groups)
    decoded = disassemblies(detail.named, wanted, context, around=_INSTRUCTIONS_AROUND) if wanted else []
    listings = _listings(detail.named, groups, decoded, context)
    number_of = {group: number for number, group in enumerate(listings)}
    return {
        "listings": list(listings.values()),
        "listingOf": {index: number_of[group] for index, group in members_of.items() if group in listings},
        "disassemblies": [_disassembly(listing, detail.named) for listing in decoded],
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


def _with_their_groups(wanted: Sequence[Function], groups: Sequence[Group]) -> list[Function]:
    """With the hottest of the functions that a diff joined with these."""
    asked_for = set(wanted)
    joined = (each for group in groups if not asked_for.isdisjoint(group) for each in group[:_MOST_OF_A_ROW])
    return list(dict.fromkeys([*wanted, *joined]))


def _listings(
    profile: Profile, groups: Sequence[Group], decoded: Sequence[Disassembly], context: Context
) -> dict[Group, Json]:
    """For each group of which any function has a disassembly."""
    place = {function: index for index, listing in enumerate(decoded) for function in listing.functions}
    shown_of = {group: shown for group in groups if (shown := [each for each in group if each in place])}
    if not shown_of:
        return {}
    firsts = [shown[0] for shown in shown_of.values()]
    others = {shown[0]: shown[1:] for shown in shown_of.values()}
    sources = source_listings(profile, firsts, context, with_text=bool(context.settings.source), along_with=others)
    return {
        group: {
            "parts": [_part(part, shown) for part in source.parts],
            "disassemblies": list(dict.fromkeys(place[function] for function in shown)),
            "leftOut": len(group) - len(shown),
        }
        for (group, shown), source in zip(shown_of.items(), sources, strict=True)
    }


def _why_none(context: Context) -> str:
    held = "that --function matched" if context.settings.function else f"among the {context.settings.top} hottest"
    return f"The page holds the code of the functions {held}. --function or --top chooses others."


def _disassembly(listing: Disassembly, profile: Profile) -> Json:
    no_file = "the build that ran was not at hand when the page was made; see aps5conv doctor"
    module = listing.function.module
    return {
        "function": listing.function.name,
        "build": profile.modules.index(module) if module in profile.modules else -1,
        "neighbours": len(listing.functions) - 1,
        "instructions": list(map(_instruction, listing.instructions)),
        "remark": without_paths(listing.remark, no_file),
    }


def _part(part: SourcePart, hosts: Sequence[Function]) -> Json:
    return {
        "function": part.function.short_name,
        "isInlined": part.function not in hosts,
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
