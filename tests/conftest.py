import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets. A test that asks for it is skipped without TOPYRO_DATA."""
    if not os.environ.get("TOPYRO_DATA"):
        pytest.skip("TOPYRO_DATA is not set")
    return Path(os.environ["TOPYRO_DATA"])


@pytest.fixture
def ctrl_c():
    """Make SIGINT raise KeyboardInterrupt: a shell's background jobs start with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
