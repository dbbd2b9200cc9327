"""The links' part of CeTe's ELBO, and the update of the block rates π that the paper omits.

A pair's rate is c_i c_j π_ql, with propensity c_i = deg_i / √(Σ deg). The expected log
likelihood is a constant plus ½ Σ_i τ_i · field_i, where the field is linear in the other
documents' memberships τ. So the field is also what equation (7) needs.
"""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.sparse import BCSR
from jax.tree_util import register_dataclass
from jaxtyping import Float

from topyro.inference.sites import Constant, Params, Plain, Site
from topyro.models.design import STATIC
from topyro.models.distributions.links import block_matrix
from topyro.models.special import column_sums, digamma, gammaln, transposed

Memberships = Float[Array, "documents communities"]

SMALLEST_RATE = 1e-6
LARGEST_PROBABILITY = 0.999
_CHUNK = 4096  # links at a time where each needs a Q × Q table


@register_dataclass
@dataclass(frozen=True)
class Network:
    """Each link in both directions, as the rows of a sparse matrix."""

    target: Constant  # padded to a power of two, so that batches of a stream share their code
    propensity: Constant
    offsets: Constant = field(default=None, kw_only=True)  # of each document's first link

    @classmethod
    def of(cls, links: np.ndarray, n_docs: int) -> "Network":
        both = np.concatenate([links, links[:, ::-1]]).astype(np.int32)
        source, target = both[np.argsort(both[:, 0], kind="stable")].T
        degrees = np.bincount(source, minlength=n_docs)
        offsets = np.append(0, np.cumsum(degrees)).astype(np.int32)
        if len(target):
            target = np.pad(target, (0, 2 ** (len(target) - 1).bit_length() - len(target)))
        return cls(target, degrees / np.sqrt(max(len(both), 1)), offsets=offsets)

    @property
    def n_ends(self) -> int:
        """Twice the number of links. Not for traced code."""
        return int(np.asarray(self.offsets)[-1])

    def degrees(self) -> Array:
        return jnp.diff(self.offsets)

    def neighbours(self, values: Array) -> Array:
        """Σ_j x_ij values_j. A sparse product is ten times faster than gathering and summing."""
        if not len(self.target):
            return jnp.zeros_like(values)
        ones = jnp.ones(len(self.target), values.dtype)
        return BCSR((ones, self.target, self.offsets), shape=(len(values),) * 2) @ values

    def total(self, values: Array) -> Array:
        """Σ_j c_j values_j."""
        return column_sums(self.propensity[:, None] * values)

    def constant(self) -> Array:
        """Terms that sum to Σ_(i<j) x_ij log(c_i c_j)."""
        return jax.scipy.special.xlogy(self.degrees(), self.propensity)


def _unordered(ordered: Array) -> Array:
    """Sums over ordered pairs of documents, as sums over unordered pairs by block."""
    rows, columns = np.triu_indices(ordered.shape[-1])
    both = ordered[..., rows, columns] + ordered[..., columns, rows]
    return both * np.where(rows == columns, 0.25, 0.5)


@register_dataclass
@dataclass(frozen=True)
class PointRates(Plain):
    """π as a point estimate, or fixed. Moments: log π and π. Statistics: links and −exposure."""

    value: Constant
    learned: bool = field(metadata=STATIC)

    def start(self) -> Params:
        return {"block_rates.value": self.value} if self.learned else {}

    def mean(self, params: Params) -> Array:
        return params["block_rates.value"] if self.learned else self.value

    def moments(self, params: Params) -> tuple[Array, Array]:
        return jnp.log(self.mean(params)), self.mean(params)

    def kl(self, params: Params) -> Array:
        return jnp.zeros(())

    def update(self, params: Params, statistics: tuple[Array, Array]) -> Params:
        if not self.learned:
            return params
        rates = statistics[0] / jnp.maximum(-statistics[1], 1e-12)
        return params | {"block_rates.value": jnp.maximum(rates, SMALLEST_RATE)}


@register_dataclass
@dataclass(frozen=True)
class GammaRates(Plain):
    """π under a Gamma prior, which is conjugate to Poisson links."""

    shape: Array
    rate: Array

    def mean(self, params: Params) -> Array:
        return params["block_rates.concentration"] / params["block_rates.rate"]

    def moments(self, params: Params) -> tuple[Array, Array]:
        logs = digamma(params["block_rates.concentration"]) - jnp.log(params["block_rates.rate"])
        return logs, self.mean(params)

    def kl(self, params: Params) -> Array:
        logs, mean = self.moments(params)

        def expected_log_density(shape: Array, rate: Array) -> Array:
            return shape * jnp.log(rate) - gammaln(shape) + (shape - 1) * logs - rate * mean

        own = params["block_rates.concentration"], params["block_rates.rate"]
        return expected_log_density(*own) - expected_log_density(self.shape, self.rate)

    def update(self, params: Params, statistics: tuple[Array, Array]) -> Params:
        return params | {
            "block_rates.concentration": self.shape + statistics[0],
            "block_rates.rate": self.rate - statistics[1],
        }


@register_dataclass
@dataclass(frozen=True)
class PoissonLinks:
    """Karrer and Newman's form. The sum over pairs without a link factorises: O(MQ + NQ²)."""

    network: Network
    rates: Site

    def _others(self, memberships: Memberships) -> Memberships:
        """c_i (S − c_i τ_i), where S = Σ_j c_j τ_j."""
        weighted = self.network.propensity[:, None] * memberships
        return self.network.propensity[:, None] * (self.network.total(memberships) - weighted)

    def field(self, params: Params, memberships: Memberships) -> Memberships:
        log_rates, rates = map(block_matrix, self.rates.moments(params))
        return self.network.neighbours(memberships) @ log_rates - self._others(memberships) @ rates

    def statistics(self, memberships: Memberships, weighted: Memberships) -> Any:
        """Expected links and −exposure by block, from the rows that `weighted` keeps."""
        links = transposed(weighted) @ self.network.neighbours(memberships)
        return _unordered(links), -_unordered(transposed(weighted) @ self._others(memberships))

    def update(self, params: Params, statistics: Any) -> Params:
        return self.rates.update(params, statistics)


@register_dataclass
@dataclass(frozen=True)
class BernoulliLinks:
    """The paper's form. Documents are grouped into G levels of equal degree: O((G² + M) Q²).

    `product[g, h]` numbers the distinct values of c_g c_h, which `products` holds.
    """

    network: Network
    rates: PointRates
    pairs: Constant  # 2 × the ordered pairs that are no candidates for "no link": links, and i = j
    level: Constant
    product: Constant
    products: Constant
    bound: Constant  # the π at which the two best-linked documents would be all but sure to link

    @classmethod
    def of(cls, network: Network, rates: PointRates) -> "BernoulliLinks":
        levels, level = np.unique(network.propensity, return_inverse=True)
        top = np.sort(network.propensity)[-2:].prod()
        # A level with one document has no pair within it, so its square may be capped.
        outer = np.minimum(np.outer(levels, levels), top)
        products, product = np.unique(outer.round(14), return_inverse=True)
        own = np.arange(len(level))
        links = np.repeat(own, np.diff(network.offsets)), network.target[: network.n_ends]
        pairs = np.hstack([links, [own, own]])
        bound = np.array(LARGEST_PROBABILITY / max(top, 1e-6))
        return cls(network, rates, pairs, level, product, products, bound)

    def _pairs(self) -> tuple[Array, Array, Array, Array]:
        """`pairs` in chunks, with their products and whether they are real."""
        source, target = self.pairs
        columns = source, target, self.product[self.level[source], self.level[target]]
        size = min(_CHUNK, len(source))
        return tuple(  # type: ignore[return-value]
            jnp.pad(column, (0, -len(source) % size)).reshape(-1, size)
            for column in (*columns, jnp.ones(len(source)))
        )

    def _by_level(self, memberships: Memberships) -> Array:
        return jax.ops.segment_sum(memberships, self.level, len(self.product))

    def field(self, params: Params, memberships: Memberships) -> Memberships:
        rates = block_matrix(self.rates.mean(params))
        absent = jnp.log1p(-self.products[:, None, None] * rates)
        totals = self._by_level(memberships)
        against_all = lax.map(
            lambda row: jnp.einsum("hql,hl->q", absent[row], totals), self.product
        )

        def remove(result: Array, chunk: tuple[Array, ...]) -> tuple[Array, None]:
            source, target, product, keep = chunk
            terms = jnp.sum(absent[product] * memberships[target][:, None, :], -1)
            return result.at[source].add(-keep[:, None] * terms), None

        present = self.network.neighbours(memberships) @ jnp.log(rates)
        return lax.scan(remove, present + against_all[self.level], self._pairs())[0]

    def statistics(self, memberships: Memberships, weighted: Memberships) -> Any:
        """Expected links by block, and expected pairs without one by product and block."""
        totals, size = self._by_level(memberships), memberships.shape[1]

        def add(result: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
            return result.at[row[0]].add(row[1][:, None] * totals[:, None, :]), None

        def remove(result: Array, chunk: tuple[Array, ...]) -> tuple[Array, None]:
            source, target, product, keep = chunk
            terms = (keep[:, None] * weighted[source])[:, :, None] * memberships[target][:, None, :]
            return result.at[product].add(-terms), None

        pairs = jnp.zeros((len(self.products), size, size))
        pairs = lax.scan(add, pairs, (self.product, self._by_level(weighted)))[0]
        absent = jnp.maximum(_unordered(lax.scan(remove, pairs, self._pairs())[0]), 0.0)
        return _unordered(transposed(weighted) @ self.network.neighbours(memberships)), absent

    def update(self, params: Params, statistics: Any) -> Params:
        """Each block's objective is concave in log π: bisect on its slope, within the bounds."""
        if not self.rates.learned:
            return params
        links, absent = statistics

        def halve(_: int, ends: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = jnp.sqrt(ends[0] * ends[1])
            probability = self.products[:, None] * middle
            rising = links > jnp.sum(absent * probability / (1 - probability), 0)
            return jnp.where(rising, middle, ends[0]), jnp.where(rising, ends[1], middle)

        ends = jnp.full_like(links, SMALLEST_RATE), jnp.full_like(links, self.bound)
        low, _ = lax.fori_loop(0, jnp.finfo(links.dtype).nmant + 3, halve, ends)
        return params | {"block_rates.value": low}
