"""The tables that all tracks of a Firefox Profiler file share."""

from collections.abc import Mapping, Sequence
from typing import Any

from aps5conv.api import CallTree, Frame, Profile, Stack, project
from aps5conv_plugins.outputs.tables import Strings

_OTHER, _WAITING, _FIRST_MODULE = 0, 1, 2


class Frames:
    """One frame for each level of inlining at each source line, and a second one for a leaf that waits."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.modules = sorted({function.module for function in profile.functions if function.module}, key=str)
        self._rows: list[tuple[Frame, int, int, bool]] = []
        """Each frame, its host function, its inline depth, and whether it waits."""
        ids = {frames: self._add(frames) for frames in sorted(set(profile.frames))}
        self._table = list(map(ids.__getitem__, profile.frames))
        self._waiting_twin: dict[int, int] = {}

    def stacks(self, every: Mapping[Stack, int], waiting: Mapping[Stack, int]) -> dict[Stack, int]:
        stacks = project(every, self._table)
        for stack, count in sorted(project(waiting, self._table).items()):
            if stack[-1] not in self._waiting_twin:
                self._waiting_twin[stack[-1]] = len(self._rows)
                self._rows.append((*self._rows[stack[-1]][:3], True))
            stacks[(*stack[:-1], self._waiting_twin[stack[-1]])] = count
            stacks[stack] -= count
            if not stacks[stack]:
                del stacks[stack]
        return stacks

    def stack_of(self, locations: Stack, waits: bool) -> Stack:
        """For a stack of a thread whose `stacks` have been asked for."""
        *callers, leaf = (frame for location in locations for frame in self._table[location])
        return (*callers, self._waiting_twin[leaf] if waits else leaf)

    def stray_files(self) -> list[tuple[int, str]]:
        """The format has one file for a function. These are the frames that lie in another, with theirs."""
        file_of = self._file_of_functions()
        frames = (frame for frame, _, _, _ in self._rows)
        return [(row, frame.file) for row, frame in enumerate(frames) if frame.file != file_of.get(frame.function, "")]

    def shared_tables(self, tree: CallTree, viewer_names: Sequence[str], strings: Strings) -> dict[str, Any]:
        functions, rows = self._profile.functions, self._rows
        module_index = {module: index for index, module in enumerate(self.modules)}
        resources = [module_index[function.module] if function.module else -1 for function in functions]
        names = [strings[name] for name in viewer_names]
        files = Strings()
        source_of = {function: files[file] for function, file in self._file_of_functions().items()}
        hosts = sorted({host for _, host, depth, _ in rows if depth and resources[host] >= 0})
        symbol_of = {host: index for index, host in enumerate(hosts)}
        category_of = [_OTHER if resource < 0 else _FIRST_MODULE + resource for resource in resources]
        return {
            "stackTable": table(frame=tree.item, prefix=[None if parent < 0 else parent for parent in tree.parent]),
            "frameTable": table(
                address=[start if (start := functions[row[1]].start) is not None else -1 for row in rows],
                inlineDepth=[depth for _, _, depth, _ in rows],
                category=[_WAITING if waits else category_of[host] for _, host, _, waits in rows],
                subcategory=0,
                func=[frame.function for frame, _, _, _ in rows],
                nativeSymbol=[symbol_of.get(host) for _, host, _, _ in rows],
                innerWindowID=None,
                line=[frame.line or None for frame, _, _, _ in rows],
                column=None,
            ),
            "funcTable": table(
                name=names,
                isJS=False,
                relevantForJS=False,
                resource=resources,
                source=list(map(source_of.get, range(len(functions)))),
                lineNumber=None,
                columnNumber=None,
            ),
            "resourceTable": table(
                lib=list(range(len(self.modules))), name=[strings[m.name] for m in self.modules], host=None, type=1
            ),
            "nativeSymbols": table(
                libIndex=[resources[host] for host in hosts],
                address=[functions[host].start or 0 for host in hosts],
                name=[names[host] for host in hosts],
                functionSize=None,
            ),
            "sources": table(filename=[strings[file] for file in files], uuid=None),
            "stringArray": list(strings),
        }

    def _file_of_functions(self) -> dict[int, str]:
        return {frame.function: frame.file for frame, _, _, _ in self._rows if frame.file}

    def _add(self, frames: Sequence[Frame]) -> Stack:
        first = len(self._rows)
        self._rows += [(frame, frames[0].function, depth, False) for depth, frame in enumerate(frames)]
        return tuple(range(first, len(self._rows)))


def table(**columns: object) -> dict[str, Any]:
    """The first column gives the length, and a value that is no list fills its column."""
    length = next(len(column) for column in columns.values() if isinstance(column, list))
    return {**{name: c if isinstance(c, list) else [c] * length for name, c in columns.items()}, "length": length}
