"""The encoding of a text that has no byte-order mark."""

import codecs
import sys

_CHUNK = 1 << 22


def encoding(data: bytes) -> str:
    """Windows programs write the ANSI code page, as the samplers do, and others UTF-8. Elsewhere ANSI is 1252."""
    if data.isascii():
        return "utf-8"
    decode = codecs.getincrementaldecoder("utf-8")().decode
    try:
        for start in range(0, len(data), _CHUNK):
            decode(data[start : start + _CHUNK])
    except UnicodeDecodeError:
        return "mbcs" if sys.platform == "win32" else "cp1252"
    return "utf-8"
