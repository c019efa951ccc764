"""Which code is the system's or a language's, and so is seldom what a developer changed."""

import re
from functools import lru_cache

_KERNEL_ENTRY = r"(?ix) (ntdll|win32u)\.dll | (libc|libpthread|librt)(-[\d.]+)?\.so[.\d]* | ld-musl-.*"
_OTHER_SYSTEM = r"(?i)(kernel32|kernelbase|user32|ws2_32|mswsock|msvcrt|ucrtbase|msvcp\d+|libwinpthread-\d+)\.dll"
_RUNTIME = r"""(?ix) (libstdc\+\+|libc\+\+(abi)?|libgcc_s\w*|libunwind|libm|ld-linux-x86-64|linux-vdso)([-.].*)?
             | \[(kernel.*|vdso)\] | .*\.(ko|sys) | ntoskrnl\.exe | ntkr\w+\.exe | hal\.dll
             | (vcruntime\w+|gdi32(full)?|combase|ole32|advapi32|bcrypt(primitives)?|winmm)\.dll"""
_RUNTIME_FUNCTION = r"""(?x) (std|__gnu_cxx|__cxxabiv1)::.* | operator\ (new|delete).*
                      | _*(mem(cpy|move|set|cmp|chr)|str(len|n?cmp|n?cpy)|malloc|calloc|realloc|free|chkstk(_ms)?)
                      | _*(pthread|sem|mingw|cxa|Unwind)_\w+ | do_sema_b_\w+ | (clock_)?nanosleep | usleep"""
# MinGW links these into each module. They count only as C symbols, since a game may have a `log` of its own in C++.
_C_FUNCTION = r"""(?x) _*(a?(sin|cos|tan)h?|atan2|sincos|exp(2|m1)?|log(2|10|1p)?|powi?|sqrt|cbrt|hypot|fmod|modf
                       |ldexp|frexp|floor|ceil|l{0,2}round|trunc)[fl]?(_internal)?
                   | internal_modf | clock_gettime(64)? | cleanup_wait"""
# The compiler inlines the program's own lambda into these.
_HOLDS_A_LAMBDA = r"std::.*::(_M_invoke|_M_run|_Do_call)"


@lru_cache(1 << 12)
def enters_the_kernel(module: str) -> bool:
    """Whether it makes system calls. A blocked thread's innermost frame is always in such a module."""
    return bool(re.fullmatch(_KERNEL_ENTRY, module))


@lru_cache(1 << 12)
def is_system(module: str) -> bool:
    return enters_the_kernel(module) or bool(re.fullmatch(_OTHER_SYSTEM, module))


@lru_cache(1 << 12)
def is_runtime(module: str) -> bool:
    return bool(re.fullmatch(_RUNTIME, module))


def is_runtime_function(short_name: str) -> bool:
    """These are also linked into the program's own modules."""
    if re.fullmatch(_HOLDS_A_LAMBDA, short_name):
        return False
    return bool(re.fullmatch(_RUNTIME_FUNCTION, short_name))


def is_c_library_symbol(symbol: str) -> bool:
    return bool(re.fullmatch(_C_FUNCTION, symbol))
