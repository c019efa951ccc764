"""Exit statuses, and the line on standard error that explains one. Quick to import."""

import sys
from contextlib import suppress

from aps5conv.base.text import printable

DONE, CHECK_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
SKIP = 125
"""What `git bisect run` takes for a commit that cannot be tested."""


def say(text: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):
            print(printable(text), file=sys.stderr, flush=True)
