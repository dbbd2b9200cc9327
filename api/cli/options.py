"""The options that `fit` and `compare` share, and the corpus and estimator that they describe."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

MODELS = ("auto", "lda", "cete", "kge-lda-a", "kge-lda-b", "ci-lda", "corr-lda", "joint")
_NEEDS = {  # options that only some models take
    "links": ("cete", "joint"),
    "communities": ("cete", "joint"),
    "word_vectors": ("cete", "joint"),
    "beta": ("lda", "kge-lda-a", "kge-lda-b", "ci-lda", "corr-lda", "joint"),
    "graph": ("kge-lda-a", "kge-lda-b", "ci-lda", "corr-lda", "joint"),
    "aliases": ("kge-lda-a", "kge-lda-b", "ci-lda", "corr-lda", "joint"),
    "entity_vectors": ("kge-lda-a", "kge-lda-b", "joint"),
}


def _option(help: str, panel: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel=panel, **settings)


Docs = Annotated[Path, typer.Argument(help="A table, a file of lines, or a folder of text files.")]


@dataclass(frozen=True)
class Reading:
    text_column: Annotated[str | None, _option("If not `text`.", "Reading")] = None
    id_column: Annotated[str | None, _option("If not `id`.", "Reading")] = None
    encoding: Annotated[str | None, _option("If not UTF-8.", "Reading")] = None
    separator: Annotated[str | None, _option("If it cannot be told.", "Reading")] = None


@dataclass(frozen=True)
class Setup(Reading):
    model: Annotated[str, _option(f"One of {', '.join(MODELS)}.", "Model")] = "auto"
    topics: Annotated[int | None, _option("The number of topics; else 20.", "Model")] = None
    alpha: Annotated[float | None, _option("Topic mixtures' prior; else learned.", "Model")] = None
    beta: Annotated[float | None, _option("The word table's prior; else 0.01.", "Model")] = None
    max_iter: Annotated[int | None, _option("The most iterations or sweeps.", "Model")] = None
    seed: Annotated[int, _option("One seed gives one result.", "Model", min=0)] = 0
    links: Annotated[Path | None, _option("Pairs of document ids.", "Links")] = None
    communities: Annotated[int | None, _option("The number of communities.", "Links")] = None
    word_vectors: Annotated[str | None, _option("A file, or an encoder's name.", "Links")] = None
    graph: Annotated[Path | None, _option("Triples, to embed.", "Entities")] = None
    entity_vectors: Annotated[Path | None, _option("In place of a graph.", "Entities")] = None
    aliases: Annotated[str | None, _option("A table of names, or wordnet.", "Entities")] = None
    vocabulary: Annotated[Path | None, _option("The words to keep, a line each.", "Words")] = None
    stop_words: Annotated[str, _option("english, none, or a file.", "Words")] = "english"
    min_df: Annotated[float | None, _option("Fewest documents, or a share.", "Words")] = None
    max_df: Annotated[float | None, _option("Most documents, or a share.", "Words")] = None
    max_words: Annotated[int | None, _option("The largest vocabulary.", "Words")] = None

    def model_name(self) -> str:
        """The model to fit, once every option given is known to apply to it."""
        name = self.model.lower()
        if name not in MODELS:
            raise ValueError(f"--model must be one of {', '.join(MODELS)}, not {self.model!r}.")
        if name == "auto":
            has_entities = self.graph or self.entity_vectors or self.aliases
            name = "kge-lda-a" if has_entities else "lda"
            name = "joint" if self.links or self.word_vectors else name
        for option, models in _NEEDS.items():
            if getattr(self, option) is not None and name not in models:
                flag = "--" + option.replace("_", "-")
                raise ValueError(f"{name} does not take {flag}, which is for {', '.join(models)}.")
        return name

    def inputs(self) -> list[Path]:
        names = self.links, self.word_vectors, self.graph, self.entity_vectors, self.aliases
        return [Path(name) for name in (*names, self.vocabulary, self.stop_words) if name]

    def corpus(self, docs: Path, read: Callable[..., Any] | None = None) -> Any:
        from topyro.corpus import Corpus

        # A whole number counts documents. So does --min-df 1, while --max-df 1 is all of them.
        fewest, most = (int(n) if n and n % 1 == 0 else n for n in (self.min_df, self.max_df))
        return (read or Corpus.read)(
            docs,
            links=self.links,
            **{field.name: getattr(self, field.name) for field in fields(Reading)},
            vocabulary=self.vocabulary,
            stop_words=None if self.stop_words.lower() == "none" else self.stop_words,
            min_df=fewest,
            max_df=1.0 if most == 1 else most,
            max_words=self.max_words,
        )

    def estimator(self) -> Any:
        from topyro import estimators, kg
        from topyro.corpus import Aliases

        name = self.model_name()
        settings: dict[str, Any] = {
            "n_topics": estimators.LDA.n_topics if self.topics is None else self.topics,
            "alpha": self.alpha,
            "max_iter": self.max_iter,
            "random_state": self.seed,
        }
        if name == "cete":
            return estimators.CeTe(
                n_communities=self.communities, word_vectors=self.word_vectors, **settings
            )
        if name == "lda":
            return estimators.LDA(beta=self.beta, **settings)
        settings |= {"beta": self.beta, "graph": self.graph, "aliases": self.aliases}
        if self.encoding:  # not for vectors, which programs such as `kg train` write as UTF-8
            settings["graph"] = self.graph and kg.Graph.read(self.graph, encoding=self.encoding)
            if self.aliases and self.aliases.lower() != "wordnet":
                settings["aliases"] = Aliases.read(self.aliases, encoding=self.encoding)
        if name == "joint":
            from topyro.joint import Joint

            vectors = {"word_vectors": self.word_vectors, "entity_vectors": self.entity_vectors}
            return Joint(n_communities=self.communities, **vectors, **settings)  # type: ignore[arg-type]
        if name.startswith("kge-lda"):
            return estimators.KGELDA(
                variant=name[-1], entity_vectors=self.entity_vectors, **settings
            )
        return (estimators.CILDA if name == "ci-lda" else estimators.CorrLDA)(**settings)


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of the command's `options` dataclass as options of its own."""
    own = dict(inspect.signature(command).parameters)
    group = own.pop("options").annotation
    shared = inspect.signature(group).parameters

    @functools.wraps(command)
    def flattened(**given: Any) -> None:
        options = group(**{name: given.pop(name) for name in shared})
        command(options=options, **given)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own.values(), *shared.values())]
    flattened.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flattened.__annotations__ = {p.name: p.annotation for p in parameters}
    return flattened
