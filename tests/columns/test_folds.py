import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold, ShuffleSplit

from ipr_mlflow import InputError
from ipr_mlflow.columns.folds import find_blocks, hold_out, k_folds, make_folds


def blocks_of(n_rows, groups=None, time=None, seed=0):
    values = np.arange(float(n_rows))
    return find_blocks(values[:, None], values, groups, time, seed)


@given(st.lists(st.integers(0, 12), min_size=4, max_size=60).filter(lambda g: len(set(g)) > 1))
def test_folds_hold_out_every_row_once_and_never_split_a_group(groups):
    groups = np.array(groups)
    folds = k_folds(blocks_of(len(groups), groups), 4)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    assert all(len(train) and not set(groups[train]) & set(groups[test]) for train, test in folds)


def test_with_time_the_latest_rows_are_held_out_and_equal_times_stay_together():
    days = pd.Series(
        np.random.default_rng(0).permutation(pd.date_range("2024", periods=20).repeat(5))
    )
    train, test = hold_out(blocks_of(100, time=days), 0.2)
    assert len(test) == 20
    assert days[train].max() < days[test].min()


def test_copies_of_a_row_are_one_block():
    values = np.tile(np.arange(50.0), 2)
    blocks = find_blocks(values[:, None], values, None, None, 0)
    assert (blocks[:50] == blocks[50:]).all()
    assert len(set(blocks)) == 50


def test_repeated_measurements_of_the_same_inputs_are_not_copies():
    assert len(set(find_blocks(np.zeros((40, 1)), np.arange(40.0), None, None, 0))) == 40


@pytest.mark.parametrize(
    ("n_rows", "n_blocks", "timed", "n_folds"),
    [
        (299, 299, False, 10),
        (1000, 1000, False, 5),
        (6000, 6000, False, 3),
        (6000, 6000, True, 5),
        (6000, 40, False, 5),
    ],
)
def test_the_default_is_fewer_folds_for_more_independent_rows(n_rows, n_blocks, timed, n_folds):
    blocks = np.arange(n_rows) % n_blocks
    assert len(make_folds(None, np.zeros(n_rows), blocks, timed=timed)) == n_folds


@pytest.mark.parametrize("cv", [KFold(3), ShuffleSplit(4, test_size=0.3, random_state=0)])
def test_a_users_splitter_cannot_split_a_group_or_score_a_row_twice(cv):
    groups = np.arange(90) // 2
    folds = make_folds(cv, np.zeros(90), blocks_of(90, groups))
    held = np.concatenate([test for _, test in folds])
    assert len(held) == len(set(held))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "each of the 3 rows"), ([1, None, 2], "missing in row 1"), ([7, 7, 7], "at least 2")],
)
def test_unusable_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        k_folds(blocks_of(3, groups), 2)


def test_folds_do_not_undo_a_shuffle_with_the_same_seed():
    x = np.random.default_rng(4).permutation(np.arange(300.0))
    assert abs(np.corrcoef(x, find_blocks(x[:, None], x, None, None, 4))[0, 1]) < 0.2


@pytest.mark.parametrize("dtype", [object, "category"])
def test_text_is_never_silently_sorted_out_of_the_order_of_time(dtype):
    days = pd.Series(pd.date_range("2024-01-25", periods=12))
    with pytest.raises(InputError, match="01/02/2024"):
        blocks_of(5, time=days[7:].dt.strftime("%d/%m/%Y").astype(dtype))
    assert list(blocks_of(12, time=days.dt.strftime("%d/%m/%Y").astype(dtype))) == [*range(12)]
    with pytest.warns(UserWarning, match="alphabetically"):
        blocks_of(12, time=pd.Series([f"week {n}" for n in range(12)], dtype=dtype))
    assert list(blocks_of(12, time=days.dt.strftime("%Y-%m-%d").astype(dtype))) == [*range(12)]
