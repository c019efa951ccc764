"""Named profiles from AnyPS5's CPU samples. Plugins import `aps5conv.api`."""

from aps5conv.errors import Error, ProfileWarning
from aps5conv.pipeline import convert, diff, load
from aps5conv.version import __version__

__all__ = ["Error", "ProfileWarning", "__version__", "convert", "diff", "load"]
