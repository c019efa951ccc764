import pytest


@pytest.fixture
def frames_in(load, write):
    """For each RVA in a module's file, its functions with their lines, outermost first."""

    def frames_in(path, *rvas, **options):
        capture = write("".join(f"{path.name}+{rva:#x} 1\n" for rva in rvas))
        profile = load(capture, **{"libs": [path.parent], "unverified": True} | options)
        at = {place.rva: frames for place, frames in zip(profile.locations, profile.frames, strict=True)}
        return [[(profile.functions[frame.function].name, frame.line) for frame in at[rva]] for rva in rvas]

    return frames_in


@pytest.fixture
def functions_in(frames_in):
    return lambda path, *rvas, **options: [frames[0][0] for frames in frames_in(path, *rvas, **options)]
