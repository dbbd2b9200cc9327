import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from topyro.cli.kg import app
from topyro.corpus import Vectors
from topyro.kg import Graph


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def triples(tmp_path):
    path = tmp_path / "triples.tsv"
    path.write_text("".join(f"day {i}\tbefore\tday {i + 1}\n" for i in range(20)))
    return path


def test_train_writes_labelled_vectors_and_ends_with_the_metrics(tmp_path, triples):
    test, out = tmp_path / "test.csv", tmp_path / "vectors.txt"
    test.write_text("day 3,before,day 4\nday 3,before,never\n")
    with pytest.warns(UserWarning, match="1 of 2 test triples were not ranked"):
        result = run("train", triples, "--out", out, "--test", test, "--method", "DistMult")
    scores = json.loads(result.stdout.splitlines()[-1])
    assert (scores["mrr"], scores["hits_at_10"], scores["unseen_entities"]) == (1, 1, 1)
    vectors = Vectors.read(out)
    assert vectors.labels == tuple(f"day {i}" for i in range(21))
    assert vectors.values.shape == (21, 100)
    assert "on the CPU" in result.stderr


def test_extend_writes_the_graph_and_prints_relation_counts(tmp_path, triples):
    docs, aliases, out = (tmp_path / name for name in ("d.conllu", "a.csv", "out.tsv.gz"))
    docs.write_text(
        "1\tMonday\t_\t_\t_\t_\t0\troot\t_\t_\n2\tFriday\t_\t_\t_\t_\t1\tconj\t_\t_\n\n" * 3
    )
    aliases.write_text("entity,alias\nday 1,Monday\nday 5,Friday\n")
    lines = run("extend", triples, docs, "--aliases", aliases, "--out", out).stdout.splitlines()
    assert list(Graph.read(out)) == [*Graph.read(triples), ("day 1", "dep:conj", "day 5")]
    assert lines[:2] == [
        "Linked 6 of 6 tokens.",
        "Found 3 dependencies between entities, 1 distinct.",
    ]
    assert [line.split() for line in lines[-2:]] == [
        ["before", "20", "95.2%"],
        ["dep:conj", "1", "4.8%"],
    ]


def test_an_input_is_never_overwritten(triples):
    before = triples.read_text()
    with pytest.raises(ValueError, match="would overwrite the input"):
        run("train", triples, "--out", triples)
    assert triples.read_text() == before


def test_reading_and_linking_do_not_import_jax():
    code = "import sys, topyro.cli.kg, topyro.kg; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
