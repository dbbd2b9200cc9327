"""Checks of a fitted model, in plain words and plots, and its export to ArviZ."""

from topyro.diagnostics.approximation import against_enumeration, against_nuts, document_khat
from topyro.diagnostics.export import to_arviz
from topyro.diagnostics.findings import Diagnosis, Finding
from topyro.diagnostics.gather import diagnose
from topyro.diagnostics.predictive import posterior_predictive, prior_predictive
from topyro.diagnostics.runs import chain_convergence, elbo_convergence, stability
from topyro.inference.diagnostics.convergence import pareto_khat
from topyro.inference.diagnostics.posterior import NotApplicable

__all__ = [
    "Diagnosis",
    "Finding",
    "NotApplicable",
    "against_enumeration",
    "against_nuts",
    "chain_convergence",
    "diagnose",
    "document_khat",
    "elbo_convergence",
    "pareto_khat",
    "posterior_predictive",
    "prior_predictive",
    "stability",
    "to_arviz",
]
