"""All that a plugin may import. What is listed here keeps working in every later release."""

from aps5conv.analysis.comparison import Change, Comparison
from aps5conv.analysis.filters import matching
from aps5conv.binary.answers import Bounds, SourceLine, Symbol, best_alias, nearest_indexes
from aps5conv.binary.gate import Wanted, read_identity
from aps5conv.binary.image import Binary, Section, c_string
from aps5conv.context import Context
from aps5conv.descriptors import Input, Locator, Option, Output, SymbolSource, lazy
from aps5conv.errors import Error
from aps5conv.files import write_file
from aps5conv.hookspecs import hookimpl
from aps5conv.limits import MODULE_BYTES
from aps5conv.model.builder import CaptureBuilder
from aps5conv.model.capture import Capture, Location, Sampling, Stack, Thread
from aps5conv.model.function import Frame, Function
from aps5conv.model.module import Identity, Module, ModuleReport
from aps5conv.model.profile import Measure, Profile, Row
from aps5conv.model.stacks import CallTree, project
from aps5conv.pipeline import profile_from_text
from aps5conv.reading.source import Source
from aps5conv.settings import Settings
from aps5conv.text import percent

__all__ = [
    "MODULE_BYTES",
    "Binary",
    "Bounds",
    "CallTree",
    "Capture",
    "CaptureBuilder",
    "Change",
    "Comparison",
    "Context",
    "Error",
    "Frame",
    "Function",
    "Identity",
    "Input",
    "Location",
    "Locator",
    "Measure",
    "Module",
    "ModuleReport",
    "Option",
    "Output",
    "Profile",
    "Row",
    "Sampling",
    "Section",
    "Settings",
    "Source",
    "SourceLine",
    "Stack",
    "Symbol",
    "SymbolSource",
    "Thread",
    "Wanted",
    "best_alias",
    "c_string",
    "hookimpl",
    "lazy",
    "matching",
    "nearest_indexes",
    "percent",
    "profile_from_text",
    "project",
    "read_identity",
    "write_file",
]
