"""Plain EM for LDA, which takes a start to a good optimum for coordinate ascent to finish.

It has posterior means where coordinate ascent has exp E log, so it does not lock a word into the
first topic that takes it. Two things go beyond the textbook. Momentum, on the log scale, makes
one pass do the work of several. And noise the size of a count's own uncertainty shakes rare words
loose, as sampling does for Gibbs. Both stop for the last passes. The constants were chosen by
held-out perplexity and coherence.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from topyro.inference.device import jit
from topyro.inference.kernel import Expected, SparseCounts, Weights, expected_counts, float_type
from topyro.inference.problem import Counts
from topyro.models.special import column_sums

PASSES = 50
EM_ALPHA = 0.05
SMOOTHING = 0.3  # added to each word's count in each topic, or this share of a smaller mean count
MOMENTUM = 0.85
NOISE = 1.0
_SPARE_NOISE = 1 << 16  # each pass reads one table of noise from a new offset


def plain_em(
    words: SparseCounts,
    start: Counts,
    rng: np.random.Generator,
    n_passes: int = PASSES,
    one_pass: Callable[[Weights, Weights], tuple] | None = None,
) -> Counts:
    one_pass = one_pass or partial(expected_counts, words, normaliser=False)
    by_doc, by_word, _ = start
    smoothing = SMOOTHING * min(1.0, float(by_word.mean()))
    noise = jax.device_put(rng.standard_normal(by_word.size + _SPARE_NOISE, np.float32))
    before = by_doc, by_word
    for done in range(n_passes):
        momentum = MOMENTUM if 2 < done < n_passes - 2 else 0.0
        shake = NOISE if done < n_passes - 8 else 0.0, noise, int(rng.integers(_SPARE_NOISE))
        weights = _weights((by_doc, by_word), before, smoothing, momentum, shake)
        before = by_doc, by_word
        by_doc, by_word, _ = one_pass(*weights)
    return Counts(by_doc, by_word)


def folded_in(words: SparseCounts, table: Weights, n_steps: int, by_item: bool = False) -> Expected:
    """Plain EM on the documents alone, from even mixtures, with the topics' `table` fixed."""
    found = Expected(np.zeros((words.shape[0], table.scaled.shape[1]), float_type()), None, None)
    for left in reversed(range(n_steps)):
        docs = Weights(found.by_doc + EM_ALPHA)
        found = expected_counts(words, docs, table, by_item=by_item and not left, normaliser=False)
    return found


@jit
def _weights(
    counts: tuple[Array, Array],
    before: tuple[Array, Array],
    smoothing: float,
    momentum: float,
    shake: tuple,
) -> tuple[Weights, Weights]:
    def ahead(now: Array, earlier: Array, prior: float, shift: Array | float) -> Array:
        return (now + prior) * jnp.exp(
            momentum * jnp.log((now + prior) / (earlier + prior)) + shift
        )

    by_doc, by_word = counts
    size, table, offset = shake
    noise = jax.lax.dynamic_slice(table, (offset,), (by_word.size,)).reshape(by_word.shape)
    words = ahead(by_word, before[1], smoothing, size * noise * jax.lax.rsqrt(by_word + 1))
    totals = column_sums(by_word) + smoothing * len(by_word)
    return Weights(ahead(by_doc, before[0], EM_ALPHA, 0.0)), Weights(words / totals)
