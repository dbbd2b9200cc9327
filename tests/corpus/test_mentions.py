from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from topyro.corpus import Aliases, Corpus


def found(corpus, pairs):
    mentions = corpus.with_mentions(Aliases.from_pairs(pairs)).mentions
    return [
        {entity: n for entity, n in zip(mentions.entities, row, strict=True) if n}
        for row in mentions.counts.toarray()
    ]


def link_slowly(words, pairs):
    """Try every span, the longest first."""
    free, entities = set(range(len(words))), Counter()
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length + 1):
            span, phrase = set(range(start, start + length)), words[start : start + length]
            owners = [entity for entity, alias in pairs if alias.split() == phrase]
            if owners and span <= free and phrase != ["of"]:
                free -= span
                entities[owners[0]] += 1
    return entities


WORD = st.sampled_from(["aa", "bb", "of"])
ALIAS = st.lists(WORD, min_size=1, max_size=4).map(" ".join)


@settings(max_examples=200)
@given(
    st.lists(st.lists(WORD, max_size=12), max_size=4),
    st.lists(st.tuples(st.sampled_from("efgh"), ALIAS), max_size=8),
)
def test_matching_agrees_with_trying_every_span(documents, pairs):
    documents = [*documents, ["cc"]]
    corpus = Corpus.from_texts(map(" ".join, documents))
    assert found(corpus, pairs) == [link_slowly(words, pairs) for words in documents]


def test_case_underscores_stop_words_and_document_ends():
    pairs = [("ny", "New_York"), ("y", "york"), ("boe", "Bank of England"), ("it", "IT")]
    texts = ["NEW YORK's bank of England: it is new", "York, new_york"]
    assert found(Corpus.from_texts(texts), pairs) == [{"ny": 1, "boe": 1}, {"ny": 1, "y": 1}]
    assert found(Corpus.from_texts(["New York"], tokenizer=str.split), pairs) == [{"ny": 1}]


def test_mentions_describe_themselves():
    aliases = Aliases.from_pairs([("x", "zebra"), ("ny", "New_York"), ("ny", "NYC")])
    mentions = Corpus.from_texts(["to NYC or New York"]).with_mentions(aliases).mentions
    assert (mentions.entities, mentions.names) == (("ny",), ("New York",))
    assert (mentions.n_linked_tokens, mentions.n_tokens) == (3, 5)
    assert mentions.aligned(["x", "ny"]).counts.toarray().tolist() == [[0, 2]]


def test_counts_link_by_their_vocabulary():
    corpus = Corpus.from_counts([[2, 1, 1, 3]], ["Cat", "the", "kitten", "new york"])
    pairs = [("c", "cat"), ("c", "kitten"), ("t", "the"), ("ny", "new_york"), ("x", "cat food")]
    assert found(corpus, pairs) == [{"c": 3, "ny": 3}]


def test_restricting_hands_a_shared_alias_to_the_next_entity(tmp_path):
    (tmp_path / "aliases.csv").write_text("Alias;Entity\nbank;007\nbank;NA\nriver bank;NA\n")
    aliases = Aliases.read(tmp_path / "aliases.csv")
    corpus = Corpus.from_texts(["bank"])
    assert found(corpus, aliases.pairs) == [{"007": 1}]
    assert found(corpus, aliases.restricted(["NA"]).pairs) == [{"NA": 1}]
    assert found(corpus, aliases.restricted([]).pairs) == [{}]
