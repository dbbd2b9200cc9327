"""Output folders: checked before a job starts, and changed only once it has succeeded."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

RESULTS = ("doc_topics.csv", "topics.csv", "summary.json", "model.npz", "report.html")


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def check_folder(out: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse an `out` where files of these `names` cannot be written, or would replace an input."""
    existing = nearest_existing(out)
    if not existing.is_dir():
        raise ValueError(f"--out {out} cannot be a folder, because {existing} is a file.")
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise ValueError(f"--out {out} cannot be written to: {error.strerror}.") from None
    for target in (out / name for name in names):
        if target.is_dir():
            raise ValueError(f"--out has a folder called {target.name}, where a result must go.")
        if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
            raise ValueError(f"--out {out} would overwrite the input {target}. Choose another.")


def check_output(out: Path, *inputs: Path | None) -> None:
    """Before the long job starts, make sure that `out` can be written and is no input."""
    check_folder(out.parent, [out.name], [path for path in inputs if path is not None])
    out.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a folder whose files move into `out` together, if the block succeeds."""
    out.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=out))
    try:
        yield stage
        for file in list(stage.iterdir()):
            file.replace(out / file.name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def write_results(model: Any, out: Path) -> None:
    """Write a fit's files, then print its topics, with any warnings on standard error."""
    from topyro.report import summary_text, write_tables

    with staged(out) as stage:
        write_tables(model._fitted(), stage)
        summary = json.dumps(model.summary_, indent=2, ensure_ascii=False)
        (stage / "summary.json").write_text(summary + "\n", encoding="utf-8")
        model.save(stage / "model.npz")
        model.write_report(stage / "report.html")
    typer.echo(summary_text(model._fitted()))
    for warning in model.summary_["warnings"]:
        typer.echo(f"Note: {warning}", err=True)
    seconds, device = model.summary_["fit_seconds"], model.summary_["device"].upper()
    fitted = f"Fitted in {seconds:.1f} s on the {device}."
    typer.echo(f"{fitted} Open {out / 'report.html'} to explore.", err=True)
