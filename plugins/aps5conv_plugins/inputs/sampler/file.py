"""What the three kinds of sampler file share: the header, module records, and lines that do not belong."""

from aps5conv.api import Capture, CaptureBuilder, Context, Identity, Origin, Sampling, Source
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.text import kind_of, second_capture

_FULL_TIMESTAMP_DIGITS = 8


class SamplerFile:
    def __init__(self, source: Source, context: Context) -> None:
        self._context = context
        self.source = source
        self.builder = CaptureBuilder()
        self._header_number, header = source.header or (0, "")
        self._fields = {key.lower(): value for key, value in grammar.HEADER_FIELD.findall(header)}
        if counted := grammar.COUNTED_HEADER.match(header):
            self._fields[counted[2].lower()] = counted[1]
        self.samples, self.rounds = self._stated("samples"), self._stated("rounds")
        self._commented_out: list[int] = []
        self.recorded: set[str] = set()
        """The lower-case names of the modules whose lines have been read."""
        # This fork writes `NAME base size`, which reads just like `NAME size timestamp`.
        self._records_have_base = {"rounds", "interval_us"} <= self._fields.keys()

    def comment(self, number: int, text: str) -> None:
        if start := grammar.RECORD_START.match(text):
            self._record(number, text[start.end() :])
        elif self.source.is_unfinished(number) and self._header_number and "# module".startswith(text.lower()):
            self.source.cut_off(number)
        elif number > self._header_number > 0 and (grammar.KEYED_HEADER.match(text) or _is_bare_header(text)):
            raise second_capture(self.source, number)
        elif number != self._header_number and (kind_of(text.lstrip("# ")) == "samples" or looks_like_a_stack(text)):
            self._commented_out.append(number)

    def reject(self, number: int, text: str, expected: str) -> None:
        """Give up on a line, saying what it is if that is known."""
        if leaf_first := grammar.LEAF_FIRST.match(text):
            dialect = f"'{leaf_first[1] or leaf_first[2]}' lines" if leaf_first.lastindex else "count first"
            problem = f"this is a fork's leaf-first dialect ({dialect}), without the heading that it begins with"
            raise self.source.error(number, problem, "give the whole file, as the sampler wrote it")
        if grammar.FLAT_ROW.fullmatch(text) or grammar.THREAD_HEADING.fullmatch(text) or ";" in text[:-1]:
            fix = "if two kinds of file were joined, split them; else mend the line"
        else:
            fix = "mend the line"
        shown = text if len(text) <= 60 else f"{text[:28]}...{text[-28:]}"
        self.source.reject(number, f"expected {expected}, and found '{shown}'", fix)

    def may_be_cut(self, number: int, count: int, room: int | None) -> bool:
        """Whether a count that ends the file could have lost digits, where the whole count is at most `room`."""
        is_doubtful = self.source.is_unfinished(number) and room is not None and count * 10 <= room
        if is_doubtful:
            self.source.cut_off(number)
        return is_doubtful

    def build(self) -> Capture:
        if lines := self._commented_out:
            left_out = f"lines that begin with # are comments, though {len(lines)} of them could be samples"
            self._context.note(f"{self.source.name}:{lines[0]}: {left_out}")
        fields = {key: float(value) for key, value in self._fields.items()}
        attempts = self.samples if self.rounds is None else self.rounds
        duration_ms = fields.get("duration_ms") or fields.get("seconds", 0) * 1000
        # The period that a sampler asks for is often not the one that Windows grants, so a duration is better.
        interval_ms = duration_ms / attempts if duration_ms and attempts else fields.get("interval_us", 0) / 1000
        return self.builder.build(
            Sampling(
                attempts=attempts,
                interval_ms=interval_ms or None,
                suspended_us_mean=fields.get("suspended_us_mean"),
                suspended_us_max=fields.get("suspended_us_max"),
            ),
            Origin(is_on_demand="duration_ms" in fields),  # That fork samples for as long as it is asked to.
        )

    def _stated(self, key: str) -> int | None:
        if key not in self._fields:
            return None
        return self.source.count(self._header_number, self._fields[key].partition(".")[0])

    def _record(self, number: int, text: str) -> None:
        if match := grammar.RECORD_WITH_PATH.fullmatch(text):
            self._note_module(match[3], Identity(int(match[1], 16), int(match[2], 16)))
        elif self._records_have_base and (match := grammar.RECORD_WITH_BASE.fullmatch(text)):
            self._note_module(match[1], Identity(int(match[2], 0), None))
        elif match := grammar.RECORD.fullmatch(text):
            if self.source.is_unfinished(number) and len(match[3]) < _FULL_TIMESTAMP_DIGITS and match[3] != "0":
                self.source.cut_off(number)
            else:
                self._note_module(match[1], Identity(int(match[2], 16), int(match[3], 16)))
        elif "0x" in text.lower() or (self._header_number and self.source.is_unfinished(number)):
            self.source.reject(number, "expected `# module NAME 0xSIZE 0xTIMESTAMP`")

    def _note_module(self, name: str, identity: Identity) -> None:
        self.builder.record(name, identity)
        self.recorded.add(name.lower())


def looks_like_a_stack(comment: str) -> bool:
    """Whether a line that begins with # reads as `#run#3;load 5` does, and not as a remark or a header."""
    if comment.lstrip("#")[:1] in ("", " ") or grammar.HEADER.match(comment) or grammar.RECORD_START.match(comment):
        return False
    return bool(grammar.COUNT_AT_END.search(comment))


def _is_bare_header(text: str) -> bool:
    return bool(grammar.COUNTED_HEADER.fullmatch(text))
