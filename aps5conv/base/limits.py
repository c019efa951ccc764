"""Sizes beyond which input is refused. docs/formats.md states them for users."""

GIB = 1 << 30

INPUT_BYTES = GIB
# For a format that is read as a stream, and never held whole.
STREAMED_BYTES = 64 * GIB
LINE_CHARACTERS = 16 << 20
STACK_DEPTH = 100_000
# With what is inlined, on average over all stacks. It holds only once they have so many frames in all.
FRAMES_AN_ADDRESS, FRAMES_ALWAYS_ALLOWED = 100, 1_000_000
# The browser viewers hold counts as doubles, which are exact up to here.
SAMPLES = 1 << 53
MODULE_BYTES = GIB
SECONDS = 10**10
DECIMALS = 30
SOURCE_BYTES = 64 << 20
SOURCE_FOLDER_ENTRIES = 2_000_000
SOURCE_PATH_PARTS = 64
FUNCTION_BYTES = 1 << 20
