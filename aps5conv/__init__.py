"""Named profiles from AnyPS5's CPU samples. Plugins import `aps5conv.api`."""

from aps5conv.base.errors import Error, ProfileWarning
from aps5conv.base.version import __version__

__all__ = ["Error", "ProfileWarning", "__version__", "convert", "diff", "load"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aps5conv.pipeline.convert import convert, load
    from aps5conv.pipeline.diff import diff
else:
    # Imported on first use, so that the command is ready for Ctrl-C before the slow imports begin.
    def __getattr__(name):
        homes = {
            "convert": "aps5conv.pipeline.convert",
            "load": "aps5conv.pipeline.convert",
            "diff": "aps5conv.pipeline.diff",
        }
        if name not in homes:
            raise AttributeError(f"module 'aps5conv' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(homes[name]), name)
