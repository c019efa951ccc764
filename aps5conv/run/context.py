"""What a plugin is given besides its input: the settings, its own options and a way to reach the user."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from aps5conv.base.errors import ProfileWarning
from aps5conv.base.text import printable
from aps5conv.run.settings import Settings

if TYPE_CHECKING:
    from aps5conv.run.plugins import Plugins

T = TypeVar("T")
Level = Literal["warning", "note"]
MessageHandler = Callable[[Level, str], None]

_SECONDS_BEFORE_A_BAR = 2.0


def _as_python_warning(level: Level, text: str) -> None:
    if level == "warning":
        warnings.warn(text, ProfileWarning, stacklevel=2)


class Reporter:
    """Says each message of a run once, and shows progress when the run is long."""

    def __init__(self, on_message: MessageHandler | None = None, *, progress: bool = False) -> None:
        self._on_message = on_message or _as_python_warning
        self._said: set[str] = set()
        self.messages_given = 0
        """Repeats included."""
        self._progress = progress and sys.stderr is not None and sys.stderr.isatty()
        self._started = time.monotonic()
        self._bar: Any = None

    def say(self, level: Level, text: str) -> None:
        self.messages_given += 1
        if text not in self._said:
            self._said.add(text)
            if self._bar is not None:
                self._bar.clear()
            self._on_message(level, printable(text))

    def track(self, items: Iterable[T], label: str, total: int | None, size: Callable[[T], int] | None) -> Iterator[T]:
        bar, done = None, 0
        try:
            for item in items:
                if self._progress and self._bar is None and time.monotonic() - self._started > _SECONDS_BEFORE_A_BAR:
                    from tqdm import tqdm

                    units: dict[str, Any] = {"unit": "B", "unit_scale": True} if size else {"unit": ""}
                    self._bar = bar = tqdm(desc=printable(label), total=total, initial=done, leave=False, **units)
                yield item
                step = size(item) if size else 1
                del item  # It may be a whole module, and the next one is about to be read.
                done += step
                if bar is not None:
                    bar.update(step)
        finally:
            if bar is not None:
                bar.close()
                self._bar = None


def _no_plugins() -> "Plugins":
    from aps5conv.run.plugins import Plugins  # Which imports this module.

    return Plugins()


@dataclass(frozen=True, kw_only=True, eq=False)
class Context:
    """The run as one plugin sees it. `Context()` will do in a test."""

    settings: Settings = field(default_factory=Settings)
    options: Mapping[str, Any] = field(default_factory=dict)
    """The plugin's own options, by `Option.name`."""
    _reporter: Reporter = field(default_factory=Reporter, repr=False)
    _plugins: "Plugins" = field(default_factory=_no_plugins, repr=False)
    _can_do_without_lines: bool = field(default=False, repr=False)
    """Whether `settings.inline` is set only because an output prefers it."""

    def warn(self, text: str) -> None:
        """Say that a name or a count is missing or in doubt. It fails a `--strict` run."""
        self._reporter.say("warning", text)

    def note(self, text: str) -> None:
        """Say something that helps and is no fault."""
        self._reporter.say("note", text)

    def track(
        self, items: Iterable[T], label: str, total: int | None = None, size: Callable[[T], int] | None = None
    ) -> Iterator[T]:
        """The items, under a progress bar once the run is long. With `size`, progress is counted in bytes."""
        return self._reporter.track(items, label, total, size)

    def _silenced(self) -> "Context":
        """For a trial reading, whose messages are no news to the user."""
        return replace(self, _reporter=Reporter(lambda level, text: None))

    def _lenient(self) -> "Context":
        """For work that the run can do without, whose warnings are only notes."""
        return replace(self, _reporter=Reporter(lambda level, text: self.note(text)))
