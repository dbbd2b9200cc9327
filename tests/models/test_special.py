"""The special functions against mpmath."""

import jax
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from topyro.models.special import digamma, gammaln, vmf_log_peak, vmf_mean_length

pytestmark = pytest.mark.parametrize(("wide", "error"), [(True, 1e-10), (False, 2e-5)])


@pytest.mark.parametrize(("ours", "exact"), [(digamma, mpmath.digamma), (gammaln, mpmath.loggamma)])
def test_gamma_functions(ours, exact, wide, error):
    x = np.concatenate([np.geomspace(1e-6, 1e9, 61), [1.4616, 2.0]])
    with jax.enable_x64(wide):
        assert_allclose(jax.jit(ours)(x), [float(exact(v)) for v in x], rtol=error, atol=error)


@pytest.mark.parametrize("dim", [2, 3, 49, 50, 300])
def test_von_mises_fisher_normaliser_and_mean(dim, wide, error):
    kappas, peaks, lengths = np.array([1e-3, 1.0, 7.0, 30.0, 400.0, 1e5]), [], []
    with mpmath.workdps(40):
        order = mpmath.mpf(dim) / 2 - 1
        for kappa in map(mpmath.mpf, kappas):
            bessel = mpmath.besseli(order, kappa)
            constant = kappa**order / (2 * mpmath.pi) ** (order + 1) / bessel
            peaks.append(float(mpmath.log(constant) + kappa))
            lengths.append(float(mpmath.besseli(order + 1, kappa) / bessel))
    with jax.enable_x64(wide):
        got = jax.jit(lambda k: (vmf_log_peak(dim, k), vmf_mean_length(dim, k)))(kappas)
    assert_allclose(got[0], peaks, rtol=error, atol=3 * error)
    assert_allclose(got[1], lengths, rtol=error)
