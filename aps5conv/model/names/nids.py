"""NIDs: the hashes under which a game's modules export and import their functions."""

import base64
import hashlib

_SALT = bytes.fromhex("518D64A635DED8C1E6B039B1C3E55230")


def nid_of(name: bytes) -> str:
    digest = hashlib.sha1(name + _SALT, usedforsecurity=False).digest()
    return base64.b64encode(digest[7::-1], b"+-").decode().rstrip("=")
