"""One battery for every distribution, then what is particular to each."""

from functools import cache
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tiny import float64  # noqa: F401

from topyro.models import distributions as ours
from topyro.models.design import Pairs, Tokens
from topyro.models.expectations import exact_kl, expected_log

N_DRAWS = 20_000
_rng = np.random.default_rng(0)
WORDS = Tokens.from_counts([[2, 1, 0], [0, 0, 0], [1, 3, 1]])
PAIRS = Pairs.of(WORDS, Tokens.from_counts([[1], [0], [1]]))
TRIL = np.linalg.cholesky([[1, 0.5, -0.2], [0.5, 1, 0.1], [-0.2, 0.1, 1]])
LOC, SCALE = np.array([0.3, -0.2, 0.0]), np.array([0.6, 0.9, 0.5])
GRID, TABLE = np.array([0.5, 2.0, 3.0]), _rng.dirichlet(np.ones(5), 3)


def simplex():
    """Midpoints of a grid on a square that is folded onto the simplex, and their areas."""
    u, v = (x.ravel() for x in np.meshgrid(*[(np.arange(150) + 0.5) / 150] * 2))
    return np.stack([u, (1 - u) * v, (1 - u) * (1 - v)], -1), (1 - u) / 150**2


def sphere():
    height, angle = (x.ravel() for x in np.meshgrid(*[(np.arange(150) + 0.5) / 150] * 2))
    height, angle = 2 * height - 1, 2 * np.pi * angle
    ring = np.sqrt(1 - height**2)
    return np.stack([ring * np.cos(angle), ring * np.sin(angle), height], -1), 4 * np.pi / 150**2


def square():
    side = (np.arange(300) + 0.5) / 50 - 3
    return np.array(list(product(side, side))), 1 / 50**2


def every(*values):
    return lambda: (np.array(list(product(*values))), 1.0)


# Each distribution, and points with volumes that cover its support.
BATTERY = {
    "vmf": (lambda: ours.VonMisesFisher(np.array([0.6, 0.0, -0.8]), 3.0), sphere),
    "ball": (lambda: ours.UniformBall(2.5, 2), square),
    "logistic-normal": (lambda: ours.LogisticNormal(LOC, SCALE), simplex),
    "correlated": (lambda: ours.LogisticNormal(LOC, SCALE, TRIL), simplex),
    "sticks": (lambda: ours.StickBreaking(np.array([2.0, 3.0]), np.array([4.0, 2.0])), simplex),
    "grid": (lambda: ours.OnGrid(GRID, np.stack([LOC, 3 * SCALE])), every(GRID, GRID)),
    "pick": (
        lambda: ours.Pick(dist.Categorical(TABLE), np.array([2, 0, 1]), np.array([2, 0])),
        every(range(5), range(5)),
    ),
    "pick-vectors": (
        lambda: ours.Pick(dist.Normal(TABLE[:, :2], 0.4).to_event(1), np.array([1])),
        lambda: (square()[0][:, None], square()[1]),
    ),
    "token": (lambda: ours.TokenOfDocument(WORDS, np.array([0, 2])), every(range(5), range(5))),
    "pointers": (lambda: ours.Pointers(jnp.arange(1.0, 6), PAIRS, 2), every([0, 1], [2, 3, 4])),
}


@cache
def draws_of(name):
    return np.asarray(jax.jit(lambda k: BATTERY[name][0]().sample(k, (N_DRAWS,)))(key()))


def key():
    return jax.random.key(0)


def assert_mean(draws, expected):
    error = draws.std(0) / np.sqrt(len(draws))
    assert np.all(np.abs(draws.mean(0) - expected) <= 4.5 * error + 1e-3)


@pytest.mark.parametrize("name", BATTERY)
def test_density_sums_to_one_and_draws_follow_it(name):
    make, cover = BATTERY[name]
    (points, volumes), draws = cover(), draws_of(name)

    @jax.jit
    def evaluate(points, draws):
        distribution = make()
        assert draws.shape == distribution.shape((N_DRAWS,))
        assert distribution.log_prob(draws).shape == (N_DRAWS, *distribution.batch_shape)
        one_by_one = jax.eval_shape(jax.vmap(distribution.sample), jax.random.split(key(), 2))
        assert one_by_one.shape == distribution.shape((2,))
        density = jax.vmap(lambda point: distribution.log_prob(point).sum())(points)
        return jnp.exp(density), distribution.support(draws).all()

    density, supported = evaluate(points, draws)
    mass = np.asarray(density) * volumes
    assert supported
    assert mass.sum() == pytest.approx(1, abs=2e-3)
    for power in (1, 2, 3):
        assert_mean(draws**power, np.tensordot(mass / mass.sum(), points**power, 1))


@pytest.mark.parametrize("name", ["vmf", "ball", "sticks", "grid"])
def test_mean(name):
    assert_mean(draws_of(name), np.asarray(jax.jit(lambda: BATTERY[name][0]().mean)()))


@pytest.mark.parametrize("dim", [2, 50])
def test_von_mises_fisher_against_scipy_from_diffuse_to_sharp(dim):
    direction, kappas = np.full(dim, dim**-0.5), np.array([0.1, 20.0, 1e5])

    @jax.jit
    def run(key):
        distribution = ours.VonMisesFisher(direction, kappas)
        draws = distribution.sample(key, (2000,))
        return draws, distribution.log_prob(draws)

    draws, logs = jax.device_get(run(key()))
    for n, kappa in enumerate(kappas):
        peer = stats.vonmises_fisher(direction, kappa, seed=0)
        assert_allclose(logs[:, n], peer.logpdf(draws[:, n]), atol=1e-7)
        assert stats.ks_2samp(draws[:, n] @ direction, peer.rvs(2000) @ direction).pvalue > 1e-3


def test_a_prior_on_a_grid_keeps_its_mean():
    grid = ours.OnGrid.approximating(dist.LogNormal(1.0, 0.5))
    assert float(jax.jit(lambda: grid.mean)()) == pytest.approx(np.exp(1.125), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("vmf", lambda: ours.VonMisesFisher(np.array([0.0, 1.0, 0.0]), 1.5)),
        ("logistic-normal", lambda: ours.LogisticNormal(-LOC, SCALE[::-1])),
        ("logistic-normal", lambda: ours.LogisticNormal(-LOC, SCALE[::-1], TRIL)),
        ("sticks", lambda: ours.StickBreaking(np.ones(2), 3.0)),
        ("grid", lambda: ours.OnGrid(GRID, -LOC)),
    ],
)
def test_exact_kl_against_draws(name, prior):
    @jax.jit
    def run(draws):
        q, p = BATTERY[name][0](), prior()
        return q.log_prob(draws) - p.log_prob(draws), exact_kl(q, p)

    assert_mean(*jax.device_get(run(draws_of(name))))


def test_expected_log_is_exact_for_sticks_and_a_lower_bound_for_a_logistic_normal():
    names = ["sticks", "logistic-normal"]
    exact, bound = jax.device_get(jax.jit(lambda: [expected_log(BATTERY[n][0]()) for n in names])())
    assert_mean(np.log(draws_of("sticks")), exact)
    gap = np.log(draws_of("logistic-normal")).mean(0) - bound
    assert np.all((gap > 0) & (gap < 0.2))


COMMUNITY, DEGREES = np.array([0, 1, 0, 2, 1, 0, 2]), np.array([6.0, 3, 2, 2, 1, 0, 2])
BLOCKS = np.array([[1.2, 0.3, 0.6], [0.3, 0.8, 0.1], [0.6, 0.1, 2.0]])
RATES = np.triu(np.outer(DEGREES, DEGREES) / 16 * BLOCKS[np.ix_(COMMUNITY, COMMUNITY)], 1)


@pytest.mark.parametrize(("bernoulli", "scale"), [(False, 1), (True, 1), (True, 2)])
def test_block_links_against_every_pair(bernoulli, scale):
    """The hub's rate with itself is above 1, and at twice the scale so is one with another."""

    @jax.jit
    def run(key):
        rates = scale * BLOCKS[np.triu_indices(3)]
        links = ours.BlockLinks(COMMUNITY, rates, jnp.asarray(DEGREES), 220, bernoulli)
        draws = links.sample(key, (1000,))
        return draws, jax.vmap(links.log_prob)(draws[:50, :, ::-1])

    draws, logs = jax.device_get(run(key()))
    counts = np.zeros((len(draws), 8, 8))  # padding lands in the last row and column
    np.add.at(counts, (np.arange(len(draws))[:, None], draws[..., 0], draws[..., 1]), 1)
    counts, rates = counts[:, :7, :7], (scale * RATES).clip(0, 1 if bernoulli else None)
    assert_mean(counts, rates)
    peer = stats.bernoulli if bernoulli else stats.poisson
    assert_allclose(logs, peer.logpmf(counts[:50], rates).sum((1, 2)), atol=1e-5)
