"""`--to source`: samples beside source lines."""

from collections.abc import Iterator

from aps5conv.api import Context, Profile, SourceListing, SourcePart, source_listings
from aps5conv_plugins.outputs.text.listings import COLUMNS, GAP, about_shared_code, counts, functions_to_show, heading


def write(profile: Profile, context: Context) -> Iterator[str]:
    functions = functions_to_show(profile, context, "source")
    listings = source_listings(profile, functions, context, around=context.options["context"])
    for index, listing in enumerate(listings):
        if index:
            yield "\n"
        yield heading(profile, listing.function.spelling, listing.own, listing.inclusive)
        yield from about_shared_code(listing.function)
        yield f"{COLUMNS}    line\n" if listing.parts else "-- no source lines are known; try --to disasm\n"
        for part in listing.parts:
            yield from _part(profile, listing, part)
    parts = [part for listing in listings for part in listing.parts]
    if missing := sorted({part.file for part in parts if part.is_missing}):
        more = f" and {len(missing) - 1} more" if missing[1:] else ""
        context.note(f"not found: {missing[0]}{more}; pass --source with the folder that holds the sources")


def _part(profile: Profile, listing: SourceListing, part: SourcePart) -> Iterator[str]:
    title = part.file or "an unknown file"
    if part.function != listing.function:
        title = f"{part.function.short_name}, inlined from {title}"
    if part.path:
        title += f", read from {part.path}"
    yield f"-- {title} ({part.remark})\n" if part.remark else f"-- {title}\n"
    previous = 0
    for line in part.lines:
        if part.path and previous and line.number != previous + 1:
            yield GAP
        previous = line.number
        text = line.text
        if text is None:
            text = f"{part.file or '?'}:{line.number}" if line.number else "(no line is known)"
        cells = counts(profile, line.own, line.inclusive, none="0")  # A blank would leave the line's number first.
        yield f"{cells} {line.number or '?':>7}  {text}".rstrip() + "\n"
