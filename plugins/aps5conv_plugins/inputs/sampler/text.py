"""The samplers' files as text: their code page, and which lines are theirs."""

import codecs
import os
import re
import sys

from aps5conv.api import Context, Error, LineKind, Source
from aps5conv_plugins.inputs.sampler import grammar

_CHUNK = 1 << 22
_SAMPLES = r"""(?ix)
        \+0x[0-9a-f]+(?:;|\ +\d+$)     # A stack of addresses.
      | ;\S[^;]*\ \d+(?:\.\d*)?$       # A stack of names.
      | \ 0x[0-9a-f]+\ +\d+\ +\d+$     # A flat row.
      | ^thread\ +\d+\ +samples"""


def encoding(data: bytes) -> str:
    """The samplers write names in the ANSI code page, and other tools in UTF-8. Outside Windows, ANSI is 1252."""
    if data.isascii():
        return "utf-8"
    decode = codecs.getincrementaldecoder("utf-8")().decode
    try:
        for start in range(0, len(data), _CHUNK):
            decode(data[start : start + _CHUNK])
    except UnicodeDecodeError:
        return "mbcs" if sys.platform == "win32" else "cp1252"
    return "utf-8"


def kind_of(text: str) -> LineKind:
    if grammar.HEADER.match(text) or grammar.dialect_begun_by(text):
        return "header"
    if text.startswith("#"):
        return "comment"
    if re.search(_SAMPLES, text):
        return "samples"
    return "doubtful" if text.isdigit() or grammar.COUNT_AT_END.search(text) else "prose"


def leading_header(source: Source) -> str | None:
    """The header, unless stacks of names come first: another tool wrote those, and the header is only a remark."""
    for _, text in source.head:
        if kind_of(text) == "header":
            return text
        if not text.startswith("#") and "0x" not in text.lower() and not grammar.THREAD_HEADING.fullmatch(text):
            break
    return None


def warn_if_a_numbered_part(source: Source, context: Context) -> None:
    """With APS5_SAMPLE_WINDOWS a fork writes FILE.0, FILE.1 and so on, which do not say when they were."""
    path, settings = source.path, context.settings
    if path is None or not (settings.frame_times or (settings.per_frame and not settings.frame_ms)):
        return
    numbered = re.fullmatch(r"(.+)\.[0-9]+(?:\.stacks)?", path.name)
    if numbered and all(os.path.isfile(path.with_name(f"{numbered[1]}.{number}")) for number in (0, 1)):
        context.warn(
            f"{source.name} seems to be one of a run's numbered parts: it gets the whole run's frames, and merged "
            "parts add up as threads do; give one part, and its mean frame with --frame-ms"
        )


def second_capture(source: Source, number: int) -> Error:
    return source.error(number, "a second capture begins here", "save each one as a file of its own")
