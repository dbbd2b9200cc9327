"""LDA's side of coordinate ascent: a topic mixture θ for each document."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.tree_util import register_dataclass

from topyro.inference.sites import Params, Site, put


def per_document(name: str) -> bool:
    """Whether a parameter has a row for each document."""
    return name.count(".") == 1 and name.startswith(("doc_topic.", "doc_interests.", "community."))


def own_rows(params: Params) -> Params:
    return {name: value for name, value in params.items() if per_document(name)}


@register_dataclass
@dataclass(frozen=True)
class DocumentMixture:
    """The pass gets A_dk = exp E log θ_dk, and gives back γ_dk = α_k + expected counts."""

    site: Site

    def start(self) -> Params:
        return self.site.start()

    def log_weights(self, params: Params, rows: Array | None) -> Array:
        return self.site.moments(_of_rows(params, rows))

    def doc_topic(self, params: Params, counts: Array) -> Array:
        """E[θ]. Gradient steps only approach the prior where a document has no tokens."""
        empty = self.site.mean(self.site.update(params, jnp.zeros_like(counts)))
        return jnp.where(counts.sum(1, keepdims=True) > 0, self.site.mean(params), empty)

    def elbo(self, params: Params) -> Array:
        return -self.site.kl(params)

    def statistics(self, params: Params, counts: Array, rows: Array | None) -> Any:
        return ()  # documents share nothing here but their prior

    def update(self, params: Params, statistics: Any) -> Params:
        return params

    def update_documents(self, params: Params, counts: Array, rows: Array | None) -> Params:
        updated = self.site.update(_of_rows(params, rows), counts)
        return params | {
            name: value if rows is None else put(params[name], rows, value)
            for name, value in updated.items()
            if per_document(name)
        }

    def update_prior(self, params: Params) -> Params:
        return self.site.update_prior(params)


def _of_rows(params: Params, rows: Array | None) -> Params:
    if rows is None:
        return params
    return {
        name: jnp.take(value, rows, axis=0, mode="clip") if per_document(name) else value
        for name, value in params.items()
    }
