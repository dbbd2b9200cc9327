"""A fit as the diagnostics see it: the guide's factors, their means, and draws from them."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers, validation_enabled
from numpyro.distributions import Distribution
from scipy import sparse, special

from topyro.inference.assemble import Spec
from topyro.inference.engines import Data
from topyro.inference.gradient_site import mean_of
from topyro.inference.lda import per_document
from topyro.inference.sites import Params
from topyro.models.design import Design
from topyro.models.families import unwrapped

_TOKEN_PLATES = {"words", "mentions"}
# Where these are point estimates without a prior, they are not in the guide.
_PARAMETER_SITES = ("alpha", "block_rates", "community_topic")


class NotApplicable(ValueError):
    """A diagnostic that has no meaning for this model, prior or engine. The message says why."""


@dataclass(frozen=True)
class Posterior:
    spec: Spec
    params: Params
    data: Data

    @property
    def n_docs(self) -> int:
        return self.data.counts.shape[0]

    def of_documents(self, rows: np.ndarray) -> "Posterior":
        """The same fit on some of its documents, without their links."""
        mentions = None if self.data.mentions is None else self.data.mentions[rows]
        data = Data(self.data.counts[rows], mentions=mentions)
        return Posterior(self.spec, rows_of(self.params, rows), data)

    def sample_documents(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """The rows of at most `size` documents that have words."""
        with_words = np.flatnonzero(np.diff(self.data.counts.indptr))
        return np.sort(rng.permutation(with_words)[:size])

    def design(self, stand_in: float = 1e-30) -> Design:
        """NumPyro has no empty plate, so with no mentions there is one of weight `stand_in`."""
        data = self.data
        if self.spec.variant is not None and (data.mentions is None or not data.mentions.nnz):
            first = int(np.argmax(np.diff(data.counts.indptr) > 0))
            mention = _one_token(self.n_docs, self.spec.n_entities, first)
            data = replace(data, mentions=stand_in * mention)
        # Embedded topics tilt the whole corpus's word frequencies, not those of a few documents.
        return replace(data.design(self.spec), unigram=self.spec.unigram)

    def factors(self) -> dict[str, Distribution]:
        return guide_factors(self.spec, self.params, self.n_docs)


def rows_of(params: Params, rows: np.ndarray) -> Params:
    return {name: value[rows] if per_document(name) else value for name, value in params.items()}


def guide_factors(spec: Spec, params: Params, n_docs: int) -> dict[str, Distribution]:
    """Each latent site's fitted distribution, read from the guide. Tokens' sites are left out."""
    mentions = _one_token(n_docs, spec.n_entities) if spec.variant else None
    design = Data(_one_token(n_docs, spec.n_words), mentions=mentions).design(spec)

    @jax.jit  # which drops the guide's own draws, since nothing uses them
    def read(params: Params) -> dict[str, Distribution]:
        sites = run(spec.program()[1], design, params)
        return {
            name: site["fn"]
            for name, site in sites.items()
            if site["type"] == "sample"
            and _TOKEN_PLATES.isdisjoint(plate.name for plate in site["cond_indep_stack"])
        }

    points = {
        name: dist.Delta(params[f"{name}.value"], event_dim=1)
        for name in _PARAMETER_SITES
        if f"{name}.value" in params
    }
    return points | jax.device_get(read(params))


def run(program: Any, design: Design, values: Params) -> dict[str, Any]:
    """The trace of a program or guide, with the sites and parameters in `values` held."""
    with validation_enabled(False):  # fitted in float32, values miss float64's tolerances
        return handlers.trace(handlers.seed(handlers.substitute(program, values), 0)).get_trace(
            design
        )


def is_point(factor: Distribution) -> bool:
    return isinstance(unwrapped(factor), dist.Delta)


def means(factors: dict[str, Distribution]) -> dict[str, np.ndarray]:
    """Each continuous site at its mean, in float64. A mean direction is given unit length."""
    continuous = {name: unwrapped(q) for name, q in factors.items() if name != "community"}
    values = jax.jit(lambda qs: {name: mean_of(q) for name, q in qs.items()})(continuous)
    values = {name: np.array(value, float) for name, value in values.items()}
    if "topic_direction" in values:
        values["topic_direction"] /= np.linalg.norm(values["topic_direction"], axis=1)[:, None]
    return values


def draw(factor: Distribution, rng: np.random.Generator, shape: tuple[int, ...] = ()) -> np.ndarray:
    """Draws as a NumPy array. JAX's own Dirichlet sampler takes seconds over a table of topics."""
    base: Any = unwrapped(factor)
    if isinstance(base, dist.Dirichlet):
        return draw_dirichlet(np.broadcast_to(base.concentration, factor.shape(shape)), rng)
    return np.asarray(_sample(factor, int(rng.integers(2**31)), shape))


def draw_dirichlet(concentration: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By log Gamma(a) = log Gamma(a + 1) − Exponential / a, which holds for the smallest a."""
    concentration = np.asarray(concentration, float)
    logs = np.log(rng.standard_gamma(concentration + 1))
    logs -= rng.standard_exponential(logs.shape) / concentration
    # The floor keeps log θ finite and exp out of the slow, subnormal range.
    return special.softmax(np.maximum(logs - logs.max(-1, keepdims=True), -650.0), axis=-1)


def in_float64(tree: Any) -> Any:
    def widen(leaf: Any) -> Any:
        return np.asarray(leaf, float) if np.asarray(leaf).dtype.kind == "f" else leaf

    return jax.tree.map(widen, tree)


@jax.jit(static_argnums=2)
def _sample(factor: Distribution, seed: int, shape: tuple[int, ...]) -> jax.Array:
    return factor.sample(jax.random.key(seed), shape)


def _one_token(n_docs: int, n_items: int, doc: int = 0) -> sparse.csr_array:
    return sparse.csr_array(([1.0], ([doc], [0])), shape=(n_docs, n_items))
