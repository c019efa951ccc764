"""A capture file as input plugins see it."""

import codecs
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, compress, islice

from aps5conv import limits
from aps5conv.context import Context
from aps5conv.errors import Error
from aps5conv.reading.content import decompress, encoding_of
from aps5conv.reading.framing import SAMPLER_HEADER, Line, without_framing
from aps5conv.text import plural

_CHUNK = 1 << 18
_ANY_LINE_END = re.compile(r"\r{0,2}\n|\r(?!\Z)")
_HEAD_LINES = 100
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Source:
    """Decompressed bytes, and the same as clean lines. It also collects what was wrong with them."""

    def __init__(self, data: bytes, name: str, context: Context) -> None:
        self.name = name
        self.data, self._gzip_is_whole = decompress(data, name)
        self._context = context
        self._encoding = encoding_of(self.data)
        self._unfinished_line: int | None = None
        self._cut_at: int | None = None
        self._skipped = 0
        self._first_skipped: Error | None = None

    @property
    def is_text(self) -> bool:
        if self._encoding.startswith(("utf-16", "utf-32")):
            return True
        start = self.data[:1024]
        controls = len(_CONTROL.findall(start.rstrip(b"\0") if b"\n" in start else start))
        return controls < max(4, len(start) // 20)

    @cached_property
    def head(self) -> list[Line]:
        """The first of `lines`, for detecting a format. Empty if the data is not text."""
        lines = without_framing(chain.from_iterable(self._batches(self._chunks())))
        return list(islice(lines, _HEAD_LINES)) if self.is_text else []

    @cached_property
    def header(self) -> Line | None:
        """The line with which an AnyPS5 sampler begins its files, if there is one."""
        return next((line for line in self.head if SAMPLER_HEADER.match(line[1])), None)

    @property
    def is_cut_off(self) -> bool:
        return self._cut_at is not None or not self._gzip_is_whole

    def lines(self) -> Iterator[Line]:
        """Each line's number and text: stripped, with spaces for tabs, and without blank lines, a title or fences."""
        chunks = self._context.track(self._chunks(), f"reading {self.name}", len(self.data), len)
        lines = without_framing(chain.from_iterable(self._batches(chunks)))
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
            self._first_skipped = self._first_skipped or self.error(number, problem, "")
        else:
            raise self.error(number, problem, f"{fix}, or pass --skip-bad-lines")

    def is_unfinished(self, number: int) -> bool:
        """Whether this line, just read, ends the file without a line end."""
        return number == self._unfinished_line

    def cut_off(self, number: int) -> None:
        """Say that the file stops short in this line, which the reader leaves out."""
        self._cut_at = number

    def count(self, number: int, digits: str) -> int:
        """Decimal digits as a count within the limit."""
        if len(digits) > 100 or (count := int(digits)) > limits.SAMPLES:
            raise self.error(number, f"a count is over the limit of {limits.SAMPLES:,}", "scale the counts down")
        return count

    def check_depth(self, number: int | None, depth: int) -> None:
        if depth > limits.STACK_DEPTH:
            problem = f"a stack is deeper than the limit of {limits.STACK_DEPTH:,} frames"
            raise self.error(number, problem, "check that the file's line ends are intact")

    def _report(self, *, found_samples: bool) -> None:
        """The core calls this when the reader is done."""
        if self._first_skipped and not found_samples:
            raise Error(f"{self._first_skipped}, and no line with samples could be read", "check the file's format")
        if self._first_skipped:
            self._context.warn(f"skipped {plural(self._skipped, 'bad line')}; the first is {self._first_skipped}")
        if self.is_cut_off:
            place = self.name if self._cut_at is None else f"{self.name}:{self._cut_at}"
            self._context.warn(f"{place}: the file is cut off, and was read as far as it is whole; copy it again")

    def _has_no_zeros(self, line: Line) -> bool:
        """A crash leaves blocks of zeros, which can join the halves of two lines into one that looks whole."""
        if "\0" in line[1]:
            self.reject(line[0], "the line holds zero bytes", "copy the file again")
        return "\0" not in line[1]

    def _chunks(self) -> Iterator[str]:
        pieces = (self.data[start : start + _CHUNK] for start in range(0, len(self.data), _CHUNK))
        return codecs.iterdecode(pieces, self._encoding, errors="backslashreplace")

    def _batches(self, chunks: Iterator[str]) -> Iterator[list[Line]]:
        """Work is done a chunk at a time where it can be, which is several times faster than line by line."""
        number, rest = 0, ""
        for chunk in chunks:
            text = rest + chunk.replace("\t", " ").replace("\xa0", " ").replace("\ufeff", "")
            *whole, rest = text.split("\n")
            texts = list(map(str.strip, whole))
            if "\r" in rest.rstrip("\r") or "\r" in "".join(texts):
                *whole, rest = _ANY_LINE_END.split(text)
                texts = list(map(str.strip, whole))
            if len(whole[0] if whole else rest) > limits.LINE_CHARACTERS:
                problem = f"the line is longer than the limit of {limits.LINE_CHARACTERS:,} characters"
                raise self.error(number + 1, problem, "check that the file's line ends are intact")
            yield list(compress(enumerate(texts, number + 1), texts))
            number += len(texts)
        if last := rest.rstrip("\x1a").strip():  # Ctrl-Z is what `copy a+b` appends.
            self._unfinished_line = None if rest.endswith("\r") else number + 1
            if self._gzip_is_whole:
                yield [(number + 1, last)]
