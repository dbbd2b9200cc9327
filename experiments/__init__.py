"""Data sets, peers and benchmarks: `python -m topyro.experiments --help`."""
