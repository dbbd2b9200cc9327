"""Dependency trees, streamed from spaCy's parser or from a CoNLL-U file."""

import io
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from topyro.corpus.extras import require
from topyro.corpus.files import PathLike, open_binary
from topyro.corpus.progress import progress_bar

DEFAULT_PARSER = "en_core_web_sm"
LONGEST_PASSAGE = 5000  # characters; the parser's memory grows with the text of a batch
PASSAGES_A_BATCH = 64
MOST_JOBS = 8  # each holds a copy of the model
CHARACTERS_WORTH_A_JOB = 200_000


class Word(NamedTuple):
    """A word, and its dependency on the word at position `head`. A root's head is None."""

    form: str
    lemma: str
    head: int | None
    relation: str


Parse = list[Word]  # one or more sentences


def load_parser(name: str = DEFAULT_PARSER) -> Any:
    """A spaCy pipeline, by package name or folder."""
    spacy = require("spacy", "parse", "Parsing", "Or give a parsed .conllu file.")
    try:
        parser = spacy.load(name, exclude=["ner"])
    except OSError:
        raise FileNotFoundError(
            f"spaCy has no model {name!r}. Install it with: python -m spacy download {name}"
        ) from None
    if not parser.has_pipe("parser"):
        raise ValueError(f"The spaCy model {name!r} has no dependency parser.")
    return parser


def passages(text: str) -> list[str]:
    """The paragraphs of a text, unwrapped, since spaCy would parse a line break as a word."""
    paragraphs = filter(None, (" ".join(part.split()) for part in re.split(r"\n\s*\n", text)))
    return [
        passage
        for paragraph in paragraphs
        for passage in (
            [paragraph]
            if len(paragraph) <= LONGEST_PASSAGE
            else textwrap.wrap(paragraph, LONGEST_PASSAGE)
        )
    ]


def parse_texts(
    texts: Sequence[str],
    model: str = DEFAULT_PARSER,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Iterator[Parse]:
    """Parse texts with spaCy in `n_jobs` processes, yielding a paragraph at a time, in order."""
    parser = load_parser(model)
    if n_jobs is None:
        from joblib import cpu_count  # heeds containers' limits

        n_jobs = min(cpu_count(), MOST_JOBS, 1 + sum(map(len, texts)) // CHARACTERS_WORTH_A_JOB)
    pieces = [passage for text in texts for passage in passages(text)]
    with progress_bar("Parsing paragraphs", len(pieces), progress) as advance:
        for doc in parser.pipe(pieces, batch_size=PASSAGES_A_BATCH, n_process=n_jobs):
            yield list(map(_word, doc))
            advance("")


def _word(token: Any) -> Word:
    head = None if token.head.i == token.i else token.head.i
    return Word(token.text, token.lemma_, head, token.dep_)


def read_conllu(path: PathLike) -> Iterator[Parse]:
    """Yield the sentences of a CoNLL-U file, which that format requires to be UTF-8."""
    with open_binary(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig") as text:
        try:
            for filled, lines in groupby(
                enumerate(text, 1), key=lambda line: bool(line[1].strip())
            ):
                if filled:
                    yield _sentence(lines, path)
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text, as CoNLL-U must be.") from None


def _sentence(lines: Iterable[tuple[int, str]], path: PathLike) -> Parse:
    rows = [(number, line.split("\t")) for number, line in lines if not line.startswith("#")]
    # Ids such as 3-4 and 3.1 are contractions and empty nodes, which have no place in the tree.
    rows = [(number, row) for number, row in rows if not re.fullmatch(r"\d+[-.]\d+", row[0])]
    words = []
    for position, (number, row) in enumerate(rows, 1):
        if len(row) != 10 or row[0] != str(position):
            raise ValueError(
                f"{path}, line {number}, is not CoNLL-U: expected word {position} of a sentence, "
                "in ten tab-separated columns. A blank line ends each sentence."
            )
        _, form, lemma, _, _, _, head, relation, _, _ = row
        if not head.isdecimal() or int(head) > len(rows) or relation in ("", "_"):
            raise ValueError(
                f"{path}, line {number}, has no dependency on a word of its sentence (HEAD is "
                f"{head!r}, DEPREL is {relation!r}). The file must be parsed, not only tagged."
            )
        words.append(Word(form, lemma, int(head) - 1 if int(head) else None, relation))
    return words
