"""R-hat, effective sample size and Pareto k-hat, by ArviZ."""

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike

FEWEST_DRAWS = 8
FEWEST_WEIGHTS = 100


def chain_statistics(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Rank-normalised split R-hat, and bulk and tail ESS, of a chains × draws × … array.

    They are NaN for a quantity that never changes, such as a fixed κ or an empty topic's share.
    """
    columns = draws.reshape(*draws.shape[:2], -1)
    varies = np.ptp(columns, axis=(0, 1)) > 0
    results = {name: np.full(len(varies), np.nan) for name in ("r_hat", "ess_bulk", "ess_tail")}
    if varies.any():
        moving = np.moveaxis(columns[..., varies], -1, 0)
        with np.errstate(divide="ignore", invalid="ignore"):  # one chain may stand still
            results["r_hat"][varies] = array_stats.rhat(moving)
            results["ess_bulk"][varies] = array_stats.ess(moving, method="bulk")
            results["ess_tail"][varies] = array_stats.ess(moving, method="tail", prob=(0.05, 0.95))
    return {name: values.reshape(draws.shape[2:]) for name, values in results.items()}


def pareto_khat(log_weights: ArrayLike) -> float:
    """The shape k of the right tail of importance weights p / q, from independent draws of q.

    The weights have moments up to order 1 / k. Up to 0.7, q is close enough to p for importance
    sampling to correct it (Yao et al., 2018). Equal weights give −∞, and a few that dwarf the
    rest give ∞.
    """
    logs = np.asarray(log_weights, float)
    if logs.ndim != 1 or len(logs) < FEWEST_WEIGHTS or not np.isfinite(logs.max()):
        raise ValueError(f"k-hat needs a list of at least {FEWEST_WEIGHTS} log weights, none NaN.")
    spread = np.ptp(np.sort(logs)[-int(3 * np.sqrt(len(logs))) :])  # of the tail that is fitted
    if spread < 1e-4:  # q is p, up to the rounding of single-precision parameters
        return -np.inf
    if spread > 100:  # k is above 10, and weights that underflow into ties would look light
        return np.inf
    # Asked for log weights, ArviZ fits the tail of the logarithms themselves, which is far lighter.
    weights = np.exp(logs - logs.max())
    return float(array_stats.pareto_khat(weights[None], r_eff=1.0, tail="right"))
