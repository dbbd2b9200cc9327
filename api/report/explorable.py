"""The tables and plots of a fitted model, as methods that every estimator inherits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topyro.report import page
from topyro.report.fitted import Fitted

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Explorable(ABC):
    """Views of one record, `Fitted`. pandas and Matplotlib load when a method needs them."""

    @abstractmethod
    def _fitted(self) -> Fitted:
        """What the fit found."""

    def topics(self, n_words: int = 10, relevance: float = 1.0) -> DataFrame:
        """A row per topic: its `words`, its `share` of the corpus and its `coherence` (NPMI).

        `relevance` 1 ranks words by probability; lower values favour words that are rare elsewhere.
        """
        from topyro.report import tables

        return tables.topics(self._fitted(), n_words, relevance)

    def top_entities(self, n: int = 10) -> DataFrame:
        """Each topic's most mentioned entities: `topic`, `rank`, `entity`, `name`, `share`."""
        from topyro.report import tables

        return tables.top_entities(self._fitted(), n)

    def top_documents(self, topic: int, n: int = 10) -> DataFrame:
        """The documents with the largest share of a topic: `id`, `share`, `text`."""
        from topyro.report import tables

        return tables.top_documents(self._fitted(), topic, n)

    def similar_documents(self, id: str, n: int = 10) -> DataFrame:
        """The documents whose topics are nearest to one's: `id`, `similarity` (0 to 1), `text`."""
        from topyro.report import tables

        return tables.similar_documents(self._fitted(), id, n)

    def communities(self) -> DataFrame:
        """A row per community: its documents and links in numbers, its leading topics and words."""
        from topyro.report import tables

        return tables.communities(self._fitted())

    def plot_topics(
        self, topics: list[int] | None = None, n_words: int = 8, relevance: float = 1.0
    ) -> Figure:
        """Bars of the top words of the given topics, or of the twelve largest."""
        from topyro.report import plots

        return plots.topics(self._fitted(), topics, n_words, relevance)

    def plot_topic_map(self) -> Figure:
        """The topics with their keywords: correlated topics lie close and are joined."""
        from topyro.report import plots

        return plots.topic_map(self._fitted())

    def plot_communities(self) -> Figure:
        """A heat map of communities against their leading topics."""
        from topyro.report import plots

        return plots.communities(self._fitted())

    def plot_network(self) -> Figure:
        """The documents and their links, grouped by community."""
        from topyro.report import plots

        return plots.network(self._fitted())

    def plot_elbo(self) -> Figure:
        """The evidence lower bound by iteration."""
        from topyro.report import plots

        return plots.elbo(self._fitted())

    def to_pyldavis(self, **options: Any) -> Any:
        """pyLDAvis's `PreparedData` with this model's topic numbers; options go to `prepare`."""
        from topyro.report.ldavis import to_pyldavis

        return to_pyldavis(self._fitted(), **options)

    def write_report(self, path: str | Path) -> None:
        """Write the interactive report: one HTML file that needs no network."""
        page.write_report(self._fitted(), path)
