"""Grids are cached, resumable and parallel, and their tables say what was measured."""

import os
import subprocess
import sys
import time
from pathlib import Path

import grid_jobs
import numpy as np
import pandas as pd
import psutil
import pytest
import typer
from grid_jobs import product, threads
from typer.testing import CliRunner

from topyro.experiments.cache import cached_file
from topyro.experiments.grid import Run, grid_command
from topyro.experiments.tables import show, summarise


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPYRO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def cells(tmp_path):
    files = {"log": str(tmp_path / "log"), "gate": str(tmp_path / "gate")}
    return [{"x": x} | files for x in (1, 2, 3)]


def calls(tmp_path):
    return np.loadtxt(tmp_path / "log", int, ndmin=2).tolist()


def test_a_cell_runs_once_however_it_is_asked_for(cells, tmp_path):
    assert list(Run(seeds=2).grid(product, cells[:2])["y"]) == [1, 2, 2, 4]
    reordered = [dict(reversed(cell.items())) for cell in cells]
    assert list(Run().grid(product, reordered + cells[2:])["y"]) == [1, 2, 3, 3]
    assert [call[:2] for call in calls(tmp_path)] == [[1, 0], [2, 0], [1, 1], [2, 1], [3, 0]]


def test_quick_and_full_runs_share_nothing(cells):
    for quick, sign in [(True, -1), (False, 1), (True, -1)]:
        assert list(Run(quick).grid(product, cells)["y"]) == [sign, 2 * sign, 3 * sign]


def test_a_failed_cell_is_not_cached_and_the_others_are(cells, tmp_path):
    (tmp_path / "gate").write_text("fail")
    with pytest.raises(ValueError, match="gate"):
        Run().grid(product, cells)
    (tmp_path / "gate").unlink()
    assert list(Run().grid(product, cells)["y"]) == [1, 2, 3]
    assert [call[0] for call in calls(tmp_path)] == [1, 2, 3, 3]


def test_a_killed_grid_takes_its_workers_along_and_resumes(cells, tmp_path, cache):
    (tmp_path / "gate").write_text("wait")
    code = (
        "from grid_jobs import product; from topyro.experiments.grid import Run; "
        f"Run(workers=2).grid(product, {cells})"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(grid_jobs.__file__).parent) as run:
        while len(list(cache.rglob("[!.]*.json"))) < 2 or len(calls(tmp_path)) < 3:
            assert run.poll() is None
            time.sleep(0.05)
        workers = [psutil.Process(pid) for pid in {call[2] for call in calls(tmp_path)}]
        run.kill()
    for _ in range(1200):
        if not (alive := [worker for worker in workers if is_working(worker)]):
            break
        time.sleep(0.05)
    (tmp_path / "gate").unlink()
    assert not alive
    assert list(Run().grid(product, cells)["y"]) == [1, 2, 3]
    assert sorted(call[0] for call in calls(tmp_path)) == [1, 2, 3, 3]


def is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_workers_have_one_thread_and_the_environment_is_restored(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    before = dict(os.environ)
    results = Run(workers=2).grid(threads, [{}])
    assert results["threads"][0] == "1"
    assert results["process"][0] != os.getpid()
    assert dict(os.environ) == before


def test_a_dask_cluster_runs_the_grid(cells):
    distributed = pytest.importorskip("distributed")
    here = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **here) as cluster:
        results = Run(seeds=2, scheduler=cluster.scheduler_address).grid(product, cells)
        assert cluster.workers[0].state.executed_count == 6
    assert list(results["y"]) == [1, 2, 3, 2, 4, 6]


def test_an_intermediate_is_made_once_and_never_left_half_written(cache):
    def fail(path):
        path.write_text("half")
        raise OSError

    with pytest.raises(OSError):
        cached_file("v", {"dim": 2}, ".txt", fail, False)
    assert not list(cache.rglob("*.txt"))
    path = cached_file("v", {"dim": 2}, ".txt", lambda path: path.write_text("whole"), False)
    assert cached_file("v", {"dim": 2}, ".txt", fail, False) == path
    assert path.read_text() == "whole"


def test_a_command_prints_and_writes_its_table_and_marks_a_quick_run(tmp_path):
    app = typer.Typer()

    @app.command()
    @grid_command(seeds=3)
    def command(run: Run, x: int = 1):
        results = run.grid(product, [{"x": x}, {"x": 5}]).assign(model="m")
        table = summarise(results, "model", "x", "y", {("m", 2): (3.5, 0.25), ("m", 9): 1.0})
        show(run, "t", "Title", table, digits=2, plot=run.quick)

    options = ["--x", "2", "--workers", "1", "--out", str(tmp_path / "out")]
    full, quick = (CliRunner().invoke(app, options + more) for more in ([], ["--quick"]))
    assert "| m | 4.00 ± 2.00 [3.50 ± 0.25] | 10.00 ± 5.00 |" in full.stdout
    assert "| m | -3.00 ± 1.41 [" in quick.stdout
    assert "QUICK" in quick.stdout and "QUICK" not in full.stdout
    assert {p.name for p in (tmp_path / "out").iterdir()} == {"t.csv", "quick-t.csv", "quick-t.png"}
    assert pd.read_csv(tmp_path / "out/t.csv").iloc[0].tolist() == ["m", 2, 4, 2, 3, 3.5, 0.25]
