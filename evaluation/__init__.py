"""Scores for topic models, on plain arrays, so that any library's topics can be compared."""

from topyro.evaluation.classification import NetworkScores, network_scores, split_accuracy
from topyro.evaluation.completion import (
    completion_perplexity,
    completion_split,
    fold_in,
    perplexity,
)
from topyro.evaluation.cooccurrence import coherence
from topyro.evaluation.topics import match_topics, top_words, topic_diversity

__all__ = [
    "NetworkScores",
    "coherence",
    "completion_perplexity",
    "completion_split",
    "fold_in",
    "match_topics",
    "network_scores",
    "perplexity",
    "split_accuracy",
    "top_words",
    "topic_diversity",
]
