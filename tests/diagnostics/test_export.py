"""The DataTree has the fit's own numbers under the right names, and ArviZ can use it."""

import arviz_plots
import arviz_stats
import matplotlib.pyplot as plt
import numpy as np
import pytest

from topyro import diagnostics


def test_draws_follow_the_guide_under_the_names_asked_for(lda):
    words, documents = [lda.vocabulary_[w] for w in (30, 2)], ["7", "3"]
    tree = lda.to_arviz(words=words, documents=documents, n_draws=2000)
    drawn = tree["posterior"]
    assert drawn["topic_word"].dims == ("chain", "draw", "topic", "word")
    assert drawn["doc_topic"].dims == ("chain", "draw", "document", "topic")
    assert list(drawn["word"]) == words and list(drawn["document"]) == documents
    mean = drawn.to_dataset().mean(["chain", "draw"])
    assert mean["topic_word"].values == pytest.approx(lda.topic_word_[:, [30, 2]], abs=0.002)
    assert mean["doc_topic"].values == pytest.approx(lda.doc_topic_[[7, 3]], abs=0.01)
    share, total = lda.topic_word_[:, [30, 2]], lda.params_["topic_word.concentration"].sum(1)
    spread = np.sqrt(share * (1 - share) / (total[:, None] + 1))
    found = drawn["topic_word"].std(["chain", "draw"]).values
    assert found == pytest.approx(spread, rel=0.1, abs=2e-4)
    assert tree["constant_data"]["alpha"].values == pytest.approx(lda.alpha_)
    assert len(arviz_stats.summary(tree, var_names=["topic_word"], kind="stats")) == 6


def test_cete_exports_communities_and_point_estimates(cete):
    tree = cete.to_arviz(n_draws=20)
    assert tree["posterior"]["community_topic"].dims[2:] == ("community", "topic")
    assert (tree["posterior"]["doc_community"][0, 0] == cete.doc_community_.argmax(axis=1)).all()
    assert tree["constant_data"]["block_rates"].values == pytest.approx(cete.block_rates_)
    assert list(cete.to_arviz(sites=["community_weights"])["posterior"]) == ["community_weights"]


def test_arviz_reads_the_chains_and_the_predictive_groups(gibbs, corpus):
    tree = gibbs.to_arviz(corpus, n_predictive=5)
    ours = diagnostics.chain_convergence(gibbs).table.set_index("quantity")["r_hat"]
    theirs = arviz_stats.rhat(tree["posterior"].to_dataset())
    assert theirs["topic_share"].values == pytest.approx(ours["topic_share"].to_numpy())
    leading = tree["posterior"]["word_probability"]["word"].sel(topic=1).values
    assert gibbs.vocabulary_[gibbs.topic_word_[1].argmax()] in leading
    assert tree["posterior_predictive"]["burstiness"].shape == (1, 5)
    assert tree["observed_data"]["burstiness"] == pytest.approx(1 - corpus.counts.nnz / 1800)
    arviz_plots.plot_trace(tree, var_names=["topic_share"], backend="matplotlib")
    assert sum(len(axes.lines) for axes in plt.gcf().axes) == 2 * 3
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_draws": 10**7}, "would take 8.3 GB"),
        ({"sites": ["kappa"]}, "must be one of 'alpha', 'doc_topic', 'topic_word'"),
        ({"words": ["zebra"]}, r"does not have these words: \['zebra'\]"),
        ({"documents": []}, "one or more documents"),
    ],
)
def test_bad_requests_are_refused(lda, options, message):
    with pytest.raises(ValueError, match=message):
        lda.to_arviz(**options)
