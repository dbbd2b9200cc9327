"""`topyro demo`: both models on real documents that every user already has."""

from pathlib import Path
from typing import Annotated

import typer

from topyro.cli.output import RESULTS, check_folder, write_results


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("topyro-demo"),
) -> None:
    """Fit CeTe and KGE-LDA to SciPy's docstrings. Nothing is downloaded."""
    for name in ("cete", "kge-lda"):
        check_folder(out / name, RESULTS)
    from topyro.demo_data import scipy_docs
    from topyro.estimators import KGELDA, CeTe

    docs = scipy_docs()
    typer.echo(f"CeTe: {len(docs.corpus):,} SciPy functions, linked by their See Also sections\n")
    write_results(CeTe(n_topics=20).fit(docs.corpus), out / "cete")
    typer.echo(f"\nKGE-LDA: the same text, and a graph of {len(docs.triples):,} facts about them\n")
    model = KGELDA(n_topics=20, graph=docs.triples, aliases=docs.aliases)
    write_results(model.fit(docs.corpus), out / "kge-lda")
