"""What one server answered in place of files, and how the user is told."""

from dataclasses import dataclass, field

from aps5conv.api import Context, Wanted
from aps5conv_plugins.locators.stores.cache import Cache
from aps5conv_plugins.locators.stores.remote import FORBIDDEN
from aps5conv_plugins.locators.stores.symbol_path import Server

_MOST_NAMES = 5


@dataclass
class Answers:
    problems: list[str] = field(default_factory=list)
    statuses: dict[Wanted, int] = field(default_factory=dict)
    """For each file that it does not have, or does not give."""
    remembered_misses: list[Wanted] = field(default_factory=list)

    def tell(self, server: Server, fetched: set[Wanted], context: Context) -> None:
        """A miss is a note, and is no news if another server had the file. A failure is a warning."""
        subject = f"the symbol server {server.address.shown}"
        if self.problems:
            more = f" (and {len(self.problems) - 1} more)" if len(self.problems) > 1 else ""
            context.warn(f"{subject} failed: {min(self.problems)}{more}")
        for status in sorted(set(self.statuses.values())):
            if files := {wanted for wanted, its in self.statuses.items() if its == status} - fetched:
                context.note(f"{subject} answered {status} for {_names(files)}: {_meaning(status)}")
        if files := set(self.remembered_misses) - fetched:
            context.note(
                f"{subject} was not asked for {_names(files)}, which it lacked less than a day ago; "
                f"delete {Cache(server.cache).misses} to ask again"
            )


def _meaning(status: int) -> str:
    if status == FORBIDDEN:
        return "it has no such file, or it refuses access; check the login, the token and any proxy"
    return "it has no such file"


def _names(files: set[Wanted]) -> str:
    names = sorted(wanted.name for wanted in files)
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
