"""The protobuf message that a pprof file holds."""

from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError

from aps5conv.api import Source

_parsed: WeakKeyDictionary[Source, Any] = WeakKeyDictionary()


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


def keep_if_parsed(source: Source) -> bool:
    """Whether the source is a profile. Only parsing can tell, so the message is kept for `take`."""
    message = _parsed[source] = parse(source.data)
    return message is not None


def take(source: Source) -> Any:
    """The source's profile, or None. It is the caller's to change."""
    return _parsed.pop(source) if source in _parsed else parse(source.data)


def what_is_left(sample: Any, *fields: str) -> bytes:
    """Takes these fields out of a sample, and returns the rest as a key.

    Thousands of samples differ only in those, and protobuf is slow to hand out each label and value.
    """
    for field in fields:
        sample.ClearField(field)
    rest: bytes = sample.SerializeToString()
    return rest
