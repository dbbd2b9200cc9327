"""Engines that fit the models: coordinate ascent, two forms of SVI, and Gibbs sampling."""

from topyro.inference.elbo import MeanFieldELBO
from topyro.inference.svi import fit_svi

__all__ = ["MeanFieldELBO", "fit_svi"]
