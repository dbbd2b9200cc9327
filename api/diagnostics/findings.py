"""What a diagnostic returns, and what it reads from an estimator."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from topyro.inference.diagnostics.posterior import NotApplicable, Posterior


@dataclass(frozen=True, repr=False, eq=False)
class Finding:
    """One diagnostic: its `text` in plain words, the numbers behind it, and `plot()`."""

    title: str
    text: str
    table: pd.DataFrame
    plot: Callable[[], Figure]

    def __repr__(self) -> str:
        return section(self.title, self.text)


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """Findings by the name of their function, and the reason for each that was `skipped`."""

    findings: dict[str, Finding]
    skipped: dict[str, str]

    def __getitem__(self, name: str) -> Finding:
        return self.findings[name]

    def __repr__(self) -> str:
        reasons = "\n".join(f"{name}: {reason}" for name, reason in self.skipped.items())
        ending = [section("Skipped", reasons)] if reasons else []
        return "\n\n".join([*map(repr, self.findings.values()), *ending])


def section(title: str, text: str) -> str:
    indents: dict[str, Any] = {"initial_indent": "  ", "subsequent_indent": "    "}
    return "\n".join([title, *(textwrap.fill(line, 96, **indents) for line in text.splitlines())])


def posterior_of(model: Any, X: Any) -> Posterior:
    """The fit with its data. `X` must be the fitted documents; links come from the model."""
    return Posterior(model._state.spec, model.params_, model._fitted_data(X))


def require_variational(model: Any) -> None:
    if model._state.fit.traces or not model.history_.elbo:
        raise NotApplicable("This is for variational fits, and the model was fitted by Gibbs.")
