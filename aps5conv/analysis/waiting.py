"""Tells the samples in which a thread waited from those in which it worked.

A stack waits if the innermost frame that has a name is a known wait, and only unnamed system code lies below it.
If not, and it ends in unnamed code that makes system calls, it is undecided. Linux's idle thread always waits.
"""

import re
from collections.abc import Set
from dataclasses import replace

from aps5conv.model import libraries, samples
from aps5conv.model.capture import Thread
from aps5conv.model.clock import Stack, State
from aps5conv.model.function import Function
from aps5conv.model.module import Module
from aps5conv.model.names.labels import split_native
from aps5conv.model.profile import Profile

# These are often linked statically, and no other function has such a name.
_WAIT_ANYWHERE = re.compile(
    r"""_*(GI_+)?(libc_|new_)?
      ( pthread_(cond_(timed|clock)?wait(_impl|_common|_relative_np)? | (timed|clock)?join(_np|_ex)?
                | barrier_wait | delay_np(_ms)?)
      | sem_(timed|clock)?wait(_slow)? | do_sema_b_wait(_intern)? | (clock_)?nanosleep | usleep | thrd_sleep
      | futex_(abstimed_)?wait(_cancelable|_common)? | lll_lock_wait(_private)? | epoll_p?wait )(64)?""",
    re.X,
)
# A game may well have a `Sleep` or a `poll` of its own.
_SYSTEM_WAIT = r"""(?x)
        (Nt|Zw)( DelayExecution | WaitFor\w+ | SignalAndWaitForSingleObject | RemoveIoCompletion(Ex)?
               | YieldExecution | (Alpc)?(Send|Request|Reply)Wait\w+ )
      | NtUser(MsgWaitForMultipleObjects(Ex)? | WaitMessage | GetMessage) | NtGdiDdDDIWaitFor\w+
      | Rtl( DelayExecution | SleepConditionVariable(CS|SRW) | p?WaitOn(Address\w*|CriticalSection)
           | pWaitForCriticalSection )
      | Sleep(Ex)? | SleepConditionVariable(CS|SRW) | SwitchToThread | WaitOnAddress | SignalObjectAndWait
      | (Msg|WSA)?WaitFor(SingleObject|MultipleObjects|MultipleEvents)(Ex)? | GetQueuedCompletionStatus(Ex)?
      | WaitMessage | GetMessage[AW] | WSAPoll | _Cnd_(timed)?wait | _Thrd_(sleep|join)
      | _*(GI_+)?(libc_)?(sleep|pause|p?poll|p?select|sched_yield|sig(suspend|(timed)?wait)|wait(4|pid|id)|accept4?)"""
_SYSTEM_CALL_HELPER = re.compile(
    r"_*(internal_)?syscall(_cancel(_arch)?)?|__wine_syscall_dispatcher|KiFastSystemCall\w*"
)


_WAITS, _WORKS, _CALLER_DECIDES = "waits", "works", "its caller decides"


def mark_waiting(profile: Profile, newly_named: Set[int] = frozenset()) -> Profile:
    """Fill in each thread's `waiting` and `undecided`. Do so before frames are hidden or grouped.

    A saved profile has both already, and only the stacks that end in a newly named location are looked at again.
    """
    role_of = {index: role for index, role in enumerate(map(_role, profile.functions)) if role is not _WORKS}
    role_at = {
        location: role_of[frames[0].function]
        for location, frames in enumerate(profile.frames if role_of else ())
        if frames and frames[0].function in role_of
    }

    def state_of(stack: Stack) -> State:
        deciding = (role for location in reversed(stack) if (role := role_at.get(location)) is not _CALLER_DECIDES)
        if next(deciding, None) is _WAITS:
            return "waiting"
        leaf = profile.functions[profile.frames[stack[-1]][0].function]
        may_be_blocked = leaf.kind == "address" and leaf.module and libraries.enters_the_kernel(leaf.module.name)
        return "undecided" if may_be_blocked else "working"

    threads = [samples.with_states(thread, state_of, role_at.keys(), newly_named) for thread in profile.threads]
    if profile.unit.is_time:
        threads = [samples.only_waiting(thread) if _is_the_idle_task(thread) else thread for thread in threads]
    if profile.clock is None:  # A merge has kept some threads' times only for the waits that are recorded there.
        threads = [replace(thread, times=None) for thread in threads]
    return replace(profile, threads=threads)


def _is_the_idle_task(thread: Thread) -> bool:
    """Linux runs it on a processor that has nothing to do, so it gains whatever time a faster game gives up."""
    return thread.id == 0 and thread.name.startswith("swapper")


def _role(function: Function) -> str:
    if function.kind == "named" and function.symbol.startswith(("_Z", "?", "[")):  # Most are C++, which no wait is.
        return _WORKS
    in_system = function.module is not None and function.module.is_system
    if function.symbol.endswith("@plt"):  # The way to a wait is none.
        return _WORKS
    if function.module is None and (native := split_native(function.symbol)):
        symbol, library = native
        return _role(Function(symbol, Module(library), kind="named" if symbol else "address"))
    name = function.symbol.partition("@")[0].partition(".")[0].partition("_nid_")[0]
    if _WAIT_ANYWHERE.fullmatch(name) or ((in_system or not function.module) and re.fullmatch(_SYSTEM_WAIT, name)):
        return _WAITS
    if in_system and (function.kind != "named" or _SYSTEM_CALL_HELPER.fullmatch(name)):
        return _CALLER_DECIDES
    return _WORKS
