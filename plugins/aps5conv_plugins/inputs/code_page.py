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


def likely_encoding(data: bytes) -> str:
    """For a format that should be UTF-8. Linux cuts a thread's name at 15 bytes, and half a character is no ANSI."""
    pieces = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    has_only_stray_bytes = not data.isascii() and all(piece.decode("utf-8", "ignore").isascii() for piece in pieces)
    return encoding(data) if has_only_stray_bytes else "utf-8"
