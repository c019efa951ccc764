"""The plugins of one run."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import NamedTuple, TypeVar

import pluggy

from aps5conv import hookspecs
from aps5conv.context import Context
from aps5conv.descriptors import Descriptor, Input, Locator, Output, SymbolSource
from aps5conv.errors import PLUGIN_FAILURES, Error, explain

D = TypeVar("D", bound=Descriptor)

KINDS: dict[type[Descriptor], str] = {
    Input: "input",
    Locator: "locator",
    SymbolSource: "symbol source",
    Output: "output",
}
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")


class Origin:
    """Where a plugin came from. Its distribution's metadata is slow to parse, and read only when asked for."""

    def __init__(self, name: str, entry_point: EntryPoint | None = None) -> None:
        self.name = name
        self._distribution = entry_point and entry_point.dist

    @cached_property
    def distribution(self) -> str:
        return self._distribution.name if self._distribution else self.name

    @cached_property
    def version(self) -> str:
        return self._distribution.version if self._distribution else ""


class Entry(NamedTuple):
    descriptor: Descriptor
    kind: str
    origin: Origin


class Failure(NamedTuple):
    origin: Origin
    reason: str


class Registry:
    """The installed plugins and any `extra` objects with hooks. One that fails to load is recorded and skipped."""

    def __init__(self, extra: Iterable[object] = ()) -> None:
        self.entries: list[Entry] = []
        self.failures: list[Failure] = []
        self.clashing_options: list[str] = []
        for entry_point in sorted(entry_points(group=hookspecs.PROJECT), key=lambda e: (e.name, e.value)):
            self._load(entry_point, Origin(entry_point.name, entry_point))
        for plugin in extra:
            self._load(plugin, Origin(getattr(plugin, "__name__", type(plugin).__name__)))
        self.entries.sort(key=lambda entry: (entry.descriptor.priority, entry.descriptor.name))

    def all(self, kind: type[D]) -> list[D]:
        """In order of priority."""
        return [entry.descriptor for entry in self.entries if isinstance(entry.descriptor, kind)]

    def named(self, kind: type[D], name: str) -> D:
        found = [descriptor for descriptor in self.all(kind) if descriptor.name == name.lower()]
        if not found:
            names = ", ".join(sorted({descriptor.name for descriptor in self.all(kind)}))
            fix = f"choose from {names}" if names else "install aps5conv with pip, which registers its plugins"
            raise Error(f"unknown {KINDS[kind]} format {name!r}", fix)
        if len(found) > 1:
            raise Error(self._clashes()[KINDS[kind], found[0].name])
        return found[0]

    def problems(self) -> Iterator[str]:
        for origin, reason in self.failures:
            yield f"the plugin {origin.name} of {origin.distribution} failed to load, and is skipped: {reason}"
        yield from self._clashes().values()
        for flag in self.clashing_options:
            yield f"a plugin's option {flag} is taken already, and cannot be given to it"

    def check_options(self, given: Iterable[str]) -> None:
        known = {f"{e.descriptor.name}-{option.name}" for e in self.entries for option in e.descriptor.options}
        for name in given:
            if name not in known:
                raise Error(f"no plugin has the option {name!r}", f"choose from {', '.join(sorted(known))}")

    def _clashes(self) -> dict[tuple[str, str], str]:
        claims: dict[tuple[str, str], list[Origin]] = {}
        for descriptor, kind, origin in self.entries:
            claims.setdefault((kind, descriptor.name), []).append(origin)
        return {
            (kind, name): f"the {kind} name {name!r} is claimed by "
            f"{' and '.join(origin.distribution for origin in origins)}; uninstall one of them"
            for (kind, name), origins in claims.items()
            if len(origins) > 1
        }

    def _load(self, plugin: object, origin: Origin) -> None:
        # With a manager each, one plugin can neither break another's hooks nor wrap them.
        manager = pluggy.PluginManager(hookspecs.PROJECT)
        manager.add_hookspecs(hookspecs)
        try:
            plugin = plugin.load() if isinstance(plugin, EntryPoint) else plugin
            manager.register(plugin)
            manager.check_pending()
            if not manager.get_hookcallers(plugin):
                raise Error("it has no hooks", "mark each with @hookimpl")
            entries = [
                Entry(_checked(descriptor, kind), word, origin)
                for kind, word in KINDS.items()
                for answer in getattr(manager.hook, f"aps5conv_{word.replace(' ', '_')}s")()
                for descriptor in answer
            ]
        except PLUGIN_FAILURES as failure:
            self.failures.append(Failure(origin, explain(failure)))
        else:
            self.entries += entries


def context_for(descriptor: Descriptor, context: Context) -> Context:
    """The run's context with this plugin's own options in it."""
    given = context.settings.plugin_options
    options = {o.name: given.get(f"{descriptor.name}-{o.name}", o.default) for o in descriptor.options}
    return replace(context, options=options)


def _checked(descriptor: object, kind: type[Descriptor]) -> Descriptor:
    if not isinstance(descriptor, kind):
        raise Error(f"a hook returned {type(descriptor).__name__} where {kind.__name__} belongs")
    if not isinstance(descriptor.priority, int):
        raise Error(f"the priority of {descriptor.name!r} is not a whole number")
    if isinstance(descriptor, Output) and not (isinstance(descriptor.suffix, str) and descriptor.suffix):
        raise Error(f"the output {descriptor.name!r} has no suffix")
    for name in (descriptor.name, *(option.name for option in descriptor.options)):
        if not _NAME.fullmatch(name):
            raise Error(f"the name {name!r} is not lower-case letters, digits and hyphens")
    return descriptor
