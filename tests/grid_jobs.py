"""Jobs for the tests of grids, in a module that a worker process can import quickly."""

import os
import time
from pathlib import Path


def product(x, seed, quick, log=None, gate=None):
    """Notes each call in `log`. The cell x = 3 fails or waits as the file `gate` says."""
    if log:
        with Path(log).open("a") as file:
            file.write(f"{x} {seed} {os.getpid()}\n")
    while x == 3 and gate and Path(gate).exists():
        if Path(gate).read_text() == "fail":
            raise ValueError("the gate is shut")
        time.sleep(0.05)
    return {"y": x * (seed + 1) * (-1 if quick else 1)}


def threads(seed, quick):
    return {"threads": os.environ.get("NUMBA_NUM_THREADS"), "process": os.getpid()}
