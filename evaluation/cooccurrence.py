"""Topic coherence, from how often a topic's words share a document of a reference corpus."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from topyro.corpus import Corpus, Tokenizer
from topyro.corpus.tokens import count_matrix, fold
from topyro.corpus.vocabulary import positions_in
from topyro.evaluation.topics import as_word_lists

MISSING_WORDS_SHOWN = 20


def _npmi(both: np.ndarray, by_chance: np.ndarray, n_documents: int) -> np.ndarray:
    """Each pair's `log(p_ij / p_i p_j) / -log p_ij`, from documents with both words.

    A pair that never meets takes the limit, -1. A pair in every document is 0/0, and scores 0.
    """
    scores = np.where(both == 0, -1.0, 0.0)
    defined = (both > 0) & (both < n_documents)
    both, by_chance = both[defined], by_chance[defined]
    scores[defined] = np.log(both / by_chance) / np.log(n_documents / both)
    return scores


def coherence(
    word_lists: Sequence[Sequence[str]], reference: Corpus | Sequence[str], measure: str = "npmi"
) -> np.ndarray:
    """A score for each list of words, by whole-document co-occurrence in `reference`.

    With `n_i` of the N documents holding word i, and `n_ij` holding both i and j:

    - "npmi" is the mean over pairs of `log(N n_ij / n_i n_j) / log(N / n_ij)`, in [-1, 1];
    - "pmi" is the KGE-LDA study's sum over pairs of `log(N (n_ij + 1) / n_i n_j)`.

    The reference says nothing about a word that it lacks, so that word's pairs score 0, and a
    warning names it; a word is looked up as spelled, then in any case. A list with fewer than two
    words scores 0.
    """
    if measure not in ("npmi", "pmi"):
        raise ValueError(f'measure must be "npmi" or "pmi", not {measure!r}.')
    lists = as_word_lists(word_lists)
    words = list(dict.fromkeys(word for listed in lists for word in listed))
    presence, row_of = _presence(words, reference)
    _warn_of_missing([word for word in words if word not in row_of])

    n_documents = presence.shape[1]
    scores = np.zeros(len(lists))
    for topic, listed in enumerate(lists):
        rows = presence[[row_of[word] for word in listed if word in row_of]]
        shared = (rows @ rows.T).toarray().astype(np.float64)
        i, j = np.triu_indices(len(shared), k=1)
        both, by_chance = shared[i, j], shared[i, i] * shared[j, j] / n_documents
        if measure == "pmi":
            scores[topic] = np.log((both + 1) / by_chance).sum()
        else:
            n_pairs = len(listed) * (len(listed) - 1) // 2
            scores[topic] = _npmi(both, by_chance, n_documents).sum() / max(n_pairs, 1)
    return scores


def _presence(
    words: list[str], reference: Corpus | Sequence[str]
) -> tuple[sparse.csr_array, dict[str, int]]:
    """A words × documents table of 0 and 1, and the row of each word that occurs at all."""
    if isinstance(reference, Corpus):
        counts, vocabulary = reference.counts, reference.vocabulary
    elif not isinstance(reference, str) and all(isinstance(text, str) for text in reference):
        stream = Tokenizer().stream(reference)  # unfiltered, so that any listed word can be found
        vocabulary = stream.types
        counts = count_matrix(stream.tokens, stream.offsets, len(vocabulary))
    else:
        raise ValueError("The reference must be a Corpus, or a list with a string per document.")
    if not counts.nnz:
        raise ValueError("The reference corpus has no words.")
    exact = positions_in(vocabulary, words)
    folded = positions_in(vocabulary, [fold(word) for word in words], any_case=True)
    columns = np.where(exact >= 0, exact, folded)
    presence = (counts[:, columns] > 0).T.tocsr().astype(np.int32)
    occurs = (columns >= 0) & (np.diff(presence.indptr) > 0)
    return presence, {word: row for row, word in enumerate(words) if occurs[row]}


def _warn_of_missing(missing: list[str]) -> None:
    if missing:
        unnamed = len(missing) - MISSING_WORDS_SHOWN
        warnings.warn(
            "These words are not in the reference corpus, so their pairs score 0: "
            + ", ".join(missing[:MISSING_WORDS_SHOWN])
            + (f" and {unnamed} more." if unnamed > 0 else "."),
            stacklevel=3,
        )
