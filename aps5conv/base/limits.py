"""Sizes beyond which input is refused. docs/formats.md states them for users."""

GIB = 1 << 30

INPUT_BYTES = GIB
# For a format that is read as a stream, and never held whole.
STREAMED_BYTES = 64 * GIB
LINE_CHARACTERS = 16 << 20
STACK_DEPTH = 100_000
# The mean number of frames that an address in a stack stands for, with what is inlined at it.
FRAMES_AN_ADDRESS = 100
# A capture with no more frames than this in all may have any mean.
FRAMES_ALWAYS_ALLOWED = 1_000_000
# Of all the functions, threads and modules together, a module once for each of its addresses.
NAME_CHARACTERS = 1_000_000_000
# A function's name that is longer counts again for each of its frames in the stacks.
USUAL_NAME_CHARACTERS = 100_000
# The browser viewers hold counts as doubles, which are exact up to here.
SAMPLES = 1 << 53
MODULE_BYTES = GIB
SECONDS = 10**10
DECIMALS = 30
SOURCE_BYTES = 64 << 20
SOURCE_FOLDER_ENTRIES = 2_000_000
SOURCE_PATH_PARTS = 64
FUNCTION_BYTES = 1 << 20
