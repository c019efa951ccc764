"""Tables that several viewers' formats need."""

from aps5conv.api import Profile


class Strings(dict[str, int]):
    """A string table: looking a text up adds it, and gives its index."""

    def __missing__(self, text: str) -> int:
        self[text] = index = len(self)
        return index


def sampled_lines(profile: Profile) -> dict[int, tuple[str, int, int]]:
    """For each function with source lines, its file and the first and last line that were sampled there."""
    spans: dict[int, tuple[str, int, int]] = {}
    for function, file, line in sorted({f for frames in set(profile.frames) for f in frames if f.file and f.line}):
        home, first, _ = spans.setdefault(function, (file, line, line))
        if file == home:
            spans[function] = file, first, line
    return spans
