"""One entrant of the race, in a process of its own, whose peak memory is then the entrant's.

An entrant turns the corpus into its own format, which is not timed, and yields its seconds so far
and a snapshot at each checkpoint. Making the snapshot is not timed either, except for ours.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import count, cycle, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus import Corpus
from topyro.experiments import peers

THREADS = 2
BETA = 0.01
BATCH = 512  # documents for each update of gensim and scikit-learn
INNER_STEPS = 25  # the most that they take for a document
Checkpoints = Iterator[tuple[float, dict[str, Any]]]


def topyro(corpus: Corpus, n_topics: int, seed: int, _: list[float]) -> Checkpoints:
    """The default fit cold, then warm the earliest fit that a user can ask for, and the default."""
    from topyro import LDA

    def fit(max_iter: int | None) -> tuple[float, dict[str, Any]]:
        began = time.perf_counter()
        model = LDA(n_topics, max_iter=max_iter, random_state=seed, progress=False).fit(corpus)
        seconds = time.perf_counter() - began
        return seconds, {"doc_topic": model.doc_topic_, "topic_word": model.topic_word_}

    return map(fit, (None, 1, None))


def tomotopy(corpus: Corpus, n_topics: int, seed: int, limits: list[float]) -> Checkpoints:
    model = peers.tomotopy_lda(corpus, n_topics, None, BETA, seed)
    # Each call of `train` sets up its workers again, so a call goes half way to the checkpoint.
    seconds = 0.0
    for limit in limits:
        while seconds < limit:
            n_sweeps = int(model.global_step * (limit / seconds - 1) / 2) if seconds else 0
            seconds += _seconds(peers.train, model, max(n_sweeps, 2), THREADS)
        doc_topic, topic_word = peers.tomotopy_tables(model, corpus)
        yield seconds, {"doc_topic": doc_topic, "topic_word": topic_word}
        del doc_topic, topic_word


def topica(corpus: Corpus, n_topics: int, seed: int, limits: list[float]) -> Checkpoints:
    """A fit cannot be continued, so each is new, and takes its length from the last one's pace."""
    module = peers.require("topica")
    tokens = module.Corpus.from_documents(
        list(peers.word_lists(corpus)), vocabulary=list(corpus.vocabulary)
    )
    priors = {"alpha_sum": 0.1 * n_topics, "beta": BETA, "optimize_interval": 10, "burn_in": 10}
    lean = {"num_samples": 1, "sample_interval": 1, "keep_theta_draws": False, "check_every": 0}

    def fit(n_sweeps: int) -> tuple[Any, float]:
        model = module.LDA(n_topics, sampler="sparse", seed=seed, num_threads=THREADS, **priors)
        return model, _seconds(model.fit, tokens, iters=n_sweeps, progress=False, **lean)

    runs = [(n_sweeps, fit(n_sweeps)[1]) for n_sweeps in (1, 4)]
    # Later sweeps are faster, so a fit tends to end early, and the last may need another try.
    for attempt, limit in enumerate([*limits, limits[-1]]):
        (fewer, sooner), (n_sweeps, seconds) = runs[-2:]
        if attempt == len(limits) and seconds > 0.9 * limit:
            return
        pace = max(seconds - sooner, sooner / 10) / (n_sweeps - fewer)
        n_sweeps += max(1, round((1.1 * limit - seconds) / pace))
        model, seconds = fit(n_sweeps)
        runs.append((n_sweeps, seconds))
        doc_topic = np.full((len(corpus), n_topics), 1 / n_topics)
        doc_topic[tokens.kept_indices] = model.doc_topic
        yield seconds, {"doc_topic": doc_topic, "topic_word": model.topic_word}
        del model, doc_topic


def gensim(corpus: Corpus, n_topics: int, seed: int, limits: list[float]) -> Checkpoints:
    """`LdaModel`, since `LdaMulticore` cannot learn α, and gains little from two cores."""
    batches = [_bags(batch) for batch in _batches(corpus, seed)]
    peers.require("gensim")
    began = time.perf_counter()
    model = _gensim_model(n_topics, corpus.shape[1], "auto", seed)

    def update(batch: list) -> None:
        model.state.numdocs = len(corpus) - len(batch)  # `update` adds them, taking them for new
        model.update(batch)

    for seconds in _online(update, batches, limits, time.perf_counter() - began):
        yield seconds, {"topic_word": model.state.get_lambda(), "alpha": model.alpha}


def scikit_learn(corpus: Corpus, n_topics: int, seed: int, limits: list[float]) -> Checkpoints:
    """Online, in float32, in one job, since two are slower. It cannot learn α."""
    model = _sklearn_model(n_topics, len(corpus), seed)
    for seconds in _online(model.partial_fit, _batches(corpus, seed), limits):
        yield seconds, {"topic_word": model.components_}


PEERS = {"tomotopy": tomotopy, "topica": topica, "gensim": gensim, "scikit-learn": scikit_learn}


def mixtures(entrant: str, snapshot: Mapping[str, np.ndarray], corpus: Corpus) -> np.ndarray:
    """Documents × topics. The online peers keep none, and get theirs by their own code, untimed."""
    if "doc_topic" in snapshot:
        return snapshot["doc_topic"]
    from scipy.special import digamma

    topics, counts = snapshot["topic_word"], corpus.counts.astype(np.float32)
    weights = np.exp(digamma(topics) - digamma(topics.sum(axis=1, keepdims=True)))
    if entrant == "gensim":
        model = _gensim_model(len(topics), corpus.shape[1], snapshot["alpha"], 0)
        model.expElogbeta = weights
        concentration = model.inference(_bags(counts))[0]
        return concentration / concentration.sum(axis=1, keepdims=True)
    model = _sklearn_model(len(topics), len(corpus), 0).partial_fit(counts[:1])
    model.components_, model.exp_dirichlet_component_ = topics, weights
    return model.transform(counts)


def _gensim_model(n_topics: int, n_words: int, alpha: Any, seed: int) -> Any:
    return peers.require("gensim").models.LdaModel(
        num_topics=n_topics,
        id2word={word: str(word) for word in range(n_words)},
        chunksize=BATCH,
        iterations=INNER_STEPS,
        alpha=alpha,
        eval_every=None,
        random_state=seed,
    )


def _sklearn_model(n_topics: int, n_docs: int, seed: int) -> Any:
    from sklearn.decomposition import LatentDirichletAllocation

    return LatentDirichletAllocation(
        n_topics,
        batch_size=BATCH,
        max_doc_update_iter=INNER_STEPS,
        learning_offset=1.0,
        learning_decay=0.5,
        total_samples=n_docs,
        random_state=seed,
    )


def _batches(corpus: Corpus, seed: int) -> list[sparse.csr_array]:
    """Shuffled, since the data sets come sorted by label or date."""
    order, counts = np.random.default_rng(seed).permutation(len(corpus)), corpus.counts
    parts = np.array_split(order, -(-len(order) // BATCH))
    return [counts[rows].astype(np.float32) for rows in parts]


def _bags(counts: sparse.csr_array) -> list[list[tuple[int, float]]]:
    entries = list(zip(counts.indices.tolist(), counts.data.tolist(), strict=True))
    return [entries[first:stop] for first, stop in pairwise(counts.indptr)]


def _online(
    update: Callable, batches: list, limits: list[float], seconds: float = 0.0
) -> Iterator[float]:
    """The seconds so far, whenever updates have taken them past a limit."""
    stream = cycle(batches)
    for limit in limits:
        while seconds < limit:
            seconds += _seconds(update, next(stream))
        yield seconds


def _seconds(job: Callable, *arguments: Any, **options: Any) -> float:
    began = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - began


def _peak_gb() -> float:
    """Linux only: the portable `ru_maxrss` starts from the parent's peak."""
    if sys.platform != "linux":
        return float("nan")
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def enter(entrant: str, folder: str, n_topics: int, seed: int, limits: list[float]) -> None:
    """Race on FOLDER/counts.npz. Write FOLDER/N.npz and a line of JSON for each checkpoint N."""
    corpus = Corpus.from_counts(sparse.load_npz(Path(folder, "counts.npz")))
    checkpoints = (PEERS | {"topyro": topyro})[entrant](corpus, n_topics, seed, limits)
    numbers = count()
    for seconds, snapshot in checkpoints:
        figures, path = {"seconds": seconds, "GB": _peak_gb()}, Path(folder, f"{next(numbers)}.npz")
        tables: Any = {name: np.asarray(table, np.float32) for name, table in snapshot.items()}
        np.savez(path, **tables)
        print(json.dumps(figures | {"snapshot": str(path)}), flush=True)
        del snapshot, tables


if __name__ == "__main__":
    enter(**json.loads(sys.argv[1]))
