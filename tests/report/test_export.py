import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.report import export, write_doc_topics, write_tables


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_tables_hold_the_fit(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "CELLS_PER_BLOCK", 30)
    write_tables(fitted, tmp_path)
    header, *rows = read(tmp_path / "doc_topics.csv")
    assert header == ["id", "topic_0", "topic_1", "topic_2", "topic_3"]
    assert [row[0] for row in rows] == fitted.ids
    np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float), fitted.doc_topic, rtol=2e-7)

    header, *rows = read(tmp_path / "topics.csv")
    assert header == ["topic", "rank", "word", "probability"]
    assert len(rows) == 4 * 17  # the whole of a short vocabulary
    assert rows[17] == ["1", "1", "common", "0.35"]
    assert rows[3 * 17 + 3][:3] == ["3", "4", "法律"]


def test_ordinary_ids_are_written_unchanged(tmp_path):
    ids = ["007", "NA", "null", "-5", "+3.5e2", "a=b", "'tis", "文書"]
    write_doc_topics(ids, np.ones((8, 1)), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert lines[1:] == [f"{id},1" for id in ids]


@pytest.mark.parametrize(
    "cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "＝1", '=T("a,")']
)
def test_formulas_stay_text(bare, tmp_path, cell):
    write_tables(replace(bare, ids=[cell, "b"], vocabulary=["x", cell]), tmp_path)
    assert read(tmp_path / "doc_topics.csv")[1][0] == f"'{cell}"
    assert read(tmp_path / "topics.csv")[1][2] == f"'{cell}"


def test_a_semicolon_cannot_start_a_new_cell(tmp_path):
    write_doc_topics(["a;=1+1"], np.ones((1, 1)), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == '"a;=1+1",1'


@given(st.sets(st.text("'=-5a,\"\n ", max_size=3), min_size=1, max_size=200))
def test_different_ids_stay_different(tmp_path_factory, ids):
    ids = sorted(ids | {"=", "'=", "''="})
    path = tmp_path_factory.mktemp("csv") / "out.csv"
    write_doc_topics(ids, np.ones((len(ids), 1)), path)
    written = [row[0] for row in read(path)[1:]]
    assert len(set(written)) == len(ids)
    assert all(cell in (id, f"'{id}") for cell, id in zip(written, ids, strict=True))
