"""Natural-gradient SVI (Hoffman et al., 2013), from the updates of coordinate ascent.

A conjugate site's natural parameter is its prior plus expected counts. So a natural-gradient
step is a running average of the minibatches' counts, followed by the usual update. The same
average serves the sites that take gradient steps.
"""

from itertools import count
from typing import Any

import jax
import numpy as np
from jax import Array

from topyro.inference.cete import communities_of
from topyro.inference.device import jit
from topyro.inference.kernel import Weights
from topyro.inference.lda import per_document
from topyro.inference.loop import Keep, Steps
from topyro.inference.minibatches import partition
from topyro.inference.newcomers import first_rows, first_table
from topyro.inference.problem import POINTERS, Counts, Parts, Problem, ready_for_passes, traced
from topyro.inference.sites import Params
from topyro.inference.start import with_pointers
from topyro.models.special import length, onto_sphere

DECAY = 0.6  # steps of (batches + t)^−0.6 have an infinite sum and a finite sum of squares
LOCAL_STEPS = 10  # that a new batch's documents take before anything is learned from them
_AVERAGE = "running."  # in a checkpoint: the number of steps, and the average so far


def natural_svi(
    problem: Problem,
    params: Params,
    rng: np.random.Generator,
    batch_size: int | None = None,
    keep: Keep | None = None,
) -> Steps:
    """An iteration is one pass. Learned priors are updated at the start of each."""
    parts, documents = problem.parts, problem.documents
    n_docs = documents.words.shape[0]
    groups = partition(n_docs, batch_size, rng)
    size = len(groups[0])
    batches = [documents.batch(rows, size) for rows in groups]
    padded = [np.pad(rows, (0, size - len(rows)), constant_values=n_docs) for rows in groups]
    padded, params = jax.device_put(padded), ready_for_passes(params)

    kept = {name: value for name, value in params.items() if name.startswith(_AVERAGE)}
    params = {name: value for name, value in params.items() if name not in kept}
    counts, elbo = problem.expect(params, advance=False)
    average = _statistics(parts, traced(params), counts, None)
    pointers, state, step = params.get(POINTERS), traced(params), 0
    if kept:  # from a checkpoint
        step, *leaves = (kept[f"{_AVERAGE}{number}"] for number in range(len(kept)))
        step, average = int(step), jax.tree.unflatten(jax.tree.structure(average), leaves)
        for _ in range(step // len(groups)):
            rng.permutation(len(groups))
    for passes in count():
        if keep:
            leaves = jax.tree.leaves((step, average))
            keep(params | state | {f"{_AVERAGE}{n}": leaf for n, leaf in enumerate(leaves)})
        yield params | state, elbo, passes
        state = _update_priors(parts, state)
        for number in rng.permutation(len(groups)):
            batch, rows = batches[number], padded[number]
            docs, tables = _weights(parts, state, rows)
            counts, _ = batch.expect(docs, tables, pointers, by_item=False, normaliser=False)
            state, docs = _update_documents(parts, state, counts.docs, rows)
            counts, _ = batch.expect(docs, tables, pointers, normaliser=False)
            step += 1
            rate = 1.0 if len(groups) == 1 else (len(groups) + step) ** -DECAY
            state, average = _step(parts, state, average, counts, rows, len(groups), rate)
        elbo = problem.elbo(params | state)


def learn_from_batch(problem: Problem, params: Params, n_seen: int) -> tuple[Params, float]:
    """One step on new documents, which stand for all the `n_seen`, and their ELBO before it.

    The parameters are all that is remembered: natural ones, and point estimates, move part of the
    way to the batch's own update. For equal batches the t-th step is t^−0.6.
    """
    parts, documents = problem.parts, problem.documents
    state = {name: value for name, value in traced(params).items() if not per_document(name)}
    state |= first_rows(parts, state, documents, first_table(parts, state)).own
    pointers = ready_for_passes(with_pointers(problem, {})).get(POINTERS)
    docs, tables = _weights(parts, state, None)
    for _ in range(LOCAL_STEPS):
        counts, _ = documents.expect(docs, tables, pointers, by_item=False, normaliser=False)
        state, docs = _update_documents(parts, state, counts.docs, None)
    own = {} if pointers is None else {POINTERS: pointers}
    counts, elbo = problem.expect(state | own)
    share = documents.words.shape[0] / n_seen
    target = _scaled_update(parts, state, counts, 1 / share)
    if (communities := communities_of(parts)) and not communities.links.network.n_ends:
        target |= {name: state[name] for name in state if name.startswith("block_rates.")}
    return _towards(state, target, share**DECAY) | own, elbo


@jit
def _scaled_update(parts: Parts, params: Params, counts: Counts, scale: float) -> Params:
    sums = jax.tree.map(lambda total: scale * total, _statistics(parts, params, counts, None))
    return parts.update_shared(params, *sums)


@jit
def _towards(old: Params, new: Params, rate: float) -> Params:
    moved = {name: (1 - rate) * old[name] + rate * new[name] for name in old}
    names = "topic_direction.direction", "topic_direction.concentration"
    if names[0] in old:  # the natural parameter is their product
        before, after = (params[names[0]] * params[names[1]][:, None] for params in (old, new))
        natural = (1 - rate) * before + rate * after
        moved |= {names[0]: onto_sphere(natural), names[1]: length(natural)}
    return moved


@jit
def _weights(parts: Parts, params: Params, rows: Array) -> tuple:
    return parts.doc_weights(params, rows), parts.tables(params)


@jit
def _update_documents(
    parts: Parts, params: Params, counts: Array, rows: Array
) -> tuple[Params, Weights]:
    params = parts.mixture.update_documents(params, counts, rows)
    return params, parts.doc_weights(params, rows)


@jax.jit
def _statistics(parts: Parts, params: Params, counts: Counts, rows: Array | None) -> tuple:
    return counts._replace(docs=None), parts.mixture.statistics(params, counts.docs, rows)


@jit
def _step(
    parts: Parts, params: Params, average: Any, counts: Counts, rows: Array, scale: int, rate: float
) -> tuple[Params, Any]:
    params = parts.mixture.update_documents(params, counts.docs, rows)
    latest = _statistics(parts, params, counts, rows)
    average = jax.tree.map(lambda old, new: old + rate * (scale * new - old), average, latest)
    return parts.mixture.update(parts.update_topics(params, average[0]), average[1]), average


_update_priors = jit(Parts.update_priors)
