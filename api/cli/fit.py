"""`topyro fit`: from files to topics."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from topyro.cli.options import Docs, Setup, with_options
from topyro.cli.output import RESULTS, check_folder, write_results


@with_options
def fit(
    docs: Docs,
    out: Annotated[Path, typer.Option(help="The folder for tables, model and report.")],
    options: Setup,
    inference: Annotated[
        str | None, typer.Option(help="cavi, svi, natural-svi or gibbs.", show_default="cavi")
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(help="Continue this saved model, with its own settings.")
    ] = None,
) -> None:
    """Find topics, and write them as tables, a saved model and a report."""
    check_folder(out, RESULTS, [docs, *options.inputs()])
    if resume is None:
        name = options.model_name()
        corpus, model = options.corpus(docs), options.estimator()
        chosen = " (chosen for these inputs)" if options.model == "auto" else ""
        typer.echo(f"Fitting {name}{chosen} to {corpus}.", err=True)
    else:
        model = _resumed(resume, options)
        corpus = model._fitted_corpus(options.corpus(docs))
        typer.echo(f"Continuing {model.name} with its own vocabulary and vectors.", err=True)
    if inference is not None:
        model.set_params(inference=inference.lower())
    before = vars(model).get("_fit_state")
    try:
        _write(model.fit(corpus), out)
    except KeyboardInterrupt:
        if vars(model).get("_fit_state") is before:
            typer.echo("Interrupted before there was a result, so nothing was saved.", err=True)
        else:
            _save_interrupted(model, out)
        raise typer.Exit(130) from None


def _write(model: Any, out: Path) -> None:
    counts = model.summary_["counts"]
    if "linked_tokens" in counts:
        typer.echo(
            f"Linked {counts['linked_tokens']:,} of {counts['tokens_before_filters']:,} tokens to "
            f"{counts['entities']:,} entities.",
            err=True,
        )
    write_results(model.set_params(warm_start=False), out)


def _resumed(path: Path, options: Setup) -> Any:
    from topyro.saving import load

    model = load(path)
    if options.model.lower() not in ("auto", model.name):
        raise ValueError(f"--resume holds a {model.name} model, not {options.model}.")
    replace(options, model=model.name).model_name()  # refuses what this model cannot use
    if options.topics not in (None, model.n_topics):
        raise ValueError(f"--resume holds {model.n_topics} topics, not {options.topics}.")
    changed = {"alpha": options.alpha, "beta": options.beta, "n_communities": options.communities}
    given = {name: value for name, value in changed.items() if value is not None}
    return model.set_params(warm_start=True, max_iter=options.max_iter, **given)


def _save_interrupted(model: Any, out: Path) -> None:
    """Keep the fit so far, but never in place of part of a finished result."""
    finished = any((out / name).exists() for name in RESULTS if name != "model.npz")
    path = out / ("interrupted.npz" if finished or (out / "model.npz").exists() else "model.npz")
    out.mkdir(parents=True, exist_ok=True)
    model.set_params(warm_start=False).save(path)
    typer.echo(f"Interrupted. To continue, run the same command with --resume {path}", err=True)
