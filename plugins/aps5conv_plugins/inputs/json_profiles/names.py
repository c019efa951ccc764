"""Locations for frames that come with a name, and perhaps a source file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from aps5conv.api import CaptureBuilder, Frame, Function, Location

# Every package has one, so the name says nothing without its folder.
_COMMON_FILE = re.compile(r"(?:__init__|__main__|index)\.\w+")
# Servers add one to a script's address to defeat caches, so it changes from run to run.
_QUERY = re.compile(r"\?[^\\/?]*$")
_MOST_FOLDERS = 32


class Definition(NamedTuple):
    """A function as a file describes it."""

    name: str
    file: str = ""
    first_line: int = 0
    """Where it begins, if the format says."""
    column: int = 0
    module: int | None = None


class Names:
    """As in frames that come as text, a script's function has its file in its name.

    | `run (jobs.py)`       |                                                                   |
    | `run (net/jobs.py)`   | another jobs.py has a `run` too                                   |
    | `run (jobs.js:14)`    | the format says where it begins; a diff allows for that to change |
    | `run (jobs.js:14:30)` | another begins on that line                                       |
    | `run (?:14)`          | it has no file, as in `eval`, and has a namesake                  |
    | `game.exe!run`        | native code has a file only if a namesake has another             |
    """

    def __init__(self, builder: CaptureBuilder, definitions: Iterable[Definition]) -> None:
        self._builder = builder
        namesakes: dict[tuple[str, int | None], list[Definition]] = defaultdict(list)
        for definition in dict.fromkeys(definitions):
            if definition.file or (definition.first_line and definition.module is None):
                namesakes[definition.name, definition.module].append(definition)
        self._names: dict[Definition, str] = {}
        for (name, module), group in namesakes.items():
            is_a_script = module is None and (len(group) > 1 or group[0].file)
            if is_a_script or len({definition.file for definition in group}) > 1:
                self._names |= {definition: f"{name} ({place})" for definition, place in _places(group).items()}

    def frame(self, definition: Definition, line: int = 0) -> Frame:
        function = Function(self._names.get(definition, definition.name))
        return Frame(self._builder.function(function, definition.module), definition.file, line)

    def location(self, definition: Definition, line: int = 0) -> int:
        if definition.module is None and not definition.file:
            return self._builder.label(self._names.get(definition, definition.name))
        return self._builder.named(Location(definition.module, None, False), [self.frame(definition, line)])


def _places(namesakes: list[Definition]) -> dict[Definition, str]:
    files = _short_files({definition.file for definition in namesakes})
    on_line = Counter((definition.file, definition.first_line) for definition in namesakes)
    places = {}
    for definition in namesakes:
        place = files[definition.file] or "?"
        if on_line[definition.file, definition.first_line] > 1:
            place += f":{definition.first_line}:{definition.column}"
        elif definition.first_line:
            place += f":{definition.first_line}"
        places[definition] = place
    return places


def _short_files(files: set[str]) -> dict[str, str]:
    """The least of each path's end that no other path has."""
    parts = {file: re.split(r"[\\/]", _QUERY.sub("", file)) for file in files}
    short = {}
    for length in range(1, _MOST_FOLDERS):
        owners: dict[str, list[str]] = defaultdict(list)
        for file, path in parts.items():
            owners["/".join(path[-length:])].append(file)
        for end, (file, *others) in owners.items():
            if end and not others and not (length == 1 and _COMMON_FILE.fullmatch(end)):
                short[file] = end
                del parts[file]
        if not parts:
            break
    return short | {file: file for file in parts}
