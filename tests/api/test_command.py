import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import shop
from typer.testing import CliRunner

import topyro
from topyro.cli import _cache_compilation, app
from topyro.cli.output import RESULTS
from topyro.inference import problem
from topyro.report import Explorable


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": shop.IDS, "text": shop.TEXTS}).to_csv("docs.csv", index=False)
    pd.DataFrame(shop.LINKS).to_csv("links.tsv", sep="\t", header=False, index=False)
    pd.DataFrame(shop.ALIASES, columns=["entity", "alias"]).to_csv("aliases.csv", index=False)
    shop.VECTORS.write("vectors.txt")


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("", "lda"),
        ("--links links.tsv", "joint"),
        ("--model cete --links links.tsv", "cete"),
        ("--entity-vectors vectors.txt --aliases aliases.csv", "kge-lda-a"),
        ("--model corr-lda --aliases aliases.csv", "corr-lda"),
    ],
)
def test_fit_writes_its_five_files(options, name, tmp_path):
    result = run(f"fit docs.csv --out out/new --topics 3 {options}")
    assert f"Fitting {name}" in result.stderr
    assert "hammer" in result.stdout or "wrench" in result.stdout
    out = tmp_path / "out" / "new"
    assert sorted(contents(out)) == sorted(RESULTS)
    table, model = pd.read_csv(out / "doc_topics.csv", dtype={"id": str}), topyro.load(out)
    assert list(table) == ["id", "topic_0", "topic_1", "topic_2"]
    assert table["id"].tolist() == shop.IDS
    np.testing.assert_allclose(table.iloc[:, 1:], model.doc_topic_, atol=1e-5)
    assert list(pd.read_csv(out / "topics.csv")) == ["topic", "rank", "word", "probability"]
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["model"], summary["counts"]["documents"]) == (name, shop.N_DOCS)
    assert summary["convergence"]["converged"] and summary["fit_seconds"] > 0


def test_transform_reads_new_documents_and_their_links(tmp_path):
    run("fit docs.csv --links links.tsv --topics 3 --out out")
    (tmp_path / "new.csv").write_text("id,text\nNA,zebra\nnull,harp oboe\n")
    (tmp_path / "more.csv").write_text("source,target\nNA,001\n")
    result = run("transform out new.csv --links more.csv --out new_topics.csv")
    assert "Skipped 1 tokens" in result.stderr
    table = pd.read_csv("new_topics.csv", keep_default_na=False, index_col="id")
    model = topyro.load("out")
    assert table.idxmax(axis=1).to_dict() == {
        "NA": f"topic_{shop.topic_of(model, 'saw')}",
        "null": f"topic_{shop.topic_of(model, 'harp')}",
    }
    with pytest.raises(ValueError, match="overwrite"):
        run("transform out/model.npz new.csv --out out/doc_topics.csv")
    for name in ("out/model.npz", "new.xlsx", "new.csv.gz"):
        with pytest.raises(ValueError, match="written as CSV"):
            run(f"transform out new.csv --out {name}")
    for name in ("new.csv", "more.csv"):
        (tmp_path / name).write_text((tmp_path / name).read_text(), encoding="utf-16")
    run("transform out new.csv --links more.csv --encoding utf-16 --out again.csv")
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "new_topics.csv").read_text()


def test_vectors_stay_utf_8_beside_tables_from_excel(tmp_path):
    for name in ("docs.csv", "aliases.csv"):
        text = (tmp_path / name).read_text().replace("id:apple", "id:äpple")
        (tmp_path / name).write_text(text, encoding="cp1252")
    topyro.Vectors(("id:äpple", *shop.VECTORS.labels[1:]), shop.VECTORS.values).write("vectors.txt")
    inputs = "--entity-vectors vectors.txt --aliases aliases.csv --encoding cp1252"
    run(f"fit docs.csv --topics 3 --out out {inputs}")
    assert "id:äpple" in topyro.load("out").entity_ids_


def test_resume_keeps_the_engine_and_refuses_what_it_cannot_use(tmp_path):
    run("fit docs.csv --topics 3 --inference gibbs --max-iter 4 --out out")
    run("fit docs.csv --resume out --max-iter 4 --out out")
    model = topyro.load("out")
    assert model.summary_["settings"]["inference"] == "gibbs"
    assert not model.warm_start
    (tmp_path / "other.csv").write_text("text\napple\n")
    for line, message in [
        ("docs.csv --links links.tsv", "lda does not take --links"),
        ("docs.csv --topics 20", "holds 3 topics"),
        ("other.csv", "documents that the model was fitted on"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(f"fit {line} --resume out --out out")


@pytest.mark.parametrize("writable", [True, False])
def test_compiled_code_is_kept_only_where_it_can_be_written(writable, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path)})
    monkeypatch.setattr(os, "access", lambda *arguments: writable)
    _cache_compilation()
    assert ("JAX_COMPILATION_CACHE_DIR" in os.environ) == writable
    assert ("NUMBA_CACHE_DIR" in os.environ) != writable


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("docs.csv --out docs.csv", "is a file"),
        ("docs.csv --out docs.csv/inside", "is a file"),
        ("topics.csv --out .", "overwrite the input"),
        (
            "docs.csv --out out --model cete --links links.tsv --beta 0.1",
            "cete does not take --beta",
        ),
        ("docs.csv --out out --model lda --links links.tsv", "lda does not take --links"),
        ("docs.csv --out out --model kge-lda-a", "--graph"),
        ("docs.csv --out out --aliases aliases.csv", "use ci-lda"),
        ("docs.csv --out out --model ci-lda --aliases wordnet", "need a graph"),
        ("docs.csv --out out --min-df inf", "--min-df must be"),
        ("docs.csv --out out --min-df 2.5", "--min-df must be"),
    ],
)
def test_mistakes_are_found_before_the_fit(line, message, tmp_path, monkeypatch):
    (tmp_path / "topics.csv").write_text("text\napple\n")
    monkeypatch.setattr(problem.Problem, "expect", None)
    with pytest.raises(ValueError, match=message):
        run(f"fit {line}")
    assert not (tmp_path / "out").exists()


def test_a_failed_or_interrupted_run_leaves_the_earlier_result(tmp_path, monkeypatch):
    def raising(error):
        def method(*arguments):
            raise error

        return method

    run("fit docs.csv --topics 3 --out out")
    before = contents(tmp_path / "out")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(Explorable, "write_report", raising(OSError("disk full")))
        run("fit docs.csv --topics 3 --seed 1 --out out")
    assert contents(tmp_path / "out") == before

    with monkeypatch.context() as patch:
        patch.setattr(problem.Problem, "maximise", raising(KeyboardInterrupt))
        assert run("fit docs.csv --topics 3 --seed 1 --out out").exit_code == 130
    assert contents(tmp_path / "out").items() > before.items()
    stopped = topyro.load("out/interrupted.npz")
    run("fit docs.csv --resume out/interrupted.npz --out out")
    assert topyro.load("out").elbo_[0] == stopped.elbo_[-1]


def test_ctrl_c_while_the_report_is_drawn_keeps_the_fit(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Explorable, "write_report", interrupt)
    assert run("fit docs.csv --topics 3 --out out").exit_code == 130
    assert topyro.load("out").history_.converged


def test_help_needs_no_jax_and_an_error_has_no_traceback():
    command = [sys.executable, "-X", "importtime", "-m", "topyro"]
    result = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    assert "transform" in result.stdout
    assert "typer" in result.stderr and "jax" not in result.stderr
    result = subprocess.run(
        [*command, "fit", "no.csv", "--out", "o"], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "Error: no.csv does not exist" in result.stderr and "Traceback" not in result.stderr


def test_the_demo_finds_scipys_subjects(tmp_path):
    output = run("demo --out demo").stdout
    for half in output.split("KGE-LDA:"):
        assert "bessel" in half and "hypothesis" in half
    assert "entities:" in output
    assert (tmp_path / "demo" / "kge-lda" / "report.html").exists()
