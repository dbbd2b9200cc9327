"""Where each data set is published, and how large it is once converted. See docs/data.md."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from topyro.experiments import conversions


@dataclass(frozen=True)
class Source:
    convert: Callable[..., conversions.Files]  # takes a downloaded file for each address
    addresses: tuple[str, ...]
    n_lines: dict[str, int]  # of the converted files, headers included


GITHUB = "https://raw.githubusercontent.com"
CANE = f"{GITHUB}/thunlp/CANE/a0e7e7802c3e0f9daf3c230ca6ba91e314f3a749/datasets/cora"
CONVE = f"{GITHUB}/TimDettmers/ConvE/f3c0eb286025410fa5b4c04696c918264163d0ca"
DMTE = f"{GITHUB}/dylanz0426/DMTE/63bbfd61c6b3466b763b8b626dff40a3d2a17daa/datasets/dblp"
KGE_LDA = f"{GITHUB}/yao8839836/KGE-LDA/5337b127f82d7ba2f4448751d7c0c234d48103b4"
TRIDNR = f"{GITHUB}/TrustAGI-Lab/TriDNR/d8173798c1446a9a8259248d55e791d70b64787e/data/dblp"
# A copy, since the site of WN18's authors is reported to be down.
WN18 = (
    f"{GITHUB}/villmow/datasets_knowledge_embedding/9e392453d6804d1f51c13e5650ae58ed48b638d5"
    "/WN18/original"
)
NEWSGROUPS = "https://ndownloader.figshare.com/files/5975967"  # 20news-bydate.tar.gz
SNAP = (
    "https://snap.stanford.edu/data/cit-HepTh-abstracts.tar.gz",
    "https://snap.stanford.edu/data/cit-HepTh.txt.gz",
)

SHA256 = {NEWSGROUPS: "8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610"}


def _network(documents: int, links: int) -> dict[str, int]:
    return {"docs.jsonl.gz": documents, "links.tsv.gz": 1 + links}


def _graph(train: int, valid: int, test: int) -> dict[str, int]:
    return {"train.tsv.gz": train, "valid.tsv.gz": valid, "test.tsv.gz": test}


SOURCES = {
    "20ng": Source(
        conversions.newsgroups,
        (NEWSGROUPS, f"{KGE_LDA}/LFTM/data/vocab_20ng.txt"),
        {"docs.jsonl.gz": 18_846, "vocabulary.txt": 20_881},
    ),
    "ohsumed": Source(
        conversions.ohsumed,
        ("http://disi.unitn.it/moschitti/corpora/ohsumed-first-20000-docs.tar.gz",),
        {"docs.jsonl.gz": 7_400},
    ),
    "cora": Source(
        conversions.numbered_network,
        (f"{CANE}/data.txt", f"{CANE}/group.txt", f"{CANE}/graph.txt"),
        _network(2_277, 5_214),
    ),
    "dblp": Source(
        conversions.numbered_network,
        (f"{DMTE}/data.txt", f"{DMTE}/group.txt", f"{DMTE}/graph.txt", f"{TRIDNR}/adjedges.txt"),
        _network(60_744, 52_914),
    ),
    "hep-th": Source(conversions.hep_th, SNAP, _network(29_555, 352_807)),
    "hep-large": Source(
        partial(conversions.hep_subset, journals={"Nucl.Phys.", "Phys.Lett.", "Phys.Rev.", "JHEP"}),
        SNAP,
        _network(11_752, 134_855),
    ),
    "hep-small": Source(
        partial(
            conversions.hep_subset,
            journals={"Phys.Rev.Lett.", "Commun.Math.Phys.", "Nucl.Phys.Proc.Suppl."},
        ),
        SNAP,
        _network(397, 700),
    ),
    "wn18": Source(
        conversions.wn18,
        (
            f"{WN18}/entity2id.txt",
            f"{WN18}/relation2id.txt",
            f"{KGE_LDA}/KGE-LDA/knowledge/WN18/num_synset.txt",
            f"{KGE_LDA}/KGE-LDA/knowledge/WN18/entity_appear.txt",
            f"{KGE_LDA}/KGE-LDA/knowledge/WN18/entity2vec_appear.bern",
            *(f"{WN18}/{split}.txt" for split in conversions.SPLITS),
        ),
        _graph(141_442, 5_000, 5_000)
        | {"transe-50.txt.gz": 1 + 8_819, "aliases.tsv.gz": 1 + 7_139},
    ),
    "wn18rr": Source(
        conversions.triples, (f"{CONVE}/WN18RR.tar.gz",), _graph(86_835, 3_034, 3_134)
    ),
    "umls": Source(conversions.triples, (f"{CONVE}/umls.tar.gz",), _graph(5_216, 652, 661)),
    "nltk_data": Source(
        conversions.wordnet,
        (f"{GITHUB}/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip",),
        {"corpora/wordnet/index.sense": 206_941},  # the senses of version 3.0
    ),
}
