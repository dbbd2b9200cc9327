"""Every diagnostic that applies to a fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from topyro import limits
from topyro.corpus.progress import progress_bar
from topyro.diagnostics.approximation import against_enumeration, against_nuts, document_khat
from topyro.diagnostics.findings import Diagnosis, Finding
from topyro.diagnostics.predictive import posterior_predictive, prior_predictive
from topyro.diagnostics.runs import chain_convergence, elbo_convergence, stability
from topyro.inference.diagnostics.posterior import NotApplicable
from topyro.refitting import quiet

_ON_THE_FIT: tuple[Callable[..., Finding], ...] = (elbo_convergence, chain_convergence)
_ON_THE_DATA: tuple[Callable[..., Finding], ...] = (
    document_khat,
    against_nuts,
    against_enumeration,
    posterior_predictive,
    prior_predictive,
    stability,
)
NAMES = tuple(check.__name__ for check in (*_ON_THE_FIT, *_ON_THE_DATA))


def diagnose(
    model: Any, X: Any, skip: Sequence[str] = (), n_seeds: int = 3, random_state: int = 0
) -> Diagnosis:
    """Run the diagnostics that apply to `model`, on the documents `X` that it was fitted to.

    Args:
        skip: names of diagnostics to leave out. "stability" costs `n_seeds` whole fits.
    """
    skip = [skip] if isinstance(skip, str) else skip
    for name in skip:
        limits.check_choice("A diagnostic to skip", name, *NAMES)
    limits.check_count("n_seeds", n_seeds)
    corpus, silent = model._fitted_corpus(X), quiet(model)
    checks = {check.__name__: partial(check, silent) for check in _ON_THE_FIT}
    for check in _ON_THE_DATA:
        checks[check.__name__] = partial(check, silent, corpus, random_state=random_state)
    checks["stability"] = partial(checks["stability"], n_seeds=n_seeds)
    diagnosis = Diagnosis({}, {})
    with progress_bar("Diagnosing", len(checks), model.progress) as advance:
        for name, run in checks.items():
            try:
                if name in skip:
                    raise NotApplicable("You asked to skip it.")
                diagnosis.findings[name] = run()
            except NotApplicable as reason:
                diagnosis.skipped[name] = str(reason)
            advance(name)
    return diagnosis
