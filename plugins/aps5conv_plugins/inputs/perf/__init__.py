"""What Linux perf records, as `perf.data` and as the text of `perf script`."""
