"""Plugins made in a test."""

from aps5conv.api import FrameTimeSource, Input, Locator, Output, SymbolSource, hookimpl


def plugin(*descriptors):
    """For the `plugins` keyword."""

    def hook_for(kind):
        return hookimpl(lambda self: [each for each in descriptors if isinstance(each, kind)])

    class Plugin:
        aps5conv_inputs = hook_for(Input)
        aps5conv_frame_time_sources = hook_for(FrameTimeSource)
        aps5conv_locators = hook_for(Locator)
        aps5conv_symbol_sources = hook_for(SymbolSource)
        aps5conv_outputs = hook_for(Output)

    return [Plugin()]


def reader(read, **fields):
    """An input that claims every file."""
    return Input(**{"name": "mine", "help": "", "priority": 0, "detect": lambda source: True, "read": read} | fields)
