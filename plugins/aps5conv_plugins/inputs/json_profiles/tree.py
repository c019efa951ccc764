"""Stacks from a table in which each frame names only its caller."""

from collections.abc import Callable, Hashable
from typing import Any

from aps5conv.api import Source, Stack
from aps5conv_plugins.inputs.json_profiles.checked import DamagedError

# A chain of N nodes can stand for N stacks of N / 2 frames each, so a small file could fill any memory.
MOST_FRAMES = 50_000_000
# A stack that another thread has too takes no more memory here, but writers work thread by thread.
_SHARED_FRAMES_AS_ONE = 10
# Any number of functions can name one long string, and each gets a name of its own from it.
MOST_CHARACTERS = 1_000_000_000


class Budget:
    """How much further one file's stacks and names may be expanded."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._left, self._characters_left = MOST_FRAMES, MOST_CHARACTERS

    def spend(self, frames: int) -> None:
        self._left -= frames
        if self._left < 0:
            problem = f"its different stacks hold more than the limit of {MOST_FRAMES:,} frames"
            raise self.source.error(None, problem, "record a shorter run")

    def spend_on_text(self, characters: int) -> None:
        self._characters_left -= characters
        if self._characters_left < 0:
            problem = f"its names, written out, are over the limit of {MOST_CHARACTERS:,} characters"
            raise self.source.error(None, problem, "have it written again with shorter names")


class Tree:
    """Expands only the nodes that are asked for, and visits each node once."""

    def __init__(self, node_at: Callable[[Any], tuple[Hashable | None, int | None]], budget: Budget) -> None:
        """`node_at` gives a node's parent, or None for a root; and its item, or None to leave it out of stacks."""
        self._node_at, self._budget = node_at, budget
        self._known: dict[Hashable | None, tuple[Stack, int]] = {None: ((), 0)}
        """For each node some stack that goes through it, and how much of that stack is the node's."""
        self._stacks: dict[Hashable | None, Stack] = {}

    def stack(self, node: Hashable | None) -> Stack:
        """Ask once for each thread that has it."""
        if node not in self._stacks:
            self._stacks[node] = self._expand(node)
        else:
            self._budget.spend(len(self._stacks[node]) // _SHARED_FRAMES_AS_ONE)
        return self._stacks[node]

    def _expand(self, node: Hashable | None) -> Stack:
        new: dict[Hashable, int | None] = {}
        while node not in self._known:
            if node in new:
                raise DamagedError("a frame is its own caller")
            parent, new[node] = self._node_at(node)
            node = parent
        through, depth = self._known[node]
        stack = through[:depth] + tuple([item for item in reversed(new.values()) if item is not None])
        self._budget.source.check_depth(None, len(stack))
        self._budget.spend(len(stack))
        for each, item in reversed(new.items()):
            if item is not None:
                depth += 1
            self._known[each] = stack, depth
        return stack
