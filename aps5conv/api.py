"""All that a plugin may import. What is listed here keeps working in every later release."""

from importlib import import_module
from typing import TYPE_CHECKING

from aps5conv.base.errors import Error
from aps5conv.base.files import write_file
from aps5conv.base.limits import MODULE_BYTES
from aps5conv.base.text import percent
from aps5conv.hooks import hookimpl
from aps5conv.model.builder import CaptureBuilder
from aps5conv.model.capture import Capture, Location, Origin, Sampling, Thread
from aps5conv.model.clock import Clock, Hitch, Stack, Timed, Times
from aps5conv.model.frame_times import FrameSpan, FrameTimes
from aps5conv.model.function import Frame, Function
from aps5conv.model.module import Identity, Module, ModuleReport
from aps5conv.model.profile import Measure, Profile, Row
from aps5conv.model.stacks import CallTree, project
from aps5conv.model.unit import Unit
from aps5conv.naming.answers import Bounds, SourceLine, Symbol, best_alias, nearest_indexes
from aps5conv.naming.binary import Binary, Section, c_string
from aps5conv.naming.descriptors import Locator, SymbolSource
from aps5conv.naming.gate import read_identity
from aps5conv.naming.wanted import Wanted
from aps5conv.reading.descriptors import FrameTimeSource, Input
from aps5conv.reading.framing import LineKind
from aps5conv.reading.source import Source, TextRules
from aps5conv.run.context import Context
from aps5conv.run.plugins import Option, lazy
from aps5conv.run.settings import Settings
from aps5conv.writing.descriptors import Output

# Every run imports this module, and most runs need none of these. They are imported on first use.
_ON_FIRST_USE = {
    "aps5conv.analysis.patterns": ("matching",),
    "aps5conv.model.names.nids": ("nid_of",),
    "aps5conv.pipeline.code": ("disassemblies",),
    "aps5conv.reports.annotation": ("chosen_functions",),
    "aps5conv.reports.disassembly": ("Disassembly", "Instruction"),
    "aps5conv.reports.source_listing": ("CountedLine", "SourceListing", "SourcePart", "source_listings"),
    "aps5conv.naming.cache": ("CacheEntry",),
    "aps5conv.pipeline.convert": ("profile_from_text",),
    "aps5conv.pipeline.detail": ("Detail", "detail_of", "details_of"),
    "aps5conv.reports.breakdown": ("Breakdown",),
    "aps5conv.reports.comparison": ("Change", "Comparison"),
    "aps5conv.reports.diff_tree": ("DiffTree", "diff_tree"),
    "aps5conv.reports.doctor": ("Diagnosis", "diagnose"),
    "aps5conv.reports.hot_lines": ("HotLine",),
    "aps5conv.reports.onsets": ("Onset",),
    "aps5conv.reports.causes": ("Cause",),
    "aps5conv.reports.shifts": ("Shift",),
    "aps5conv.reports.time_comparison": ("TimeComparison",),
    "aps5conv.reports.timeline": ("Stretch", "timeline"),
    "aps5conv.reports.tree": ("Branch", "call_tree", "caller_tree"),
    "aps5conv.reports.waits": ("waits",),
}
if TYPE_CHECKING:
    from aps5conv.analysis.patterns import matching
    from aps5conv.model.names.nids import nid_of
    from aps5conv.naming.cache import CacheEntry
    from aps5conv.pipeline.code import disassemblies
    from aps5conv.pipeline.convert import profile_from_text
    from aps5conv.pipeline.detail import Detail, detail_of, details_of
    from aps5conv.reports.annotation import chosen_functions
    from aps5conv.reports.breakdown import Breakdown
    from aps5conv.reports.causes import Cause
    from aps5conv.reports.comparison import Change, Comparison
    from aps5conv.reports.diff_tree import DiffTree, diff_tree
    from aps5conv.reports.disassembly import Disassembly, Instruction
    from aps5conv.reports.doctor import Diagnosis, diagnose
    from aps5conv.reports.hot_lines import HotLine
    from aps5conv.reports.onsets import Onset
    from aps5conv.reports.shifts import Shift
    from aps5conv.reports.source_listing import CountedLine, SourceListing, SourcePart, source_listings
    from aps5conv.reports.time_comparison import TimeComparison
    from aps5conv.reports.timeline import Stretch, timeline
    from aps5conv.reports.tree import Branch, call_tree, caller_tree
    from aps5conv.reports.waits import waits
else:

    def __getattr__(name):
        for module, names in _ON_FIRST_USE.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'aps5conv.api' has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "MODULE_BYTES",
    "Binary",
    "Bounds",
    "Branch",
    "Breakdown",
    "CacheEntry",
    "CallTree",
    "Capture",
    "CaptureBuilder",
    "Cause",
    "Change",
    "Clock",
    "Comparison",
    "Context",
    "CountedLine",
    "Detail",
    "Diagnosis",
    "DiffTree",
    "Disassembly",
    "Error",
    "Frame",
    "FrameSpan",
    "FrameTimeSource",
    "FrameTimes",
    "Function",
    "Hitch",
    "HotLine",
    "Identity",
    "Input",
    "Instruction",
    "LineKind",
    "Location",
    "Locator",
    "Measure",
    "Module",
    "ModuleReport",
    "Onset",
    "Option",
    "Origin",
    "Output",
    "Profile",
    "Row",
    "Sampling",
    "Section",
    "Settings",
    "Shift",
    "Source",
    "SourceLine",
    "SourceListing",
    "SourcePart",
    "Stack",
    "Stretch",
    "Symbol",
    "SymbolSource",
    "TextRules",
    "Thread",
    "TimeComparison",
    "Timed",
    "Times",
    "Unit",
    "Wanted",
    "best_alias",
    "c_string",
    "call_tree",
    "caller_tree",
    "chosen_functions",
    "detail_of",
    "details_of",
    "diagnose",
    "diff_tree",
    "disassemblies",
    "hookimpl",
    "lazy",
    "matching",
    "nearest_indexes",
    "nid_of",
    "percent",
    "profile_from_text",
    "project",
    "read_identity",
    "source_listings",
    "timeline",
    "waits",
    "write_file",
]
