"""Optional packages, imported with an error that says how to install them."""

from importlib import import_module, metadata
from typing import Any


def require(module: str, extra: str, purpose: str, alternative: str = "") -> Any:
    """The module, which comes with topyro's `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        message = f"{purpose} needs topyro[{extra}]: {install_command(extra)}"
        raise ImportError(f"{message}\n{alternative}".strip()) from error


def install_command(extra: str) -> str:
    """Names the packages themselves, so that it works however topyro was installed."""
    lines = (line.partition(";") for line in metadata.requires("topyro") or ())
    packages = [f'"{package}"' for package, _, marker in lines if f'extra == "{extra}"' in marker]
    return " ".join(["pip install", *packages])
