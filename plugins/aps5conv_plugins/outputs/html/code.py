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
    SourceListing,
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


def code_data(detail: Detail, functions: FunctionList, context: Context, changed: Sequence[Function]) -> Json:
    """The listings, and by a function's index which of them is its own.

    Several rows of `--by line` share a listing, and several addresses a disassembly. A diff's row may have several.
    """
    members_of = {functions[row]: detail.all_as_named(row) for row in detail.counted.functions}
    rows = list(dict.fromkeys(members_of.values()))
    wanted = _with_their_rows(_wanted(detail, context, changed), rows)
    decoded = disassemblies(detail.named, wanted, context, around=_INSTRUCTIONS_AROUND) if wanted else []
    place = {function: index for index, listing in enumerate(decoded) for function in listing.functions}
    held_of = {members: held for members in rows if (held := [each for each in members if each in place])}
    sources = _sources(detail.named, list(held_of.values()), context)
    listings = [
        {
            "parts": [_part(part, held) for part in source.parts],
            "disassemblies": list(dict.fromkeys(place[function] for function in held)),
            "leftOut": len(members) - len(held),
        }
        for (members, held), source in zip(held_of.items(), sources, strict=True)
    ]
    listing_of = {members: index for index, members in enumerate(held_of)}
    return {
        "listings": listings,
        "listingOf": {index: listing_of[members] for index, members in members_of.items() if members in listing_of},
        "disassemblies": list(map(_disassembly, decoded)),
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


def _with_their_rows(wanted: Sequence[Function], rows: Sequence[Sequence[Function]]) -> list[Function]:
    """With the hottest of the functions that a diff joined with these."""
    asked_for = set(wanted)
    joined = (each for members in rows if not asked_for.isdisjoint(members) for each in members[:_MOST_OF_A_ROW])
    return list(dict.fromkeys([*wanted, *joined]))


def _sources(profile: Profile, groups: Sequence[Sequence[Function]], context: Context) -> list[SourceListing]:
    if not groups:
        return []
    firsts, others = [group[0] for group in groups], {group[0]: group[1:] for group in groups}
    return source_listings(profile, firsts, context, with_text=bool(context.settings.source), along_with=others)


def _why_none(context: Context) -> str:
    held = "that --function matched" if context.settings.function else f"among the {context.settings.top} hottest"
    return f"The page holds the code of the functions {held}. --function or --top chooses others."


def _disassembly(listing: Disassembly) -> Json:
    no_file = "the build that ran was not at hand when the page was made; see aps5conv doctor"
    return {
        "function": listing.function.name,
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
