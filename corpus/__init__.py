"""Documents, links, vocabulary, entity mentions and word vectors."""

from topyro.corpus.coercion import as_corpus
from topyro.corpus.corpus import Corpus
from topyro.corpus.documents import read_documents
from topyro.corpus.embeddings import encode_words, word_vectors
from topyro.corpus.links import read_links
from topyro.corpus.mentions import Aliases, Mentions
from topyro.corpus.psdvec import psdvec
from topyro.corpus.shards import Shards
from topyro.corpus.stop_words import ENGLISH_STOP_WORDS
from topyro.corpus.tokens import Tokenizer, TokenStream
from topyro.corpus.vectors import Vectors

__all__ = [
    "ENGLISH_STOP_WORDS",
    "Aliases",
    "Corpus",
    "Mentions",
    "Shards",
    "TokenStream",
    "Tokenizer",
    "Vectors",
    "as_corpus",
    "encode_words",
    "psdvec",
    "read_documents",
    "read_links",
    "word_vectors",
]
