"""Joint as an estimator, in the diagnostics and on the command line."""

import copy
import pickle
from dataclasses import replace
from functools import cache, partial

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import shop
from numpy.testing import assert_allclose, assert_array_equal
from numpyro.handlers import substitute
from numpyro.infer import Predictive
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

import topyro
from topyro import diagnostics, suggestions
from topyro.cli import app
from topyro.evaluation import match_topics
from topyro.models import Design
from topyro.models.joint import LINK_WEIGHT, joint
from topyro.refitting import continued, with_same_vectors

_NOISE = 0.3 * np.random.default_rng(0).normal(size=(24, 4))
WORD_VECTORS = topyro.Vectors(np.ravel(shop.THEMES), np.repeat(np.eye(3, 4), 8, axis=0) + _NOISE)
INPUTS = {
    "links": {},
    "everything": {
        "word_vectors": WORD_VECTORS,
        "entity_vectors": shop.VECTORS,
        "aliases": shop.ALIASES,
    },
}
both_mixes = pytest.mark.parametrize("name", INPUTS)
NEW = topyro.Corpus.from_texts(["", "piano apple flute", "zebra", "saw nail"], list("wxyz"))
NEW_LINKS = [("w", "001"), ("004", "w"), ("x", "002")]


@cache
def fitted(name):
    return topyro.Joint(3, **INPUTS[name]).fit(shop.corpus())


def assert_finds_the_themes(model):
    topics = np.array([shop.topic_of(model, theme[0]) for theme in shop.THEMES])
    rows = np.delete(np.arange(shop.N_DOCS), shop.EMPTY)  # one of these has only links
    assert_array_equal(model.doc_topic_[rows].argmax(axis=1), topics[rows % 3])
    assert_allclose(model.doc_topic_.sum(axis=1), 1)


def prior_mean(model):
    weights = model.params_["community_weights.concentration"]
    return weights / weights.sum() @ model.community_topic_


@both_mixes
def test_each_document_gets_its_theme_and_one_with_nothing_the_prior_mean(name):
    model = fitted(name)
    assert_finds_the_themes(model)
    assert model.history_.converged and model.link_weight_ == LINK_WEIGHT
    assert_allclose(model.doc_topic_[shop.EMPTY], prior_mean(model), atol=1e-6)
    assert_allclose(model.doc_interests_[shop.EMPTY], prior_mean(model), atol=1e-6)
    assert_allclose(model.transform([""])[0], prior_mean(model), atol=1e-6)
    assert_allclose(model.transform(NEW, NEW_LINKS)[2], prior_mean(model), atol=1e-6)
    assert model.perplexity(shop.TEXTS) == pytest.approx(8, rel=0.15)  # eight words to a theme


@both_mixes
def test_transform_agrees_with_the_fit_and_ignores_the_rest_of_its_batch(name):
    model = fitted(name)
    assert_allclose(model.transform(shop.corpus()), model.doc_topic_, atol=1e-5)
    batch = model.transform(NEW, NEW_LINKS)
    assert batch[0, shop.topic_of(model, "saw")] > 0.9  # from its links alone
    alone = model.transform(pd.Series([""], ["w"]), NEW_LINKS[:2])
    assert_allclose(alone, batch[:1], atol=1e-6)
    assert_allclose(model.transform(NEW[1:2], NEW_LINKS[2:]), batch[1:2], atol=1e-6)
    cut_off = shop.corpus()[1:2]  # a fitted document, without its links
    assert_allclose(model.transform(cut_off), model.transform(cut_off.texts), atol=1e-6)
    assert_allclose(model.transform(["harp"] * 600 + ["saw nail"])[-1], batch[3], atol=1e-6)


def test_copies_keep_every_input(tmp_path):
    model = fitted("everything")
    model.save(tmp_path / "model.npz")
    loaded = topyro.load(tmp_path / "model.npz")
    for twin in (loaded, pickle.loads(pickle.dumps(model)), clone(model).fit(shop.corpus())):
        assert_array_equal(twin.transform(NEW, NEW_LINKS), model.transform(NEW, NEW_LINKS))
        assert twin.suggest_links().equals(model.suggest_links())
    assert_finds_the_themes(again := clone(loaded).fit(shop.corpus()))
    assert again.entity_ids_ == model.entity_ids_ and set(again.params_) == set(model.params_)
    refit = with_same_vectors(copy.copy(model).set_params(graph="gone.tsv", entity_vectors=None))
    assert refit.graph is None and refit.entity_vectors and refit.word_vectors


@pytest.mark.parametrize("engine", ["natural-svi", "svi"])
def test_minibatches_reach_the_elbo_of_coordinate_ascent_which_continues_from_them(engine):
    start = topyro.Joint(3, max_iter=1).fit(shop.corpus())
    model = continued(start, shop.TEXTS, inference=engine, batch_size=25, max_iter=None)
    best = fitted("links").elbo_[-1]
    assert model.elbo_[0] == pytest.approx(start.elbo_[0], abs=0.05)
    assert abs(best - model.elbo_[-1]) < 0.05 * (best - model.elbo_[0])
    last = continued(model, shop.TEXTS, inference="cavi")
    assert last.elbo_[0] == pytest.approx(model.elbo_[-1], rel=1e-6)
    assert_finds_the_themes(last)


def test_priors_reach_their_sites_from_a_random_start():
    priors = {"community_weights": dist.Dirichlet(np.full(3, 7.0))}
    settings = {"alpha": [0.1, 0.2, 0.3], "beta": 0.5, "strength": 2, "link_weight": 0.25}
    model = topyro.Joint(3, priors=priors, init="random", **settings).fit(shop.corpus())
    totals = {name: values.sum() for name, values in model.params_.items()}
    n_tokens = shop.corpus().counts.sum()
    assert totals["community_weights.concentration"] == pytest.approx(21 + shop.N_DOCS)
    assert totals["topic_word.concentration"] == pytest.approx(0.5 * 3 * 24 + n_tokens)
    assert totals["doc_interests.concentration"] == pytest.approx(2.6 * shop.N_DOCS + n_tokens)
    assert model.link_weight_ == 0.25 and model.elbo_[-1] > model.elbo_[0] + 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inference": "gibbs"}, "Gibbs sampling is for"),
        ({"link_weight": 1}, "link_weight must be"),
        ({"strength": 0}, "strength must be"),
        ({"n_communities": 0}, "n_communities must be"),
        ({"priors": {"alpha": dist.Gamma(1.0, 1.0)}}, "takes numbers"),
        ({"priors": {"kappa": 2.0}}, "No site 'kappa'"),
        ({"aliases": shop.ALIASES}, "graph"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        topyro.Joint(3, **settings).fit(shop.corpus())


def test_no_links_and_an_empty_list_of_them_give_one_fit_of_the_least_sizes():
    texts = ["apple pear", "hammer saw saw"]
    model, other = (
        topyro.Joint(1).fit(X) for X in (texts, topyro.Corpus.from_texts(texts, None, []))
    )
    assert_array_equal(model.elbo_, other.elbo_)
    assert_array_equal(model.doc_topic_, [[1], [1]])
    assert_allclose(model.topic_word_, [[0.2, 0.2, 0.2, 0.4]], atol=0.01)
    assert model.suggest_links()["target"].tolist() == ["1", "0"]


def test_suggestions_are_ranked_and_new_and_leave_out_blank_documents(monkeypatch):
    model, blank = fitted("links"), shop.IDS[shop.EMPTY]
    table = model.suggest_links(n=1000)
    linked = {*shop.LINKS, *[(b, a) for a, b in shop.LINKS]}
    pairs = {(a, b) for a in shop.IDS for b in shop.IDS if a != b and blank not in (a, b)}
    assert sorted(zip(table["id"], table["target"], strict=True)) == sorted(pairs - linked)
    assert table.groupby("id")["score"].is_monotonic_decreasing.all()
    one = model.suggest_links("012", n=3)
    assert one["rank"].tolist() == [1, 2, 3] and all(int(i) % 3 == 0 for i in one["target"])
    assert one.equals(model.suggest_links({"012"}, n=3)) and model.suggest_links([]).empty
    monkeypatch.setattr(suggestions, "SCORES_AT_ONCE", 7 * shop.N_DOCS)
    assert_allclose(model.suggest_links(n=1000)["score"], table["score"], atol=1e-6)
    monkeypatch.setattr(suggestions, "MOST_SUGGESTIONS", 100)
    for arguments, message in [
        ([["012", "12"]], "the id '12'"),
        (["012", 0], "n must be"),
        ([], "at most 10 ids"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.suggest_links(*arguments)


@cache
def planted():
    """Three communities favour a topic each, and the fourth differs from one only in its links."""
    design = Design.from_lengths(np.full(240, 40), 60, degrees=np.full(240, 12))
    priors = {"beta": 0.1, "block_rates": np.where(np.equal(*np.triu_indices(4)), 3.7, 0.1)}
    given = {
        "community_topic.value": np.eye(3)[[0, 1, 2, 2]] * 0.85 + 0.05,
        "community_weights": np.full(4, 0.25),
    }
    program = partial(substitute(joint, given), design, 3, 4, priors)
    draws = jax.jit(Predictive(program, num_samples=1))(jax.random.key(1))
    truth = {name: np.asarray(draw)[0] for name, draw in draws.items()}
    links = truth["links"][truth["links"][:, 0] >= 0]
    corpus = topyro.Corpus.from_counts(design.words.to_counts(truth["word"]), links=links)
    held = np.arange(len(corpus.links)) % 20 == 0
    return truth, replace(corpus, links=corpus.links[~held]), corpus.links[held]


def test_what_the_program_plants_is_found_and_its_missing_links_rank_high():
    truth, corpus, held_out = planted()
    model = topyro.Joint(3, 4, link_weight=LINK_WEIGHT, tol=0, max_iter=60).fit(corpus)
    order, distances = match_topics(truth["topic_word"], model.topic_word_)
    assert distances.max() < 0.15
    assert np.diff(model.elbo_).min() > -1e-6 * abs(model.elbo_[-1])
    assert np.abs(model.doc_topic_[:, order] - truth["doc_topic"]).mean() < 0.05
    assert adjusted_rand_score(truth["community"], model.doc_community_.argmax(1)) > 0.95
    ranks = model.suggest_links(n=240).set_index(["id", "target"])["rank"]
    assert ranks[[(str(a), str(b)) for a, b in held_out]].median() < 60  # by chance, 115


@pytest.mark.parametrize(("length", "gain", "gap"), [(5, 0.1, 1.0), (5000, -0.001, 0.01)])
def test_softening_helps_titles_to_predict_their_words_and_leaves_books_alone(length, gain, gap):
    rng = np.random.default_rng(0)
    words = rng.dirichlet(np.full(12, 0.1), 600) @ rng.dirichlet(np.full(120, 0.1), 12)
    model = topyro.Joint(12).fit(rng.multinomial(length, words))
    guide = model.params_["doc_interests.concentration"]
    guide = guide / guide.sum(axis=1, keepdims=True)
    reported, plain = (
        np.mean(np.sum(words * np.log(table @ model.topic_word_), axis=1))
        for table in (model.doc_interests_, guide)
    )
    assert reported > plain + gain and np.abs(model.doc_interests_ - guide).max() < gap
    assert_allclose(model.doc_topic_, model.doc_interests_, atol=1e-6)  # without links


def test_long_linked_documents_are_not_smoothed_twice():
    truth, corpus, _ = planted()
    words = (truth["doc_topic"] @ truth["topic_word"]).astype(float)
    counts = np.random.default_rng(0).multinomial(5000, words / words.sum(axis=1, keepdims=True))
    books = topyro.Corpus.from_counts(counts, links=corpus.links)
    model = topyro.Joint(3, 4, link_weight=LINK_WEIGHT).fit(books)
    guide = model.params_["doc_interests.concentration"]
    guide = guide / guide.sum(axis=1, keepdims=True)
    assert (
        np.abs(model.doc_interests_ - guide).mean() < 0.2 * np.abs(model.doc_topic_ - guide).mean()
    )


def test_random_links_get_no_weight():
    corpus = planted()[1]
    shuffled = replace(corpus, counts=corpus.counts[np.random.default_rng(0).permutation(240)])
    assert topyro.Joint(3, 4, max_iter=1).fit(shuffled).link_weight_ < 0.05
    assert topyro.Joint(3, 4, max_iter=1).fit(corpus).link_weight_ > LINK_WEIGHT / 2


def test_arviz_gets_the_interests_and_the_profiles():
    model = fitted("everything")
    tree = model.to_arviz(sites=["doc_interests", "community_topic"], documents=["001", "002"])
    interests = tree["posterior"]["doc_interests"].mean(["chain", "draw"])
    assert interests.sel(document="002", topic=shop.topic_of(model, "harp")) > 0.9
    assert_allclose(
        tree["constant_data"]["community_topic"], model.params_["community_topic.value"]
    )


def test_the_command_fits_transforms_and_diagnoses_every_input(tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": shop.IDS, "text": shop.TEXTS}).to_csv("docs.csv", index=False)
    pd.DataFrame({"id": NEW.ids, "text": NEW.texts}).to_csv("new.csv", index=False)
    for name, pairs in {"links": shop.LINKS, "more": NEW_LINKS, "aliases": shop.ALIASES}.items():
        pd.DataFrame(pairs).to_csv(f"{name}.tsv", sep="\t", header=False, index=False)
    WORD_VECTORS.write("words.txt")
    shop.VECTORS.write("entities.txt")
    inputs = "--word-vectors words.txt --entity-vectors entities.txt --aliases aliases.tsv"
    assert (
        "Fitting joint" in run(f"fit docs.csv --links links.tsv {inputs} --topics 3 --out a").stderr
    )
    assert (tmp_path / "a" / "report.html").exists()

    run("transform a new.csv --links more.tsv --out topics.csv")
    expected = fitted("everything").transform(NEW, NEW_LINKS)
    assert_allclose(pd.read_csv("topics.csv", index_col="id"), expected, atol=1e-3)

    loaded = topyro.load("a")
    diagnosis = diagnostics.diagnose(loaded, shop.TEXTS, "prior_predictive", n_seeds=1)
    links = diagnosis["posterior_predictive"].table.loc["links"]
    assert links["observed"] == len(shop.LINKS) == pytest.approx(links["mean"], rel=0.25)
    assert "3 of 3 topics come back" in diagnosis["stability"].text
    for check in ("document_khat", "against_nuts", "against_enumeration"):
        assert diagnosis.skipped[check].startswith("In Joint")
