"""What every kind of plugin shares, and the plugins of one run. Each stage has its own kind of descriptor."""

import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, TypeVar

from aps5conv.base.errors import Error
from aps5conv.run.context import Context
from aps5conv.run.installed import Provider

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")


def lazy(reference: str) -> Callable[..., Any]:
    """The function `package.module:name`, imported when it is first called."""
    return lambda *arguments: pkgutil.resolve_name(reference)(*arguments)


@dataclass(frozen=True, kw_only=True, eq=False)
class Option:
    """Appears as `--PLUGIN-NAME`, and reaches the plugin as `context.options[NAME]`."""

    name: str
    help: str
    parse: Callable[[str], object] | None = str
    """Turns the argument into a value, or raises ValueError. None makes the option a switch."""
    default: object = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Descriptor:
    """What a hook returns. It is cheap: the work is imported when one of its callables is called."""

    _kind: ClassVar[str]
    """What messages call this kind of plugin."""

    name: str
    help: str
    options: Sequence[Option] = ()
    priority: int = 50
    """Lower goes first. Equal priorities go by name."""
    gives_way: bool = False
    """Whether it is left out if another plugin of its kind has its name. Otherwise the two clash."""

    @property
    def _claim(self) -> tuple[str, str]:
        return self._kind, self.name

    def _check(self) -> None:
        if not isinstance(self.priority, int):
            raise Error(f"the priority of {self.name!r} is not a whole number")
        for name in (self.name, *(option.name for option in self.options)):
            if not _NAME.fullmatch(name):
                raise Error(f"the name {name!r} is not lower-case letters, digits and hyphens")


D = TypeVar("D", bound=Descriptor)


def context_for(descriptor: Descriptor, context: Context) -> Context:
    """The run's context with this plugin's own options in it."""
    given = context.settings.plugin_options
    options = {
        option.name: given.get(f"{descriptor.name}-{option.name}", option.default) for option in descriptor.options
    }
    return replace(context, options=options)


class Entry(NamedTuple):
    descriptor: Descriptor
    provider: Provider


class Plugins:
    """The descriptors that a run can use, and what went wrong in loading others. `hooks.Registry` fills it."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.failures: list[str] = []

    def all(self, kind: type[D]) -> list[D]:
        """In order of priority."""
        return [descriptor for descriptor, _ in self.entries if isinstance(descriptor, kind)]

    def named(self, kind: type[D], name: str) -> D:
        found = [descriptor for descriptor in self.all(kind) if descriptor.name == name.lower()]
        if not found:
            names = ", ".join(sorted({descriptor.name for descriptor in self.all(kind)}))
            fix = f"choose from {names}" if names else "install aps5conv with pip, which registers its plugins"
            raise Error(f"unknown {kind._kind} format {name!r}", fix)
        if len(found) > 1:
            raise Error(self._clashes()[found[0]._claim])
        return found[0]

    def problems(self) -> Iterator[str]:
        yield from self.failures
        yield from self._clashes().values()

    def check_options(self, given: Iterable[str]) -> None:
        known = {f"{descriptor.name}-{option.name}" for descriptor, _ in self.entries for option in descriptor.options}
        for name in given:
            if name not in known:
                raise Error(f"no plugin has the option {name!r}", f"choose from {', '.join(sorted(known))}")

    def _clashes(self) -> dict[tuple[str, str], str]:
        """A message for each kind and name that several plugins claim."""
        claims: dict[tuple[str, str], list[Provider]] = {}
        for descriptor, provider in self.entries:
            claims.setdefault(descriptor._claim, []).append(provider)
        clashes = {}
        for (kind, name), providers in claims.items():
            if len(providers) > 1:
                rivals = " and ".join(provider.distribution for provider in providers)
                clashes[kind, name] = f"the {kind} name {name!r} is claimed by {rivals}; uninstall one of them"
        return clashes
