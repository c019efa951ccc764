"""`file.ptr`, which a store has in place of a file that is kept elsewhere.

Windows logs in to any host whose share is opened, so a pointer never leads to another host than its store's.
"""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urljoin

from aps5conv.api import Error
from aps5conv_plugins.locators.stores.address import SCHEMES, Address
from aps5conv_plugins.locators.stores.symbol_path import is_for_another_system

POINTER_BYTES = 1 << 16
_LONGEST_QUOTE = 300
_SHARE = re.compile(r"[\\/]{2}(?P<host>\w[\w.-]*)[\\/]")
_SHARE_OR_DEVICE = re.compile(r"[\\/][\\/?]")
_ABSOLUTE = re.compile(r"[\\/]|[\w+.-]+:")
_WAY_OUT = "copy the file into a folder in --libs"


def target_in_folder(content: bytes, pointer: Path) -> Path:
    """The path that a pointer in a folder gives. Raises Error if it is not to be followed."""
    target = _target(content)
    is_own_share = _host_of_share(target) is not None and _host_of_share(target) == _host_of_share(str(pointer))
    if target.lower().startswith(SCHEMES) or (_SHARE_OR_DEVICE.match(target) and not is_own_share):
        raise Error(f"it points to {_shown(target)}, on another host, and is not followed", _WAY_OUT)
    if is_for_another_system(target):
        raise Error(f"it points to {_shown(target)}, which only Windows can open", _WAY_OUT)
    return pointer.parent / target.replace("\\", "/")


def target_on_server(content: bytes, pointer_url: str, server: Address) -> str:
    """The URL that a server's pointer gives. Raises Error unless it is on that very server."""
    target = _target(content)
    if not _ABSOLUTE.match(target):
        return urljoin(pointer_url, quote(target.replace("\\", "/")))
    with suppress(ValueError):
        if server.owns(target):
            return target
    raise Error(f"its file.ptr points to {_shown(target)}, outside the server, and is not followed", _WAY_OUT)


def _target(content: bytes) -> str:
    """A pointer holds `PATH:` and a path, a bare path, or `MSG:` and the reason why there is no file."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    line = text.strip().partition("\n")[0].strip()
    if line.startswith("MSG:"):
        raise Error(f'the store has no file, but the message "{line.removeprefix("MSG:").strip()[:_LONGEST_QUOTE]}"')
    target = line.removeprefix("PATH:").strip()
    if not target or not target.isprintable():
        raise Error("the file.ptr holds no path", _WAY_OUT)
    return target


def _host_of_share(path: str) -> str | None:
    share = _SHARE.match(path)
    return share["host"].lower() if share else None


def _shown(target: str) -> str:
    """A URL may carry secrets of its own."""
    if "://" in target:
        try:
            target = Address.parse(target).shown
        except ValueError:
            return "a malformed URL"
    return target[:_LONGEST_QUOTE]
