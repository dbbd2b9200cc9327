"""The saved notebooks' form. `python notebooks/run.py --check` is what executes them."""

import ast
import importlib
import json
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def path(request):
    return request.param


def cells(path, kind):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    return [cell for cell in notebook["cells"] if cell["cell_type"] == kind]


def source(path, kind):
    return "\n".join("".join(cell["source"]) for cell in cells(path, kind))


def test_the_course_has_six_parts():
    assert [path.name.split("-")[0] for path in NOTEBOOKS] == list("123456")


def test_saved_after_one_clean_run(path):
    code = cells(path, "code")
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert not any(cell["metadata"] for cell in code)
    outputs = [output for cell in code for output in cell["outputs"]]
    assert not [out for out in outputs if "traceback" in out or out.get("name") == "stderr"]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert path.stat().st_size < 300_000


def test_outputs_hold_no_paths_or_addresses(path):
    for cell in cells(path, "code"):
        for output in cell["outputs"]:
            text = "".join(output.get("text") or output["data"]["text/plain"])
            assert not re.search(r"(?<!\w)/\w+/|[A-Z]:\\| at 0x", text)


def test_only_public_names_are_used(path):
    for node in ast.walk(ast.parse(source(path, "code"))):
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("topyro"):
            module = importlib.import_module(node.module)
            for name in {alias.name for alias in node.names} - set(module.__all__):
                importlib.import_module(f"{node.module}.{name}")  # or else it must be a module


def test_has_two_answers_and_working_links(path):
    prose = source(path, "markdown")
    assert re.findall(r"^### Answer (\d)", prose, re.MULTILINE) == ["1", "2"]
    for target in re.findall(r"\]\(([^)]+)\)", prose):
        assert (FOLDER / target).exists()
