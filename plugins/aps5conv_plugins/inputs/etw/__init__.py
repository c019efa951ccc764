"""Event Tracing for Windows: the `.etl` files of WPR, xperf and PerfView, read without Windows.

`archive`, `buffers` and `events` take a file apart in one pass. Its buffers are in no order, so `trace` keeps what
matters, and `read` replays that by time, through `joining` and `tally`.
"""
