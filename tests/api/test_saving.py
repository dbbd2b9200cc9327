import json
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pytest
import shop
from sklearn.base import clone

import topyro
from topyro.corpus import embeddings
from topyro.inference import problem
from topyro.inference.gibbs_chain import ChainState
from topyro.models import LogisticNormal

FIXTURES = sorted(Path(__file__).parent.glob("version-*/*.npz"))
NEW = ["piano apple flute", "saw saw plum nail"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = shop.model("cete").fit(shop.corpus()), tmp_path_factory.mktemp("m") / "m.npz"
    model.save(path)
    return model, path


@pytest.mark.parametrize("name", shop.MODELS)
def test_a_reloaded_model_is_whole(name, tmp_path):
    model = shop.model(name).fit(shop.corpus())
    model.save(tmp_path / "model")
    loaded = topyro.load(tmp_path / "model")
    assert type(loaded) is type(model)
    assert (loaded.ids_, loaded.vocabulary_) == (model.ids_, model.vocabulary_)
    assert (loaded.summary_, loaded.history_) == (model.summary_, model.history_)
    for table in ("doc_topic_", "topic_word_", "elbo_", "alpha_"):
        np.testing.assert_array_equal(getattr(loaded, table), getattr(model, table))
    np.testing.assert_array_equal(loaded.transform(NEW), model.transform(NEW))
    np.testing.assert_allclose(clone(loaded).fit(shop.corpus()).doc_topic_, model.doc_topic_)
    assert loaded.set_params(warm_start=True).fit(shop.TEXTS).elbo_[-1] >= model.elbo_[-1] - 0.01


def test_a_new_process_gives_the_same_answer(saved):
    model, path = saved
    code = f"import topyro; print(topyro.load({str(path)!r}).transform({NEW}).tolist())"
    output = subprocess.check_output([sys.executable, "-c", code])
    assert json.loads(output) == model.transform(NEW).tolist()


def test_the_file_holds_no_pickle_and_no_text(saved):
    with np.load(saved[1], allow_pickle=False) as archive:
        assert all(archive[name].dtype.kind in "biuf" for name in archive)
        assert json.loads(archive["header"].tobytes())["version"] == 3
    assert shop.TEXTS[0].encode() not in saved[1].read_bytes()


def test_a_reloaded_model_links_entities_with_the_tokeniser_of_the_corpus(tmp_path):
    corpus = topyro.Corpus.from_texts(shop.TEXTS, tokenizer=str.split)
    model = shop.model("kge-lda-a").fit(corpus)
    model.save(tmp_path / "m.npz")
    loaded = topyro.load(tmp_path / "m.npz")
    np.testing.assert_array_equal(loaded.transform(corpus), model.transform(corpus))
    with pytest.raises(ValueError, match="tokenizer function of your own"):
        loaded.transform(NEW)


def test_an_encoders_folder_is_not_saved(tmp_path, monkeypatch):
    (tmp_path / "encoder").mkdir()
    (tmp_path / "encoder" / "config.json").touch()
    vectors = topyro.Vectors(tuple(shop.WORDS), np.random.default_rng(0).normal(size=(24, 4)))
    monkeypatch.setattr(embeddings, "encode_words", lambda *arguments: vectors)
    model = shop.model("cete", word_vectors=tmp_path / "encoder").fit(shop.corpus())
    model.save(tmp_path / "m.npz")
    assert tmp_path.name.encode() not in (tmp_path / "m.npz").read_bytes()


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_version_still_open(path, tmp_path):
    topyro.load(path).save(tmp_path / "again.npz")
    model = topyro.load(tmp_path / "again.npz")
    assert "piano" in model.topics().to_csv()
    assert model.ids_ == shop.IDS
    np.testing.assert_allclose(model.transform(shop.corpus()), model.doc_topic_, atol=0.02)
    assert model.transform(NEW)[0].argmax() == shop.topic_of(model, "piano")


def test_damaged_and_newer_files_get_clear_errors(saved, tmp_path):
    content, path = saved[1].read_bytes(), tmp_path / "bad.npz"
    for broken in (content[: len(content) // 2], content[:-10], b"", b"id,text\n"):
        path.write_bytes(broken)
        with pytest.raises(ValueError, match="not a whole topyro model"):
            topyro.load(path)
    np.savez(path, header=np.frombuffer(b'{"version": 4}', np.uint8))
    with pytest.raises(ValueError, match=r"version 4.*upgrade"):
        topyro.load(path)


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    def fail(file, array, **options):
        file.write(b"half")
        raise OSError("disk full")

    model, path = saved
    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(OSError, match="disk full"):
        model.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_priors_are_saved_and_a_class_of_the_users_own_is_asked_for(tmp_path):
    class Mine(dist.Dirichlet):
        pass

    learned = topyro.Prior(LogisticNormal(np.zeros(3), 1.0, np.eye(3)), learn=True)
    priors = {"doc_topic": learned, "topic_word": Mine(np.full(len(shop.WORDS), 0.1))}
    model = shop.model("lda", priors=priors, max_iter=3).fit(shop.TEXTS)
    model.save(tmp_path / "m.npz")
    with pytest.raises(ValueError, match="prior for 'topic_word'"):
        topyro.load(tmp_path / "m.npz")
    loaded = topyro.load(tmp_path / "m.npz", {"topic_word": priors["topic_word"]})
    np.testing.assert_array_equal(loaded.transform(NEW), model.transform(NEW))


def test_ctrl_c_leaves_a_fit_that_continues_to_the_same_result(monkeypatch, tmp_path):
    settings = {"init": "random", "tol": 0}
    whole = shop.model("lda", max_iter=9, **settings).fit(shop.TEXTS)
    maximise, calls = problem.Problem.maximise, iter(range(4))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return maximise(*arguments)

    model = shop.model("lda", **settings)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(problem.Problem, "maximise", interrupted)
        model.fit(shop.TEXTS)
    model.save(tmp_path / "m.npz")
    resumed = topyro.load(tmp_path / "m.npz").set_params(warm_start=True, max_iter=5)
    np.testing.assert_array_equal(resumed.fit(shop.TEXTS).elbo_, whole.elbo_[4:])


def test_ctrl_c_keeps_what_gibbs_sampling_has_found(monkeypatch, ctrl_c):
    sweep, calls = ChainState.sweep, count()

    def interrupted(state):
        sweep(state)
        if next(calls) == 50:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(ChainState, "sweep", interrupted)
    model = shop.model("lda", inference="gibbs", init="random", max_iter=10**5, n_chains=1)
    with pytest.raises(KeyboardInterrupt):
        model.fit(shop.TEXTS)
    assert model.history_.interrupted
    assert np.median(model.doc_topic_.max(axis=1)) > 0.9  # the random start has about 0.5


def test_a_graph_method_of_the_users_own_does_not_stop_a_save(tmp_path):
    model = shop.model("kge-lda-a").fit(shop.corpus()).set_params(method=lambda h, r, t: h @ t)
    model.save(tmp_path / "m.npz")
    np.testing.assert_array_equal(topyro.load(tmp_path / "m.npz").kappa_, model.kappa_)
