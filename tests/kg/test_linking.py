import csv
import gzip

import pytest

from topyro.corpus import Aliases, Corpus
from topyro.kg import aliases_for, link_entities


def owners(aliases):
    """Each alias with the entity that wins it."""
    return {alias.replace("_", " ").lower(): entity for entity, alias in reversed(aliases.pairs)}


@pytest.mark.parametrize(
    ("entity", "alias"),
    [
        ("New_York", "new york"),
        ("<http://example.org/resource/S%C3%A3o_Paulo>", "são paulo"),
        ("http://example.org/onto#SolarPanel", "solar panel"),
        ("/c/en/ice_cream", "ice cream"),
        ("dbr:Mercury_(planet)", "mercury"),
        ("TCP/IP", "tcp/ip"),
        ("hot_dog.n.01", "hot dog"),
        ("__domestic_dog_NN_1", "domestic dog"),
    ],
)
def test_names_are_read_off_ids(entity, alias):
    assert owners(aliases_for([entity]))[alias] == entity


def test_a_shared_name_goes_to_the_first_sense_or_the_plain_id():
    found = owners(aliases_for(["dog.n.03", "dog.v.01", "dog.n.01", "Java_(island)", "Java"]))
    assert (found["dog"], found["java"]) == ("dog.n.01", "Java")


def test_a_table_is_cut_down_to_the_graphs_entities(tmp_path):
    path = tmp_path / "aliases.csv"
    path.write_text("entity,alias\nQ9,bank\nQ1,bank\nQ2,river\n")
    assert aliases_for(["Q1", "Q2"], path).pairs == (("Q1", "bank"), ("Q2", "river"))


def test_linked_tokens_are_counted():
    corpus = Corpus.from_texts(["cheap flights to New York", "cheap flights from York"] * 5)
    mentions = link_entities(corpus, ["New_York", "York", "Paris"]).mentions
    assert mentions.entities == ("New_York", "York")
    assert (mentions.n_linked_tokens, mentions.n_tokens) == (15, 45)


def test_linking_nothing_says_what_to_supply():
    with pytest.raises(ValueError, match="--aliases wordnet"):
        aliases_for(["02084071", "17"])
    with pytest.raises(ValueError, match="leading zeros"):
        aliases_for(["007"], Aliases.from_pairs([("7", "Bond")]))
    with pytest.raises(ValueError, match=r"No entity is mentioned.*--aliases"):
        link_entities(Corpus.from_texts(["cheap flights", "dear hotels"] * 5), ["Q42"])


@pytest.fixture
def wordnet(data_dir, monkeypatch):
    nltk = pytest.importorskip("nltk")
    monkeypatch.setattr(nltk.data, "path", [str(data_dir / "nltk_data")])
    return nltk.corpus.wordnet


def test_wordnet_links_every_lemma_and_inflections_to_the_commonest_sense(wordnet):
    ids = ["02084071", "n01855672", "bank.n.02", "bank.n.01", "__run_VB_1", "00189565-n", "junk"]
    with pytest.warns(UserWarning, match="1 of 7 entities"):
        aliases = aliases_for(ids, "wordnet", words=["geese", "dogs", "ran", "cats"])
    found = owners(aliases)
    assert found["domestic dog"] == found["dogs"] == "02084071"
    assert (found["geese"], aliases.name_of("n01855672")) == ("n01855672", "goose")
    assert found["bank"] == "bank.n.01"
    assert found["run"] == found["ran"] == "__run_VB_1"
    assert found["tally"] == "00189565-n"
    assert "cats" not in found


def test_row_numbers_are_not_taken_for_synsets(wordnet):
    with pytest.raises(ValueError, match="no synsets of WordNet"):
        aliases_for(map(str, range(3000)), "wordnet")


def test_wn18_ids_get_the_lemmas_of_their_synsets(wordnet, data_dir):
    with gzip.open(data_dir / "wn18" / "entities.tsv.gz", "rt") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[:20]
    pairs = aliases_for([row["id"] for row in rows], "wordnet").pairs
    for row in rows:
        lemmas = {name.lower() for name in wordnet.synset(row["synset"]).lemma_names()}
        assert {name for name in lemmas if len(name) > 1} <= {
            alias for entity, alias in pairs if entity == row["id"]
        }
