"""Groups the lines of `perf script` into samples: a heading, and the frames below it."""

import re
from collections.abc import Iterator

from aps5conv.api import Source
from aps5conv_plugins.inputs.perf import script_lines
from aps5conv_plugins.inputs.perf.script_lines import FrameLine

Sample = tuple[re.Match[str], list[str]]
"""Its heading, and its frames as keys of `Parser.frames`, leaf first."""

_LOST = re.compile(r"PERF_RECORD_LOST\b.{0,200}?lost[ :]+(\d{1,18})")
_EXPECTED = "expected a sample's heading, or `ADDRESS SYMBOL (MODULE)`"
_FIX = "run perf script without -F"


class Parser:
    def __init__(self, source: Source, form: re.Pattern[str]) -> None:
        self.frames: dict[str, FrameLine] = {}
        """By their text, which for one with a source line is both lines."""
        self.has_stacks = False
        self.lost = 0
        self.first_title: int | None = None
        self.commented_out: list[int] = []
        """The numbers of the comments that would be a sample's heading, if the `#` were part of a thread's name."""
        self._source, self._form = source, form
        self._heading: re.Match[str] | None = None
        self._heading_at = 0
        self._stack: list[str] = []
        self._frame_at = 0
        self._has_modules = False
        self._is_single_spaced = False
        """Whether a blank line surely ends a sample. Some ways of saving put one after every line."""
        self._left_out = (0, "")
        """The last line that was taken for a comment or another record, with its number."""

    def samples(self) -> Iterator[Sample]:
        known, previous = self.frames, -1
        for number, text in self._source.lines():
            if number == previous + 1 and text in known:  # As most lines are.
                self._stack.append(text)
            elif script_lines.is_no_part_of_a_sample(text):
                self.lost += sum(map(int, _LOST.findall(text)))
                self._left_out = number, text
                if script_lines.may_be_a_heading(text):  # Frames below it are not those of the sample before.
                    self.commented_out.append(number)
                else:
                    previous += 1  # It is no gap.
                continue
            elif ended := self._read_line(number, text, follows_a_gap=number > previous + 1 or not self._heading):
                yield ended
            previous = number
        if not self._source.is_cut_off and (last := self._end_sample()):  # Where it is, it may lack its callers.
            yield last

    def _read_line(self, number: int, text: str, *, follows_a_gap: bool) -> Sample | None:
        """Returns the sample before this line, if that has ended."""
        ended = None
        heading = script_lines.heading_in(text, self._form, follows_a_gap=follows_a_gap)
        stops_short = self._source.is_unfinished(number) and not text.endswith(")")
        if stops_short and (heading or (follows_a_gap and self._has_modules)):
            ended = self._end_sample()
            self._source.cut_off(number)
        elif heading:
            ended = self._end_sample()
            self._heading, self._heading_at = heading, number
        elif follows_a_gap and (heading := self._heading_for_a_frame(number, text)):
            ended = self._end_sample()
            self._heading, self._heading_at = heading, number
            self._read_frame(number, text)
        elif not self._heading:
            self._before_any_sample(number, text)
        elif follows_a_gap and self._stack and self._is_single_spaced:
            ended = self._end_sample()
            self._source.reject(number, "expected a sample's heading after the blank line", "keep samples whole")
        else:
            self._is_single_spaced = self._is_single_spaced or number == self._heading_at + 1
            self._read_frame(number, text)
        return ended

    def _heading_for_a_frame(self, number: int, text: str) -> re.Match[str] | None:
        """Only the frames below it show that a line which looks like a comment has a thread's name, such as `# 2`."""
        left_out_at, left_out = self._left_out
        is_below_a_comment = left_out_at == number - 1 and left_out.startswith("#") and script_lines.frame_in(text)
        if is_below_a_comment and (heading := script_lines.heading_in(left_out, self._form, follows_a_gap=True)):
            if left_out_at in self.commented_out[-1:]:
                self.commented_out.pop()
            return heading
        return self._form.match("") if script_lines.has_bare_headings(self._form) else None

    def _read_frame(self, number: int, text: str) -> None:
        frame = self.frames.get(text) or script_lines.frame_in(text)
        if frame and (frame.path or not self._source.is_unfinished(number) or not self._has_modules):
            self._know(text, frame)
            self._stack.append(text)
            self._frame_at, self.has_stacks = number, True
        elif not self._add_source_line(text):
            self._source.reject(number, _EXPECTED, _FIX)

    def _know(self, text: str, frame: FrameLine) -> None:
        self.frames[text] = frame
        self._has_modules = self._has_modules or script_lines.has_a_module(frame)

    def _add_source_line(self, text: str) -> bool:
        """False if it is none, or if the frame before it has one already."""
        stack = self._stack = self._stack or self._frame_in_the_heading()
        if not stack or "\n" in stack[-1]:
            return False
        placed = script_lines.with_source_line(self.frames[stack[-1]], text)
        if placed:
            stack[-1] += f"\n{text}"
            self.frames[stack[-1]] = placed
        return placed is not None

    def _end_sample(self) -> Sample | None:
        # Only an inlined frame lacks its module, and that is never the root. This is a remark such as `a slow run`.
        while self._stack and self._has_modules and not self.frames[self._stack[-1]].path:
            self._source.reject(self._frame_at, _EXPECTED, _FIX)
            self._stack.pop()
        self.has_stacks = self.has_stacks or len(self._stack) > 1
        heading, stack = self._heading, self._stack or self._frame_in_the_heading()
        self._heading, self._stack = None, []
        return (heading, stack) if heading and (stack or heading.string) else None

    def _frame_in_the_heading(self) -> list[str]:
        """As a stack, which is empty if there is none."""
        text = script_lines.own_frame_text(self._heading) if self._heading else ""
        if text not in self.frames:
            frame = script_lines.frame_in(text)
            if frame is None or not (frame.path or frame.symbol):
                return []
            if script_lines.has_further_fields(frame):
                raise self._source.error(self._heading_at, "other fields follow the sample's symbol", _FIX)
            self._know(text, frame)
        return [text]

    def _before_any_sample(self, number: int, text: str) -> None:
        if (frame := script_lines.frame_in(text)) and frame.path:
            self._source.reject(number, "a frame comes before any sample's heading", "give the whole file")
        self.first_title = self.first_title or number
