"""Engines start alike and end close, and the sizes that are recommended are the planted ones."""

import numpy as np
import numpyro.distributions as dist
import pytest
from diagnostics.planted import planted, word_vectors

import topyro
from topyro import KGELDA, LDA, CeTe, kg
from topyro import word_vectors as vectors_for_fit


def counting(monkeypatch, module, name):
    calls, original = [], getattr(module, name)

    def counted(*args, **kwargs):
        calls.append(args)
        return original(*args, **kwargs)

    monkeypatch.setattr(module, name, counted)
    return calls


def test_all_engines_share_a_start_and_agree(corpus):
    model = LDA(3, random_state=np.random.default_rng(0))
    result = topyro.compare(model, corpus)
    table = result.table
    assert list(table.index) == ["cavi", "svi", "natural-svi", "gibbs"] and not result.skipped
    starts = [result.models[engine].elbo_[0] for engine in table.index[:3]]
    assert starts == pytest.approx([starts[0]] * 3, rel=1e-5)
    assert table["perplexity"].max() < 1.03 * table["perplexity"].min() < 30  # of 36 words
    assert table["distance"].iloc[0] < 1e-6 < table["distance"].max() < 0.2
    assert np.isnan(table.loc["gibbs", "elbo"]) and not hasattr(model, "_fit_state")
    assert [len(axes.lines) for axes in result.plot().axes] == [3, 3]

    fitted = result.models["cavi"]
    left_out = corpus.subset(~np.isin(corpus.ids, fitted.ids_))
    assert len(left_out) == 6 and fitted.perplexity(left_out) == table.loc["cavi", "perplexity"]


def test_engines_that_cannot_take_a_prior_are_left_out_with_the_reason(corpus):
    model = LDA(3, priors={"alpha": dist.Gamma(2.0, 2.0)})
    result = topyro.compare(model, corpus, ["cavi", "natural-svi", "gibbs"])
    assert list(result.table.index) == ["natural-svi"]
    assert all("'alpha'" in result.skipped[engine] for engine in ("cavi", "gibbs"))
    assert "Left out" in str(result)
    with pytest.raises(ValueError, match="No engine could fit"):
        topyro.compare(model, corpus, "cavi")


def test_a_graph_is_embedded_once(monkeypatch):
    calls = counting(monkeypatch, kg, "train")
    graph = [("e0", "r", "e1"), ("e1", "r", "e2"), ("e2", "s", "e0")]
    model = KGELDA(3, graph=graph, dim=3, max_iter=20)
    result = topyro.compare(model, planted(n_docs=33, mentions=True), ["cavi", "gibbs"])
    assert len(calls) == 1 and len(result.table) == 2


def test_the_planted_number_of_topics_is_recommended():
    choice = topyro.choose_size(LDA(), planted(400, 5, length=60), n_topics=[8, 4, 5])
    assert choice.n_topics == 5 and choice.n_communities is None
    assert choice.table["n_topics"].tolist() == [4, 5, 8]
    assert "5 topics" in str(choice) and len(choice.plot().axes) == 3


def test_the_planted_number_of_communities_is_recommended(monkeypatch):
    calls = counting(monkeypatch, vectors_for_fit, "word_vectors")
    fits = counting(monkeypatch, CeTe, "fit")
    corpus = planted(300, 4, n_communities=4)
    choice = topyro.choose_size(CeTe(4, dim=4), corpus, n_communities=[2, 4, 8])
    assert (choice.n_topics, choice.n_communities) == (4, 4)
    assert choice.table["link_auc"][1] > 0.75 and len(choice.plot().axes) == 4
    assert [source is None for _, source, *_ in calls] == [True, False, False]  # trained once
    train = fits[0][1]
    among = corpus.subset(np.isin(corpus.ids, train.ids)).links
    assert len(train.links) == len(among) - round(0.1 * len(among))


def test_bad_requests_are_refused(corpus):
    cete = CeTe(3, word_vectors=word_vectors(corpus))
    for call, message in [
        (lambda: topyro.compare(LDA(3), corpus, ["nuts"]), "An engine must be one of"),
        (lambda: topyro.compare(LDA(3), corpus, held_out=0), "held_out must be above 0"),
        (lambda: topyro.compare(LDA(3, max_iter=0), corpus), "^max_iter must be"),
        (lambda: topyro.compare(LDA(3), corpus[:1]), "at least two"),
        (lambda: topyro.choose_size(LDA(), corpus), "Give the sizes"),
        (lambda: topyro.choose_size(LDA(), corpus, [2, 0]), "n_topics must be a whole number"),
        (lambda: topyro.choose_size(LDA(), corpus, [2], [2]), "LDA takes no n_communities"),
        (lambda: topyro.choose_size(cete, corpus, None, [2]), "20 links"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
