"""The script that `trial` runs. It answers each line's symbol with the length of its name, or ends if that is slow."""

import faulthandler
import sys

_SECONDS = 0.5
"""A name within the limit takes about a millisecond."""


def main(packages: str) -> None:
    sys.path.append(packages)
    from pycxxfilt import demangle

    for line in sys.stdin.buffer:
        symbol = line.removesuffix(b"\n").decode("unicode_escape")
        faulthandler.dump_traceback_later(_SECONDS, exit=True)  # Unlike a timer, it needs no turn in the interpreter.
        try:
            length = len(demangle(symbol) or "")
        except ValueError:
            length = 0
        faulthandler.cancel_dump_traceback_later()
        print(length, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
