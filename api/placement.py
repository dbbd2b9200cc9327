"""Where a fit runs and what it keeps on the way: `client=` and `checkpoint=`."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy import sparse

from topyro.corpus.links import adjacency_by_rows
from topyro.corpus.sharding import SHARD_SIZE
from topyro.inference import engines
from topyro.inference.assemble import Spec, assemble, gradient_sites
from topyro.inference.checkpoints import Checkpoint
from topyro.inference.engines import Data, Fit, Options
from topyro.inference.kernel import float_type
from topyro.inference.problem import Parts, Problem
from topyro.inference.sharded import ShardedProblem, Source, fit_sharded
from topyro.inference.sites import Params
from topyro.saving import encode

FEWEST_SHARDS = 16  # of a corpus in memory, so that as many workers can share it


def check_settings(model: Any, sharded: bool) -> None:
    """Refuse what can be refused before any work."""
    if model.client is not None and not hasattr(model.client, "scatter"):
        raise ValueError('client must be a Dask client, such as Client("tcp://127.0.0.1:8786").')
    if sharded and model.inference not in ("auto", "cavi"):
        raise ValueError(f"Shards and clusters are fitted by 'cavi', not by {model.inference!r}.")
    if model.checkpoint is None:
        return
    if not isinstance(model.checkpoint, str | os.PathLike):
        raise ValueError(f"checkpoint must be a file's path, not {model.checkpoint!r}.")
    path = Path(model.checkpoint)
    if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise ValueError(f"The checkpoint {path} must be a file in a folder that can be written.")
    if model.inference in ("svi", "gibbs"):
        raise ValueError(f"Checkpoints are for 'cavi' and 'natural-svi', not {model.inference!r}.")
    if not isinstance(model.random_state, Integral):
        raise ValueError("A checkpoint needs a whole number as random_state, to repeat the start.")


def shardable_parts(spec: Spec) -> Parts:
    """The parts of a model whose updates are sums over shards."""
    if spec.bernoulli or spec.links_only:
        raise ValueError("DCSBM and Bernoulli links are fitted in memory only, without a cluster.")
    parts = assemble(spec, 0)
    if sites := gradient_sites(parts):
        raise ValueError(
            f"On shards or a cluster every prior needs a closed-form update, and that of "
            f"'{sites[0]}' has none. Use the default, or fit in memory."
        )
    return parts


def checkpoint_for(model: Any, engine: str, spec: Spec, data: Any, bounds: Any = None) -> Any:
    """The model's checkpoint, if it has one. `max_iter` may change, since it only ends a fit."""
    if model.checkpoint is None:
        return None
    earlier = model.params_ if model.warm_start and model.__sklearn_is_fitted__() else None
    chosen = engine, model.init, model.tol, model.batch_size, model.random_state, model.name
    key = {
        "documents or links": _digest(data),
        "shards": _digest(bounds),
        "settings": _digest((chosen, spec, jax.tree.leaves(spec.priors), float_type().name)),
        "parameters to start from": _digest(earlier),
    }
    return Checkpoint(Path(model.checkpoint), key, model.max_iter or engines.MAX_ITER[engine])


def _digest(value: Any) -> str:
    arrays: dict[str, np.ndarray] = {}
    digest = hashlib.sha256(json.dumps(encode(value, arrays)).encode())
    for array in arrays.values():
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).data)
    return digest.hexdigest()


def fit_placed(
    model: Any,
    engine: str,
    spec: Spec,
    data: Data,
    problem: Problem,
    start: Callable[[], Params],
    options: Options,
    rng: np.random.Generator,
) -> Fit:
    """`engines.fit` for a corpus in memory, with a checkpoint or on a cluster."""
    matrices = [
        (m.indptr, m.indices, m.data) for m in (data.counts, data.mentions) if m is not None
    ]
    if model.client is None:
        checkpoint = checkpoint_for(model, engine, spec, (matrices, data.links))
        params = checkpoint.start(start, rng)
        options = replace(options, keep=checkpoint.keep, history=checkpoint.history)
        return engines.fit(engine, spec, data, problem, params, options, rng)
    parts, source = shardable_parts(spec), _in_shards(spec, data, problem.documents.n_tokens)
    checkpoint = checkpoint_for(model, engine, spec, (matrices, data.links), source.bounds)
    return fit_sharded(parts, source, start, options, _gathered, rng, checkpoint, model.client)


def _in_shards(spec: Spec, data: Data, n_tokens: float) -> Source:
    n_docs = data.counts.shape[0]
    bounds = [*range(0, n_docs, min(SHARD_SIZE, -(-n_docs // FEWEST_SHARDS))), n_docs]
    links = np.empty((0, 2), np.int32) if data.links is None else data.links
    adjacency = adjacency_by_rows(links, n_docs)

    def documents(number: int) -> Any:
        rows = slice(*bounds[number : number + 2])
        mentions = None if data.mentions is None else sparse.csr_array(data.mentions)[rows]
        return Data(data.counts[rows], mentions=mentions).documents(spec)

    return Source(bounds, documents, lambda n: adjacency(*bounds[n : n + 2]), n_tokens, len(links))


def _gathered(problem: ShardedProblem, fit: Fit) -> Fit:
    shards = list(problem.state(fit.params))
    own = {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}
    return replace(fit, params=fit.params | own)
