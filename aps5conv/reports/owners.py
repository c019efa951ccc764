"""Whose doing a sample is: its innermost function that is not library code."""

from collections.abc import Sequence
from functools import cache

from aps5conv.model.clock import Stack
from aps5conv.model.function import TRUNCATED, UNNAMED_CODE, WHOLE_MODULE, Function
from aps5conv.model.module import NO_MODULE


class Owners:
    """Works on stacks of indexes into `functions`."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._functions = functions
        self._is_library = cache(lambda index: functions[index].is_library)

    def depth(self, stack: Stack) -> int:
        """Where in the stack its owner is. A stack that is all library code is its leaf's own."""
        innermost = len(stack) - 2 if self._ends_below_the_system(stack) else len(stack) - 1
        for depth in range(innermost, -1, -1):
            if not self._is_library(stack[depth]) and self._functions[stack[depth]].symbol != TRUNCATED.symbol:
                return depth
        return len(stack) - 1

    def _ends_below_the_system(self, stack: Stack) -> bool:
        """Under Wine a system DLL calls Linux's code, which lies in no module."""
        leaf = self._functions[stack[-1]].module
        if len(stack) < 2 or leaf is None or leaf.name != NO_MODULE:
            return False
        caller = self._functions[stack[-2]].module
        return caller is not None and caller.is_system

    def of(self, stack: Stack) -> tuple[Function, Function | None]:
        """The owner, and the library function that it called, if the sample is in one."""
        depth = self.depth(stack)
        owner = self._functions[stack[depth]]
        if depth == len(stack) - 1:
            return owner, None
        called = self._functions[stack[depth + 1]]
        if called.module and (called.kind == "address" or called.symbol in (UNNAMED_CODE, WHOLE_MODULE)):
            called = Function(called.module.name, called.module, kind="group")  # Its many addresses are one call.
        return owner, called
