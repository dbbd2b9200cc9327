"""The mean-field ELBO of a NumPyro program and guide, read from their traces.

NumPyro's own objectives do not serve here. `Trace_ELBO` gives no gradient for a Categorical site
of the guide, and one draw of a topic matrix with its gradient takes seconds.

Every latent site is drawn as usual. Wherever a distribution's argument *is* a latent site's
value, and the expectation has a closed form, that replaces the draw, and `jit` then drops the
draw as dead code. So any edit to a program is followed: exactly where possible, and by
reparameterised draws elsewhere.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.extend.core import Var
from numpyro import handlers
from numpyro.distributions import Distribution
from numpyro.infer import ELBO

from topyro.models.distributions import (
    BlockLinks,
    EitherOf,
    OnGrid,
    Pick,
    Pointers,
    RowsOf,
    Step,
    VonMisesFisher,
)
from topyro.models.distributions.links import block_matrix, log_repeats
from topyro.models.expectations import exact_kl, expected_log
from topyro.models.families import unwrapped
from topyro.models.joint import SMALLEST_LOG
from topyro.models.special import column_sums, gammaln, row_sums, safe_log, vmf_log_peak

Site = dict[str, Any]


class MeanFieldELBO(ELBO):
    """The ELBO that coordinate ascent maximises, for `numpyro.infer.SVI`.

    A guide's site marked `infer={"optimal": True}` is a topic assignment. It is set to its
    optimum, which gives log Σ_k exp(E log θ_k + E log φ_kw) for a token. Other discrete sites
    keep their probabilities and are summed over exactly. Both must be used through `Pick`; a
    site that is used in a way that has no gradient is an error that names it.
    """

    can_infer_discrete = True

    def loss(
        self, rng_key: Array, param_map: dict, model: Any, guide: Any, *args: Any, **kwargs: Any
    ) -> Array:
        def particle(key: Array) -> Array:
            terms = self.terms(key, param_map, model, guide, *args, **kwargs)
            return sum(terms.values(), jnp.zeros(()))

        if self.num_particles == 1:
            return -particle(rng_key)
        keys = jax.random.split(rng_key, self.num_particles)
        return -jnp.mean(self.vectorize_particles_fn(particle, keys))

    def terms(
        self, rng_key: Array, param_map: dict, model: Any, guide: Any, *args: Any, **kwargs: Any
    ) -> dict[str, Array]:
        """The ELBO by site. An assignment's term includes the sites that it selects for."""
        model_key, guide_key = jax.random.split(rng_key)
        factors = _sample_sites(guide, guide_key, param_map, args, kwargs)
        values = {name: site["value"] for name, site in factors.items()}
        opaque = {name: values[name] for name, site in factors.items() if not _smooth(site["fn"])}

        def evaluate(opaque: dict[str, Array]) -> dict[str, Array]:
            given = param_map | values | opaque
            return _Reading(_sample_sites(model, model_key, given, args, kwargs), factors).terms()

        _refuse_dependence(evaluate, opaque)
        return evaluate(opaque)


def _sample_sites(program: Any, key: Array, given: dict, args: tuple, kwargs: dict) -> dict:
    seeded = handlers.substitute(handlers.seed(program, key), data=given)
    trace = handlers.trace(seeded).get_trace(*args, **kwargs)
    return {name: site for name, site in trace.items() if site["type"] == "sample"}


def _smooth(q: Distribution) -> bool:
    """Whether a draw from `q` carries a gradient."""
    return isinstance(q, dist.Delta) or (q.has_rsample and not q.support.is_discrete)


def _refuse_dependence(evaluate: Callable, opaque: dict[str, Array]) -> None:
    """Fail if any term is computed from a draw that carries no gradient."""
    closed, shapes = jax.make_jaxpr(evaluate, return_shape=True)(opaque)
    source = dict(zip(closed.jaxpr.invars, sorted(opaque), strict=True))
    for equation in closed.jaxpr.eqns:
        inputs = [source[x] for x in equation.invars if isinstance(x, Var) and x in source]
        if inputs:
            source |= dict.fromkeys(equation.outvars, inputs[0])
    for name, output in zip(sorted(shapes), closed.jaxpr.outvars, strict=True):
        if isinstance(output, Var) and output in source:
            raise ValueError(
                f"MeanFieldELBO cannot handle the site '{source[output]}' as '{name}' uses it: its "
                "draws carry no gradient. Pass it unchanged to Pick, or give it a guide that can "
                "be reparameterised."
            )


class _Reading:
    """A program's sites beside the guide's factors for them."""

    def __init__(self, sites: dict[str, Site], factors: dict[str, Site]) -> None:
        self.sites, self.factors = sites, factors
        latent = {name for name, site in sites.items() if not site["is_observed"]}
        if unmatched := latent ^ set(factors):
            raise ValueError(
                f"Program and guide do not share the latent sites {sorted(unmatched)}."
            )
        self._name_of = {id(sites[name]["value"]): name for name in latent}

    def factor(self, value: Any) -> Any:
        """The guide's distribution, if `value` is a latent site's own value."""
        name = self._name_of.get(id(value))
        return None if name is None else self.factors[name]["fn"]

    def terms(self) -> dict[str, Array]:
        terms, counted = {}, set()
        for name, site in self.sites.items():
            if name in counted or isinstance(site["fn"], Step):  # summed out with its topic
                continue
            if name in self.factors and self.factors[name]["infer"].get("optimal"):
                children = [other for other in self.sites.values() if _selects(site, other)]
                counted |= {child["name"] for child in children}
                value = self._assignment(site, children)
            elif name in self.factors:
                value = -self._kl(site, self.factors[name]["fn"])
            elif isinstance(site["fn"], BlockLinks):
                value = self._links(site)
            else:
                value = self._observation(site)
            terms[name] = jnp.sum(value * _scale(site))
        return terms

    def _log(self, value: Array) -> Array:
        q = self.factor(value)
        exact = None if q is None else expected_log(q)
        return safe_log(value) if exact is None else exact

    def _log_probs(self, choice: dist.CategoricalProbs) -> Array:
        joined = isinstance(choice, EitherOf | RowsOf)
        return choice.logs(self._log) if joined else self._log(choice.probs)

    def _expectation(self, value: Array) -> Array:
        q = self.factor(value)
        exact = q is not None and isinstance(unwrapped(q), VonMisesFisher | dist.Gamma | OnGrid)
        return q.mean if exact else value

    def _kl(self, site: Site, q: Any) -> Array:
        prior = unwrapped(site["fn"])
        if isinstance(q, dist.CategoricalProbs) and isinstance(prior, dist.CategoricalProbs):
            return jnp.sum(q.probs * (safe_log(q.probs) - self._log(prior.probs)), -1)
        if isinstance(q, Pointers):
            mention, token = q.pairs.mention, q.pairs.token
            log_prior = type(prior)(prior.tokens, jnp.asarray(prior.doc)[mention]).log_prob(token)
            terms = q.probs * (safe_log(q.probs) - log_prior)
            return jax.ops.segment_sum(terms, mention, q.batch_shape[0], indices_are_sorted=True)
        if isinstance(prior, Pick) and isinstance(q, dist.Dirichlet):
            return self._kl_from_picked(q, prior)
        exact = exact_kl(q, site["fn"])
        if exact is None:
            return q.log_prob(site["value"]) - site["fn"].log_prob(site["value"])
        return exact

    def _kl_from_picked(self, q: dist.Dirichlet, prior: Pick) -> Array:
        """The mean KL from each component, under the factor of the site that picks one."""
        flat_prior, table = dist.Dirichlet(jnp.ones(q.event_shape)), prior.components.concentration
        constants = gammaln(table.sum(-1)) - gammaln(table).sum(-1) - gammaln(1.0 * table.shape[1])
        densities = expected_log(q) @ (table - 1).T + constants  # type: ignore[operator]
        from_flat: Any = exact_kl(q, flat_prior)
        return from_flat - row_sums(self.factor(prior.indices[0]).probs * densities)

    def _selected(self, logits: Array, index: Array) -> Array:
        """The rows of `logits` that `index` names, with what is latent in it summed out."""
        name = self._name_of.get(id(index))
        if name is not None and isinstance(step := self.sites[name]["fn"], Step):
            walk, floored = step.walk, jnp.exp(jnp.maximum(logits, SMALLEST_LOG))
            by_doc = jax.ops.segment_sum(
                walk.probability[:, None] * floored, walk.source, walk.n_docs
            )
            return self._selected(jnp.log(by_doc)[walk.target], step.previous)
        q = self.factor(index)
        return q.probs @ logits if isinstance(q, dist.CategoricalProbs) else logits[index]

    def _observation(self, site: Site) -> Array:
        """E log p(value), summed over the Categorical factor that picks its component, if any."""
        picked = site["fn"]
        q = self.factor(picked.indices[0]) if isinstance(picked, Pick) else None
        if not isinstance(q, dist.CategoricalProbs):
            return picked.log_prob(site["value"])
        probs = q.probs
        for index in picked.indices[1:]:
            probs = jnp.asarray(probs)[index]
        return row_sums(probs * self._log_likelihoods(picked.components, site["value"]))

    def _assignment(self, site: Site, children: list[Site]) -> Array:
        """log Σ_k exp(E log p(z = k) + Σ_children E log p(child | z = k)), for each token."""
        prior = site["fn"]
        if not isinstance(prior, Pick) or not isinstance(prior.components, dist.CategoricalProbs):
            raise ValueError(
                f"MeanFieldELBO cannot handle the site '{site['name']}': a topic assignment must "
                "be drawn from Pick(Categorical(probs), ...)."
            )
        logits = self._log_probs(prior.components)
        for index in prior.indices:
            logits = self._selected(logits, index)
        for child in children:
            if not child["is_observed"]:
                raise ValueError(
                    f"MeanFieldELBO cannot handle the site '{child['name']}': what an assignment "
                    "selects must be observed."
                )
            table = self._log_likelihoods(child["fn"].components, child["value"])
            if _scale(child) is not _scale(site) or len(child["fn"].indices) > 1:
                table = table * jnp.reshape(_scale(child), (-1, 1))
                for index in reversed(child["fn"].indices[1:]):
                    table = self._pointed_at(index, table, len(logits))
                table = table / jnp.reshape(_scale(site), (-1, 1))
            logits = logits + table
        top = jax.lax.stop_gradient(logits.max(-1))
        return top + jnp.log(row_sums(jnp.exp(logits - top[:, None])))

    def _pointed_at(self, index: Array, table: Array, n_tokens: int) -> Array:
        """The rows of `table`, each added to the token that `index` is expected to name."""
        q = self.factor(index)
        if not isinstance(q, Pointers):
            return jax.ops.segment_sum(table, index, n_tokens)

        def one_topic(column: Array) -> Array:  # a topic at a time, or it is pairs × topics
            return jax.ops.segment_sum(q.probs * column[q.pairs.mention], q.pairs.token, n_tokens)

        return jax.lax.map(jax.checkpoint(one_topic), table.T).T

    def _log_likelihoods(self, components: Any, value: Array) -> Array:
        """Tokens × components: E log p(value | component)."""
        if isinstance(components, dist.CategoricalProbs):
            return self._log_probs(components).T[value]
        if not isinstance(components, VonMisesFisher):
            return components.log_prob(jnp.expand_dims(value, 1))
        q, dim = self.factor(components.concentration), components.event_shape[0]
        if isinstance(q, OnGrid):
            kappa, peak = q.mean, jnp.exp(q.log_probs) @ vmf_log_peak(dim, q.values)
        else:
            kappa, peak = components.concentration, vmf_log_peak(dim, components.concentration)
        return peak - kappa * (1 - value @ self._expectation(components.direction).T)

    def _links(self, site: Site) -> Array:
        network, links = site["fn"], site["value"]
        q = self.factor(network.community)
        if network.bernoulli or not isinstance(q, dist.CategoricalProbs):
            raise ValueError(
                f"MeanFieldELBO cannot handle the site '{site['name']}': it needs Poisson links "
                "between Categorical communities. Bernoulli links have inference='cavi'."
            )
        source, target, propensity = links[:, 0], links[:, 1], network.propensity
        towards = q.probs @ block_matrix(self._log(network.rates))
        present = row_sums(towards[source] * q.probs[target])
        present += safe_log(propensity[source] * propensity[target])
        weighted = propensity[:, None] * q.probs
        totals = column_sums(weighted)
        pairs = jnp.outer(totals, totals) - weighted.T @ weighted
        expected = jnp.sum(pairs * block_matrix(self._expectation(network.rates))) / 2
        return jnp.sum(present, where=source >= 0) - expected - log_repeats(links)


def _selects(assignment: Site, other: Site) -> bool:
    return isinstance(other["fn"], Pick) and other["fn"].indices[0] is assignment["value"]


def _scale(site: Site) -> Any:
    return 1.0 if site["scale"] is None else site["scale"]
