"""Takes what a writer produces to a file or to standard output."""

import errno
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from aps5conv.context import Context
from aps5conv.descriptors import Content
from aps5conv.errors import PLUGIN_FAILURES, Error, explain
from aps5conv.files import write_file
from aps5conv.writing.targets import Target

# Profiles repeat themselves so much that higher levels gain little, for several times the time.
_GZIP_LEVEL = 1
_GZIP_WRAPPER = 31
_DESCRIPTORS = ("/dev/std", "/dev/fd/", "/proc/self/fd/")


def deliver(target: Target, write: Callable[[], Content], context: Context) -> None:
    output, path = target
    chunks: Iterable[bytes] = _encoded(output.name, write)
    if output.gzip:
        chunks = _compressed(chunks)
    if path is None:
        print_bytes(list(chunks))  # A writer that fails prints nothing.
        return
    try:
        _write(path, context.track(chunks, f"writing {path}", None, len))
    except OSError as failure:
        fix = "free some space" if failure.errno == errno.ENOSPC else "close what has it open, or choose another -o"
        raise Error(f"cannot write: {explain(failure)}", fix, path=path) from None
    quoted = str(path) if all(c.isalnum() or c in "._-/\\:" for c in str(path)) else f'"{path}"'
    context.note(f"wrote {path}" + (f"; {output.how_to_open.replace('{path}', quoted)}" if output.how_to_open else ""))


def print_bytes(chunks: Iterable[bytes]) -> None:
    """Write to standard output, untouched by its encoding and line ends. A reader that has left is no error."""
    stream = sys.stdout
    if stream is None:
        return
    if not hasattr(stream, "buffer"):  # A notebook, or redirect_stdout.
        stream.write(b"".join(chunks).decode("utf-8", "replace"))
        return
    try:
        stream.flush()
        stream.buffer.writelines(chunks)
        stream.buffer.flush()
    except OSError as failure:
        # Python flushes again when it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if failure.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports a closed pipe as EINVAL.
            raise Error(f"cannot write to standard output: {explain(failure)}", "free some space") from None


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    # A rename would replace the device or pipe itself, or the file that the shell has opened for a descriptor.
    if os.path.exists(path) and (not os.path.isfile(path) or str(path).startswith(_DESCRIPTORS)):
        with open(path, "ab") as device:
            device.writelines(chunks)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(Path(os.path.realpath(path)), chunks)


def _encoded(name: str, write: Callable[[], Content]) -> Iterator[bytes]:
    try:
        content = write()
        for chunk in [content] if isinstance(content, str | bytes) else content:
            yield chunk if isinstance(chunk, bytes) else chunk.encode("utf-8", "replace")
    except Error:
        raise
    except PLUGIN_FAILURES as failure:
        raise Error(f"the output plugin {name} failed: {explain(failure)}", "tell its author") from failure


def _compressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WRAPPER)  # Unlike gzip's, its header has no time.
    yield from map(compressor.compress, chunks)
    yield compressor.flush()
