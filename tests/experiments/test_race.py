"""The race's arithmetic on curves made by hand, and its quick form."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from topyro.experiments.__main__ import app
from topyro.experiments.race import allowances, compare


def curve(*points):
    return [{"seconds": seconds, "quality": quality} for seconds, quality in points]


@pytest.mark.parametrize(
    ("theirs", "outcome"),
    [
        (curve((4, 0.6), (16, 0.8)), (0.7, 4, 8, "")),
        (curve((4, 0.3), (8, 0.6), (16, 0.55)), (0.6, 2, 8, "≥")),
        (curve((4, 0.1), (12, 0.2)), (0.2, 1, 12, "≥")),
        (curve((3, 0.9), (12, 0.8)), (0.7, 4, 3, "≤")),
    ],
)
def test_the_target_is_the_lower_of_our_last_quality_and_the_peers_best(theirs, outcome):
    assert compare(curve((1, 0.5), (4, 0.7)), theirs) == pytest.approx(outcome)


def test_no_allowance_goes_beyond_half_a_minute():
    assert allowances(2) == ([2, 6], [11, 20])
    assert allowances(4) == ([4, 12], [22, 30])
    assert allowances(12) == ([10, 30], [])


def test_the_quick_form_runs_and_scores_every_entrant(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPYRO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TOPYRO_DATA", str(tmp_path / "nothing"))
    arguments = ["race", "--quick", "--out", str(tmp_path)]
    assert "QUICK" in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    table = pd.read_csv(tmp_path / "quick-race.csv")
    assert set(table["peer"]) == {"tomotopy", "topica", "gensim", "scikit-learn"}
    # Chance is 0.25, which is what a peer would score with its rows or topics out of order.
    assert table[["our_quality", "peer_quality"]].min().min() > 0.45
    assert (tmp_path / "quick-race.png").stat().st_size
