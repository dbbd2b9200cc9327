import importlib.util
import os

import pytest

from topyro.kg import Graph, extend, parse_texts, read_conllu
from topyro.kg.parsing import LONGEST_PASSAGE, passages

GRAPH = Graph.from_triples(
    [
        ("equipment", "hyponym", "satellite"),
        ("New_York", "hosts", "launch"),
        ("York", "near", "x-ray"),
        ("be", "like", "need"),
    ]
)


def conllu(*sentences):
    """Sentences of "form lemma head relation" words, as the text of a file."""
    lines = []
    for sentence in sentences:
        lines.append("# a comment")
        for position, word in enumerate(sentence, 1):
            form, lemma, head, relation = word.split()
            lines.append(f"{position}\t{form}\t{lemma}\t_\t_\t_\t{head}\t{relation}\t_\t_")
        lines.append("")
    return "\n".join(lines)


def extended(tmp_path, text):
    (tmp_path / "docs.conllu").write_text(text)
    return extend(GRAPH, read_conllu(tmp_path / "docs.conllu"))


def test_dependencies_between_entities_become_merged_edges(tmp_path):
    sentence = [
        "Satellites satellite 2 nsubj",
        "need need 0 root",
        "costly costly 4 amod",
        "equipment equipment 2 obj",
    ]
    extension = extended(tmp_path, conllu(sentence, sentence))
    edges = [("need", "dep:nsubj", "satellite"), ("need", "dep:obj", "equipment")]
    assert extension.dependencies == dict.fromkeys(edges, 2)
    assert list(extension.graph) == [*GRAPH, *edges]
    assert extension.graph.entities == GRAPH.entities
    assert (extension.n_linked_tokens, extension.n_tokens) == (6, 8)


def test_the_longest_name_wins_and_stop_words_stay_unlinked(tmp_path):
    sentence = [
        "New New 2 compound",
        "York York 5 nmod",
        "x x 5 compound",
        "- - 5 punct",
        "rays ray 6 nsubj",
        "are be 0 root",
    ]
    edges = extended(tmp_path, conllu(sentence)).dependencies
    assert edges == {("x-ray", "dep:nmod", "New_York"): 1}


def test_contractions_and_empty_nodes_are_skipped(tmp_path):
    first, second = conllu(["satellite _ 2 compound", "launch _ 0 root"]).splitlines()[1:]
    blank = "\t_" * 9
    extension = extended(tmp_path, "\r\n".join([f"1-2{blank}", first, f"1.1{blank}", second]))
    assert extension.dependencies == {("launch", "dep:compound", "satellite"): 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Plain text.", "line 1, is not CoNLL-U"),
        (conllu(["launch launch _ _"]), "line 2, has no dependency"),
        (conllu(["launch launch 7 obj"]), "line 2, has no dependency"),
        (conllu(["nothing nothing 0 root"]), "No entity is mentioned"),
    ],
)
def test_unusable_parses_are_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        extended(tmp_path, text)


def test_long_texts_reach_the_parser_whole_and_in_bounded_passages():
    text = "One\nline.\n \n\n" + "word " * 3000
    found = passages(text)
    assert found[0] == "One line."
    assert max(map(len, found)) <= LONGEST_PASSAGE
    assert " ".join(found).split() == text.split()


def test_a_missing_model_gets_its_install_command():
    pytest.importorskip("spacy")
    with pytest.raises(FileNotFoundError, match="python -m spacy download xx_absent"):
        next(parse_texts(["A text."], "xx_absent"))


@pytest.mark.skipif(
    not importlib.util.find_spec("en_core_web_sm") and os.environ.get("CI") != "true",
    reason="spaCy's en_core_web_sm is not installed",
)
def test_the_real_parser_finds_subjects_and_objects():
    extension = extend(GRAPH, parse_texts(["The satellites need\nnew equipment.", ""] * 2))
    assert extension.dependencies == {
        ("need", "dep:nsubj", "satellite"): 2,
        ("need", "dep:dobj", "equipment"): 2,
    }
