"""Imports run one way, and importing changes no global state."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "corpus": set(),
    "kg": {"corpus"},
    "evaluation": {"corpus"},
    "models": set(),
    "inference": {"models", "corpus"},
    "api": {"inference", "models", "kg", "evaluation", "corpus"},
}


def imported_folders(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                if package == "topyro":
                    yield rest[0] if rest and rest[0] in {*MAY_IMPORT, "experiments"} else "api"


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    used = {name for path in (ROOT / folder).rglob("*.py") for name in imported_folders(path)}
    assert folder in used
    assert used - {folder} <= MAY_IMPORT[folder]


def test_importing_leaves_jax_and_the_environment_alone():
    code = """
import os, jax, numba, numpyro, sklearn.cluster
before = dict(jax.config.values), dict(os.environ)
import topyro, topyro.cli
[getattr(topyro, name) for name in topyro.__all__]
assert (dict(jax.config.values), dict(os.environ)) == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)
