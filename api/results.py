"""The attributes of a fitted estimator, all read from its one state."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpyro import handlers
from numpyro.distributions import Distribution
from sklearn.exceptions import NotFittedError

from topyro.inference.assemble import assemble
from topyro.inference.cete import CommunityMixture
from topyro.inference.joint import JointMixture
from topyro.inference.loop import History
from topyro.inference.sites import DirichletSite
from topyro.models import Prior
from topyro.state import State


class Results:
    _fit_state: State

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit_state" in vars(self)

    @property
    def _state(self) -> State:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._fit_state

    def _parts(self) -> Any:
        return assemble(self._state.spec, len(self.ids_), self._state.fitted.links)

    @property
    def doc_topic_(self) -> np.ndarray:
        """Documents × topics, in input order. Rows sum to 1."""
        return self._state.fitted.doc_topic

    @property
    def topic_word_(self) -> np.ndarray:
        """Topics × words, with columns as in `vocabulary_`. Rows sum to 1."""
        return self._state.fitted.topic_word

    @property
    def vocabulary_(self) -> list[str]:
        return list(self._state.fitted.vocabulary)

    @property
    def ids_(self) -> list[str]:
        return list(self._state.fitted.ids)

    @property
    def empty_documents_(self) -> np.ndarray:
        """True for each document that has no word of the vocabulary."""
        return self._state.fitted.doc_lengths == 0

    @property
    def coherence_(self) -> np.ndarray:
        """Each topic's NPMI on the fitted corpus."""
        return self._state.fitted.coherence

    @property
    def elbo_(self) -> np.ndarray:
        """A value per iteration. Gibbs sampling has none."""
        return self._state.fitted.elbo

    @property
    def history_(self) -> History:
        """The ELBO, seconds and passes at each iteration, and whether the fit converged."""
        return self._state.fit.history

    @property
    def params_(self) -> dict[str, np.ndarray]:
        """The variational parameters, under the names that the NumPyro guide gives them."""
        return self._state.fit.params

    @property
    def priors_(self) -> dict[str, Distribution]:
        """The distributions given in `priors`, with learned arguments at their fitted values."""
        return {
            site: handlers.substitute(prior.current, data=self.params_)(site)
            for site, prior in self._state.spec.checked_priors().given.items()
            if isinstance(prior, Prior)
        }

    def program(self) -> tuple[Callable, Callable]:
        """This model's NumPyro program and guide. Both take a `Design`, and read `params_`."""
        return self._state.spec.program()

    @property
    def summary_(self) -> Mapping[str, Any]:
        """Settings, counts, convergence and warnings: the content of summary.json."""
        return self._state.fitted.summary

    @property
    def alpha_(self) -> np.ndarray:
        """The concentration of the topic mixtures' Dirichlet prior, learned or given."""
        mixture = self._parts().mixture
        if isinstance(mixture, JointMixture):
            return np.asarray(mixture.profiles.alpha)
        site = mixture.topics if isinstance(mixture, CommunityMixture) else mixture.site
        if not isinstance(site, DirichletSite):
            raise AttributeError("This model's topic mixtures have no Dirichlet prior.")
        return np.asarray(site.prior.mean(self.params_))
