"""The `topyro` command. Modules here import JAX only inside a command, so that help is quick."""

import atexit
import gc
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import typer

from topyro.cli import kg
from topyro.cli.checks import compare, diagnose
from topyro.cli.demo import demo
from topyro.cli.fit import fit
from topyro.cli.output import nearest_existing
from topyro.cli.transform import transform

app = typer.Typer(
    help="Find topics in documents that come with links or a knowledge graph.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, fit, transform, compare, diagnose):
    app.command()(command)
app.add_typer(kg.app, name="kg")


def run(application: typer.Typer) -> None:
    """Run a command, with bad input and warnings as plain lines on standard error."""
    _cache_compilation()
    warnings.showwarning = _show_warning
    try:
        application()
    except (ValueError, OSError, ImportError, MemoryError, FloatingPointError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)


def main() -> None:
    # The libraries' million long-lived objects make full collections slow, most of all at exit.
    gc.set_threshold(100_000)
    try:
        run(app)
    finally:
        gc.freeze()


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    typer.echo(f"Warning: {message}", err=True)


def _cache_compilation() -> None:
    """Keep JAX's compiled code between runs, unless the user has set that up otherwise."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "topyro" / "jax"
    # JAX would warn of a read-only cache once for every function that it compiles.
    if os.access(nearest_existing(folder), os.W_OK):
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    elif not os.access(Path(__file__).parent, os.W_OK) and "NUMBA_CACHE_DIR" not in os.environ:
        # Numba refuses to import a cached function unless it has somewhere to write.
        os.environ["NUMBA_CACHE_DIR"] = scratch = tempfile.mkdtemp(prefix="topyro-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
