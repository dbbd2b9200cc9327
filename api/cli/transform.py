"""`topyro transform`: topics for new documents."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from topyro.cli.options import Docs, Reading, with_options
from topyro.cli.output import RESULTS, check_output

Saved = Annotated[Path, typer.Argument(help="A folder from `topyro fit`, or a model file.")]


@with_options
def transform(
    model: Saved,
    docs: Docs,
    out: Annotated[Path, typer.Option(help="The CSV file of documents × topics.")],
    options: Reading,
    links: Annotated[
        Path | None, typer.Option(help="For CeTe: links from new documents to fitted ones.")
    ] = None,
) -> None:
    """Give new documents their mixtures of a fitted model's topics."""
    from topyro.corpus import read_links
    from topyro.report import write_doc_topics
    from topyro.saving import load

    if out.suffix.lower() not in (".csv", ".txt", ""):
        raise ValueError(f"--out is written as CSV, so end its name in .csv, not {out.suffix}.")
    folder = model if model.is_dir() else model.parent
    check_output(out, docs, links, model, *(folder / name for name in RESULTS))
    fitted = load(model)
    corpus = read_for(fitted, docs, options, for_links=links is not None)
    pairs = None
    if links is not None:
        ids = list(dict.fromkeys([*fitted.ids_, *corpus.ids]))
        pairs = [(ids[i], ids[j]) for i, j in read_links(links, ids, encoding=options.encoding)[0]]
    doc_topic, notes = fitted.transform(corpus, pairs, return_notes=True)
    write_doc_topics(corpus.ids, doc_topic, out)
    typer.echo(
        f"Wrote {len(corpus):,} documents to {out}. Skipped {notes['unseen_tokens']:,} tokens of "
        f"{notes['unseen_words']:,} words outside the model's vocabulary; "
        f"{notes['documents_without_words']:,} documents have no word left.",
        err=True,
    )


def read_for(model: Any, docs: Path, options: Reading, for_links: bool = False) -> Any:
    """The documents, cut into words as `model` cut its own."""
    from topyro.corpus import read_documents
    from topyro.corpus.corpus import uncounted

    ids, texts = read_documents(docs, **asdict(options), for_links=for_links)
    return uncounted(texts, ids, model._state.tokenizer)
