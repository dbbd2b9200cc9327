"""Execute the notebooks, and save them in a form whose diffs stay readable.

    python notebooks/run.py [--check] [NOTEBOOK ...]

A saved notebook has no timestamps, no kernel details, small images and stable cell ids. A cell
that raises, or that writes to standard error as warnings do, fails the run.
"""

import argparse
import base64
import io
import os
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image
from traitlets.config import Config

from topyro.corpus.files import atomic_path

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def execute(notebook: NotebookNode) -> None:
    # JAX warns on standard error when it sees a GPU that it was not installed for.
    environment = {"JAX_PLATFORMS": "cpu", **os.environ}
    config = Config({"KernelManager": {"transport_encryption": "auto"}})
    client = NotebookClient(notebook, timeout=600, coalesce_streams=True, config=config)
    client.execute(env=environment)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                raise RuntimeError(f"Cell {cell.id} wrote to standard error:\n{output.text}")


def clean(notebook: NotebookNode) -> None:
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata = {}
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            if "image/png" in data:
                data["image/png"] = with_palette(data["image/png"])


def with_palette(png: str) -> str:
    """The image in 256 colours, which takes a third of the space."""
    image, small = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
    image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(small, format="png")
    return base64.b64encode(small.getvalue()).decode()


def main() -> None:
    parser = argparse.ArgumentParser(description="Execute the notebooks, one at a time.")
    parser.add_argument("paths", nargs="*", type=Path, default=NOTEBOOKS, metavar="NOTEBOOK")
    parser.add_argument("--check", action="store_true", help="run them, but change no file")
    arguments = parser.parse_args()
    # Matplotlib announces its first search for fonts on standard error, so do that search here.
    import matplotlib.font_manager  # noqa: F401

    for path in arguments.paths:
        began, notebook = time.perf_counter(), nbformat.read(path, as_version=4)
        execute(notebook)
        if not arguments.check:
            clean(notebook)
            with atomic_path(path) as temporary:
                nbformat.write(notebook, temporary)
        print(f"{path.name}: {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
