"""A saved model holds nothing of a column that fewer than 5 rows share."""

from hashlib import blake2b

import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.columns.inputs import Reader
from ipr_mlflow.columns.shared import middle
from ipr_mlflow.learners import LoggedPredictions

N = 201
random = np.random.default_rng(0)
ACCOUNTS = [f"00{k}" for k in random.choice(10**8, 50, replace=False) + 10**8]
SURNAMES = ["".join(random.choice([*"bcdfghklmnpqrstvwxz"], 9)) for _ in range(51)]
X = pd.DataFrame(
    {
        "account": [*np.repeat(ACCOUNTS[:49], 4), *["0099887766"] * 5],
        "note": [f"{('paid', 'late')[k % 2]} {SURNAMES[k // 4]} {k}" for k in range(N)],
        "ward": pd.Categorical([f"ward{SURNAMES[k // 3]}" for k in range(153)] + ["north"] * 48),
        "nobody_shares": [f"{name}@example.org" for name in np.repeat(SURNAMES, 4)[:N]],
        "debt": random.normal(1e4, 1e3, N),
        "seldom": [123.456, *[np.nan] * (N - 1)],
        "born": pd.Timestamp("1960-01-01") + pd.to_timedelta(random.integers(1e9, size=N), "s"),
        "quoted": random.normal(size=N),
    }
)


def digest(text):
    return blake2b(text.encode(), digest_size=8).digest()


@pytest.mark.parametrize("outcome", ["lr", LoggedPredictions("quoted")])
def test_no_rare_label_word_or_code_is_in_the_folder(outcome, tmp_path):
    model = ReliabilityRegressor(outcome, "constant", cv=2).fit(X, random.normal(size=N))
    ipr_mlflow.save_model(model, tmp_path / "model")
    files = [path.read_bytes() for path in (tmp_path / "model").rglob("*") if path.is_file()]
    content = b"".join([*files, *map(bytes, map(np.ravel, _arrays(tmp_path / "model")))])
    labels = {*X.account, *X.note, *X.ward, *X.nobody_shares, *SURNAMES} - {"0099887766", "north"}
    assert [text for text in labels if text.encode() in content or digest(text) in content] == []
    assert [code for code in ACCOUNTS if code[2:].encode() in content] == []
    assert all(digest(shared) in content for shared in ["0099887766", "north", "paid"])


def _arrays(folder):
    return [
        array.view(np.uint8) for array in map(np.ravel, np.load(folder / "arrays.npz").values())
    ]


def test_no_centre_or_typical_value_is_one_rows_cell():
    reader = Reader(X, keep_table=False)
    for name, center in zip(["debt", "seldom"], reader.encoder.center, strict=False):
        assert not X[name].isin([center, reader.schema.column(name).typical]).any()
    assert pd.Timestamp(reader.schema.column("born").typical).tz_localize(None) not in set(X.born)


def test_a_rare_label_is_read_as_an_unseen_one():
    reader = Reader(X[["account"]], keep_table=False)
    rows = reader.read(pd.DataFrame({"account": [ACCOUNTS[0], "new", "0099887766"]}))[0]
    assert (rows.features[0] == rows.features[1]).all()
    assert rows.labels.ravel().tolist() == [0, 0, 1]
    assert reader.encoder.vocabularies[0].n_rare == N - 5


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 4, 8, 16, 32, 1e9], 62 / 5),
        ([1, 2, 4, 8, 16, 32, 64, 1e9], 126 / 6),
        ([0, 0, 0, 0, 0, 1, 1, 1], 0),
        ([1234.5], 1000),
    ],
)
def test_the_middle(values, expected):
    assert middle(np.array(values, float)) == expected
