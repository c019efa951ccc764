"""All that a plugin may import. What is listed here keeps working in every later release."""

from aps5conv.analysis.filters import matching
from aps5conv.base.errors import Error
from aps5conv.base.files import write_file
from aps5conv.base.limits import MODULE_BYTES
from aps5conv.base.text import percent
from aps5conv.hooks import hookimpl
from aps5conv.model.builder import CaptureBuilder
from aps5conv.model.capture import Capture, Location, Origin, Sampling, Stack, Thread
from aps5conv.model.function import Frame, Function
from aps5conv.model.module import Identity, Module, ModuleReport
from aps5conv.model.profile import Measure, Profile, Row
from aps5conv.model.stacks import CallTree, project
from aps5conv.naming.answers import Bounds, SourceLine, Symbol, best_alias, nearest_indexes
from aps5conv.naming.binary import Binary, Section, c_string
from aps5conv.naming.descriptors import Locator, SymbolSource
from aps5conv.naming.gate import Wanted, read_identity
from aps5conv.pipeline import profile_from_text
from aps5conv.reading.descriptors import Input
from aps5conv.reading.framing import LineKind
from aps5conv.reading.source import Source, TextRules
from aps5conv.reports.comparison import Change, Comparison
from aps5conv.reports.doctor import Diagnosis, diagnose
from aps5conv.reports.tree import Branch, call_tree, caller_tree
from aps5conv.run.context import Context
from aps5conv.run.plugins import Option, lazy
from aps5conv.run.settings import Settings
from aps5conv.writing.descriptors import Output

__all__ = [
    "MODULE_BYTES",
    "Binary",
    "Bounds",
    "Branch",
    "CallTree",
    "Capture",
    "CaptureBuilder",
    "Change",
    "Comparison",
    "Context",
    "Diagnosis",
    "Error",
    "Frame",
    "Function",
    "Identity",
    "Input",
    "LineKind",
    "Location",
    "Locator",
    "Measure",
    "Module",
    "ModuleReport",
    "Option",
    "Origin",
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
    "TextRules",
    "Thread",
    "Wanted",
    "best_alias",
    "c_string",
    "call_tree",
    "caller_tree",
    "diagnose",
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
