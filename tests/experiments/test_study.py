"""The KGE-LDA study in its quick form, and its statistics against SciPy and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from topyro import KGELDA, Vectors, kg
from topyro.evaluation import coherence, split_accuracy, top_words
from topyro.experiments import study_claims as claims
from topyro.experiments import study_inputs as inputs
from topyro.experiments.__main__ import app
from topyro.experiments.study_grid import GIBBS, TABLES, TOPICS
from topyro.experiments.study_published import ACCURACY, PMI


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """The folder that both commands wrote, without any real data."""
    folder = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPYRO_CACHE", str(folder / "cache"))
        patch.setenv("TOPYRO_DATA", str(folder / "nothing"))
        for command in ("study", "study-times"):
            arguments = [command, "--quick", "--out", str(folder)]
            assert "QUICK" in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        yield folder


def table(folder, number):
    return pd.read_csv(folder / f"quick-study-table-{number}.csv", index_col="model")


def test_every_row_finds_the_planted_classes_and_stands_beside_its_published_figure(quick):
    accuracy = pd.concat([table(quick, 7), table(quick, 9)])
    assert accuracy["mean"].min() > 0.8  # chance is 0.25
    assert set(accuracy["runs"]) == {2}
    published = accuracy["published"]
    assert list(published[["LDA", GIBBS, "TransE(b), extended"]]) == [0.539, 0.57, 0.566]
    assert np.isnan(published["TransE(a), shuffled"])
    times = pd.read_csv(quick / "quick-study-tables-12-13.csv")
    assert list(times["published"]) == [133 * 60, 121 * 60]


def test_a_cell_is_the_library_fit_at_the_studys_settings(quick):
    data, scores = inputs.linked_documents(True), []
    vectors = Vectors.read(inputs.vector_file("transe", 50, True, True))
    for seed in range(2):
        settings = {"alpha": 2.5, "beta": 0.01, "variant": "b", "random_state": seed}
        model = KGELDA(20, entity_vectors=vectors, **settings).fit(data.corpus)
        pmi = coherence(top_words(model.topic_word_, model.vocabulary_), data.corpus, "pmi")
        scores.append([pmi.mean(), split_accuracy(model.doc_topic_, data.labels, data.is_train)])
    for number, mean, digits in zip((8, 9), np.mean(scores, axis=0), (2, 4), strict=True):
        found = table(quick, number)["mean"]["TransE(b), extended"]
        assert found == pytest.approx(mean, abs=10**-digits)


def test_rows_differ_and_tables_share_their_cells(quick):
    fits = [path.read_text() for path in quick.glob("cache/quick-runs/study_grid.fit/*")]
    assert len(fits) == 2 * 12  # the tables have 17 fitted rows, of which 12 differ
    assert len({text.partition('"figures"')[2] for text in fits}) == len(fits)
    assert not (quick / "cache/runs").exists()
    assert "dep:compound" in kg.Graph.read(inputs.extended_graph(True)).relations


def test_every_published_figure_and_contrast_has_its_cells():
    cells = {cell for cells in TABLES.values() for cell in cells} | {(GIBBS, K) for K in TOPICS}
    assert ACCURACY.keys() == PMI.keys() <= cells
    for first, second in (claims.CLAIMS | claims.GAINS).values():
        assert {*first, *second} <= cells and not set(first) & set(second)
    runs = pd.DataFrame(0.8, [0], pd.MultiIndex.from_tuples(cells, names=["model", "K"]))
    runs["HolE(b)", 30] = 0.5
    best = claims.against_best(runs, ACCURACY)
    assert list(best["the study's best"]) == [0.597, 0.687, 0.710, 0.719, 0.734]
    assert list(best["our worst KGE-LDA"]) == [0.8, 0.5, 0.8, 0.8, 0.8]


def test_intervals_and_p_values_are_scipys():
    runs = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 3)), columns=list("xyz"))
    published = {row: (runs[row].mean(), runs[row].std()) for row in runs}
    for (difference, margin), test in [
        (claims.paired(runs, (["x"], ["y", "z"])), stats.ttest_rel(runs.x, (runs.y + runs.z) / 2)),
        (claims.pooled(published, (["x"], ["y"])), stats.ttest_ind(runs.x, runs.y)),
    ]:
        interval = difference - margin, difference + margin
        assert interval == pytest.approx(test.confidence_interval())
    assert claims.pooled_lead(published).p == pytest.approx(stats.f_oneway(*runs.T.values).pvalue)
    paired = claims.paired_lead(runs[["x", "y"]])
    assert paired.p == pytest.approx(stats.ttest_rel(runs.x, runs.y).pvalue)


def test_the_lead_by_chance_is_that_of_the_best_of_equal_rows():
    means = np.random.default_rng(0).normal(0, 0.02, (4000, 5, 14)).mean(axis=1)
    expected = claims.pooled_lead({str(row): (0.7, 0.02) for row in range(14)}).by_chance
    assert expected == pytest.approx((means.max(axis=1) - means.mean(axis=1)).mean(), rel=0.02)
