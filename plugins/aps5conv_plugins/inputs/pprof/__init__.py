"""pprof profiles. Ours come back exactly as they were written; other programs' are read by their names."""

from aps5conv.api import Capture, Context, Source
from aps5conv_plugins import pprof_format
from aps5conv_plugins.inputs.pprof.foreign import read_foreign
from aps5conv_plugins.inputs.pprof.message import take
from aps5conv_plugins.inputs.pprof.saved import read_saved


def read_pprof(source: Source, context: Context) -> Capture:
    message = None if source.is_cut_off else take(source)
    if message is None:
        raise source.error(None, "this is no pprof profile, or one that is cut off", "copy the file again")
    try:
        extras = pprof_format.extras_in(message)
        return read_saved(source, message, extras, context) if extras else read_foreign(source, message, context)
    except pprof_format.NewerVersionError:
        raise source.error(None, "a newer aps5conv wrote this profile", "upgrade aps5conv") from None
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as failure:
        raise source.error(None, f"the pprof profile is damaged ({failure!r})", "copy the file again") from None
