from functools import cache

import numpy as np
import pandas as pd
import pytest
import shop
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import topyro
from topyro import limits

every_model = pytest.mark.parametrize("name", shop.MODELS)
main_models = pytest.mark.parametrize("name", shop.MODELS[:4])


@cache
def fitted(name):
    return shop.model(name).fit(shop.corpus())


def assert_rows_of_proportions(table, shape):
    assert table.shape == shape
    assert (table >= 0).all()
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-12)


@every_model
def test_each_document_keeps_its_row_and_gets_its_theme(name):
    model = fitted(name)
    assert_rows_of_proportions(model.doc_topic_, (shop.N_DOCS, 3))
    assert_rows_of_proportions(model.topic_word_, (3, len(shop.WORDS)))
    assert model.ids_ == shop.IDS
    topics = np.array([shop.topic_of(model, theme[0]) for theme in shop.THEMES])
    rows = np.flatnonzero(~model.empty_documents_)
    assert sorted(topics) == [0, 1, 2]
    np.testing.assert_array_equal(model.doc_topic_[rows].argmax(axis=1), topics[rows % 3])


@every_model
def test_an_empty_document_is_flagged_and_gets_the_prior_mean(name):
    model = fitted(name)
    assert np.flatnonzero(model.empty_documents_).tolist() == [shop.EMPTY, shop.LINKED_EMPTY]
    assert "2 documents have no word of the vocabulary." in model.summary_["warnings"]
    if name == "cete":
        expected = model.doc_community_[shop.EMPTY] @ model.community_topic_
        np.testing.assert_allclose(model.doc_community_[shop.EMPTY], 1 / 3, atol=0.03)
    else:
        expected = model.alpha_ / model.alpha_.sum()
    np.testing.assert_allclose(model.doc_topic_[shop.EMPTY], expected, atol=1e-5)
    for topic in range(3):
        assert shop.IDS[shop.EMPTY] not in set(model.top_documents(topic, shop.N_DOCS)["id"])


def test_links_speak_for_a_document_without_words():
    model = fitted("cete")
    assert model.doc_topic_[shop.LINKED_EMPTY, shop.topic_of(model, "apple")] > 0.9


@main_models
@pytest.mark.parametrize("n_topics", [1, 7])
def test_one_topic_and_more_topics_than_documents(name, n_topics):
    texts = ["apple pear", "", "hammer saw saw", "apple pear"]
    corpus = topyro.Corpus.from_texts(texts, links=[("0", "0"), ("0", "2"), ("2", "0")])
    model = shop.model(name, n_topics).fit(corpus)
    assert_rows_of_proportions(model.doc_topic_, (4, n_topics))
    assert_rows_of_proportions(model.topic_word_, (n_topics, 4))
    assert np.isfinite(model.elbo_).all()
    assert len(model.topics(n_words=10)) == n_topics


def test_self_links_and_repeated_links_change_nothing():
    messy = [*shop.LINKS, *[(b, a) for a, b in shop.LINKS], ("003", "003")]
    model = shop.model("cete").fit(topyro.Corpus.from_texts(shop.TEXTS, shop.IDS, messy))
    np.testing.assert_array_equal(model.doc_topic_, fitted("cete").doc_topic_)
    assert model.summary_["counts"]["self_links"] == 1


def test_cete_without_links_and_with_the_papers_options():
    options = {"link_model": "bernoulli", "embedding_step": "schedule", "init": "random"}
    for corpus, settings in [(shop.TEXTS, {}), (shop.corpus(), options)]:
        model = shop.model("cete", **settings).fit(corpus)
        assert_rows_of_proportions(model.doc_topic_, (shop.N_DOCS, 3))
    assert model.summary_["counts"]["blocks_at_bound"] >= 0
    assert model.params_["topic_embedding.step"] > len(model.elbo_)
    assert np.linalg.norm(model.topic_embeddings_, axis=1).max() <= 7 * (1 + 1e-5)


def test_variant_b_skips_and_counts_mentions_in_a_document_without_words():
    counts, mentions = np.array([[2, 1], [0, 0], [1, 3]]), np.array([[1, 0], [2, 1], [0, 0]])
    entities = shop.VECTORS.labels[:2]
    corpus = topyro.Corpus.from_counts(counts, mentions=(mentions, entities))
    model = topyro.KGELDA(2, variant="b", entity_vectors=shop.VECTORS).fit(corpus)
    assert model.summary_["counts"]["mentions_without_words"] == 3
    np.testing.assert_allclose(model.doc_topic_[1], model.alpha_ / model.alpha_.sum(), atol=1e-5)


def test_a_graph_is_embedded_and_its_entities_are_found_by_name():
    triples = [(word, "is a", f"kind {n}") for n, words in enumerate(shop.THEMES) for word in words]
    model = topyro.KGELDA(3, graph=triples, dim=8).fit(shop.TEXTS)
    assert sorted(model.entity_ids_) == shop.WORDS
    for theme in shop.THEMES:
        row = model.topic_entity_[shop.topic_of(model, theme[0])]
        assert model.entity_ids_[row.argmax()] in theme


def test_aliases_may_be_pairs_and_a_graph_a_dataframe():
    graph = pd.DataFrame([(entity, "is a", "thing") for entity, _ in shop.ALIASES])
    model = topyro.CILDA(3, graph=graph, aliases=shop.ALIASES).fit(shop.corpus())
    np.testing.assert_array_equal(model.topic_entity_, fitted("ci-lda").topic_entity_)
    with pytest.raises(ValueError, match="not as a dictionary"):
        model.set_params(aliases=dict(shop.ALIASES)).fit(shop.corpus())


def test_a_series_brings_its_index_and_a_dictionary_is_not_read_as_its_keys():
    assert shop.model("lda").fit(pd.Series(shop.TEXTS, shop.IDS)).ids_ == shop.IDS
    assert len(fitted("lda").transform(pd.Series(["harp", "saw"], [0, 0]))) == 2
    with pytest.raises(ValueError, match="not a dict"):
        fitted("lda").transform({"apple": "harp oboe"})


def test_a_given_alpha_is_never_learned():
    assert fitted("lda").alpha_.max() < 0.05
    for engine in ("cavi", "natural-svi", "gibbs"):
        model = shop.model("lda", alpha=0.7, inference=engine, max_iter=10).fit(shop.corpus())
        np.testing.assert_allclose(model.alpha_, 0.7)


def test_strings_and_their_counts_give_one_result():
    from_counts = shop.model("lda").fit(shop.corpus().counts)
    np.testing.assert_array_equal(from_counts.doc_topic_, fitted("lda").doc_topic_)


@pytest.mark.parametrize("engine", ["svi", "natural-svi", "gibbs"])
def test_one_engine_continues_from_another(engine):
    model = shop.model("lda", inference=engine, max_iter=4, batch_size=25).fit(shop.corpus())
    first = model.elbo_
    model.set_params(inference="cavi", warm_start=True, max_iter=None).fit(shop.TEXTS)
    if engine != "gibbs":
        assert model.elbo_[0] == pytest.approx(first[-1], rel=1e-6)
    assert model.elbo_[-1] == pytest.approx(fitted("lda").elbo_[-1], rel=0.01)
    with pytest.raises(ValueError, match="documents that the model was fitted on"):
        model.fit(shop.TEXTS[::-1])


@every_model
def test_transform_is_the_same_alone_in_a_batch_and_again(name):
    model, new = fitted(name), ["piano apple flute", "zebra", "saw saw plum nail"]
    batch = model.transform(new)
    np.testing.assert_array_equal(model.transform(new), batch)
    np.testing.assert_allclose(model.transform(new[2:]), batch[2:], atol=1e-6)
    np.testing.assert_allclose(model.transform(["harp"] * 600 + new)[600:], batch, atol=1e-6)
    assert batch[0].argmax() == shop.topic_of(model, "piano")


@every_model
def test_transform_agrees_with_the_fit(name):
    model = fitted(name)
    np.testing.assert_allclose(model.transform(shop.corpus()), model.doc_topic_, atol=0.01)
    if name != "cete":  # also as new documents, which have no twin to start from
        afresh = model._fold_in(*model._new_documents(shop.corpus().with_links(None), None)[:2])
        np.testing.assert_allclose(afresh, model.doc_topic_, atol=0.01)


def test_transform_skips_and_counts_unseen_words():
    model = fitted("lda")
    result, notes = model.transform(["apple zebra zebra okapi pear"], return_notes=True)
    np.testing.assert_array_equal(result, model.transform(["apple pear"]))
    assert (notes["unseen_words"], notes["unseen_tokens"]) == (2, 3)
    with pytest.warns(UserWarning, match="knows none"):
        model.transform(["zebra"])


def test_a_new_document_takes_topics_from_its_links_to_known_ones():
    model = fitted("cete")
    new = topyro.Corpus.from_texts(["", "", "apple"], ["x", "y", "z"])
    result = model.transform(new, links=[("x", "001"), ("004", "x"), ("y", "002")])
    expected = [shop.topic_of(model, word) for word in ("saw", "harp", "apple")]
    assert result.argmax(axis=1).tolist() == expected
    with pytest.warns(UserWarning, match="1 links join two new documents"):
        model.transform(new, links=[("x", "y"), ("x", "001")])
    with pytest.raises(ValueError, match="ids of their own"):
        model.transform(topyro.Corpus.from_texts(["harp"], ["001"]), links=[("001", "002")])


def test_links_of_other_documents_with_the_same_ids_are_not_taken_for_known_ones():
    model, texts = fitted("cete"), ["harp oboe", "drum"]
    other = topyro.Corpus.from_texts(texts, ["000", "003"], [("000", "003")])
    with pytest.warns(UserWarning, match="two new documents"):
        np.testing.assert_array_equal(model.transform(other), model.transform(texts))


@pytest.mark.parametrize("name", ["kge-lda-a", "kge-lda-b"])
def test_an_entity_that_the_fit_never_met_still_counts(name):
    texts = [text.replace("flute", "harp") for text in shop.TEXTS]
    model = shop.model(name).fit(texts)
    result = model.transform(["flute " * 30 + "apple piano"])
    assert "id:flute" not in model.entity_ids_
    assert result[0, shop.topic_of(model, "piano")] > model.transform(["apple piano"]).max() - 1e-6


@main_models
def test_clone_and_pipeline(name):
    labels = np.arange(shop.N_DOCS) % 3
    copy = clone(fitted(name))
    with pytest.raises(NotFittedError):
        copy.transform(["apple"])
    pipeline = make_pipeline(copy, LogisticRegression()).fit(shop.corpus(), labels)
    assert pipeline.predict(["pear plum", "saw", "cello"]).tolist() == [0, 1, 2]


def test_grid_search_finds_the_number_of_themes():
    pipeline = make_pipeline(CountVectorizer(vocabulary=shop.WORDS), topyro.LDA())
    search = GridSearchCV(pipeline, {"lda__n_topics": [1, 3]}, cv=2, error_score="raise")
    assert search.fit(shop.TEXTS).best_params_ == {"lda__n_topics": 3}
    assert np.exp(-search.best_score_) == pytest.approx(8, rel=0.1)  # eight words to a theme


def test_bad_counts_are_refused():
    for counts, message in [
        (np.array([[1, -1], [2, 0]]), "egative"),
        (sparse.csr_array([[1, np.nan], [2, 0]]), "NaN"),
        (TfidfVectorizer().fit_transform(shop.TEXTS), "TF-IDF"),
        (np.zeros((2, 2), int), "No document has a word"),
    ]:
        with pytest.raises(ValueError, match=message):
            topyro.LDA(2).fit(counts)
    with pytest.raises(ValueError, match="columns"):
        fitted("lda").transform(np.ones((1, 5), int))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("lda", {"n_topics": 0}, "n_topics"),
        ("lda", {"n_topics": 2.5}, "n_topics"),
        ("lda", {"n_topics": 10_000}, "limit"),
        ("lda", {"alpha": -1}, "positive"),
        ("lda", {"alpha": "auto"}, "None for its default"),
        ("lda", {"tol": None}, "tol"),
        ("lda", {"alpha": [1, 2]}, "shape"),
        ("lda", {"inference": "magic"}, "inference"),
        ("cete", {"inference": "gibbs"}, "Gibbs"),
        ("cete", {"priors": {"beta": 0.1}}, "No site 'beta'"),
        ("kge-lda-c", {}, "variant"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(ValueError, match=message):
        shop.model(name, **settings).fit(shop.corpus())


def test_a_fit_too_large_for_memory_is_refused_and_the_last_one_kept(monkeypatch):
    model = shop.model("lda").fit(shop.corpus())
    monkeypatch.setattr(limits, "available_bytes", lambda: 10**6)
    with pytest.raises(MemoryError, match="fewer topics"):
        model.set_params(n_topics=2000).fit(shop.corpus())
    assert model.doc_topic_.shape == (shop.N_DOCS, 3)


@pytest.mark.parametrize("estimator", [topyro.LDA, topyro.Joint])
def test_fitted_titles_keep_their_topics_under_transform_despite_other_optima(estimator):
    rng = np.random.default_rng(0)
    words = rng.dirichlet(np.full(12, 0.3), 600) @ rng.dirichlet(np.full(300, 0.3), 12)
    counts = rng.multinomial(6, words)
    model = estimator(12).fit(counts)
    moved = np.abs(model.transform(counts[::-1])[::-1] - model.doc_topic_).sum(axis=1) / 2
    assert moved.mean() < 0.02
