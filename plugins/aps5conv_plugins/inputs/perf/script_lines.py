"""The lines of `perf script`. Which fields it prints depends on its release and on `-F`.

    Worker 2  412/415 [003] 9962.502413:  250000 cpu-clock:u:       a heading: command, ids, CPU, time, period, event
            4005b1 draw+0x1b (/game/app)                            a frame, leaf first: address, symbol, module
      draw.c:43                                                     its source line, with `-F +srcline`

A recording without call chains has its one frame at the end of the heading.
"""

import re
from typing import NamedTuple

from aps5conv.api import Source

_LONGEST_COMMAND = 64
_WHO = rf"(?P<command>.{{0,{_LONGEST_COMMAND}}}?) *+(?:(?<![^ ])(?:(?P<pid>-?\d{{1,10}})/)?(?P<tid>-?\d{{1,10}}) +)?"
_TIME_OF_DAY = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{1,9}"
_WHERE = rf"(?<![^ ])(?:\[-?\d+\] +)?(?:[KUHGgMESp]+ +)?(?:{_TIME_OF_DAY} +)?"
_TIME = r"(?P<time>\d{1,12}\.\d{3,9}):(?: +|$)"
_PERIOD = r"(?P<period>\d{1,20})(?: +|$)"
_EVENT = r"(?P<event>[A-Za-z][\w./=,-]*(?::[\w-]+)*):(?: +|$)"
# Every form has every group, some of them empty.
_TIMED = re.compile(rf"{_WHO}{_WHERE}{_TIME}(?:{_PERIOD})?(?:(?P<event>\S+):(?: +|$))?", re.A)
_WITH_PERIOD = re.compile(rf"{_WHO}{_WHERE}(?P<time>){_PERIOD}{_EVENT}", re.A)
_WITH_EVENT = re.compile(rf"{_WHO}{_WHERE}(?P<time>)(?P<period>){_EVENT}", re.A)
_BARE = re.compile(rf"{_WHO}{_WHERE}(?P<time>)(?P<period>)(?P<event>)$", re.A)
_ADDRESS = re.compile(r"([0-9a-f]{1,16})(?: +|$)")
_PADDED_ADDRESS = re.compile(r" (?=[ 0-9a-f]{15}[0-9a-f] ) *([0-9a-f]+) ")
_FURTHER_FIELDS = re.compile(r" \([/\[]| (?:insn|ilen|ABI):")
_OFFSET = re.compile(r"\+0x[0-9a-f]+$")
_SOURCE_LINE = re.compile(r"(?P<file>.*):(?P<line>\d{1,9})(?: \(inlined\))?|.+\[[0-9a-f]+\](?: \(inlined\))?")
INLINED = "inlined"


class FrameLine(NamedTuple):
    address: int
    symbol: str
    path: str
    """Of its module, or INLINED."""
    file: str = ""
    line: int = 0


def heading_form(source: Source) -> re.Pattern[str] | None:
    """The form of this file's headings, or None if it is not perf's text."""
    texts = [text for _, text in source.head if text[0] != "#"]
    if not texts:  # `--header` can fill more lines than we look at.
        return _TIMED if any(text.startswith("# captured on") for _, text in source.head) else None
    frames = [frame for text in texts if (frame := frame_in(text)) and has_a_module(frame)]
    for form in (_TIMED, _WITH_EVENT):
        headings = [text for text in texts if heading_in(text, form, follows_a_gap=False)]
        if form is not _TIMED:  # Another record's type looks like an event.
            headings = [text for text in headings if not is_no_part_of_a_sample(text)]
        own = [text for text in texts if form.match(text) or _ADDRESS.match(text) or _SOURCE_LINE.fullmatch(text)]
        is_surely_perfs = frames or (form is _TIMED and not all(text[-1].isdigit() for text in own))
        if headings and is_surely_perfs and 2 * len(own) > len(texts):
            return _WITH_PERIOD if form is _WITH_EVENT and all(map(_has_id_and_period, headings)) else form
    return _BARE if frames and 3 * len(frames) > len(texts) else None


def is_script(source: Source) -> bool:
    return heading_form(source) is not None or is_a_bare_list(source)


def is_a_bare_list(source: Source) -> bool:
    """Whether each line is a sample without a time. Those could not be told from the frames of one call chain."""
    lines = [(number, text) for number, text in source.head if text[0] != "#"]
    if len(lines) < 2 or source.head[0][0] > 1 or source.head[-1][0] > len(source.head):  # It has blank lines.
        return False
    return all(_ends_in_a_module(text) and not _TIMED.match(text) for _, text in lines)


def is_no_part_of_a_sample(text: str) -> bool:
    """A comment, or a record of another kind. A thread's name may begin as a comment does."""
    is_a_record = " PERF_RECORD_" in text or text.startswith("PERF_RECORD_")
    return is_a_record or (text[0] == "#" and (text.startswith("# ") or not _TIMED.match(text)))


def may_be_a_heading(left_out: str) -> bool:
    """Whether a line that is no part of a sample is like a heading with a time, but for its `#`."""
    return "PERF_RECORD_" not in left_out and bool(_TIMED.match(left_out))


def heading_in(text: str, form: re.Pattern[str], *, follows_a_gap: bool) -> re.Match[str] | None:
    """Without a time a heading can look like a frame, and then the blank line before it tells."""
    if form is _BARE:
        return form.match(f"{text} ") if follows_a_gap and not _is_a_frame(text) else None
    heading = form.match(text)
    return None if heading and form is not _TIMED and not follows_a_gap and _is_a_frame(text) else heading


def has_bare_headings(form: re.Pattern[str]) -> bool:
    """If so, a sample may have none, and begins after each blank line."""
    return form is _BARE


def frame_in(text: str) -> FrameLine | None:
    address = _ADDRESS.match(text)
    if address is None:
        return None
    rest, path = text[address.end() :], ""
    if (opening := _last_brackets(rest)) is not None:
        rest, path = rest[:opening].rstrip(), _OFFSET.sub("", rest[opening + 1 : -1]).removesuffix(" (deleted)")
    return FrameLine(int(address[1], 16), _OFFSET.sub("", rest), path)


def has_a_module(frame: FrameLine) -> bool:
    """Beyond doubt: without its module, a symbol too may end in brackets."""
    return frame.path.startswith(("/", "["))


def own_frame_text(heading: re.Match[str]) -> str:
    """What ends the heading of a sample without a call chain. Fields such as `addr` come before its address."""
    addresses = list(_PADDED_ADDRESS.finditer(heading.string, heading.end()))
    return heading.string[addresses[-1].start(1) if addresses else heading.end() :]


def has_further_fields(frame: FrameLine) -> bool:
    """Whether what was taken for its symbol runs on into fields such as `insn`."""
    return not frame.path and bool(_FURTHER_FIELDS.search(frame.symbol))


def with_source_line(frame: FrameLine, text: str) -> FrameLine | None:
    """None if the text is no source line."""
    place = _SOURCE_LINE.fullmatch(text)
    if place is None:
        return None
    if text.endswith(f"({INLINED})"):
        frame = frame._replace(path=INLINED)
    is_known = place["file"] and place["file"] != "??"
    return frame._replace(file=place["file"], line=int(place["line"])) if is_known else frame


def _has_id_and_period(text: str) -> bool:
    """`Worker 2 415 cycles:` could have them, so only all headings together tell."""
    heading = _WITH_PERIOD.match(text)
    return bool(heading and heading["tid"])


def _is_a_frame(text: str) -> bool:
    """Beyond doubt: `dd 412` is a heading."""
    frame = frame_in(text)
    return bool(frame and frame.path and not frame.symbol[:1].isdigit())


def _ends_in_a_module(text: str) -> bool:
    opening = _last_brackets(text)
    return opening is not None and text.startswith(("(/", "(["), opening)


def _last_brackets(text: str) -> int | None:
    """Where the round brackets that end the text open, if they are a word of their own. A path may have more in it."""
    depth = 0
    for bracket in reversed(list(re.finditer("[()]", text)) if text.endswith(")") else []):
        depth += 1 if bracket[0] == ")" else -1
        if not depth:
            return bracket.start() if text[: bracket.start()][-1:] in ("", " ") else None
    return None
