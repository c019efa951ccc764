"""Takes what a writer produces to a file or to standard output."""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from aps5conv.base.errors import PLUGIN_FAILURES, Error, cannot_write, deleted_folder_as_error, explain_plugin
from aps5conv.base.files import write_file
from aps5conv.base.streams import print_bytes
from aps5conv.run.context import Context
from aps5conv.run.plugins import context_for
from aps5conv.writing.descriptors import Content, Output
from aps5conv.writing.targets import Target

# Profiles repeat themselves so much that higher levels gain little, for several times the time.
_GZIP_LEVEL = 1
_GZIP_WRAPPER = 31
_DESCRIPTORS = ("/dev/std", "/dev/fd/", "/proc/self/fd/")


def write_all(
    targets: Sequence[Target], write: Callable[[Output, Context], Content], context: Context, *, open: bool
) -> list[Path]:
    """Write each target, open those that have a viewer if asked to, and return the files."""
    viewers = [(output, output.open, path) for output, path in targets if output.open and path] if open else []
    if open and not viewers:
        raise Error(
            "--open has no file to open", "add --to flamegraph, html, speedscope, firefox or pprof, without -o -"
        )
    for target in targets:
        _deliver(target, partial(write, target.output, context_for(target.output, context)), context)
    for output, show, path in viewers:
        try:
            show(path, context_for(output, context))
        except PLUGIN_FAILURES as failure:
            context.warn(f"cannot open {path}: {explain_plugin(failure)}")
    return [path for _, path in targets if path]


def _deliver(target: Target, write: Callable[[], Content], context: Context) -> None:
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
        raise cannot_write(failure, path, "-o") from None
    if output.how_to_open:
        context.note(f"wrote {path}; {output.how_to_open.replace('{path}', _quoted(path))}")
    else:
        context.note(f"wrote {path}")


def _quoted(path: Path) -> str:
    is_plain = all(character.isalnum() or character in "._-/\\:" for character in str(path))
    return str(path) if is_plain else f'"{path}"'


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
        with deleted_folder_as_error():
            content = write()
            for chunk in [content] if isinstance(content, str | bytes) else content:
                yield chunk if isinstance(chunk, bytes) else chunk.encode("utf-8", "replace")
    except Error:
        raise
    except PLUGIN_FAILURES as failure:
        raise Error(f"the output plugin {name} failed: {explain_plugin(failure)}", "tell its author") from failure


def _compressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WRAPPER)  # Unlike gzip's, its header has no time.
    yield from map(compressor.compress, chunks)
    yield compressor.flush()
