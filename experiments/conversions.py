"""From the files that a data set's publisher offers to the layout of docs/data.md.

Each conversion takes the downloaded files, and returns the new files' content by name.
"""

import json
import re
import tarfile
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from topyro.corpus.files import read_text
from topyro.kg.wordnet import WN18_NAME

Files = dict[str, bytes]
Document = dict[str, Any]
Links = list[list[str]]

SPLITS = ("train", "valid", "test")


def newsgroups(archive: Path, vocabulary: Path) -> Files:
    """Posts under `20news-bydate-SPLIT/GROUP/NUMBER`. A number can recur in another group."""
    posts = []
    for path, text in _members(archive):
        folder, group, number = path.parts[-3:]
        split = folder.removeprefix("20news-bydate-")
        posts.append(
            {"id": f"{split}/{group}/{number}", "text": text, "label": group, "split": split}
        )
    words = sorted(_lines(vocabulary))
    return _documents(sorted(posts, key=_training_first)) | {"vocabulary.txt": _text(words)}


def ohsumed(archive: Path) -> Files:
    """Abstracts under `SPLIT/CATEGORY/ID`, without those that are filed in several categories."""
    abstracts = []
    for path, text in _members(archive):
        folder, category, name = path.parts[-3:]
        split = "train" if folder == "training" else folder
        abstracts.append({"id": name, "text": text, "label": category, "split": split})
    copies = Counter(map(_training_first, abstracts))
    single = [abstract for abstract in abstracts if copies[_training_first(abstract)] == 1]
    return _documents(sorted(single, key=_training_first))


def numbered_network(texts: Path, labels: Path, links: Path, names: Path | None = None) -> Files:
    """A text and a label on each line, and links between line numbers, as in CANE.

    A document's id is its line number, or else the first word of its line in `names`.
    """
    rows = list(zip(_lines(texts), _lines(labels), strict=True))
    ids = [row[0] for row in _rows(names)] if names else list(map(str, range(len(rows))))
    documents = [
        {"id": name, "text": text, "label": label or None}
        for name, (text, label) in zip(ids, rows, strict=True)
    ]
    return _documents(documents) | _links([[ids[int(end)] for end in row] for row in _rows(links)])


def hep_th(abstracts: Path, citations: Path) -> Files:
    """Every paper, labelled with what stands before the volume in its journal reference."""
    papers, links = _arxiv(abstracts, citations)
    for paper in papers:
        journal = re.split(r"\d", paper["journal_ref"] or "")[0]
        paper["label"] = journal.replace(" ", "").rstrip(".,:;(") or None
    return _documents(papers) | _links(links)


def hep_subset(abstracts: Path, citations: Path, journals: Collection[str]) -> Files:
    """The largest connected part of the network of papers in `journals`.

    The CeTe paper gives no rule for its subsets. This one reproduces their published sizes.
    """
    papers, links = _arxiv(abstracts, citations)
    for paper in papers:
        first_word = (paper["journal_ref"] or "").split(" ")[0]
        paper["label"] = first_word.removesuffix(".") if first_word in journals else None
    kept = _largest_component([paper["id"] for paper in papers if paper["label"]], links)
    papers = [paper for paper in papers if paper["id"] in kept]
    return _documents(papers) | _links([link for link in links if kept.issuperset(link)])


def triples(archive: Path) -> Files:
    """Tab-separated triples in `train.txt`, `valid.txt` and `test.txt`, as ConvE has them."""
    texts = {path.name: text for path, text in _members(archive)}
    return {f"{split}.tsv.gz": _text(texts[f"{split}.txt"].splitlines()) for split in SPLITS}


def wn18(
    entities: Path, relations: Path, names: Path, linked: Path, vectors: Path, *splits: Path
) -> Files:
    """WN18's numbered triples, and the KGE-LDA authors' vectors, under WordNet's offsets.

    Line i of `vectors` belongs to the entity whose number is on line i of `linked`. The files of
    entities, relations and triples start with their own length.
    """
    offset = {number: name for name, number in _rows(entities)[1:]}
    relation = {number: name for name, number in _rows(relations)[1:]}
    files = {
        f"{split}.tsv.gz": _table(
            (offset[head], relation[kind], offset[tail]) for head, tail, kind in _rows(path)[1:]
        )
        for split, path in zip(SPLITS, splits, strict=True)
    }
    numbers, values, name = _lines(linked), _rows(vectors), dict(_rows(names))
    rows = [[offset[number], *row] for number, row in zip(numbers, values, strict=True)]
    aliases = _aliases({offset[number]: name[number] for number in numbers})
    return files | {
        "transe-50.txt.gz": _text([f"{len(values)} {len(values[0])}", *map(" ".join, rows)]),
        "aliases.tsv.gz": _table([("entity", "alias"), *aliases]),
    }


def wordnet(archive: Path) -> Files:
    """WordNet's files, where NLTK looks for them."""
    with zipfile.ZipFile(archive) as zipped:
        return {
            f"corpora/wordnet/{PurePosixPath(member.filename).name}": zipped.read(member)
            for member in zipped.infolist()
            if not member.is_dir()
        }


def _arxiv(abstracts: Path, citations: Path) -> tuple[list[Document], Links]:
    """The papers from 1992 on, and who cites whom. SNAP's list has lost the ids' leading zeros."""
    papers = [
        _paper(path.stem, text) for path, text in _members(abstracts) if path.suffix == ".abs"
    ]
    papers.sort(key=lambda paper: (not paper["id"].startswith("9"), paper["id"]))
    rows = [line.split() for line in _lines(citations) if not line.startswith("#")]
    return papers, [[source.zfill(7), target.zfill(7)] for source, target in rows]


def _paper(number: str, record: str) -> Document:
    """Lines of two backslashes enclose a header, whose long fields fold, and the abstract."""
    header, abstract = re.split(r"^\\\\ *$", record, flags=re.MULTILINE)[1:3]
    folded = re.findall(r"^([\w-]+): (.*(?:\n[ \t].*)*)", header, re.MULTILINE)
    fields = {name: " ".join(value.split()) for name, value in folded}
    text = f"{fields['Title']}\n\n{abstract.strip()}"
    return {"id": number, "text": text, "journal_ref": fields.get("Journal-ref")}


def _largest_component(ids: Sequence[str], links: Links) -> set[str]:
    row = {name: number for number, name in enumerate(ids)}
    ends = np.array([(row[a], row[b]) for a, b in links if a in row and b in row]).T
    network = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(ids), len(ids)))
    component = connected_components(network, directed=False)[1]
    return set(compress(ids, component == np.bincount(component).argmax()))


def _aliases(names: dict[str, str]) -> list[tuple[str, str]]:
    """Give each lemma in names like `__dog_NN_1` to one entity: a noun, then the first sense."""
    senses = []
    for entity, name in names.items():
        [(lemma, part, sense)] = WN18_NAME.findall(name)
        senses.append((lemma.replace("_", " "), part != "NN", int(sense), entity))
    owners: dict[str, str] = {}
    for lemma, *_, entity in sorted(senses):
        owners.setdefault(lemma, entity)
    return [(entity, lemma) for lemma, entity in owners.items()]


def _members(archive: Path) -> Iterator[tuple[PurePosixPath, str]]:
    """A tar archive's files. They predate UTF-8, and are read as Latin-1."""
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield PurePosixPath(member.name), file.read().decode("latin-1")


def _training_first(document: Document) -> tuple[bool, str]:
    return document["split"] != "train", document["id"]


def _lines(path: Path) -> list[str]:
    return read_text(path).removesuffix("\n").split("\n")


def _rows(path: Path) -> list[list[str]]:
    return [line.split() for line in _lines(path)]


def _text(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _table(rows: Iterable[Sequence[str]]) -> bytes:
    return _text(map("\t".join, rows))


def _documents(documents: list[Document]) -> Files:
    return {"docs.jsonl.gz": _text(map(json.dumps, documents))}


def _links(links: Links) -> Files:
    return {"links.tsv.gz": _table([("source", "target"), *links])}
