"""The quick forms of Joint's experiments."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from topyro.experiments.__main__ import app


@pytest.fixture
def quick(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPYRO_CACHE", str(tmp_path))

    def run(command, table):
        options = [command, "--quick", "--seeds", "1", "--out", str(tmp_path)]
        assert CliRunner().invoke(app, options, catch_exceptions=False).exit_code == 0
        return pd.read_csv(tmp_path / f"quick-{table}.csv", index_col="method")["mean"]

    return run


def test_random_links_do_no_harm(quick):
    f1 = quick("joint", "joint-f1")
    assert f1["Joint"] > 0.9
    assert f1["random links"] > f1["text alone"] - 0.02


def test_held_out_links_rank_high(quick):
    assert quick("joint-links", "joint-links")["Joint"] > 0.85


def test_both_models_are_timed(quick):
    assert list(quick("joint-speed", "joint-speed").dropna().index) == ["Joint", "CeTe"]


def test_every_model_classifies_the_stand_in_sample(quick):
    accuracy = quick("joint-samples", "joint-samples-accuracy")
    assert len(accuracy) == 7 and accuracy.min() > 0.8
