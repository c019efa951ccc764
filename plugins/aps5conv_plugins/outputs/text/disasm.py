"""`--to disasm`: samples beside instructions."""

from collections.abc import Iterator

from aps5conv.api import Context, Disassembly, Instruction, Profile, disassemblies
from aps5conv_plugins.outputs.text.listings import COLUMNS, GAP, about_shared_code, counts, functions_to_show, heading

_TEXT_WIDTH = 44


def write(profile: Profile, context: Context) -> Iterator[str]:
    functions = functions_to_show(profile, context, "disasm")
    listings = disassemblies(profile, functions, context, around=context.options["context"])
    for index, listing in enumerate(listings):
        if index:
            yield "\n"
        yield heading(profile, _title(listing), listing.own, listing.inclusive)
        yield from about_shared_code(listing.function)
        if not listing.is_decoded:
            yield f"-- not decoded: {listing.remark}\n"
            # A function that merely was among the hottest is no fault of the run's, while others are shown.
            is_a_fault = context.settings.function or not any(each.is_decoded for each in listings)
            say = context.warn if is_a_fault else context.note
            say(f"no instructions: {listing.remark}")
        yield from _instructions(profile, listing)


def _title(listing: Disassembly) -> str:
    others = len(listing.functions) - 1
    if not others:
        return listing.function.spelling
    return f"{listing.function.spelling} and {others} more near it, in no known function"


def _instructions(profile: Profile, listing: Disassembly) -> Iterator[str]:
    if not listing.instructions:
        return
    width = len(f"{listing.instructions[-1].rva:#x}")
    targets = {instruction.target for instruction in listing.instructions}
    yield f"{COLUMNS}    {'RVA':>{width}}\n"
    end, host = listing.instructions[0].rva, ""
    for instruction in listing.instructions:
        if instruction.host != host and instruction.text:
            host = instruction.host
            yield f"-- inlined in {host}\n" if host else "-- its own copy\n"
        elif instruction.rva > end and listing.is_decoded:
            yield GAP
        end = instruction.rva + instruction.size
        mark = ">" if instruction.rva in targets else " "
        text = f"{instruction.text} <{instruction.target_name}>" if instruction.target_name else instruction.text
        cells = counts(profile, instruction.own, instruction.inclusive)
        yield (
            f"{cells}  {mark} {instruction.rva:#{width}x}  {text:{_TEXT_WIDTH}}  {_place(instruction)}".rstrip() + "\n"
        )


def _place(instruction: Instruction) -> str:
    if not instruction.line:
        return ""
    name = instruction.file.replace("\\", "/").rpartition("/")[2]
    return f"{name}:{instruction.line} ({instruction.inlined})" if instruction.inlined else f"{name}:{instruction.line}"
