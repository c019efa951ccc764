"""The plugins that read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aps5conv.model.capture import Capture
from aps5conv.model.frame_times import FrameTimes
from aps5conv.reading.source import Source, TextRules
from aps5conv.run.context import Context
from aps5conv.run.plugins import Descriptor, Plugins


@dataclass(frozen=True, kw_only=True, eq=False)
class Input(Descriptor):
    """A capture format. The first one whose `detect` says yes reads the file."""

    _kind = "input"

    detect: Callable[[Source], bool]
    read: Callable[[Source, Context], Capture]
    suffix: str = ""
    """What its files' names end in, if that is more than one extension. Outputs are named after the rest."""
    is_its_start: Callable[[bytes], bool] | None = None
    """For a binary format, given a file's first 4 KiB. Such a file is never overwritten, and is found in a folder."""
    text: TextRules | None = None
    """Without rules of its own, it has those of the input that is tried last, which takes any text."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FrameTimeSource(Descriptor):
    """A kind of file that says how long frames took.

    Of the files in a folder, the first in priority says which run is meant, and a later one may give finer times.
    """

    _kind = "frame-time"

    pattern: str
    """Its files' names, with wildcards and in lower case."""
    detect: Callable[[Source], bool]
    """For a file that `--frame-times` gives, under any name."""
    read: Callable[[Source, Context], Sequence[FrameTimes]]
    """The runs in the file, earliest first. If the file grows, the core may pass only its start."""
    is_excerpt: bool = False
    """Whether it holds only a short part of a run, and so is never read for finer times."""


def usual_text_rules(plugins: Plugins) -> TextRules:
    """The rules for text whose format is not known, or has none of its own."""
    for reader in reversed(plugins.all(Input)):
        if reader.text:
            return reader.text
    return TextRules()
