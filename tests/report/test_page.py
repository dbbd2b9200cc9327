import base64
import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from topyro.report import content, page, search, write_report


def block(path, name):
    packed = re.search(f'id="data-{name}">([^<]*)', path.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


@given(st.lists(st.text("abAÉ1 -_—\n", max_size=12), min_size=1, max_size=20))
@example(["rare"] + ["a"] * 300 + ["rare"])
def test_the_index_lists_the_documents_of_every_word(texts):
    with ThreadPoolExecutor(2) as pool, patch.object(search, "DOCUMENTS_PER_BLOCK", 7):
        index = search.build_index(texts, pool)
    gaps = iter(256 * high + low for high, low in zip(index["high"], index["low"], strict=True))
    found = {
        word: (np.cumsum(list(iter(gaps.__next__, 0))) - 1).tolist()
        for word in index["words"].decode().split(" ")
    }
    words = [set(re.findall(r"[a-zé1]+", text.lower())) for text in texts]
    found.pop("", None)
    assert found == {
        word: [i for i, own in enumerate(words) if word in own] for word in set().union(*words)
    }


@given(st.lists(st.integers(0, 50), min_size=1, max_size=8), st.integers(0, 200))
def test_texts_are_cut_no_shorter_than_the_budget_needs(lengths, budget):
    cut = content._fair_length(np.array(lengths), budget)
    assert np.minimum(lengths, cut).sum() <= budget
    assert cut >= max(lengths) or np.minimum(lengths, cut + 1).sum() > budget


def test_text_that_does_not_compress_still_fits(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_BYTES", 4_000_000)
    rng = np.random.default_rng(0)
    n = 1500
    large = replace(
        fitted,
        ids=list(map(str, range(n))),
        texts=[base64.b64encode(rng.bytes(900)).decode() for _ in range(n)],
        doc_topic=rng.dirichlet(np.ones(4), n),
        doc_lengths=np.full(n, 9),
        doc_community=None,
    )
    write_report(large, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 4_050_000
    documents = block(tmp_path / "report.html", "documents")
    assert "Texts are shown up to" in documents["notes"][-1]


def test_a_sample_keeps_the_top_documents_and_says_so(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MAX_DOCUMENTS", 34)
    write_report(fitted, tmp_path / "report.html")
    documents = block(tmp_path / "report.html", "documents")
    assert "34 of the 41 documents" in documents["notes"][0]
    top = [documents["ids"][position] for position, _ in documents["top"][1]]
    assert top == [f"{row:03}" for row in range(37, 5, -4)]


def test_one_fit_gives_one_file(explore, fitted, tmp_path):
    write_report(fitted, tmp_path / "a.html")
    explore(fitted).write_report(str(tmp_path / "b.html"))
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_long_texts_do_not_crowd_out_top_documents(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "SEARCHED_CHARACTERS", 3200)
    write_report(replace(fitted, texts=["long " * 200] * 41), tmp_path / "report.html")
    documents = block(tmp_path / "report.html", "documents")
    assert [len(top) for top in documents["top"]] == [8] * 4
    assert "Search reads the first 100 characters of a document." in documents["notes"]
