"""Models that releases saved must load with the same answers. Never regenerate them.

Each archive in `saved` is a model without its code, with `rows.parquet`, their `answers.parquet`
at a level of 0.8 and, in most, some rows that it has seen. See `make_fixtures.py`.
"""

import re
import zipfile
from importlib.metadata import version
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from packaging.version import Version

from ipr_mlflow import load_model, save_model
from ipr_mlflow.core.parts import PARTS
from ipr_mlflow.storage import FORMAT_VERSION
from ipr_mlflow.storage.manifest import own_objects
from tests.samples import assert_same

SAVED = Path(__file__).parent / "saved"
# Format 2 gets today's formula for totals, so these stand in for those in its archives.
CORRECTED_TOTALS = pd.read_csv(SAVED / "corrected_totals.csv", index_col="model")
# A user's estimator is not ours to keep: no library reads what its later versions wrote.
OWN_ESTIMATORS = {
    "attached": "mlflow",
    "attached_several": "mlflow",
    "own_variance": "scikit-learn",
    "own_var_bag": "pandas",
}


def unpacked(name, folder):
    with zipfile.ZipFile(SAVED / f"{name}.zip") as packed:
        packed.extractall(folder)
    return load_model(folder)


def assert_answers(model, folder):
    X, expected = (pd.read_parquet(folder / f"{name}.parquet") for name in ("rows", "answers"))
    tolerance = float(note.read_text()) if (note := folder / "tolerance.txt").exists() else 10
    if "accept" in expected:  # corrected on loading
        expected["accept"] &= ~expected.unfamiliar
    more = {"quantiles": [0.3], "corrected": True} if expected.filter(like="q30").size else {}
    assert_same(model.predict_reliability(X, 0.8, tolerance, **more), expected, rtol=1e-5)
    if (joint := folder / "joint.parquet").exists():
        assert_same(model.predict_reliability(X, 0.8, joint=True), pd.read_parquet(joint), 1e-5)
    if (folder / "seen.parquet").exists():
        seen = pd.read_parquet(folder / "seen.parquet")
        assert len(seen)
        assert model.has_seen(seen, seen.target).all()
        assert not model.has_seen(seen, seen.target + 0.1).any()


def assert_total(model, folder, name):
    total = model.predict_total(pd.read_parquet(folder / "rows.parquet"), None, 0.8)
    expected = pd.read_parquet(folder / "total.parquet")
    if name in CORRECTED_TOTALS.index:
        expected = expected.assign(**CORRECTED_TOTALS.loc[name])
    assert_same(total, expected, 1e-5)


def skip_if_older(library, archive):
    needs = zipfile.ZipFile(archive).read("requirements.txt").decode().split()
    [then] = [line.partition("==")[2] for line in needs if line.startswith(f"{library}==")]
    if Version(version(library)) < Version(then):
        pytest.skip(f"holds a user's estimator that was saved with {library} {then}")


@pytest.mark.parametrize(
    "archive", sorted(SAVED.glob("*/*.zip")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_gives_the_answers_that_it_gave(archive, tmp_path):
    if "mlp" in archive.stem:
        pytest.importorskip("torch")
    if archive.stem in OWN_ESTIMATORS:
        skip_if_older(OWN_ESTIMATORS[archive.stem], archive)
    model = unpacked(f"{archive.parent.name}/{archive.stem}", tmp_path)
    assert_answers(model, tmp_path)
    if (tmp_path / "total.parquet").exists():
        assert_total(model, tmp_path, f"{archive.parent.name}/{archive.stem}")
    has_own = archive.stem.startswith(("own", "pickled"))
    assert bool(own_objects(model)[0]) == has_own


@pytest.mark.parametrize("name", ["auto_boosted", "auto_named", "knn_var_bag", "rf_nn", "nn_knn"])
def test_a_model_of_format_1_is_saved_again_with_the_same_answers(name, tmp_path):
    save_model(unpacked(f"format_1/{name}", tmp_path), tmp_path / "again")
    assert_answers(load_model(tmp_path / "again"), tmp_path)


@pytest.mark.parametrize(
    ("name", "part", "attribute", "broken"),
    [
        ("auto_boosted", "center_1", "trees", None),
        ("auto_boosted", "scale_1", "trees", None),
        ("auto_boosted", "shape_1", "trees", None),
        ("auto_zeros", "head_1", "least", float("-inf")),
        ("auto_robust", "kernel_ridge_1", "robust", "plain"),
        ("auto_named", "learner", "log_target", False),
        ("auto_named", "column", "zone", None),
        ("auto_conformalized", "calibration", "error_factor", 1.0),
        ("calibrated_by", "calibration", "pools", [None] * 4),
    ],
)
def test_the_fixtures_notice_a_part_that_is_lost(
    name, part, attribute, broken, tmp_path, monkeypatch
):
    restore = PARTS[part].restore

    def damaged(fields):
        return restore(fields | {attribute: fields[broken] if broken == "plain" else broken})

    monkeypatch.setattr(PARTS[part], "restore", damaged)
    with pytest.raises(AssertionError):
        assert_answers(unpacked(f"format_1/{name}", tmp_path), tmp_path)


def test_the_current_formats_fixtures_hold_every_part_that_a_new_fit_can_have():
    archives = (SAVED / f"format_{FORMAT_VERSION}").glob("*.zip")
    manifests = "".join(zipfile.ZipFile(file).read("manifest.json").decode() for file in archives)
    live = {name for name, part in PARTS.items() if ".legacy." not in part.__module__}
    assert live <= set(re.findall(r'"part": "(\w+)"', manifests))


def test_a_pyfunc_of_format_1_is_answered_by_the_package_once_that_is_imported(tmp_path):
    unpacked("format_1/auto_robust", tmp_path)
    X, expected = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("rows", "answers"))
    served = mlflow.pyfunc.load_model(str(tmp_path))
    assert_same(served.predict(X, {"confidence_level": 0.8, "tolerance": 1}), expected, rtol=1e-5)
