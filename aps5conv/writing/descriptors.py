"""The plugins that write."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aps5conv.base.errors import Error
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context
from aps5conv.run.plugins import Descriptor

if TYPE_CHECKING:  # Only a diff pays for importing it.
    from aps5conv.reports.comparison import Comparison

Content = str | bytes | Iterable[str] | Iterable[bytes]
"""What a writer returns or yields. Text is written as UTF-8, with its line ends as they are."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Output(Descriptor):
    """A format to write. The core opens, compresses and renames the file."""

    _kind = "output"

    write: Callable[[Profile, Context], Content]
    suffix: str
    """Ends its files' names, and picks this format for `-o`."""
    to_stdout: bool = False
    """Whether it is printed when there is no `-o`."""
    gzip: bool = False
    needs_stacks: bool = False
    """Whether a flat capture is an error."""
    needs_times: bool = False
    """Whether a capture whose samples have no times is an error."""
    needs_inlines: bool = False
    """Whether asking for it implies `--inline`, for every format of that run."""
    prefers_inlines: bool = False
    """The same, but a machine that cannot read source lines gets a note and no warning."""
    shows_code: bool = False
    """Whether it heeds `--function` and `--source` without either of those, by way of `detail_of`."""
    shows_inclusive: bool = False
    """Whether it shows a flat capture's inclusive counts, rather than its leaves alone."""
    write_diff: Callable[["Comparison", Context], Content] | None = None
    how_to_open: str = ""
    """Told to the user after writing. `{path}` stands for the file."""
    open: Callable[[Path, Context], None] | None = None
    """What `--open` does."""

    def _check(self) -> None:
        super()._check()
        if not (isinstance(self.suffix, str) and self.suffix):
            raise Error(f"the output {self.name!r} has no suffix")
