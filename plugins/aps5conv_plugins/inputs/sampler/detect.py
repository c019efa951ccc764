"""Tells the samplers' formats apart by their content."""

from aps5conv.api import Source
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.text import leading_header


def is_threads(source: Source) -> bool:
    return _kind(source) == "threads"


def is_addresses(source: Source) -> bool:
    return _kind(source) == "addresses"


def is_dialect(name: str, source: Source) -> bool:
    return grammar.dialect_begun_by(leading_header(source) or "") == name


def _kind(source: Source) -> str:
    """The first line that can be of only one kind decides, else the header."""
    header = leading_header(source)
    if source.header and grammar.KEYED_HEADER.match(source.header[1]):
        has_headings = any(grammar.THREAD_HEADING.fullmatch(text) for _, text in source.head[:50] if text[0] != "#")
        if not has_headings or "rounds" not in source.header[1].lower():
            return "collapsed"
    for _, text in source.head:
        if text[0] == "#":
            continue
        if grammar.THREAD_HEADING.fullmatch(text):
            return "threads"
        if grammar.FLAT_ROW.fullmatch(text):
            return "addresses"
        if (";" in text or "+0x" in text or not header) and text.rpartition(" ")[2].isdigit():
            return "collapsed"
    counted = header and grammar.COUNTED_HEADER.match(header)
    return {"samples": "addresses", "rounds": "threads"}[counted[2].lower()] if counted else "collapsed"
