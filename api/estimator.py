"""What every estimator does: fit, transform, score and save."""

import copy
import time
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from topyro import limits
from topyro.corpus import Corpus, Shards, as_corpus
from topyro.corpus.mapped import is_mapped
from topyro.evaluation import completion_split, perplexity
from topyro.inference import engines
from topyro.inference.assemble import Spec, assemble
from topyro.inference.device import full_precision
from topyro.inference.engines import Data, Fit, Options
from topyro.inference.fold_in import fold_in
from topyro.inference.loop import TOL
from topyro.inference.problem import Parts, Problem, traced
from topyro.inference.sites import Params
from topyro.inference.start import carried_over, random_start, seeded_start
from topyro.models import Design
from topyro.report import Explorable, Fitted
from topyro.results import Results
from topyro.state import Prepared, State, as_rows, fingerprints, results, with_same_words
from topyro.summary import summarise


@dataclass(repr=False, eq=False)
class TopicModel(Results, Explorable, TransformerMixin, BaseEstimator):
    """The settings that all the estimators share.

    Args:
        alpha: the concentration of the topic mixtures' prior, a number or one per topic. By
            default it is learned.
        priors: NumPyro distributions, or `Prior`s, by site name: see docs/inference.md.
        inference: "cavi", "svi", "natural-svi" or "gibbs". "auto" is CAVI, or natural-gradient
            SVI if a prior has no closed-form update.
        init: "seeded" from clusters of the documents, or "random" as in the papers.
        max_iter: the most iterations, or for Gibbs sampling the number of sweeps.
        tol: stop when the ELBO moves by less than this many nats per token and iteration.
        batch_size: documents per minibatch, for both forms of SVI.
        optimiser: any optax optimiser, for "svi".
        warm_start: continue this estimator's fit on the same documents, with any engine.
        progress: show a progress bar, if standard error is a terminal.
        checkpoint: a file to keep the fit in as it goes. A fit that finds it goes on from there.
        client: a Dask client, whose workers then share the fit: see docs/scale.md.
    """

    name: ClassVar[str]

    n_topics: int = 20
    _: KW_ONLY
    alpha: Any = None
    priors: Mapping[str, Any] | None = None
    inference: str = "auto"
    init: str = "seeded"
    max_iter: int | None = None
    tol: float = TOL
    batch_size: int | None = None
    optimiser: Any = None
    warm_start: bool = False
    random_state: Any = 0
    progress: bool = True
    checkpoint: Any = None
    client: Any = None

    def _prepare(self, corpus: Corpus, rng: np.random.Generator, earlier: State | None) -> Prepared:
        """The model and its data. A fit that continues from `earlier` keeps its vectors."""
        spec = Spec(self.n_topics, len(corpus.vocabulary), self._priors())
        return Prepared(spec, Data(corpus.counts), {})

    def _priors(self) -> dict[str, Any]:
        priors = dict(self.priors or {})
        for name in ("alpha", "beta"):
            if isinstance(getattr(self, name, None), str):
                raise ValueError(f"{name} must be a number, an array, or None for its default.")
            if getattr(self, name, None) is not None:
                if name in priors:
                    raise ValueError(f"'{name}' is given twice: by itself and in priors.")
                priors[name] = getattr(self, name)
        return priors

    def _options(self) -> Options:
        limits.check_count("n_topics", self.n_topics, limits.MOST_TOPICS)
        for name in ("max_iter", "batch_size", "n_chains"):
            if getattr(self, name, None) is not None:
                limits.check_count(name, getattr(self, name))
        limits.check_choice("init", self.init, "seeded", "random")
        limits.check_choice("inference", self.inference, "auto", *engines.ENGINES)
        if self.tol is None or not self.tol >= 0:
            raise ValueError(f"tol must be at least 0, not {self.tol!r}.")
        if not isinstance(self.priors, Mapping | None):
            raise ValueError("priors must map site names to distributions, as in {'alpha': ...}.")
        if self.optimiser is not None and not hasattr(self.optimiser, "update"):
            raise ValueError("optimiser must be an optax optimiser, such as optax.adam(0.05).")
        n_chains = getattr(self, "n_chains", 1)
        return Options(
            self.max_iter, self.tol, self.batch_size, self.optimiser, n_chains, self.progress
        )

    def _checked_options(self, sharded: bool) -> Options:
        options = self._options()
        if sharded or self.checkpoint is not None:
            from topyro.placement import check_settings

            check_settings(self, sharded)
        return options

    @full_precision()
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to a `Corpus`, `Shards`, a list of strings, a DataFrame or a matrix of counts.

        After Ctrl-C the estimator holds the fit so far, and `warm_start=True` continues it.
        """
        began = time.perf_counter()
        options = self._checked_options(isinstance(X, Shards) or self.client is not None)
        rng = np.random.default_rng(self.random_state)
        earlier = self._state if self.warm_start and self.__sklearn_is_fitted__() else None
        if isinstance(X, Shards):
            from topyro.streaming import fit_shards

            self._fit_state = fit_shards(self, X, options, rng, earlier, began)
        else:
            self._fit_state = self._fit_in_memory(X, options, rng, earlier, began)
        if self.history_.interrupted:
            raise KeyboardInterrupt
        return self

    def _fit_in_memory(
        self, X: Any, options: Options, rng: np.random.Generator, earlier: Any, began: float
    ) -> State:
        corpus = as_corpus(X) if earlier is None else self._fitted_corpus(X)
        if corpus.counts.nnz == 0:
            raise ValueError("No document has a word, so there is nothing to fit.")
        limits.check_memory(self.inference, self.n_topics, sum(corpus.shape), corpus.counts.nnz)
        prepared = self._prepare(corpus, rng, earlier)
        spec, data = prepared.spec, prepared.data
        problem = data.problem(spec)
        engine = engines.choose_engine(self.inference, spec, problem.parts)
        start = partial(self._start, problem, prepared, rng, earlier)
        if self.client is None and self.checkpoint is None:
            fit = engines.fit(engine, spec, data, problem, start(), options, rng)
        else:
            from topyro.placement import fit_placed

            fit = fit_placed(self, engine, spec, data, problem, start, options, rng)
        return self._new_state(engine, corpus, prepared, problem, fit, began)

    def _new_state(
        self,
        engine: str,
        corpus: Corpus,
        prepared: Prepared,
        problem: Problem,
        fit: Fit,
        began: float,
    ) -> State:
        fitted = results(corpus, prepared, problem, fit)
        fit = replace(fit, params={name: np.asarray(p) for name, p in traced(fit.params).items()})
        seconds = time.perf_counter() - began
        summary = summarise(self, engine, corpus, prepared, problem.parts, fit, seconds)
        fitted = replace(fitted, summary=summary | {"npmi": float(fitted.coherence.mean())})
        hashes = fingerprints(corpus.counts)
        return State(prepared.spec, fit, fitted, corpus.tokenizer, hashes, prepared.linker)

    @full_precision()
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch, by a natural-gradient step. It takes the links within it.

        An estimator that is not fitted yet fits the batch, which fixes its vocabulary and vectors.
        Afterwards `doc_topic_` and `ids_` are those of the latest batch.
        """
        from topyro.incremental import with_batch

        if self.inference in ("svi", "gibbs"):
            raise ValueError(f"partial_fit takes natural-gradient steps, not {self.inference!r}.")
        if not self.__sklearn_is_fitted__():
            return self.fit(as_corpus(X))
        self._fit_state = with_batch(self, self._aligned(X), time.perf_counter())
        return self

    def _start(
        self, problem: Problem, prepared: Prepared, rng: np.random.Generator, earlier: State | None
    ) -> Params:
        if earlier is not None:
            self._check_sizes(earlier, prepared.spec)
            return carried_over(prepared.data.problem(earlier.spec), earlier.fit.params, problem)
        if self.init == "random":
            return random_start(problem, self.n_topics, rng)
        return seeded_start(problem, self.n_topics, rng, prepared.data.links)

    @staticmethod
    def _check_sizes(earlier: State, spec: Spec) -> None:
        sizes = {(each.n_topics, each.n_communities) for each in (earlier.spec, spec)}
        if len(sizes) > 1:
            raise ValueError(
                "warm_start and partial_fit cannot change the number of topics or communities."
            )

    def _fitted_corpus(self, X: Any) -> Corpus:
        """`X` in this model's vocabulary, which must be the documents that it was fitted on."""
        corpus = self._aligned(X)
        if not np.array_equal(fingerprints(corpus.counts), self._state.fingerprints):
            raise ValueError(
                f"This needs the {len(self.ids_):,} documents that the model was fitted on, in "
                f"the same order, and these {len(corpus):,} differ. Use transform for new ones."
            )
        return corpus

    def design(self, X: Any) -> Design:
        """The fitted documents `X` as the argument that `program()` takes."""
        return self._fitted_data(X).design(self._state.spec)

    def _fitted_data(self, X: Any) -> Data:
        """The fitted documents `X` as the engines read them, with the fit's own links."""
        corpus = self._fitted_corpus(X).with_links(None)
        return self._prepare(corpus, np.random.default_rng(0), self._state).data

    def _aligned(self, X: Any) -> Corpus:
        return as_corpus(X, self._state.fitted.vocabulary, self._state.tokenizer)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        doc_topic = self.fit(X).doc_topic_
        return doc_topic if is_mapped(doc_topic) else doc_topic.copy()

    def transform(self, X: Any, links: Any = None, return_notes: bool = False) -> Any:
        """Documents × topics for new documents. Words that the fit never saw are skipped.

        Args:
            X: anything that `fit` takes.
            links: for Joint and CeTe, links between the ids of new documents and of fitted ones.
            return_notes: also return the counts of skipped words and links.
        """
        if isinstance(X, Shards):
            from topyro.streaming import transform_shards

            doc_topic, notes = transform_shards(self, X, links)
            return (doc_topic, notes) if return_notes else doc_topic
        corpus = self._aligned(X)
        spec, data, notes = self._new_documents(corpus, links)
        fitted, neighbours = self._state.fitted, notes.pop("neighbours", None)
        alone = fitted.links is None and neighbours is None and not spec.links_only
        twins = with_same_words(self._state, corpus.counts) if alone else None
        doc_topic = self._fold_in(spec, data, neighbours, twins)
        if twins is not None and spec.n_communities:  # a document seldom leaves its community
            doc_topic[twins >= 0] = fitted.doc_topic[twins[twins >= 0]]
        unseen = {name: note for name, note in corpus.notes.items() if name.startswith("unseen")}
        if corpus.counts.nnz == 0 and unseen.get("unseen_tokens"):
            warnings.warn("The model knows none of these documents' words.", stacklevel=2)
        empty = {"documents_without_words": corpus.notes["documents_without_words"]}
        return (doc_topic, unseen | empty | notes) if return_notes else doc_topic

    def _new_documents(self, corpus: Corpus, links: Any) -> tuple[Spec, Data, dict[str, Any]]:
        if links is not None:
            raise ValueError(f"{type(self).__name__} takes no links. Joint and CeTe do.")
        return self._state.spec, Data(corpus.counts), {}

    def _fold_in(
        self, spec: Spec, data: Data, neighbours: Any = None, twins: Any = None
    ) -> np.ndarray:
        parts = self._parts_for(spec, neighbours)
        return as_rows(fold_in(parts, self.params_, data.documents(spec), neighbours, twins))

    def _parts_for(self, spec: Spec, neighbours: Any) -> Parts:
        """The fitted network takes time to build, and only matters to documents linked to it."""
        fitted = self._state.fitted
        return assemble(spec, len(fitted.ids), None if neighbours is None else fitted.links)

    def perplexity(self, X: Any, random_state: int = 0) -> float:
        """By document completion: half of each document's words predict the other half."""
        observed, held_out = completion_split(self._aligned(X).counts, random_state)
        spec = self._state.spec
        # Mentions come from all of a document's words, so they would leak the held-out half.
        mentions = sparse.csr_array((observed.shape[0], spec.n_entities)) if spec.variant else None
        doc_topic = self._fold_in(spec, Data(observed, mentions=mentions))
        return perplexity(doc_topic, self.topic_word_, held_out)

    def score(self, X: Any, y: Any = None) -> float:
        """The held-out log likelihood of a word, −log perplexity, so that higher is better."""
        return -float(np.log(self.perplexity(X)))

    def save(self, path: Any) -> None:
        """Write one file of arrays and JSON that `topyro.load` opens. It holds no document text."""
        from topyro.saving import save

        save(self, path)

    def to_arviz(self, X: Any = None, **options: Any) -> Any:
        """Draws from the fit as an ArviZ DataTree: see `topyro.diagnostics.to_arviz`."""
        from topyro.diagnostics import to_arviz

        return to_arviz(self, X, **options)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"topic_{k}" for k in range(len(self.topic_word_))], dtype=object)

    def _fitted(self) -> Fitted:
        return self._state.fitted

    def __getstate__(self) -> dict[str, Any]:
        """A client is a live connection, which cannot be pickled."""
        return super().__getstate__() | {"client": None}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __sklearn_clone__(self) -> Self:
        """A clone shares the client."""
        local = copy.copy(self).set_params(client=None)
        return BaseEstimator.__sklearn_clone__(local).set_params(client=self.client)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.positive_only = True
        return tags
