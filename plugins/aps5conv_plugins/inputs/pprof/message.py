"""The protobuf message that a pprof file holds."""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError


def profile_class() -> Any:
    return _classes()["aps5conv.pprof.Profile"]


@cache
def _classes() -> dict[str, Any]:
    """Built in a private pool, because generated code runs only on the protobuf release that made it, or later.

    All of them are kept: protobuf 4 crashes when the class of a nested message has been collected.
    """
    files = FileDescriptorSet.FromString(Path(__file__).with_name("profile.binpb").read_bytes())
    return dict(message_factory.GetMessages(files.file, descriptor_pool.DescriptorPool()))


def parse(data: bytes) -> Any:
    """The profile in the data, or None."""
    try:
        message = profile_class().FromString(data)
    except (DecodeError, UnicodeDecodeError):
        return None
    return message if message.sample_type and message.string_table[:1] == [""] else None
