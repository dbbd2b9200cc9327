"""The corpora of the `scale` experiment are what they claim to be."""

import numpy as np

from topyro.corpus import Shards
from topyro.experiments.planted import WITHIN
from topyro.experiments.scale import TINY


def test_planted_words_and_links_follow_the_communities(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPYRO_CACHE", str(tmp_path))
    shards, members = Shards(TINY.folder(quick=True) / "shards"), TINY.members()
    assert (len(shards), len(shards.links)) == (TINY.documents, TINY.links)
    inside = np.mean(np.equal(*members[shards.links].T))
    assert abs(inside - (WITHIN + (1 - WITHIN) / TINY.communities)) < 0.05
    degrees = np.bincount(shards.links.ravel())
    assert degrees.max() > 5 * degrees.mean()
    by_community = np.eye(TINY.communities)[members].T @ shards.subset(np.arange(600)).counts
    nearest = (by_community @ np.log(TINY.topic_word()).T).argmax(axis=1)
    np.testing.assert_array_equal(nearest, np.arange(TINY.topics))
