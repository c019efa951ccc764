"""The colours of boxes. Each follows from a name alone, so a module has the same one in every graph."""

import hashlib
from functools import lru_cache
from typing import TYPE_CHECKING

from aps5conv.api import Function, Module

if TYPE_CHECKING:  # Only a diff pays for importing it.
    from aps5conv.api import DiffTree

WAITING = "#b9dcf2"
ROOT = "#e6e2dc"

# Black text is legible on all of them, and none is near the blue of waiting.
_PROGRAM = "#f2d15c"
_LIBRARIES = (
    "#f6a15b", "#9ccf86", "#ee8f86", "#c4a6e0", "#6fcbc0", "#f2a9cf", "#cbdb6a", "#9ea8f2", "#ffc9a3", "#b7e3c8",
    "#d98fb8", "#e0c6f2", "#7cc9a0", "#ffb8b0", "#d9a679", "#b2c25d", "#ff9e7a", "#a5e0dc", "#c6c9fa", "#c5e8a0",
    "#e79be6", "#f593ab", "#ae9be8",
)  # fmt: skip
_SYSTEM_CODE = ("#c9c2b4", "#bfc7bb", "#cbbfc4", "#bcc1c9", "#d6cdb2", "#d3bfb2", "#b4c4c0")
_NO_MODULES = ("#f6a15b", "#f2d15c", "#ffc9a3", "#f7b955", "#f5af8a")
_NO_MODULE = "#dcd6cf"

_UNCHANGED, _ROSE, _FELL = (0xEC, 0xEC, 0xEC), (0xF0, 0x5A, 0x50), (0x50, 0x8C, 0xF0)
# So that noise is not drawn in full colour where nothing changed.
_LEAST_FULL_CHANGE = 1.0


@lru_cache(1 << 10)
def of_module(module: Module) -> str:
    """An .exe is yellow, which no library is. The system's libraries are muted, so that the rest stand out."""
    name = module.name.lower()
    if name == "?":  # The samplers' name for addresses in no module.
        return _NO_MODULE
    if name.endswith(".exe"):
        return _PROGRAM
    return _pick(_SYSTEM_CODE if module.is_system else _LIBRARIES, name)


def of_function(function: Function, *, has_modules: bool) -> str:
    """In a profile without modules, each function has a warm colour of its own."""
    if function.module:
        return of_module(function.module)
    return _NO_MODULE if has_modules else _pick(_NO_MODULES, function.name)


def full_change(found: "DiffTree") -> float:
    """The change that is drawn in full colour."""
    return max(_LEAST_FULL_CHANGE, *map(abs, found.blame))


def strength(share_of_full: float) -> float:
    """How much of the full colour a change gets, from -1 for the largest fall to 1. Small changes are raised."""
    weight: float = abs(share_of_full) ** 0.7
    return weight if share_of_full > 0 else -weight


def of_change(share_of_full: float) -> str:
    """From full blue at -1, through grey, to full red at 1."""
    weight, full = abs(strength(share_of_full)), _ROSE if share_of_full > 0 else _FELL
    channels = (round(low + (high - low) * weight) for low, high in zip(_UNCHANGED, full, strict=True))
    return f"#{bytes(channels).hex()}"


def _pick(palette: tuple[str, ...], name: str) -> str:
    digest = hashlib.sha256(name.encode("utf-8", "replace")).digest()
    return palette[int.from_bytes(digest[:4]) % len(palette)]
