"""Reads what one argument stands for. A plain file, which is the usual one, pays nothing for the rest."""

import os
from pathlib import Path

from aps5conv.model.capture import Capture
from aps5conv.reading.content import STANDARD_STREAM
from aps5conv.reading.frames.files import files_in, here_and_above, mention
from aps5conv.reading.read import read_path
from aps5conv.reading.snapshot_names import seconds_of
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins


def read_argument(path: Path, since: Path | None, plugins: Plugins, context: Context) -> Capture:
    settings = context.settings
    asks_about_time = since or settings.window or settings.per_frame or settings.frame_times
    is_a_folder = path != STANDARD_STREAM and os.path.isdir(path)
    if asks_about_time or is_a_folder or seconds_of(path) is not None:
        from aps5conv.reading.timed import read_timed

        return read_timed(path, since, plugins, context)
    capture = read_path(path, plugins, context)
    mention(files_in(here_and_above(path.parent), plugins), capture, context)
    return capture
