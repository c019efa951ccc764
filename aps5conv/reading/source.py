"""A capture file as input plugins see it."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, compress, islice
from pathlib import Path
from typing import BinaryIO, Self

from aps5conv.base import limits
from aps5conv.base.errors import Error
from aps5conv.base.files import open_file
from aps5conv.base.text import excerpt, listed, plural
from aps5conv.reading.content import decompress, failures_explained, fetch
from aps5conv.reading.framing import Line, LineKind, without_framing
from aps5conv.run.context import Context
from aps5conv.run.plugins import lazy

_CHUNK = 1 << 16  # With its lines, it fits a processor's cache.
_START_OF_A_LONG_LINE = 1 << 18
_ANY_LINE_END = re.compile(r"\r{0,2}\n|\r(?!\Z)")
_HEAD_LINES = 100
START_BYTES = 1 << 16
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MOST_DIGITS = 100
# In any encoding: all but the letters, digits and signs of ASCII.
_BYTES_OF_BLANK_TEXT = bytes([*range(0x21), *range(0x7F, 0x100)])


@dataclass(frozen=True, kw_only=True, eq=False)
class TextRules:
    """What the core must know of a text format to turn its files into clean lines."""

    kind_of: Callable[[str], LineKind] = lambda text: "doubtful"
    """Tells a line of the format from a title or a remark. A file with a "header" is never overwritten."""
    encoding: Callable[[bytes], str] = lambda data: "utf-8"
    """The encoding of a file that is not UTF-16 or UTF-32, and has no byte-order mark."""


class _LineTooLongError(Error):
    def __init__(self, name: str, number: int, start: str) -> None:
        problem = f"the line is longer than the limit of {limits.LINE_CHARACTERS:,} characters"
        super().__init__(problem, "check that the file's line ends are intact", path=name, line=number)
        self.shortened: Line = (number, start.strip())


class Source:
    """Decompressed bytes, and the same as clean lines. It also collects what was wrong with them.

    A large file is not read whole, and nothing is split into lines, until a plugin asks for that.
    """

    def __init__(
        self, data: bytes, name: str, context: Context, *, path: Path | None = None, rules: TextRules | None = None
    ) -> None:
        self.name = name
        self.path = path
        """None for standard input."""
        self._data, self._gzip_is_whole = decompress(data, name)
        self._unread: Path | None = None
        """The file, while `_data` is only its start."""
        self._context = context
        # One that a plugin's test makes by hand reads as the core's do, by the rules of the installed inputs.
        self._rules: TextRules = rules or lazy("aps5conv.pipeline.start:installed_text_rules")()
        self._encodings: dict[TextRules, str] = {}
        self._heads: dict[TextRules, list[Line]] = {}
        self._unfinished_line: int | None = None
        self._is_cut, self._chose_value = False, False
        self._cut_at: int | None = None
        self._skipped = 0
        self._first_skipped: Line | None = None
        self._dropped = 0
        self._first_dropped: Line | None = None
        self._first_kept_in_doubt: Line | None = None

    @property
    def start(self) -> bytes:
        """The first 64 KiB of `data`, for detecting a format."""
        return self._data[:START_BYTES]

    @property
    def data(self) -> bytes:
        if self._unread:
            self._data, self._unread = fetch(self._unread), None
        return self._data

    @data.setter
    def data(self, data: bytes) -> None:
        self._data, self._unread = data, None

    @contextmanager
    def stream(self) -> Iterator[BinaryIO]:
        """`data` as a file that can seek, for a format that need not be in memory whole."""
        if not self._unread:
            yield io.BytesIO(self._data)
            return
        with failures_explained(self.name), open_file(self._unread, limits.STREAMED_BYTES) as file:
            yield file

    @property
    def is_text(self) -> bool:
        start = self._data[:1024].decode(json.detect_encoding(self._data), "replace")
        controls = len(_CONTROL.findall(start.rstrip("\0") if "\n" in start else start))
        return controls < max(4, len(start) // 20)

    @property
    def head(self) -> list[Line]:
        """The first of `lines`, for detecting a format. Empty if the data is not text.

        If a line is past the limit, its start is the last one here.
        """
        if self._rules not in self._heads:
            lines = without_framing(self._lines_within_the_limit(), self._rules.kind_of, lambda *_: None)
            self._heads[self._rules] = list(islice(lines, _HEAD_LINES)) if self.is_text else []
        return self._heads[self._rules]

    @property
    def header(self) -> Line | None:
        """The line with which the format begins its files, if there is one."""
        return next((line for line in self.head if self._rules.kind_of(line[1]) == "header"), None)

    @property
    def is_cut_off(self) -> bool:
        return self._is_cut or not self._gzip_is_whole

    def lines(self) -> Iterator[Line]:
        """Each line's number and text: stripped, with spaces for tabs, and without blank lines, a title or fences."""
        self._dropped, self._first_dropped = 0, None
        chunks = self._context.track(self._chunks(), f"reading {self.name}", len(self.data), len)
        lines = without_framing(chain.from_iterable(self._batches(chunks)), self._rules.kind_of, self._note_doubt)
        return filter(self._has_no_zeros, lines) if b"\0" in self.data else lines

    def error(self, number: int | None, problem: str, fix: str) -> Error:
        """An error to raise, which `--skip-bad-lines` does not get past."""
        return Error(problem, fix, path=self.name, line=number)

    def reject(self, number: int, problem: str, fix: str = "mend the line") -> None:
        """Give up on a malformed line. This raises, unless the user skips bad lines or the file was cut off here."""
        if self.is_unfinished(number) and len(self.head) > 1:
            self.cut_off(number)
        elif self._context.settings.skip_bad_lines:
            self._skipped += 1
            self._first_skipped = self._first_skipped or (number, problem)
        else:
            raise self.error(number, problem, f"{fix}, or pass --skip-bad-lines")

    def is_unfinished(self, number: int) -> bool:
        """Whether this line, just read, ends the file without a line end."""
        return number == self._unfinished_line

    def cut_off(self, number: int | None) -> None:
        """Say that the file stops short in this line, which the reader leaves out. None is for a file without lines."""
        self._is_cut, self._cut_at = True, number

    def choose_value(self, names: Sequence[str], default: str) -> str:
        """Which of the things that the file measures to read: the one that `--value` names, or else the default."""
        self._chose_value = True
        wanted = self._context.settings.value
        if wanted is None:
            if others := [name for name in names if name != default]:
                self._context.note(f"{self.name}: reading {default}; --value picks {listed(others)}")
            return default
        if wanted not in names:
            raise self.error(None, f"it has no value {wanted}", f"give --value one of {listed(names, 100)}")
        return wanted

    def count(self, number: int, digits: str) -> int:
        """Decimal digits as a count within the limit."""
        if len(digits) > _MOST_DIGITS or (count := int(digits)) > limits.SAMPLES:
            raise self.error(number, f"a count is over the limit of {limits.SAMPLES:,}", "scale the counts down")
        return count

    def check_depth(self, number: int | None, depth: int) -> None:
        if depth > limits.STACK_DEPTH:
            problem = f"a stack is deeper than the limit of {limits.STACK_DEPTH:,} frames"
            raise self.error(number, problem, "check that the file's line ends are intact")

    # The core's side.

    @classmethod
    def _of_large_file(cls, start: bytes, path: Path, context: Context, rules: TextRules) -> Self:
        source = cls(start, str(path), context, path=path, rules=rules)
        source._unread = path
        return source

    def _use(self, rules: TextRules) -> None:
        """Read by these rules from now on."""
        self._rules = rules

    def _is_blank(self) -> bool:
        if self.start.translate(None, _BYTES_OF_BLANK_TEXT):
            return False
        return self.is_text and not any(chunk.strip().strip("\ufeff\x1a") for chunk in self._chunks())

    def _stops_within_a_line(self) -> bool:
        return self._unfinished_line is not None

    def _report(self, *, found_samples: bool) -> None:
        """Tell the user of every line that was left out. The reader is done."""
        if self._first_skipped:
            number, problem = self._first_skipped
            if not found_samples:
                raise self.error(
                    number, f"{problem}, and no line with samples could be read", "check the file's format"
                )
            skipped = plural(self._skipped, "bad line")
            self._context.warn(f"skipped {skipped}; the first is {self.name}:{number}: {problem}")
        if self._first_dropped:
            number, text = self._first_dropped
            dropped = f"left out {plural(self._dropped, 'line')} around the capture"
            self._context.note(f"{self.name}:{number}: {dropped}, starting with '{excerpt(text)}'")
        if self._first_kept_in_doubt:
            number, text = self._first_kept_in_doubt
            self._context.note(
                f"{self.name}:{number}: '{excerpt(text)}' is read as samples; delete it if it is a title"
            )
        if self.is_cut_off:
            place = self.name if self._cut_at is None else f"{self.name}:{self._cut_at}"
            self._context.warn(f"{place}: the file is cut off, and was read as far as it is whole; copy it again")

    def _note_doubt(self, line: Line, is_kept: bool) -> None:
        if is_kept:
            self._first_kept_in_doubt = self._first_kept_in_doubt or line
        else:
            self._dropped += 1
            self._first_dropped = self._first_dropped or line

    def _has_no_zeros(self, line: Line) -> bool:
        """A crash leaves blocks of zeros, which can join the halves of two lines into one that looks whole."""
        number, text = line
        if "\0" in text:
            self.reject(number, "the line holds zero bytes", "copy the file again")
        return "\0" not in text

    def _chunks(self) -> Iterator[str]:
        if self._rules not in self._encodings:
            encoding = json.detect_encoding(self.data)
            self._encodings[self._rules] = self._rules.encoding(self.data) if encoding == "utf-8" else encoding
        pieces = (self.data[start : start + _CHUNK] for start in range(0, len(self.data), _CHUNK))
        return codecs.iterdecode(pieces, self._encodings[self._rules], errors="backslashreplace")

    def _lines_within_the_limit(self) -> Iterator[Line]:
        try:
            yield from chain.from_iterable(self._batches(self._chunks()))
        except _LineTooLongError as too_long:
            if too_long.shortened[1]:
                yield too_long.shortened

    def _batches(self, chunks: Iterator[str]) -> Iterator[list[Line]]:
        """Work is done a chunk at a time where it can be, which is several times faster than line by line."""
        number, rest = 0, ""
        for chunk in _joined_until_a_line_ends(chunks):
            text = rest + chunk.replace("\t", " ").replace("\xa0", " ").replace("\ufeff", "")
            *whole, rest = text.split("\n")
            texts = list(map(str.strip, whole))
            if "\r" in rest.rstrip("\r") or "\r" in "".join(texts):
                *whole, rest = _ANY_LINE_END.split(text)
                texts = list(map(str.strip, whole))
            # Only the first line can have begun in an earlier chunk.
            if len(whole[0] if whole else rest) > limits.LINE_CHARACTERS:
                raise _LineTooLongError(self.name, number + 1, text[:_START_OF_A_LONG_LINE])
            yield list(compress(enumerate(texts, number + 1), texts))
            number += len(texts)
        if last := rest.rstrip("\x1a").strip():  # Ctrl-Z is what `copy a+b` appends.
            self._unfinished_line = None if rest.endswith("\r") else number + 1
            if self._gzip_is_whole:
                yield [(number + 1, last)]


def _joined_until_a_line_ends(chunks: Iterator[str]) -> Iterator[str]:
    """Or until it may be past the limit. A long line would else be copied once for each of its chunks."""
    waiting = []
    for chunk in chunks:
        waiting.append(chunk)
        if "\n" in chunk or "\r" in chunk or len(waiting) * _CHUNK > limits.LINE_CHARACTERS:
            yield "".join(waiting)
            waiting.clear()
    yield "".join(waiting)
