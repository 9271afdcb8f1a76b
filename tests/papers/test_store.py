"""A study resumes from its stored cells, whatever has happened to them."""

import resource
import shutil
import zlib
from pathlib import Path

import pandas as pd
import pytest

from ipr_mlflow.data import load_dataset
from ipr_mlflow.papers.comparison.protocol import Cell, Protocol
from ipr_mlflow.papers.comparison.study import Comparison

STUDY = Comparison([load_dataset("diabetes")], ["lr"], ["lr", "avg_dist"], [1], Protocol(trials=0))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def resumed(folder, monkeypatch):
    monkeypatch.delattr(Cell, "run")
    return STUDY.run(folder, n_jobs=1)


def test_a_full_disk_neither_stops_a_study_nor_spoils_the_next(tmp_path, monkeypatch):
    limits, expected = resource.getrlimit(resource.RLIMIT_FSIZE), STUDY.run(n_jobs=1)
    # The limit would also hit the file that catches the progress bar.
    monkeypatch.setattr("ipr_mlflow.papers.comparison.study.tqdm", lambda cells, *_, **__: cells)
    with pytest.warns(UserWarning, match="Cannot keep finished cells"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            results = STUDY.run(tmp_path, n_jobs=1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    pd.testing.assert_frame_equal(results, expected)
    assert not files(tmp_path)
    STUDY.run(tmp_path, n_jobs=1)
    pd.testing.assert_frame_equal(resumed(tmp_path, monkeypatch), expected)


@pytest.mark.parametrize("n_bytes", [0, 100])
def test_a_torn_cell_is_done_again(tmp_path, monkeypatch, n_bytes):
    expected = STUDY.run(tmp_path, n_jobs=1)
    [(path, content)] = files(tmp_path).items()
    path.write_bytes(content[:n_bytes])
    pd.testing.assert_frame_equal(STUDY.run(tmp_path, n_jobs=1), expected)
    pd.testing.assert_frame_equal(resumed(tmp_path, monkeypatch), expected)


def test_cells_of_0_1_0_open_but_are_not_mixed_with_another_releases(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).with_name("cells_0_1_0"), tmp_path / "cells")
    stored, version = files(folder), "ipr_mlflow.papers.comparison.study.__version__"
    pd.testing.assert_frame_equal(STUDY.run(folder, n_jobs=1), STUDY.run(n_jobs=1))
    assert stored.items() < files(folder).items()

    if zlib.crc32(STUDY.datasets[0].X.to_numpy().tobytes()) != 0x920F2C35:
        pytest.skip("these libraries give diabetes other last digits than the stored cells had")
    monkeypatch.setattr(version, "0.1.0")
    figures = resumed(folder, monkeypatch).set_index("method")["score_corr"]
    assert figures.to_dict() == pytest.approx({"lr": 0.0540186, "avg_dist": -0.0235684})
