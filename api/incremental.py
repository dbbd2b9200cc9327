"""`partial_fit`: a fitted model learns from one more batch."""

from dataclasses import replace
from typing import Any

from topyro import limits
from topyro.corpus import Corpus
from topyro.inference.assemble import gradient_sites
from topyro.inference.engines import Fit
from topyro.inference.loop import History
from topyro.inference.natural import learn_from_batch
from topyro.report.rankings import topic_shares
from topyro.state import Prepared, State, entity_tables


def with_batch(model: Any, batch: Corpus, began: float) -> State:
    """The state after one step. Whatever has a row per document then describes this batch."""
    state: State = model._state
    if batch.counts.nnz == 0:
        raise ValueError(
            "No document has a word of the model's vocabulary, so none can be learned."
        )
    spec = state.spec
    if spec.links_only or spec.bernoulli or gradient_sites(model._parts_for(spec, None)):
        raise ValueError("partial_fit needs words, Poisson links, and priors with closed forms.")
    model._check_sizes(state, replace(spec, n_topics=model.n_topics))
    limits.check_memory("cavi", model.n_topics, sum(batch.shape), batch.counts.nnz)
    spec, data, _ = model._new_documents(batch.with_links(None), None)
    if spec.n_communities is not None:
        data = replace(data, links=batch.links)
    problem = data.problem(spec)
    counts = state.fitted.summary["counts"]
    n_seen = counts.get("documents_seen", counts["documents"]) + len(batch)
    params, elbo = learn_from_batch(problem, state.fit.params, n_seen)

    prepared = Prepared(spec, data, {"documents_seen": n_seen}, state.linker, *_entities(state))
    fit = Fit(params, History([elbo], [0.0], [1.0], converged=True))
    new = model._new_state("natural-svi", batch, prepared, problem, fit, began)
    # One step says nothing of convergence.
    convergence = new.fitted.summary["convergence"] | {"converged": None}
    fitted = replace(
        new.fitted,
        word_counts=state.fitted.word_counts + new.fitted.word_counts,
        summary=new.fitted.summary | {"convergence": convergence},
    )
    fit = replace(new.fit, history=replace(fit.history, converged=False))
    return replace(new, fit=fit, fitted=_with_earlier_entities(fitted, state.fitted))


def _entities(state: State) -> tuple[Any, Any]:
    """The ids and names of all the entities that a batch may mention."""
    if state.linker is None:
        return None, None
    ids, aliases = state.linker.vectors.labels, state.linker.aliases
    known = dict(zip(state.fitted.entity_ids or (), state.fitted.entity_names or (), strict=False))
    return ids, tuple(aliases.name_of(e) if aliases else known.get(e, e) for e in ids)


def _with_earlier_entities(fitted: Any, earlier: Any) -> Any:
    """Each topic's mentions over all the batches, and not just the last."""
    if fitted.topic_entity is None:
        return fitted
    mentions = fitted.topic_mentions[:, None] * fitted.topic_entity
    totals = earlier.topic_mentions
    if totals is None:  # format version 1 kept only the shares
        totals = earlier.summary["counts"]["mentions"] * topic_shares(earlier)
    columns = {entity: column for column, entity in enumerate(fitted.entity_ids)}
    mentions[:, [columns[e] for e in earlier.entity_ids]] += totals[:, None] * earlier.topic_entity
    return replace(fitted, **entity_tables(mentions))
