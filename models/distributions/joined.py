"""Categoricals put together from tables, which they keep so that `MeanFieldELBO` can read them."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array
from numpyro.distributions import CategoricalProbs


class EitherOf(CategoricalProbs):
    """An outcome and a coin at once: P(k) = (1 − `share`) table_k, P(K + k) = `share` table_k."""

    pytree_data_fields = ("table", "share")

    def __init__(self, table: Any, share: Any) -> None:
        self.table, self.share = table, share
        super().__init__(jnp.concatenate([(1 - share) * table, share * table], -1))

    def logs(self, log: Callable[[Array], Array]) -> Array:
        """The log probabilities, given a function for a table's."""
        logs = log(self.table)
        return jnp.concatenate([jnp.log1p(-self.share) + logs, jnp.log(self.share) + logs], -1)


class RowsOf(CategoricalProbs):
    """A batch of Categoricals: the rows of each of `tables` in turn."""

    pytree_data_fields = ("tables",)

    def __init__(self, *tables: Any) -> None:
        self.tables = tables
        super().__init__(jnp.concatenate(tables))

    def logs(self, log: Callable[[Array], Array]) -> Array:
        """The log probabilities, given a function for a table's."""
        return jnp.concatenate([log(table) for table in self.tables])
