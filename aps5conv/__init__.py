"""Named profiles from AnyPS5's CPU samples. Plugins import `aps5conv.api`."""

from aps5conv.base.errors import Error, ProfileWarning
from aps5conv.base.version import __version__

__all__ = ["Error", "ProfileWarning", "__version__", "convert", "diff", "load"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aps5conv.pipeline import convert, diff, load
else:
    # Imported on first use, so that the command is ready for Ctrl-C before the slow imports begin.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'aps5conv' has no attribute {name!r}")
        from aps5conv import pipeline

        return getattr(pipeline, name)
