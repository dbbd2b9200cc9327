"""A killed fit goes on to the same result, and `partial_fit` learns from batches."""

from pathlib import Path

import numpy as np
import pytest
import shop
from shop_shards import SHARD_SIZE, model, noisy_corpus, shards_of

import topyro
from topyro.inference import checkpoints


class Killed(BaseException):
    """Nothing catches this, as nothing runs after a kill."""


@pytest.mark.parametrize(
    ("name", "where"),
    [("kge-lda-b", "memory"), ("lda", "natural-svi"), ("joint", "disk"), ("kge-lda-b", "disk")],
)
def test_a_killed_fit_resumes_to_the_same_result(name, where, tmp_path, monkeypatch):
    data = shards_of(noisy_corpus(), tmp_path / "shards") if where == "disk" else noisy_corpus()
    settings = {"inference": where, "batch_size": SHARD_SIZE} if where == "natural-svi" else {}
    expected = model(name, **settings).fit(data)
    keep, kept, path = checkpoints.Checkpoint.keep, [], tmp_path / "fit.npz"

    def keep_and_die(self, *state):
        kept.append(len(self.history.elbo))
        if len(kept) == 5:
            raise Killed
        keep(self, *state)

    monkeypatch.setattr(checkpoints, "SPACING", 0)
    monkeypatch.setattr(checkpoints.Checkpoint, "keep", keep_and_die)
    with pytest.raises(Killed):
        model(name, checkpoint=path, **settings).fit(data)
    resumed = model(name, checkpoint=path, **settings).fit(data)
    assert kept == [0, 1, 2, 3, 4, 3, 4, 5]
    np.testing.assert_array_equal(resumed.elbo_, expected.elbo_)
    np.testing.assert_array_equal(resumed.doc_topic_, expected.doc_topic_)
    assert resumed.history_.passes == expected.history_.passes


def test_a_checkpoint_of_anything_else_is_refused_and_kept(tmp_path):
    corpus, path = noisy_corpus(), tmp_path / "fit.npz"
    model("lda", checkpoint=path).fit(corpus)
    content = path.read_bytes()
    for settings in ({"random_state": 1}, {"alpha": 0.3}, {"n_topics": 4}, {"init": "random"}):
        with pytest.raises(ValueError, match="other settings"):
            model("lda", checkpoint=path, **settings).fit(corpus)
    with pytest.raises(ValueError, match="other documents"):
        model("lda", checkpoint=path).fit(shop.corpus())
    assert path.read_bytes() == content
    for other in (content[: len(content) // 2], b"id,text\n"):
        path.write_bytes(other)
        with pytest.raises(ValueError, match="not a whole checkpoint"):
            model("lda", checkpoint=path).fit(corpus)
        assert path.read_bytes() == other


def test_a_batch_moves_the_topics_by_the_natural_gradient():
    """With one topic the counts are certain, so the step can be written down."""
    counts = np.random.default_rng(0).poisson(2, (30, 5))
    lda = topyro.LDA(1, beta=0.5).partial_fit(counts[:10]).partial_fit(counts[10:])
    before, target = 0.5 + counts[:10].sum(0), 0.5 + 30 / 20 * counts[10:].sum(0)
    expected = before + (20 / 30) ** 0.6 * (target - before)
    np.testing.assert_allclose(lda.params_["topic_word.concentration"][0], expected, rtol=1e-5)
    assert lda.doc_topic_.shape == (20, 1) and lda.summary_["counts"]["documents_seen"] == 30


def test_a_batch_moves_a_direction_by_its_natural_parameter():
    def natural(params):
        return params["topic_direction.direction"] * params["topic_direction.concentration"]

    fitted = shop.model("kge-lda-a", n_topics=1).fit(shop.TEXTS)
    before, kappa = natural(fitted.params_), fitted.kappa_
    fitted.partial_fit(["apple"] * 20)
    vector = shop.VECTORS.lookup(["id:apple"])[0]
    target = kappa * 80 * vector / np.linalg.norm(vector)  # the prior adds 0.01 at most
    expected = before + (20 / 80) ** 0.6 * (target - before)
    np.testing.assert_allclose(natural(fitted.params_), expected, atol=0.02)


@pytest.mark.parametrize("name", ["cete", "kge-lda-b", "joint"])
def test_batches_teach_a_model_what_its_first_fit_blurred(name, tmp_path):
    clean = shop.corpus()
    first = {"init": "random", "max_iter": 1} if name == "kge-lda-b" else {}
    fitted = model(name, **first).partial_fit(clean if first else noisy_corpus())
    own = [[fitted.vocabulary_.index(word) for word in theme] for theme in shop.THEMES]

    def purity():
        return np.mean([fitted.topic_word_[:, words].sum(axis=1).max() for words in own])

    blurred = purity()
    for _ in range(12):
        fitted.partial_fit(clean)
    assert purity() > max(0.9, blurred + 0.03)
    fitted.save(tmp_path / "model.npz")
    again = topyro.load(tmp_path / "model.npz").partial_fit(clean)
    np.testing.assert_array_equal(again.topic_word_, fitted.partial_fit(clean).topic_word_)


@pytest.mark.parametrize("first", ["fit", "version-1"])
def test_a_batch_about_one_theme_leaves_the_other_topics_entities(first):
    saved = Path(__file__).parent.parent / "api" / first / "kge-lda-b.npz"
    fitted = shop.model("kge-lda-b").fit(shop.TEXTS) if first == "fit" else topyro.load(saved)
    fitted.partial_fit(shop.TEXTS[::3])
    for theme in shop.THEMES:
        own = np.isin(fitted.entity_ids_, [f"id:{word}" for word in theme])
        assert fitted.topic_entity_[shop.topic_of(fitted, theme[0]), own].sum() > 0.95
