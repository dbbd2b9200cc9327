"""Estimators on `Shards`: a sample in memory gives the start, and all else streams."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from topyro import limits, placement
from topyro.corpus import Shards
from topyro.corpus.mapped import Spill, rows_of
from topyro.entities_in_shards import link_shards
from topyro.inference import engines
from topyro.inference.cete import MEMBERS, scheduled_rate
from topyro.inference.engines import Data, Fit, Options
from topyro.inference.lda import own_rows, per_document
from topyro.inference.problem import Problem
from topyro.inference.sharded import ShardedProblem, Source, fit_sharded
from topyro.inference.sites import Params
from topyro.inference.start import with_pointers
from topyro.models.design import unigram_of
from topyro.state import Prepared, State, as_rows, entity_tables, fingerprints
from topyro.summary import added_notes

SAMPLE_DOCUMENTS = 50_000
SAMPLE_TOKENS = 10_000_000


def fit_shards(
    model: Any,
    shards: Shards,
    options: Options,
    rng: np.random.Generator,
    earlier: State | None,
    began: float,
) -> State:
    """A corpus that is no larger than the sample gets the same fit as in memory."""
    if not shards.sizes["tokens"]:
        raise ValueError("No document has a word, so there is nothing to fit.")
    word_counts, doc_lengths, hashes = _totals(shards)
    if earlier is not None:
        _check_same(shards, hashes, earlier)
    size = min(SAMPLE_DOCUMENTS, max(1, SAMPLE_TOKENS * len(shards) // shards.sizes["tokens"]))
    n_rows = max(min(size, len(shards)), *np.diff(shards.bounds)) + len(shards.vocabulary)
    limits.check_memory("cavi", model.n_topics, int(n_rows), 0, streamed=True)
    rows = shards.sample(size, rng)
    sample = replace(shards.subset(rows), notes=shards.notes)
    prepared = _for_all(model._prepare(sample, rng, earlier), word_counts, doc_lengths)
    placement.shardable_parts(prepared.spec)  # before the entities are linked
    prepared, mentions = link_shards(prepared, shards, rows)
    spec, source = prepared.spec, _source(shards, prepared, mentions)
    parts, on_sample = placement.shardable_parts(spec), prepared.data.problem(spec)
    content = shards.digest, prepared.linker and prepared.linker.aliases
    checkpoint = placement.checkpoint_for(model, "cavi", spec, content, shards.bounds)

    def start() -> Params:
        if earlier is not None:
            of_sample = replace(earlier, fit=_of(earlier.fit, rows, on_sample))
            params = model._start(on_sample, prepared, rng, of_sample)
            own = own_rows(earlier.fit.params)  # of no use if their family has changed
            return params | own if own.keys() == own_rows(params).keys() else params
        params = model._start(on_sample, prepared, rng, None)
        if len(sample) == len(shards):
            return params
        settled = replace(options, max_iter=None, tol=Options.tol)
        fit = engines.fit("cavi", spec, prepared.data, on_sample, params, settled, rng)
        if fit.history.interrupted:
            raise KeyboardInterrupt
        return fit.params

    fit, tables = fit_sharded(
        parts, source, start, options, _on_disk, rng, checkpoint, model.client
    )
    state = model._new_state("cavi", sample, prepared, on_sample, _of(fit, rows, on_sample), began)
    summary = _summary(state.fitted.summary, shards, len(sample))
    whole = {"word_counts": word_counts, "doc_lengths": doc_lengths, "summary": summary}
    links = shards.links if prepared.data.links is not None else None
    fitted = replace(
        state.fitted, ids=shards.ids, texts=shards.texts, links=links, **whole | tables
    )
    return replace(state, fit=fit, fitted=fitted, fingerprints=hashes)


def _totals(shards: Shards) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    word_counts, lengths, hashes = np.zeros(len(shards.vocabulary), np.int64), [], []
    for counts in map(shards.counts, range(shards.n_shards)):
        word_counts += counts.sum(axis=0)
        lengths.append(counts.sum(axis=1).astype(np.int64))
        hashes.append(fingerprints(counts))
    return word_counts, np.concatenate(lengths), np.concatenate(hashes)


def _check_same(shards: Shards, hashes: np.ndarray, earlier: State) -> None:
    links = earlier.fitted.links
    if not (
        shards.vocabulary == tuple(earlier.fitted.vocabulary)
        and np.array_equal(hashes, earlier.fingerprints)
        and (links is None or shards.links is not None)
    ):
        raise ValueError(
            "To continue on shards, they need the documents that the model was fitted on, in the "
            "same order and vocabulary, and with links if it had any."
        )


def _for_all(prepared: Prepared, word_counts: np.ndarray, lengths: np.ndarray) -> Prepared:
    """What the model took from the sample's counts, from all the documents'."""
    spec = prepared.spec
    if spec.unigram is not None:
        spec = replace(spec, unigram=unigram_of(word_counts))
    if spec.embedding_rate is not None:
        spec = replace(spec, embedding_rate=float(scheduled_rate(lengths, spec.n_topics)))
    return replace(prepared, spec=spec)


def _source(shards: Shards, prepared: Prepared, mentions: Callable[[int], Any]) -> Source:
    spec, notes = prepared.spec, prepared.notes

    def documents(number: int) -> Any:
        return Data(shards.counts(number), mentions=mentions(number)).documents(spec)

    def no_links(number: int) -> sparse.csr_array:
        return sparse.csr_array((shards.bounds[number + 1] - shards.bounds[number], len(shards)))

    n_mentions = notes.get("mentions", 0) - notes.get("mentions_without_words", 0)
    linked = prepared.data.links is not None
    adjacency, n_links = (shards.adjacency, shards.sizes["links"]) if linked else (no_links, 0)
    n_tokens = shards.sizes["tokens"] + n_mentions
    return Source(shards.bounds, documents, adjacency, n_tokens, n_links, shards.folder)


def _on_disk(problem: ShardedProblem, fit: Fit) -> tuple[Fit, dict[str, Any]]:
    """The fit, and the results that the sample cannot give. Rows are written shard by shard."""
    counts, *_ = problem.expect(fit.params, advance=False)[0]
    names, spill = problem.results(fit.params), Spill(problem.source.folder)
    for number, own in enumerate(problem.rows(fit.params, *names)):
        shares = {name: own.pop(name) for name in names}
        shares |= {"doc_community": own[MEMBERS]} if MEMBERS in own else {}
        for name, table in own.items():
            spill.put(name, number, table)
        for name, table in shares.items():
            spill.put(name, number, as_rows(table).astype(np.float32))
    tables = spill.mapped_tables()
    params = {name: tables.pop(name, np.asarray(value)) for name, value in fit.params.items()}
    if counts.entities is not None:
        tables |= entity_tables(np.asarray(counts.entities).T)
    return replace(fit, params=params), tables


def _of(fit: Fit, rows: np.ndarray, on_sample: Problem) -> Fit:
    params = {n: rows_of(p, rows) if per_document(n) else p for n, p in fit.params.items()}
    return replace(fit, params=with_pointers(on_sample, params))


def _summary(of_sample: Any, shards: Shards, n_sampled: int) -> dict[str, Any]:
    sizes = {name: n for name, n in shards.sizes.items() if name in of_sample["counts"]}
    extra = {"documents": len(shards), "shards": shards.n_shards, "sampled_documents": n_sampled}
    return of_sample | {"counts": of_sample["counts"] | sizes | extra}


def transform_shards(model: Any, shards: Shards, links: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """Documents × topics on disk, from words and mentions."""
    if links is not None:
        raise ValueError("transform takes links only for documents in memory.")
    if shards.links is not None and model._state.fitted.links is not None:
        warnings.warn("transform does not use the links of shards.", stacklevel=3)
    spill, notes = Spill(shards.folder), dict[str, Any]()
    for number, shard in enumerate(shards):
        doc_topic, more = model.transform(shard, return_notes=True)
        spill.put("doc_topic", number, doc_topic.astype(np.float32))
        notes = added_notes(notes, more)
    return spill.mapped("doc_topic"), notes
