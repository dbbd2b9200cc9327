"""`topyro compare` and `topyro diagnose`, from files to files."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from topyro import CeTe, Corpus
from topyro.cli import app


@pytest.fixture
def docs(network, tmp_path):
    texts = [" ".join(np.repeat(network.vocabulary, row)) for row in network.counts.toarray()]
    pd.DataFrame({"id": network.ids, "text": texts}).to_csv(tmp_path / "docs.csv", index=False)
    return tmp_path / "docs.csv"


def topyro(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_compare_prints_and_writes_its_table(docs, tmp_path):
    out = tmp_path / "out"
    result = topyro("compare", docs, "--out", out, "--topics", 3, "--inference", "CAVI, gibbs")
    table = pd.read_csv(out / "comparison.csv", index_col="engine")
    assert list(table.index) == ["cavi", "gibbs"]
    assert f"{table.loc['gibbs', 'perplexity']:.1f}" in result.stdout.splitlines()[2]
    assert sorted(path.name for path in out.iterdir()) == ["comparison.csv", "elbo.png"]


def test_diagnose_checks_a_saved_network_from_its_documents_alone(docs, network, tmp_path):
    CeTe(3, 3, dim=3).fit(Corpus.read(docs).with_links(network.links)).save(tmp_path / "model.npz")
    folder = tmp_path / "diagnostics"
    folder.mkdir()
    (folder / "prior_predictive.png").write_text("of an earlier fit")
    result = topyro("diagnose", tmp_path, docs, "--skip", "prior-predictive", "--seeds", 1)
    assert f"Linked pairs: {len(network.links)}," in result.stdout
    assert "3 of 3 topics come back from 1 other seed," in result.stdout
    assert (folder / "diagnosis.txt").read_text() == result.stdout
    plots = {"elbo_convergence", "against_enumeration", "posterior_predictive", "stability"}
    assert {path.stem for path in folder.glob("*.png")} == plots

    pd.read_csv(docs).iloc[:-1].to_csv(docs, index=False)
    with pytest.raises(ValueError, match="needs the 60 documents"):
        topyro("diagnose", tmp_path, docs)
    assert {path.stem for path in folder.glob("*.png")} == plots
