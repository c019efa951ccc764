"""Which threads are kept: those that `--process` and `--thread` name, and those of runs that have samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from aps5conv.base.errors import Error
from aps5conv.base.text import listed
from aps5conv.model.capture import Capture, Thread
from aps5conv.run.context import Context

C = TypeVar("C", bound=Capture)

_LONGEST_LINUX_NAME = 15


def select_process(capture: C, wanted: str) -> C:
    """`wanted` is a process's id, its label, or its name, which several may have."""
    kept = [thread for thread in capture.threads if _is_in_process(thread, wanted)]
    if kept:
        return replace(capture, threads=kept)
    known = [process.label for process in capture.processes()]
    fix = f"choose from {listed(known, 100)}" if known else "this capture has no processes, so leave out --process"
    raise Error(f"there is no process {wanted}", fix, path=capture.paths[0] if capture.paths else None)


def _is_in_process(thread: Thread, wanted: str) -> bool:
    if thread.pid is not None and wanted in (str(thread.pid), thread.process_label):
        return True
    name, wanted = (each.lower().removesuffix(".exe") for each in (thread.process, wanted))
    is_cut_short = len(thread.process.encode()) == _LONGEST_LINUX_NAME and f"{wanted}.exe".startswith(name)
    return bool(name) and (name == wanted or is_cut_short)


def select_thread(capture: C, wanted: str) -> C:
    """`wanted` is a thread's id, its name, its label, or the label of a merged capture."""
    kept = []
    for thread, label in zip(capture.threads, capture.thread_labels(), strict=True):
        has_that_id = thread.id is not None and wanted == str(thread.id)
        if has_that_id or (wanted and wanted in (thread.name, thread.source, label)):
            kept.append(thread)
    if kept:
        left_out = (*capture._threads_left_out, *set(capture.threads).difference(kept))
        return replace(capture, threads=kept, _threads_left_out=left_out)
    known = list(map(_how_to_choose, capture.threads))
    fix = f"choose from {listed(known, 500)}" if any(known) else "this capture has no threads, so leave out --thread"
    raise Error(f"there is no thread {wanted}", fix, path=capture.paths[0] if capture.paths else None)


def _how_to_choose(thread: Thread) -> str:
    name = thread.name or thread.source
    if thread.id is None:
        return name
    return f"{thread.id} ({name})" if name else str(thread.id)


def without_empty_runs(threads: Sequence[Thread], context: Context) -> list[Thread]:
    """Runs are averaged, and one in which the sampler took nothing would pass for one that cost nothing."""
    sampled = {thread.run for thread in threads if thread.captured}
    empty = dict.fromkeys(thread.source for thread in threads if thread.run not in sampled)
    if not sampled or not empty:
        return list(threads)
    context.warn(f"{listed(list(empty))}: there are no samples, so it is not counted as a run")
    return [thread for thread in threads if thread.run in sampled]
