"""Corpora drawn from the NumPyro program, and the statistics that compare them with the data."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import Dirichlet
from scipy import sparse

from topyro.corpus.links import adjacency
from topyro.inference.assemble import assemble
from topyro.inference.cete import MEMBERS
from topyro.inference.diagnostics.posterior import NotApplicable, Posterior, draw, draw_dirichlet
from topyro.inference.engines import Data
from topyro.inference.sites import Params
from topyro.models.design import Design
from topyro.models.distributions import Pick
from topyro.models.families import unwrapped

MOST_TOKENS = 200_000
COMMON_WORDS = 0.01  # the share of the vocabulary that counts as common
N_RANKS = 40


def predictive_statistics(
    posterior: Posterior, n_draws: int, rng: np.random.Generator, prior: bool = False
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each statistic on the data, and on `n_draws` corpora of the same lengths and degrees."""
    if posterior.spec.links_only:
        raise NotApplicable("This draws whole corpora, and DCSBM is no model of words.")
    posterior = _affordable(posterior, rng)
    memberships = posterior.params.get(MEMBERS)
    community = None if memberships is None else np.argmax(memberships, axis=1)
    observed = statistics(posterior.data, community)
    drawn = [statistics(data, community) for data in replicates(posterior, n_draws, rng, prior)]
    return observed, {name: np.array([values[name] for values in drawn]) for name in observed}


def statistics(data: Data, community: np.ndarray | None) -> dict[str, np.ndarray]:
    frequencies = np.sort(data.counts.sum(axis=0))[::-1]
    n_tokens, n_common = frequencies.sum(), int(np.ceil(COMMON_WORDS * len(frequencies)))
    values = {
        "word_frequency": frequencies[frequency_ranks(len(frequencies)) - 1],
        "distinct_words": np.count_nonzero(frequencies),
        "common_word_share": frequencies[:n_common].sum() / n_tokens,
        "burstiness": 1 - data.counts.nnz / n_tokens,
    }
    if data.links is not None and community is not None:
        within = community[data.links[:, 0]] == community[data.links[:, 1]]
        values["links"] = len(data.links)
        values["triangles"] = count_triangles(data.links, len(community))
        values["within_communities"] = within.sum() / max(len(within), 1)
    return {name: np.asarray(value, float) for name, value in values.items()}


def frequency_ranks(n_words: int) -> np.ndarray:
    """The ranks, from 1, at which `word_frequency` is kept."""
    return np.unique(np.geomspace(1, n_words, N_RANKS).round().astype(int))


def count_triangles(links: np.ndarray, n_docs: int) -> int:
    """Each link points at its better-linked end, so that hubs make no quadratic product."""
    graph = adjacency(links, n_docs)
    order = np.argsort(np.diff(graph.indptr), kind="stable")
    upward = sparse.triu(graph[order][:, order], k=1, format="csr").astype(np.int64)
    return int((upward @ upward).multiply(upward).sum())


def replicates(
    posterior: Posterior, n_draws: int, rng: np.random.Generator, prior: bool = False
) -> Iterator[Data]:
    """Run the program forward, from the guide's draws of its latent sites or from their priors."""
    spec, n_links = posterior.spec, len(_links(posterior))
    program, design = spec.program()[0], posterior.design(stand_in=1).unobserved()
    # Bernoulli links are thinned from up to 14 times as many, and a prior may ask for any number.
    room = 16 if spec.bernoulli or "block_rates" in spec.priors else 1.5
    design = replace(design, link_capacity=int(room * n_links) + 200)

    @jax.jit
    def forward(seed: int, values: Params, design: Design) -> tuple[Any, Any]:
        seeded = handlers.seed(handlers.substitute(program, values), jax.random.key(seed))
        quick = handlers.substitute(seeded, substitute_fn=_dirichlet_by_numpy)
        sites = handlers.trace(quick).get_trace(design)
        return sites["word"]["value"], sites["links"]["value"] if n_links else None

    factors = {} if prior else posterior.factors()
    fixed = _before_the_data(posterior) if prior else posterior.params
    on_device = jax.device_put(design)
    for _ in range(n_draws):
        values = fixed | {name: draw(factor, rng) for name, factor in factors.items()}
        words, links = jax.device_get(forward(int(rng.integers(2**31)), values, on_device))
        if links is not None:  # repeated links merge, as they do when a corpus is read
            merged = sparse.triu(adjacency(links[links[:, 0] >= 0], design.n_docs))
            links = np.column_stack(merged.coords)
        yield Data(design.words.to_counts(words), links)


def _links(posterior: Posterior) -> np.ndarray:
    return np.zeros((0, 2), int) if posterior.data.links is None else posterior.data.links


def _before_the_data(posterior: Posterior) -> Params:
    """Parameters keep the program's starting values, if those make Bernoulli links possible."""
    if not posterior.spec.bernoulli or "block_rates.value" not in posterior.params:
        return {}
    parts: Any = assemble(posterior.spec, posterior.n_docs, posterior.data.links)
    rate = min(1.0, float(parts.mixture.links.bound))
    return {"block_rates.value": np.full_like(posterior.params["block_rates.value"], rate)}


def _dirichlet_by_numpy(site: dict[str, Any]) -> Any:
    """A Dirichlet site's draw from the quicker sampler, and None for any other site."""
    if site["type"] != "sample" or site["value"] is not None:
        return None
    prior = site["fn"]
    base: Any = unwrapped(prior.components if isinstance(prior, Pick) else prior)
    if not isinstance(base, Dirichlet):
        return None
    rows = prior.row if isinstance(prior, Pick) else ...
    concentration = jnp.broadcast_to(1.0 * jnp.asarray(base.concentration)[rows], prior.shape())

    def sample(key: Any, concentration: Any) -> np.ndarray:
        rng = np.random.default_rng(np.asarray(key))
        return draw_dirichlet(concentration, rng).astype(concentration.dtype)

    key = jax.random.key_data(site["kwargs"]["rng_key"])
    like = jax.ShapeDtypeStruct(concentration.shape, concentration.dtype)
    return jax.pure_callback(sample, like, key, concentration)


def _affordable(posterior: Posterior, rng: np.random.Generator) -> Posterior:
    """The words of random documents, up to `MOST_TOKENS`. Links stay whole, and mentions go."""
    counts = posterior.data.counts
    order = rng.permutation(np.flatnonzero(np.diff(counts.indptr)))
    n_kept = np.searchsorted(np.cumsum(counts.sum(axis=1)[order]), MOST_TOKENS, side="right")
    rows = np.sort(order[: max(n_kept, 1)])
    if not len(_links(posterior)):
        return replace(posterior, data=Data(counts)).of_documents(rows)
    kept = sparse.csr_array(counts.multiply(np.isin(np.arange(posterior.n_docs), rows)[:, None]))
    kept.eliminate_zeros()
    return replace(posterior, data=Data(kept, posterior.data.links))
