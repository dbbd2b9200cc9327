"""`topyro compare` and `topyro diagnose`."""


def compare() -> None:
    """Compare."""


def diagnose() -> None:
    """Diagnose."""
