"""What a model keeps of the training range shows no single row, in any scaling."""

import json

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow import ReliabilityRegressor, save_model
from ipr_mlflow.columns.fingerprints import combine, hash_labels, hash_numbers
from ipr_mlflow.columns.ranges import blurred, edges


def numbers_in(node):
    if isinstance(node, dict | list):
        children = node.values() if isinstance(node, dict) else node
        return [number for child in children for number in numbers_in(child)]
    return [node] if isinstance(node, float) else []


def test_a_saved_folder_has_no_cell_or_target_and_no_hash_of_a_rare_code(tmp_path):
    random = np.random.default_rng(0)
    shop = np.append(np.arange(49).repeat(15), np.arange(49, 71).repeat(3))
    X = pd.DataFrame({"income": random.lognormal(10, 1, 801), "bmi": random.normal(26, 4, 801)})
    X["shop"], X["till"] = [f"S{number}" for number in shop], (shop * 7919 % 1000) + 0.25
    X.loc[0, "bmi"] = 9_999.5
    y = np.maximum(X.income / 1e4 + random.normal(0, 3, 71)[shop] + random.normal(size=801), 0)
    model = ReliabilityRegressor("lr", "lr", tolerance=4, min_precision=0.8, random_state=0)
    fitted = model.fit(X, y).fitted_
    assert fitted.measured
    assert fitted.calibration.support.has_piles
    save_model(model, tmp_path / "model")

    arrays = [array.ravel() for array in np.load(tmp_path / "model/arrays.npz").values()]
    manifest = json.loads((tmp_path / "model/manifest.json").read_text())
    kept = np.concatenate([numbers_in(manifest), *(a for a in arrays if a.dtype.kind == "f")])
    encoder, is_rare = fitted.reader.encoder, shop >= 49
    cells = [X.income, X.bmi, X.till[is_rare]]
    scaled = [(cell - encoder.center[k]) / encoder.scale[k] for k, cell in enumerate(cells)]
    ordered = np.sort(y[y > 0])
    between = (ordered + np.append(0, ordered[:-1])) / 2
    # A histogram's edge lies a millionth above its value.
    secrets = np.concatenate([*cells, *scaled, ordered, between, *(c * 1.000001 for c in cells)])
    assert not np.isclose(secrets[:, None], kept, rtol=1e-11, atol=0).any()

    hashes = np.concatenate([array for array in arrays if array.dtype == np.uint64])
    for of_cells in hash_labels(X.shop.to_numpy(object)), hash_numbers(X.till.to_numpy()):
        assert not np.isin([of_cells[is_rare], combine([of_cells])[is_rare]], hashes).any()
    assert np.isin(hash_labels(X.shop[~is_rare].to_numpy(object)), hashes).all()


@pytest.mark.parametrize("seed", range(20))
def test_blurred_values_keep_their_order_and_five_rows_share_each(seed):
    random = np.random.default_rng(seed)
    values = random.lognormal(0, 1, random.integers(5, 200)).round(random.integers(3))
    after = blurred(values)
    assert np.unique(after, return_counts=True)[1].min() >= 5
    assert (np.diff(after[np.argsort(values, kind="stable")]) >= -1e-12).all()
    common = pd.Series(values).groupby(values).transform("size") >= 5
    assert (after[common] == values[common]).all()


def test_edges_are_where_an_exponential_tails_greatest_value_is_expected():
    samples = np.sort(np.random.default_rng(0).exponential(size=(2000, 500)), axis=1)
    expected = (1 / np.arange(1, 501)).sum()
    assert np.mean([edges(sample)[1] for sample in samples]) == pytest.approx(expected, abs=0.1)
