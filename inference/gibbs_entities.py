"""The von Mises-Fisher part of a Gibbs sweep: each topic's direction μ and concentration κ."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from topyro.inference.clusters import unit
from topyro.inference.gibbs_lanes import lane_table
from topyro.inference.gibbs_sweeps import EntityTable


class VectorMentions(NamedTuple):
    """KGE-LDA's entities and their priors. Each of the E entities costs time, mentioned or not."""

    counts: sparse.csr_array  # [documents, E]
    vectors: np.ndarray  # [E, d], of unit length
    variant: Literal["a", "b"]
    prior_direction: np.ndarray  # [d], the natural parameter C₀ μ₀
    kappa_grid: np.ndarray  # [G]
    kappa_log_prior: np.ndarray  # [G], log probabilities
    log_normaliser: np.ndarray  # [G], log C_d(κ)


def draw_von_mises_fisher(natural: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A unit vector x for each row η of `natural`, with density in proportion to `exp(η·x)`.

    Wood's (1994) rejection sampler for the cosine to η, on all rows at once; SciPy's takes one
    distribution a call, and refuses η = 0.
    """
    n_rows, degrees = len(natural), natural.shape[1] - 1
    kappa = np.linalg.norm(natural, axis=1)
    mean = unit(np.where(kappa[:, None] > 0, natural, 1))
    b = degrees / (2 * kappa + np.hypot(2 * kappa, degrees))
    mode = (1 - b) / (1 + b)
    cosine, pending = np.empty(n_rows), np.ones(n_rows, bool)
    while pending.any():
        z = rng.beta(degrees / 2, degrees / 2, n_rows)
        proposal = (1 - (1 + b) * z) / (1 - (1 - b) * z)
        log_ratio = kappa * (proposal - mode) + degrees * np.log((1 + b) / (2 - 2 * (1 - b) * z))
        accepted = pending & (log_ratio > -rng.standard_exponential(n_rows))
        cosine[accepted] = proposal[accepted]
        pending &= ~accepted
    noise = rng.standard_normal(natural.shape)
    tangent = unit(noise - np.vecdot(noise, mean)[:, None] * mean)
    return cosine[:, None] * mean + np.sqrt(np.maximum(1 - cosine**2, 0))[:, None] * tangent


class TopicDirections:
    """One chain's μ and κ, given entities × topics counts N and their sums `s_k = Σ_e N_ek x_e`."""

    def __init__(self, model: VectorMentions, counts: np.ndarray, rng: np.random.Generator) -> None:
        self.model = model
        self.likelihood = lane_table(len(counts), counts.shape[1], np.float32)
        self.direction = draw_von_mises_fisher(counts.T @ model.vectors, rng)
        self.redraw(counts, rng)

    def redraw(self, counts: np.ndarray, rng: np.random.Generator) -> None:
        """Draw κ_k ∝ `p(κ) C_d(κ)^N_k exp(κ μ_k·s_k)`, then μ_k ~ vMF(C₀μ₀ + κ_k s_k)."""
        model = self.model
        self.sizes, self.resultants = counts.sum(axis=0), counts.T @ model.vectors
        log_weights = (
            model.kappa_log_prior
            + self.sizes[:, None] * model.log_normaliser
            + np.vecdot(self.direction, self.resultants)[:, None] * model.kappa_grid
        )
        self.grid_index = np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=1)
        self.kappa = model.kappa_grid[self.grid_index]
        natural = model.prior_direction + self.kappa[:, None] * self.resultants
        self.direction = draw_von_mises_fisher(natural, rng)

    def table(self) -> EntityTable:
        """`L_ek = C_d(κ_k) exp(κ_k μ_k·x_e)`."""
        logs = self.model.vectors @ (self.kappa[:, None] * self.direction).T
        logs += self.model.log_normaliser[self.grid_index]
        logs -= logs.max(axis=1, keepdims=True)
        self.likelihood[:, : len(self.kappa)] = np.exp(logs, dtype=np.float32)
        return EntityTable(self.likelihood, logs)

    def log_joint(self) -> float:
        """log p(vectors, μ, κ | topics), without the constant normaliser of μ's prior."""
        model = self.model
        natural = model.prior_direction + self.kappa[:, None] * self.resultants
        return float(
            model.kappa_log_prior[self.grid_index].sum()
            + self.sizes @ model.log_normaliser[self.grid_index]
            + np.vecdot(natural, self.direction).sum()
        )
