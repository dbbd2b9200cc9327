import gc
import os
import signal
from pathlib import Path

import jax
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Most of the tests' time is tracing and compiling, of code that then runs on a few numbers.
os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"
gc.set_threshold(100_000)

REAL_DATA = os.environ.get("TOPYRO_DATA")


@pytest.fixture(scope="session", autouse=True)
def no_downloads(tmp_path_factory):
    """Nothing is downloaded while TOPYRO_DATA is set, here or in a subprocess."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPYRO_DATA", REAL_DATA or str(tmp_path_factory.mktemp("no-data")))
        patch.setenv("TOPYRO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def shared_compilation(tmp_path_factory, worker_id):
    """The workers of one run compile each function once between them."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "compiled"
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets. A test that asks for it is skipped without TOPYRO_DATA."""
    if not REAL_DATA:
        pytest.skip("TOPYRO_DATA is not set")
    return Path(REAL_DATA)


@pytest.fixture
def ctrl_c():
    """Make SIGINT raise KeyboardInterrupt: a shell's background jobs start with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
