"""`topyro transform`: topics for new documents."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import reduce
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
        Path | None,
        typer.Option(help="For Joint and CeTe: links from new documents to fitted ones."),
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
    if links is None:
        n_docs, notes, exact = _in_batches(fitted, docs, options, out)
    else:
        corpus = read_for(fitted, docs, options, for_links=True)
        ids = list(dict.fromkeys([*fitted.ids_, *corpus.ids]))
        pairs = [(ids[i], ids[j]) for i, j in read_links(links, ids, encoding=options.encoding)[0]]
        doc_topic, notes = fitted.transform(corpus, pairs, return_notes=True)
        write_doc_topics(corpus.ids, doc_topic, out)
        n_docs, exact = len(corpus), True
    typer.echo(
        f"Wrote {n_docs:,} documents to {out}. Skipped {notes['unseen_tokens']:,} tokens of "
        f"{'' if exact else 'at least '}{notes['unseen_words']:,} words outside the model's "
        f"vocabulary; {notes['documents_without_words']:,} documents have no word left.",
        err=True,
    )


def _in_batches(model: Any, docs: Path, options: Reading, out: Path) -> tuple[int, dict, bool]:
    """Read, transform and write a batch at a time. Also says whether there was just one."""
    from topyro.corpus.corpus import uncounted
    from topyro.corpus.documents import checked_ids, document_chunks
    from topyro.corpus.sharding import even_shards
    from topyro.report.export import write_batches
    from topyro.summary import added_notes

    all_ids: list[str] = []
    notes: list[dict[str, Any]] = []

    def batches() -> Iterator[tuple[Any, Any]]:
        for ids, texts in even_shards(document_chunks(docs, **asdict(options))):
            corpus = uncounted(texts, ids, model._state.tokenizer)
            doc_topic, own_notes = model.transform(corpus, return_notes=True)
            all_ids.extend(ids)
            notes.append(own_notes)
            yield ids, doc_topic
        checked_ids(tuple(all_ids))

    write_batches(batches(), out)
    return len(all_ids), reduce(added_notes, notes), len(notes) == 1


def read_for(model: Any, docs: Path, options: Reading, for_links: bool = False) -> Any:
    """The documents, cut into words as `model` cut its own."""
    from topyro.corpus import read_documents
    from topyro.corpus.corpus import uncounted

    ids, texts = read_documents(docs, **asdict(options), for_links=for_links)
    return uncounted(texts, ids, model._state.tokenizer)
