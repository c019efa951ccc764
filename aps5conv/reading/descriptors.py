"""The plugins that read."""

from collections.abc import Callable
from dataclasses import dataclass

from aps5conv.model.capture import Capture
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
    text: TextRules | None = None
    """Without rules of its own, it has those of the input that is tried last, which takes any text."""


def usual_text_rules(plugins: Plugins) -> TextRules:
    """The rules for text whose format is not known, or has none of its own."""
    for reader in reversed(plugins.all(Input)):
        if reader.text:
            return reader.text
    return TextRules()
