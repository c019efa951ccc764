"""The files of AnyPS5's samplers and their forks. The collapsed reader also takes any other tool's folded stacks."""
