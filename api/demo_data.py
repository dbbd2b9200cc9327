"""SciPy's own documentation as a document network and a knowledge graph. It needs no download."""

import importlib
import inspect
import re
from dataclasses import dataclass

from topyro.corpus import ENGLISH_STOP_WORDS, Aliases, Corpus

SUBPACKAGES = (
    "cluster.hierarchy fft integrate interpolate linalg ndimage optimize signal sparse "
    "sparse.csgraph sparse.linalg spatial spatial.distance special stats"
).split()
# Words of every docstring, whatever it is about.
_BOILERPLATE = (
    "array arrays array_like ndarray optional default returns return returned int float bool "
    "str true false none scalar tuple function functions value values input output parameter "
    "parameters argument arguments math doi https http www org pp vol versionadded scipy np numpy"
).split()
_HEADING = re.compile(r"^([A-Z][A-Za-z ]+)\n-{3,}\n", re.MULTILINE)
_API_NOTE = re.compile(r"\*\*Array API Standard Support\*\*.*", re.DOTALL)


@dataclass(frozen=True)
class ScipyDocs:
    """Public functions: `corpus` links them by "See Also", and `labels` has their subpackages."""

    corpus: Corpus
    labels: list[str]
    triples: list[tuple[str, str, str]]  # member of, see also, takes parameter
    aliases: Aliases


def scipy_docs() -> ScipyDocs:
    """Read the docstrings of the installed SciPy."""
    functions = _functions()
    texts, links, triples = [], [], []
    for name, sections in functions.items():
        package = name.rpartition(".")[0]
        notes = _API_NOTE.sub("", sections.get("Notes", ""))
        texts.append("\n".join([sections[""], sections.get("Returns", ""), notes]).strip())
        triples.append((name, "member of", package))
        for parameter in re.findall(r"^(\w{3,}) ?:", sections.get("Parameters", ""), re.MULTILINE):
            triples.append((name, "takes parameter", parameter))
        for other in re.findall(r"[\w.]+", re.sub(r" : .*", "", sections.get("See Also", ""))):
            for candidate in (other.removeprefix("scipy."), f"{package}.{other}"):
                if candidate in functions and candidate != name:
                    links.append((name, candidate))
                    triples.append((name, "see also", candidate))
    stop_words = [*ENGLISH_STOP_WORDS, *_BOILERPLATE]
    entities = dict.fromkeys(entity for head, _, tail in triples for entity in (head, tail))
    return ScipyDocs(
        Corpus.from_texts(texts, list(functions), links, stop_words=stop_words, min_df=3),
        [name.split(".")[0] for name in functions],
        list(dict.fromkeys(triples)),
        Aliases.from_pairs((entity, entity.rpartition(".")[2]) for entity in entities),
    )


def _functions() -> dict[str, dict[str, str]]:
    """Each function's docstring by section, with the opening under the empty name."""
    found = {}
    for package in SUBPACKAGES:
        module = importlib.import_module(f"scipy.{package}")
        for name in sorted(module.__all__):
            member = vars(module).get(name)
            if callable(member) and not inspect.isclass(member) and not hasattr(member, "rvs"):
                opening, *rest = _HEADING.split(inspect.getdoc(member) or "")
                if rest:
                    opening = re.sub(r"\A(\w+\(.*\)\s+)+", "", opening)  # a ufunc's signature
                    sections = dict(zip(rest[::2], rest[1::2], strict=True))
                    found[f"{package}.{name}"] = {"": opening} | sections
    return found
