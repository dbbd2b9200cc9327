"""`topyro fit`: from files to topics."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from topyro.cli.options import Docs, Setup, with_options
from topyro.cli.output import RESULTS, check_folder, write_results
from topyro.cli.places import connected, open_shards, read_corpus


def _scale(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Large corpora")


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
    shards: Annotated[Path | None, _scale("A folder in which to keep the corpus on disk.")] = None,
    shard_size: Annotated[int | None, _scale("Documents a shard; else up to 20,000.")] = None,
    checkpoint: Annotated[Path | None, _scale("A file from which a killed fit goes on.")] = None,
    scheduler: Annotated[str | None, _scale("Fit on this Dask cluster.", "ADDRESS")] = None,
) -> None:
    """Find topics, and write them as tables, a saved model and a report."""
    check_folder(out, RESULTS, [docs, *options.inputs()])
    if checkpoint is not None:
        if checkpoint.resolve() in [(out / name).resolve() for name in RESULTS]:
            raise ValueError(f"--checkpoint {checkpoint} is where a result goes. Choose another.")
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
    opened = open_shards(docs, options, shards, shard_size)
    if opened and opened.links is not None and options.model.lower() == "auto" and not resume:
        options = replace(options, links=docs)  # so that the model is one that takes them
    sharded = any(place is not None for place in (opened, shards, scheduler))
    if resume is None:
        options.model_name()  # refuses what the model cannot use
    # A small input shows its faults before JAX loads, and a large one is read after all checks.
    small = None if sharded or resume else options.corpus(docs)
    model = options.estimator() if resume is None else _resumed(resume, options)
    if inference is not None:
        model.set_params(inference=inference.lower())
    model.set_params(checkpoint=checkpoint)._checked_options(sharded)
    with connected(scheduler) as client:
        corpus = small or opened or read_corpus(docs, options, shards, shard_size, resume and model)
        if resume is None:
            chosen = " (chosen for these inputs)" if options.model == "auto" else ""
            typer.echo(f"Fitting {model.name}{chosen} to {corpus}.", err=True)
        else:
            typer.echo(f"Continuing {model.name} with its own vocabulary and vectors.", err=True)
        if checkpoint is not None and checkpoint.exists():
            typer.echo(f"Found the checkpoint {checkpoint}.", err=True)
        _fit(model.set_params(client=client), corpus, out)


def _fit(model: Any, corpus: Any, out: Path) -> None:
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
    how = "again" if model.checkpoint else f"with --resume {path}"
    typer.echo(f"Interrupted. To continue, run the same command {how}", err=True)
