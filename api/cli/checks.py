"""`topyro compare` and `topyro diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from topyro.cli.options import Docs, Reading, Setup, with_options
from topyro.cli.output import check_folder, staged
from topyro.cli.transform import Saved, read_for

COMPARISON = ("comparison.csv", "elbo.png")


@with_options
def compare(
    docs: Docs,
    out: Annotated[Path, typer.Option(help="The folder for the table and the plot.")],
    options: Setup,
    inference: Annotated[
        str | None, typer.Option(help="Engines, such as cavi,gibbs; else all that apply.")
    ] = None,
    held_out: Annotated[float, typer.Option(help="The share of documents to score on.")] = 0.1,
) -> None:
    """Fit one model from one start with each engine, and score the fits."""
    name = options.model_name()
    check_folder(out, COMPARISON, [docs, *options.inputs()])
    corpus = options.corpus(docs)
    from topyro import comparison

    typer.echo(f"Comparing engines for {name} on {corpus}.", err=True)
    engines = None if inference is None else _names(inference)
    result = comparison.compare(options.estimator(), corpus, engines, held_out)
    with staged(out) as stage:
        result.table.to_csv(stage / "comparison.csv")
        result.plot().savefig(stage / "elbo.png")
    typer.echo(result)
    typer.echo(
        "Perplexity is on documents left out of the fits: lower is better. NPMI is coherence: "
        f"higher is better.\nDistance is from the matching topics of {result.table.index[0]}, "
        f"between 0 and 1. Wrote {' and '.join(COMPARISON)} to {out}.",
        err=True,
    )


@with_options
def diagnose(
    model: Saved,
    docs: Docs,
    options: Reading,
    out: Annotated[
        Path | None, typer.Option(help="The folder for plots; else `diagnostics` by the model.")
    ] = None,
    skip: Annotated[str, typer.Option(help="Checks to leave out, such as stability.")] = "",
    seeds: Annotated[int, typer.Option(help="Further fits, for stability.", min=1)] = 3,
    seed: Annotated[int, typer.Option(help="One seed gives one result.", min=0)] = 0,
) -> None:
    """Check a fit against the documents that it was fitted on, in plain words and plots."""
    from topyro.diagnostics import gather
    from topyro.saving import load

    fitted = load(model)
    out = out or (model if model.is_dir() else model.parent) / "diagnostics"
    plots = {name: f"{name}.png" for name in gather.NAMES}
    check_folder(out, [*plots.values(), "diagnosis.txt"], [docs, model])
    skipped = [name.replace("-", "_") for name in _names(skip)]
    diagnosis = gather.diagnose(fitted, read_for(fitted, docs, options), skipped, seeds, seed)
    with staged(out) as stage:
        (stage / "diagnosis.txt").write_text(f"{diagnosis}\n", encoding="utf-8")
        for name, finding in diagnosis.findings.items():
            finding.plot().savefig(stage / plots[name])
    for name in diagnosis.skipped:  # an earlier run's plot would pass for this fit's
        (out / plots[name]).unlink(missing_ok=True)
    typer.echo(diagnosis)
    typer.echo(f"Wrote this text and {len(diagnosis.findings)} plots to {out}.", err=True)


def _names(listed: str) -> list[str]:
    return listed.lower().replace(",", " ").split()
