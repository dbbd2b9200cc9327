"""The loaders, on small files in the publishers' formats that are served from this machine."""

import gzip
import hashlib
import io
import json
import sys
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import nltk
import pytest

from topyro import Vectors
from topyro.corpus.files import read_bytes
from topyro.experiments import datasets, download
from topyro.experiments.datasets import cache_dir, dataset_dir
from topyro.experiments.sources import SOURCES


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if (content := self.server.files.get(self.path)) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.bytes_withheld))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Publisher(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.sources, self.bytes_withheld = {}, [], {}, 0

    def offer(self, name, contents, n_lines=None):
        """Serve `contents` in place of the set's addresses, which `contents` names by ending."""
        addresses = []
        for address in SOURCES[name].addresses:
            path = "/" + address.split("://")[1]
            [content] = [content for end, content in contents.items() if path.endswith(f"/{end}")]
            self.files[path] = content.encode() if isinstance(content, str) else content
            addresses.append(f"http://127.0.0.1:{self.server_port}{path}")
        self.sources[name] = replace(SOURCES[name], addresses=addresses, n_lines=n_lines or {})
        return addresses


@pytest.fixture(autouse=True)
def publisher(tmp_path, monkeypatch):
    """The only source of data that the loaders know during a test."""
    monkeypatch.delenv("TOPYRO_DATA", raising=False)
    monkeypatch.setenv("TOPYRO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Publisher() as server:
        monkeypatch.setattr(download, "SOURCES", server.sources)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.type = tarfile.DIRTYPE if text is None else tarfile.REGTYPE
            member.size = len(text or "")
            archive.addfile(member, io.BytesIO((text or "").encode("latin-1")))
    return buffer.getvalue()


def lines(name, file):
    return read_bytes(dataset_dir(name) / file).decode().split("\n")[:-1]


def documents(name, *fields):
    rows = map(json.loads, lines(name, "docs.jsonl.gz"))
    return [tuple(row[field] for field in fields) for row in rows]


def links(name):
    header, *rows = lines(name, "links.tsv.gz")
    assert header == "source\ttarget"
    return [tuple(row.split("\t")) for row in rows]


def test_newsgroups(publisher):
    posts = {
        "20news-bydate-test": None,
        "20news-bydate-test/sci.space/7": "From: a\r\n\r\norbit orbit\n",
        "20news-bydate-train/sci.space/9": "café in orbit\n",
        "20news-bydate-train/rec.autos/9": "engine\n",
    }
    publisher.offer("20ng", {"5975967": tar(posts), "vocab_20ng.txt": "orbit\nengine"})
    assert documents("20ng", "id", "text") == [
        ("train/rec.autos/9", "engine\n"),
        ("train/sci.space/9", "café in orbit\n"),
        ("test/sci.space/7", "From: a\r\n\r\norbit orbit\n"),
    ]
    data = datasets.load.__wrapped__("20ng")  # past the memory of earlier calls
    assert list(data.corpus.vocabulary) == ["engine", "orbit"]
    assert data.corpus.counts.toarray().tolist() == [[1, 0], [0, 1], [0, 2]]
    assert data.labels.tolist() == ["rec.autos", "sci.space", "sci.space"]
    assert data.is_train.tolist() == [True, True, False]


def test_ohsumed_keeps_the_abstracts_of_one_category(publisher):
    paths = ["test/C01/001", "training/C01/004", "training/C23/004", "training/C23/002"]
    archive = tar({f"ohsumed-first-20000-docs/{path}": f"Title\n {path}\n" for path in paths})
    publisher.offer("ohsumed", {"ohsumed-first-20000-docs.tar.gz": archive})
    assert documents("ohsumed", "id", "label", "split", "text") == [
        ("002", "C23", "train", "Title\n training/C23/002\n"),
        ("001", "C01", "test", "Title\n test/C01/001\n"),
    ]


@pytest.mark.parametrize(("name", "ids"), [("cora", ["0", "1", "2"]), ("dblp", ["95", "7", "31"])])
def test_networks_by_line_number(publisher, name, ids):
    texts = ["B±trees", "a line\x85that goes\u2028on", "last"]
    files = {
        "data.txt": "\n".join(texts) + "\n",
        "group.txt": "3\n\n0",
        "graph.txt": "2\t0\n1\t1\n",
        "adjedges.txt": "95 31 400\n7 \n31 \n",
    }
    publisher.offer(name, files)
    expected = zip(ids, texts, ["3", None, "0"], strict=True)
    assert documents(name, "id", "text", "label") == list(expected)
    assert links(name) == [(ids[2], ids[0]), (ids[1], ids[1])]


RECORD = r"""------------------------------------------------------------------------------
\\
Paper: hep-th/{number}
Date (revised): Fri, 3 Jan 92 10:00   (6kb)

Title: Strings \\ and
  branes: a review
Comments: 5 pages,
  Title: changed
{reference}\\
  A first line, \\
and a second.
\\
"""
JOURNALS = {
    "0001002": "Phys.Rev.Lett. 84 (2000)\n  1",
    "9201001": "Commun.Math.Phys. 147 (1992) 1",
    "9201002": "Nucl.Phys.Proc.Suppl. 25 (1992) 2",
    "9201003": "Phys.Rev.Lett.68:3",  # not the first word, so in no subset
    "9201004": "Phys.Rev.Lett. 68 (1992) 4",
    "9201005": "Phys.Rev.Lett. 68 (1992) 5",
    "9201006": "Phys.Rev. D45 (1992) 6",
    "9201007": "JHEP 9707 (1997) 7",
    "9201008": None,
}
CITATIONS = [
    ("0001002", "9201001"),
    ("9201002", "9201001"),
    ("9201003", "9201001"),
    ("9201004", "9201003"),  # the only bridge to a smaller part
    ("9201005", "9201004"),
    ("9201007", "9201006"),
]


def test_arxiv_and_its_subsets_share_one_download(publisher):
    records = {
        f"year/{number}.abs": RECORD.format(
            number=number, reference=f"Journal-ref: {journal}\n" if journal else ""
        )
        for number, journal in JOURNALS.items()
    }
    citations = "# FromNodeId\tToNodeId\r\n" + "".join(f"{int(a)}\t{b}\r\n" for a, b in CITATIONS)
    files = {
        "cit-HepTh-abstracts.tar.gz": tar(records),
        "cit-HepTh.txt.gz": gzip.compress(citations.encode()),
    }
    for name in ("hep-th", "hep-large", "hep-small"):
        publisher.offer(name, files)

    text = "Strings \\\\ and branes: a review\n\nA first line, \\\\\nand a second."
    assert documents("hep-th", "text") == [(text,)] * len(JOURNALS)
    assert documents("hep-th", "id", "label", "journal_ref")[-4:] == [
        ("9201006", "Phys.Rev.D", "Phys.Rev. D45 (1992) 6"),
        ("9201007", "JHEP", "JHEP 9707 (1997) 7"),
        ("9201008", None, None),
        ("0001002", "Phys.Rev.Lett", "Phys.Rev.Lett. 84 (2000) 1"),
    ]
    assert links("hep-th") == CITATIONS
    assert documents("hep-small", "id", "label") == [
        ("9201001", "Commun.Math.Phys"),
        ("9201002", "Nucl.Phys.Proc.Suppl"),
        ("0001002", "Phys.Rev.Lett"),
    ]
    assert links("hep-small") == CITATIONS[:2]
    assert documents("hep-large", "id", "label") == [("9201006", "Phys.Rev"), ("9201007", "JHEP")]
    assert links("hep-large") == CITATIONS[-1:]
    assert len(publisher.requests) == 2


TRIPLES = {"train.txt": "007\tisa\tb\nb\tisa\tc\n", "valid.txt": "c\tin\tb", "test.txt": "b\tin\tb"}
ARCHIVES = dict.fromkeys(["umls.tar.gz", "WN18RR.tar.gz"], tar(TRIPLES))


@pytest.mark.parametrize("name", ["umls", "wn18rr"])
def test_triples(publisher, name):
    publisher.offer(name, ARCHIVES, {"train.tsv.gz": 2, "valid.tsv.gz": 1})
    for split in ("train", "valid", "test"):
        assert lines(name, f"{split}.tsv.gz") == TRIPLES[f"{split}.txt"].splitlines()


def test_wn18_with_the_authors_vectors(publisher):
    files = {
        "entity2id.txt": "5\n0040\t0\n0010\t1\n0030\t2\n0020\t3\n0050\t4\n",
        "relation2id.txt": "2\n_hyponym\t0\n_hypernym\t1\n",
        "train.txt": "2\n0 2 1\n3 4 0\n",
        "valid.txt": "1\n1 0 0\n",
        "test.txt": "1\n2 3 1\n",
        "num_synset.txt": "3\t__dog_NN_10\n0\t__hot_dog_NN_1\n2\t__dog_NN_2\n1\t__dog_VB_1\n"
        "4\t__dog_NN_1\n",
        "entity_appear.txt": "3\n1\n2\n0",
        "entity2vec_appear.bern": "1.0\t-5.0E-1\n2.0\t0.0\n3.0\t0.0\n4.0\t0.0\n",
    }
    publisher.offer("wn18", files)
    assert lines("wn18", "train.tsv.gz") == ["0040\t_hypernym\t0030", "0020\t_hyponym\t0050"]
    assert lines("wn18", "valid.tsv.gz") == ["0010\t_hyponym\t0040"]
    assert lines("wn18", "test.tsv.gz") == ["0030\t_hypernym\t0020"]
    assert lines("wn18", "aliases.tsv.gz") == ["entity\talias", "0030\tdog", "0040\thot dog"]
    vectors = Vectors.read(dataset_dir("wn18") / "transe-50.txt.gz")
    assert vectors.labels == ("0020", "0010", "0030", "0040")
    assert vectors.values.tolist() == [[1, -0.5], [2, 0], [3, 0], [4, 0]]


def test_nltk_finds_the_downloaded_wordnet(publisher, monkeypatch):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.mkdir("wordnet")
        archive.writestr("wordnet/index.sense", "dog%1:05:00:: 02084071 1 42\n")
    publisher.offer("nltk_data", {"wordnet.zip": buffer.getvalue()})
    monkeypatch.setattr(nltk.data, "path", [])
    datasets.use_wordnet()
    with nltk.data.find("corpora/wordnet/index.sense").open() as file:
        assert file.read() == b"dog%1:05:00:: 02084071 1 42\n"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("missing", "404"),
        ("cut short", "IncompleteRead"),
        ("checksum", "SHA256"),
        ("error page", "ReadError"),
        ("too few", "train.tsv.gz would have 1 lines, not 2"),
    ],
)
def test_a_failure_names_the_address_and_leaves_nothing(publisher, monkeypatch, fault, cause):
    content = {
        "missing": None,
        "error page": "<html>Moved</html>",
        "too few": tar(TRIPLES | {"train.txt": "a\tisa\tb\n"}),
    }.get(fault, ARCHIVES["umls.tar.gz"])
    [address] = publisher.offer("umls", {"umls.tar.gz": content}, {"train.tsv.gz": 2})
    publisher.bytes_withheld = 10 * (fault == "cut short")
    monkeypatch.setattr(download, "SHA256", {address: "0" * 64} if fault == "checksum" else {})
    with pytest.raises((OSError, ValueError), match=f"(?s){address}.*{cause}.*TOPYRO_DATA"):
        dataset_dir("umls")
    assert [path for path in cache_dir().rglob("*") if path.is_file()] == []

    publisher.offer("umls", ARCHIVES)
    publisher.bytes_withheld = 0
    download.SHA256[address] = hashlib.sha256(ARCHIVES["umls.tar.gz"]).hexdigest()
    assert len(lines("umls", "train.tsv.gz")) == 2


def test_an_interrupted_conversion_leaves_no_folder_and_resumes(publisher, monkeypatch):
    def open_or_interrupt(path, mode):
        if path.name == "test.tsv.gz":
            raise KeyboardInterrupt
        return path.open(mode)

    publisher.offer("umls", ARCHIVES)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(download, "open_binary", open_or_interrupt)
        dataset_dir("umls")
    assert list((cache_dir() / "data").iterdir()) == []
    assert lines("umls", "test.tsv.gz") == ["b\tin\tb"]
    assert len(publisher.requests) == 1


def test_the_slower_of_two_parallel_runs_keeps_the_finished_folder(publisher):
    publisher.offer("umls", ARCHIVES)
    folder = dataset_dir("umls")
    download.download("umls", folder, cache_dir() / "downloads")
    assert list(folder.parent.iterdir()) == [folder]
    assert len(lines("umls", "train.tsv.gz")) == 2


def test_only_a_download_needs_pooch(publisher, monkeypatch):
    publisher.offer("umls", ARCHIVES)
    publisher.offer("wn18rr", ARCHIVES)
    folder = dataset_dir("umls")
    monkeypatch.setitem(sys.modules, "pooch", None)
    assert dataset_dir("umls") == folder
    with pytest.raises(ImportError, match='pip install "pooch'):
        dataset_dir("wn18rr")
    with pytest.raises(ValueError, match=r"no data set 'UMLS'\. Choose from umls, wn18rr"):
        dataset_dir("UMLS")


def test_with_topyro_data_nothing_is_downloaded(publisher, tmp_path, monkeypatch):
    publisher.offer("umls", ARCHIVES)
    monkeypatch.setenv("TOPYRO_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="no folder umls"):
        dataset_dir("umls")
    (tmp_path / "umls").mkdir()
    assert dataset_dir("umls") == tmp_path / "umls"
    assert publisher.requests == []


@pytest.mark.parametrize("name", sorted(set(SOURCES) - {"nltk_data"}))
def test_the_declared_sizes_are_those_of_the_real_data(data_dir, name):
    for file, n_lines in SOURCES[name].n_lines.items():
        assert read_bytes(data_dir / name / file).count(b"\n") == n_lines
