"""`disassemblies`: a report that needs the run's plugins, since its modules are looked for again."""

from collections.abc import Sequence
from dataclasses import replace

from aps5conv.hooks import Registry
from aps5conv.model.function import Function
from aps5conv.model.profile import Profile
from aps5conv.reports.disassembly import Disassembly, disassemble
from aps5conv.run.context import Context
from aps5conv.run.settings import Settings


def disassemblies(
    profile: Profile, functions: Sequence[Function], context: Context, *, around: int = 40
) -> list[Disassembly]:
    """A disassembly for each function, of what lies within `around` instructions of a sample.

    Each module is looked for as it was when the profile was loaded, and passes the gate once for each call.
    """
    return disassemble(profile, functions, as_it_was_loaded(profile, context), around)


def as_it_was_loaded(profile: Profile, context: Context) -> Context:
    """The context in which to look for the profile's modules again."""
    settings = Settings(**profile._made_with) if profile._made_with else context.settings
    settings = replace(settings, inline=settings.inline or profile.has_lines)
    plugins = context._plugins if context._plugins.entries else Registry()
    return replace(context, settings=settings, _plugins=plugins)
