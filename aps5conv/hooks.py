"""The hooks, and the loading of plugins. A hook only registers: it returns descriptors, and does no work."""

import os
import sys
from collections.abc import Iterable, Iterator

import pluggy

from aps5conv.base.errors import PLUGIN_FAILURES, Error, explain_plugin
from aps5conv.naming.descriptors import Locator, SymbolSource
from aps5conv.reading.descriptors import FrameTimeSource, Input
from aps5conv.run.installed import EntryPoint, Provider, as_pip_compares, entry_points
from aps5conv.run.plugins import Descriptor, Entry, Plugins
from aps5conv.writing.descriptors import Output

PROJECT = "aps5conv"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def aps5conv_inputs() -> Iterable[Input]:
    """Formats to read."""
    raise NotImplementedError


@hookspec
def aps5conv_frame_time_sources() -> Iterable[FrameTimeSource]:
    """Kinds of file that say how long frames took."""
    raise NotImplementedError


@hookspec
def aps5conv_locators() -> Iterable[Locator]:
    """Places to look for modules and PDBs."""
    raise NotImplementedError


@hookspec
def aps5conv_symbol_sources() -> Iterable[SymbolSource]:
    """Ways to name addresses in a binary."""
    raise NotImplementedError


@hookspec
def aps5conv_outputs() -> Iterable[Output]:
    """Formats to write."""
    raise NotImplementedError


KIND_OF_HOOK: dict[str, type[Descriptor]] = {
    "aps5conv_inputs": Input,
    "aps5conv_frame_time_sources": FrameTimeSource,
    "aps5conv_locators": Locator,
    "aps5conv_symbol_sources": SymbolSource,
    "aps5conv_outputs": Output,
}


class Registry(Plugins):
    """The installed plugins and any `extra` objects with hooks. One that fails to load is recorded and skipped."""

    def __init__(self, extra: Iterable[object] = ()) -> None:
        super().__init__()
        for entry_point in _installed():
            self._load(entry_point, entry_point.provider)
        for plugin in extra:
            self._load(plugin, Provider(getattr(plugin, "__name__", type(plugin).__name__)))
        self.entries = _without_those_that_give_way(self.entries)
        self.entries.sort(key=lambda entry: (entry.descriptor.priority, entry.descriptor.name))

    def _load(self, plugin: object, provider: Provider) -> None:
        try:
            descriptors = list(_descriptors_of(plugin.load() if isinstance(plugin, EntryPoint) else plugin))
        except PLUGIN_FAILURES as failure:
            who = f"the plugin {provider.name} of {provider.distribution}"
            self.failures.append(f"{who} failed to load, and is skipped: {explain_plugin(failure)}")
        else:
            self.entries += [Entry(descriptor, provider) for descriptor in descriptors]


def _without_those_that_give_way(entries: list[Entry]) -> list[Entry]:
    held = {descriptor._claim for descriptor, _ in entries if not descriptor.gives_way}
    return [entry for entry in entries if not (entry.descriptor.gives_way and entry.descriptor._claim in held)]


def _installed() -> list[EntryPoint]:
    """With APS5CONV_PLUGINS set, only our own and those of the distributions that it lists."""
    found = entry_points(PROJECT)
    listed = os.environ.get("APS5CONV_PLUGINS")
    if listed is None:
        return found
    allowed = {PROJECT, *map(as_pip_compares, listed.split(","))}
    return [each for each in found if as_pip_compares(each.provider.distribution) in allowed]


def _descriptors_of(plugin: object) -> Iterator[Descriptor]:
    # With a manager each, one plugin can neither break another's hooks nor wrap them.
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(sys.modules[__name__])
    manager.register(plugin)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise Error("it has no hooks", "mark each with @hookimpl")
    for hook, kind in KIND_OF_HOOK.items():
        for answer in getattr(manager.hook, hook)():
            for descriptor in answer:
                if not isinstance(descriptor, kind):
                    raise Error(f"a hook returned {type(descriptor).__name__} where {kind.__name__} belongs")
                descriptor._check()
                yield descriptor
