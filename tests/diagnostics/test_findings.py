"""Each public diagnostic passes a model that fits, and objects to one that does not."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from diagnostics.planted import entity_vectors, planted, word_vectors

from topyro import KGELDA, LDA, CeTe, Corpus, Prior, diagnostics
from topyro.diagnostics import NotApplicable
from topyro.inference.diagnostics import nuts, predictive
from topyro.models import LogisticNormal


def inside(table):
    return table["observed"].between(table["low"], table["high"])


def with_fit(model, **changes):
    changed = copy.copy(model)
    changed._fit_state = replace(model._state, fit=replace(model._state.fit, **changes))
    return changed


def test_elbo_convergence_says_whether_the_fit_settled(lda, corpus):
    assert "settled at" in diagnostics.elbo_convergence(lda).text
    early = diagnostics.elbo_convergence(LDA(3, max_iter=2).fit(corpus))
    assert "had not settled" in early.text and len(early.table) == 2


def test_chains_agree_until_one_is_mislabelled(gibbs):
    finding = diagnostics.chain_convergence(gibbs)
    assert "mix well" in finding.text and finding.table["r_hat"].max() < 1.1
    words = finding.table.dropna(subset="word")
    for topic, word in zip(words["topic"], words["word"], strict=True):
        assert gibbs.topic_word_[:, gibbs.vocabulary_.index(word)].argmax() == topic
    traces = {name: values.copy() for name, values in gibbs._state.fit.traces.items()}
    traces["word_probability"][1] *= 0.1
    assert "disagree" in diagnostics.chain_convergence(with_fit(gibbs, traces=traces)).text


def test_posterior_predictive_passes_planted_words_and_finds_bursts(lda, corpus):
    assert inside(diagnostics.posterior_predictive(lda, corpus).table)["burstiness"]
    rng = np.random.default_rng(0)
    bursty = Corpus.from_counts(3 * rng.multinomial(10, lda.doc_topic_ @ lda.topic_word_))
    finding = diagnostics.posterior_predictive(LDA(3).fit(bursty), bursty)
    row = finding.table.loc["burstiness"]
    assert row["observed"] > row["high"] and row["p_value"] == 0 and "bursts" in finding.text


def test_prior_predictive_has_the_repeats_that_the_prior_implies(corpus):
    even = LDA(3, beta=1e4, max_iter=1).fit(corpus)  # every word is equally likely
    repeats = 1 - 36 * (1 - (35 / 36) ** 30) / 30
    finding = diagnostics.prior_predictive(even, corpus, n_draws=100)
    assert finding.table.loc["burstiness", "mean"] == pytest.approx(repeats, abs=0.005)


def test_only_the_posterior_knows_the_communities(cete, network):
    after = diagnostics.posterior_predictive(cete, network).table
    before = diagnostics.prior_predictive(cete, network).table
    assert after.loc["within_communities", "observed"] > 0.9 and inside(after)["within_communities"]
    assert before.loc["within_communities", "mean"] == pytest.approx(1 / 3, abs=0.03)
    assert after.loc["triangles", "mean"] > 1.3 * before.loc["triangles", "mean"]


def test_predictive_checks_draw_a_bounded_number_of_tokens(lda, corpus, monkeypatch):
    monkeypatch.setattr(predictive, "MOST_TOKENS", 100)
    monkeypatch.setattr(predictive, "N_RANKS", 1000)  # every rank
    tree = diagnostics.to_arviz(lda, corpus, n_predictive=4)
    for group in ("observed_data", "prior_predictive", "posterior_predictive"):
        assert (tree[group]["word_frequency"].sum("rank") == 90).all()


def test_real_topics_are_stable_and_topics_in_noise_are_not(lda, corpus):
    before = lda.topic_word_.copy()
    steady = diagnostics.stability(lda, corpus, n_seeds=2)
    assert steady.text.startswith("3 of 3 topics") and steady.table["distance"].max() < 0.1
    assert np.array_equal(lda.topic_word_, before)
    noise = Corpus.from_counts(np.random.default_rng(0).multinomial(30, np.full(36, 1 / 36), 60))
    shaky = diagnostics.stability(LDA(3, init="random", alpha=1.0).fit(noise), noise)
    assert shaky.table["distance"].min() > 0.15


def test_enumeration_exposes_wrong_memberships(cete, network):
    assert "for 60 of 60 documents" in diagnostics.against_enumeration(cete, network).text
    probs = cete.params_["community.probs"].copy()
    probs[:5] = np.roll(probs[:5], 1, axis=1)
    wrong = with_fit(cete, params=cete.params_ | {"community.probs": probs})
    wrong._fit_state = replace(wrong._state, fitted=replace(cete._fitted(), doc_community=probs))
    finding = diagnostics.against_enumeration(wrong, network)
    assert "for 55 of 60 documents" in finding.text and "too sure" in finding.text


def test_the_guide_of_kge_lda_is_near_nuts_on_a_whole_small_problem():
    corpus = planted(n_docs=30, mentions=True)
    model = KGELDA(3, entity_vectors=entity_vectors(corpus), beta=0.5, alpha=0.3).fit(corpus)
    finding = diagnostics.against_nuts(model, corpus, n_draws=300)
    table = finding.table
    assert "whole problem" in finding.text and table.index.names == ["document", "topic"]
    assert table["guide_mean"].to_numpy() == pytest.approx(model.doc_topic_.ravel(), abs=0.02)
    assert (table["guide_mean"] - table["nuts_mean"]).abs().mean() < 0.04
    assert 0.5 < (table["guide_sd"] / table["nuts_sd"]).median() < 1
    assert len(finding.plot().axes) == 2


def test_diagnose_works_under_a_learned_logistic_normal(corpus, monkeypatch):
    monkeypatch.setattr(nuts, "MOST_UNKNOWNS", 10)
    prior = Prior(LogisticNormal(np.zeros(3), 1.0, np.eye(3)), learn=True)
    model = LDA(3, priors={"doc_topic": prior}).fit(corpus)
    diagnosis = diagnostics.diagnose(model, corpus, skip=["stability"])
    assert set(diagnosis.skipped) == {"chain_convergence", "against_enumeration", "stability"}
    assert "8 documents, with the topics held fixed" in diagnosis["against_nuts"].text
    assert (diagnosis["document_khat"].table["khat"] < 0.7).mean() > 0.5
    assert inside(diagnosis["posterior_predictive"].table)["burstiness"]
    assert all(finding.plot().axes for finding in diagnosis.findings.values())


def test_variant_b_gets_predictive_checks_and_reasons_for_the_rest():
    corpus = planted(n_docs=30, mentions=True)
    model = KGELDA(3, variant="b", entity_vectors=entity_vectors(corpus)).fit(corpus)
    diagnosis = diagnostics.diagnose(model, corpus, skip="prior_predictive", n_seeds=1)
    assert "share their words' topics" in diagnosis.skipped["against_nuts"]
    repeats = diagnosis["posterior_predictive"].table.loc["burstiness"]
    assert repeats["mean"] == pytest.approx(repeats["observed"], rel=0.1)
    assert diagnosis["stability"].text.startswith("3 of 3")


def test_cete_without_links_is_checked_on_words_alone(corpus):
    model = CeTe(3, 3, word_vectors=word_vectors(corpus)).fit(corpus)
    table = diagnostics.posterior_predictive(model, corpus, n_draws=3).table
    assert list(table.index) == ["distinct_words", "common_word_share", "burstiness"]
    exact = diagnostics.against_enumeration(model, corpus, n_groups=1).table["exact"]
    assert exact.sum() == pytest.approx(8)


def test_what_does_not_apply_says_why(lda, gibbs, cete, corpus, network):
    one_chain = LDA(3, inference="gibbs", n_chains=1, max_iter=40).fit(corpus)
    for call, reason in [
        (lambda: diagnostics.chain_convergence(lda), "for Gibbs chains"),
        (lambda: diagnostics.chain_convergence(one_chain), "has 1 of 20"),
        (lambda: diagnostics.document_khat(gibbs, corpus), "for variational fits"),
        (lambda: diagnostics.against_nuts(cete, network), "have a community"),
        (lambda: diagnostics.against_enumeration(lda, corpus), "Only CeTe"),
    ]:
        with pytest.raises(NotApplicable, match=reason):
            call()
    with pytest.raises(ValueError, match="documents that the model was fitted on"):
        diagnostics.diagnose(lda, corpus[::-1])
    with pytest.raises(ValueError, match="to skip must be one of"):
        diagnostics.diagnose(lda, corpus, skip=["nuts"])
