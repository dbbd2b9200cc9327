"""`topyro kg`: embed a knowledge graph, or extend it from text."""

import json
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from topyro.cli.output import check_output

app = typer.Typer(help="Embed a knowledge graph, or extend it from text.", no_args_is_help=True)

Triples = Annotated[Path, typer.Argument(help="A table of head, relation and tail.")]
Encoding = Annotated[str | None, typer.Option(help="Of the tables.", show_default="utf-8")]


@app.command()
def train(
    triples: Triples,
    out: Annotated[Path, typer.Option(help="The entity vectors, in word2vec text format.")],
    method: Annotated[
        str, typer.Option(help="transe, transh, transr, ptranse, distmult, hole or analogy.")
    ] = "transe",
    valid: Annotated[
        Path | None, typer.Option(help="Triples whose ranks decide when to stop.")
    ] = None,
    test: Annotated[Path | None, typer.Option(help="Triples to rank at the end.")] = None,
    dim: Annotated[int, typer.Option(min=1, help="The length of a vector.")] = 100,
    composition: Annotated[
        str | None, typer.Option(help="For ptranse: add, multiply or rnn.", show_default="rnn")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    encoding: Encoding = None,
) -> None:
    """Learn a vector for each entity. With --test, print filtered MRR and Hits@k as JSON."""
    from topyro import kg
    from topyro.kg.graph import require_overlap

    check_output(out, triples, valid, test)
    graph = kg.Graph.read(triples, encoding=encoding)
    valid_graph = None if valid is None else kg.Graph.read(valid, encoding=encoding)
    test_graph = None if test is None else kg.Graph.read(test, encoding=encoding)
    if test_graph is not None:
        require_overlap(graph, test_graph, "test")
    typer.echo(f"Read {graph.describe()}.", err=True)

    started = time.perf_counter()
    embedding = kg.train(
        graph, method, dim, valid_graph, random_state=seed, progress=True, composition=composition
    )
    seconds = time.perf_counter() - started
    embedding.entity_vectors.write(out)
    trained = f"Trained for {seconds:.1f} s on the {embedding.device.upper()}"
    typer.echo(f"{trained}, and wrote the vectors to {out}.", err=True)
    if test_graph is not None:
        scores = kg.evaluate(embedding, test_graph, known=valid_graph)
        if scores["skipped_triples"]:
            warnings.warn(
                f"{scores['skipped_triples']:,} of {len(test_graph):,} test triples were not "
                f"ranked: training never saw {scores['unseen_entities']:,} of their entities and "
                f"{scores['unseen_relations']:,} of their relations.",
                stacklevel=1,
            )
        typer.echo(json.dumps(scores))


@app.command()
def extend(
    triples: Triples,
    docs: Annotated[Path, typer.Argument(help="Documents, or their parses as a .conllu file.")],
    out: Annotated[Path, typer.Option(help="The extended graph: .tsv or .tsv.gz.")],
    aliases: Annotated[
        str | None,
        typer.Option(
            help="A table of entity and alias, or 'wordnet'.", show_default="entity names"
        ),
    ] = None,
    parser: Annotated[str, typer.Option(help="A spaCy model.")] = "en_core_web_sm",
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Parsing processes.", show_default="a core each, up to 8"),
    ] = None,
    text_column: Annotated[str | None, typer.Option(help="The column of DOCS to parse.")] = None,
    encoding: Encoding = None,
) -> None:
    """Add an edge for each grammatical dependency between two entities in the documents."""
    from topyro import kg
    from topyro.corpus import Aliases, read_documents
    from topyro.corpus.files import format_suffix
    from topyro.kg.graph import check_output_format

    table = None if aliases is None or aliases.lower() == "wordnet" else Path(aliases)
    check_output(out, triples, docs, table)
    check_output_format(out)
    graph = kg.Graph.read(triples, encoding=encoding)
    if format_suffix(docs) in (".conllu", ".conll"):
        parses = kg.read_conllu(docs)
    else:
        _, texts = read_documents(docs, text_column=text_column, encoding=encoding)
        parses = kg.parse_texts(texts, parser, jobs, progress=True)
    linking = aliases if table is None else Aliases.read(table, encoding=encoding)
    extension = kg.extend(graph, parses, linking)
    extension.graph.write(out)

    found = extension.dependencies
    typer.echo(f"Linked {extension.n_linked_tokens:,} of {extension.n_tokens:,} tokens.")
    typer.echo(f"Found {found.total():,} dependencies between entities, {len(found):,} distinct.")
    for title, shown in (("Original", graph), ("Extended", extension.graph)):
        typer.echo(f"\n{title} graph: {shown.describe()}")
        typer.echo(relation_table(shown.relation_counts()))


def relation_table(counts: Counter[str], top: int = 10) -> str:
    """The commonest relations, each with its triples and its share of the graph."""
    rows = counts.most_common(top)
    width = max(len("relation"), *(len(name) for name, _ in rows))
    lines = [f"{name:<{width}}  {n:>9,}  {n / counts.total():>6.1%}" for name, n in rows]
    return "\n".join([f"{'relation':<{width}}  {'triples':>9}  {'share':>6}", *lines])
