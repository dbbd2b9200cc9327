"""A small corpus of three plain themes, with links and entities, for the tests of the interface."""

import numpy as np

import topyro

THEMES = [
    "apple pear plum cherry melon grape lemon peach".split(),
    "hammer saw drill wrench chisel nail screw bolt".split(),
    "violin piano flute drum cello harp oboe trumpet".split(),
]
WORDS = sorted(word for theme in THEMES for word in theme)
N_DOCS = 60
EMPTY, LINKED_EMPTY = 7, 12  # rows without a word; the second has links, within theme 0

_rng = np.random.default_rng(0)
TEXTS = [" ".join(_rng.choice(THEMES[row % 3], 12)) for row in range(N_DOCS)]
TEXTS[EMPTY], TEXTS[LINKED_EMPTY] = "", "the and of"
IDS = [f"{row:03d}" for row in range(N_DOCS)]
LINKS = [
    (IDS[row], IDS[(row + step) % N_DOCS])
    for row in range(N_DOCS)
    for step in (3, 6)
    if EMPTY not in (row, (row + step) % N_DOCS)
]
ALIASES = [(f"id:{word}", word) for theme in THEMES for word in theme[:4]]
VECTORS = topyro.Vectors(
    tuple(entity for entity, _ in ALIASES),
    np.repeat(np.eye(3), 4, axis=0) + 0.1 * _rng.normal(size=(12, 3)),
)
MODELS = ["lda", "cete", "kge-lda-a", "kge-lda-b", "ci-lda", "corr-lda"]


def corpus():
    return topyro.Corpus.from_texts(TEXTS, IDS, LINKS)


def model(name, n_topics=3, **settings):
    if name == "lda":
        return topyro.LDA(n_topics, **settings)
    if name == "cete":
        return topyro.CeTe(n_topics, **{"n_communities": 3, "dim": 4} | settings)
    settings["aliases"] = topyro.Aliases.from_pairs(ALIASES)
    if name.startswith("kge-lda"):
        return topyro.KGELDA(n_topics, variant=name[-1], entity_vectors=VECTORS, **settings)
    return (topyro.CILDA if name == "ci-lda" else topyro.CorrLDA)(n_topics, **settings)


def topic_of(fitted, word):
    return fitted.topic_word_[:, fitted.vocabulary_.index(word)].argmax()
