"""Coordinate ascent on shards, which live on disk or on the workers of a Dask cluster.

The updates are those of `Problem`. `steps.py` says what each shard does in a pass, `problem.py`
adds up the results, and a `Place` (`disk.py`, `cluster.py`) decides where that happens.
"""

from topyro.inference.sharded.driver import fit_sharded
from topyro.inference.sharded.place import Source
from topyro.inference.sharded.problem import ShardedProblem

__all__ = ["ShardedProblem", "Source", "fit_sharded"]
