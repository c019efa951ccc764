"""`--thread`: keeps the threads that the user named."""

from dataclasses import replace

from aps5conv.errors import Error
from aps5conv.model.capture import Capture
from aps5conv.text import listed


def select_thread(capture: Capture, wanted: str) -> Capture:
    """`wanted` is a thread's id, its name, its label, or the label of a merged capture."""
    kept = [
        thread
        for thread, label in zip(capture.threads, capture.thread_labels(), strict=True)
        if wanted in filter(None, ["" if thread.id is None else str(thread.id), thread.name, thread.source, label])
    ]
    if kept:
        return replace(capture, threads=kept)
    known = []
    for thread in capture.threads:
        name = thread.name or thread.source
        known.append(name if thread.id is None else f"{thread.id} ({name})" if name else str(thread.id))
    fix = f"choose from {listed(known, 500)}" if any(known) else "this capture has no threads, so leave out --thread"
    raise Error(f"there is no thread {wanted}", fix, path=capture.paths[0] if capture.paths else None)
