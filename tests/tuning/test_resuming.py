"""The same call takes up stored trials, and a call that differs does not."""

import shutil
import subprocess
import sys
from pathlib import Path

import optuna
import pandas as pd
import pytest
from mlflow.optuna import MlflowStorage
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler, StandardScaler

from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.tuning import tune_with_history
from ipr_mlflow.tuning.identity import identity
from ipr_mlflow.tuning.journal import open_storage
from tests.samples import line

X, Y = line(120)
ALPHA = {"ridge__alpha": (0.1, 10.0)}


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "trials.log"


@pytest.fixture
def trials(journal):
    def trials(outcome="knn", reliability="constant", n_trials=3, **options):
        model = ReliabilityRegressor(outcome, reliability, cv=2, random_state=0)
        return tune_with_history(model, X, Y, n_trials=n_trials, storage=journal, **options)[1]

    return trials


def trial_counts(journal):
    return [study.n_trials for study in optuna.get_all_study_summaries(open_storage(journal))]


def powers(power):
    return make_pipeline(FunctionTransformer(lambda values: values**power), Ridge())


@pytest.mark.parametrize(
    "space",
    [
        lambda: {"robustscaler": [StandardScaler(), RobustScaler(), "passthrough"]},
        lambda: {"robustscaler__quantile_range": [(10, 90), (40, 60)]},
        lambda: {"robustscaler": [powers(1)[0], powers(2)[0]]},
    ],
)
def test_choices_may_be_any_objects(trials, journal, space):
    pipeline = make_pipeline(RobustScaler(), Ridge(alpha=50))
    first = trials(pipeline, search_space=space())
    [(name, choices)] = (again := space()).items()
    more = trials(pipeline, n_trials=6, search_space=again)
    assert trial_counts(journal) == [6]
    assert more.seconds[:3].tolist() == first.seconds.tolist()
    assert all(any(params[name] is choice for choice in choices) for params in more.params[1:])
    assert more.loss.nunique() > 1


def test_a_search_in_mlflows_storage_resumes(store):
    def trials(n_trials):
        model = ReliabilityRegressor("knn", "constant", cv=2, random_state=0)
        storage = MlflowStorage(experiment_id="0")
        return tune_with_history(model, X, Y, n_trials=n_trials, storage=storage)[1]

    first, more = trials(2), trials(3)
    assert more.seconds[:2].tolist() == first.seconds.tolist()
    assert len(store.search_runs(["0"])) == 1 + 3  # the study and its trials


def test_a_lambda_is_known_by_its_code_and_by_the_values_that_it_takes_in(trials, journal):
    other = make_pipeline(FunctionTransformer(lambda values: values + 2), Ridge())
    for pipeline in (powers(2), powers(2), powers(3), other):
        trials(pipeline, search_space=ALPHA)
    assert trial_counts(journal) == [3, 3, 3]


@pytest.mark.slow
def test_a_lambda_is_the_same_in_another_process_and_file():
    source = "lambda row: [np.log(row[name]) for name in NAMES if name not in {'a', 'b', 'c'}]"
    script = (
        "np = __import__('numpy'); from ipr_mlflow.tuning.identity import identity; NAMES = ['d']"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{script}; print(identity({source}))"]
    )
    here = {"np": sys.modules["numpy"], "NAMES": ["d"]}
    assert printed.decode().strip() == identity(eval(compile(source, "other.py", "eval"), here))
    assert printed.decode().strip() != identity(eval(source, here | {"NAMES": ["e"]}))


def test_a_frozen_model_is_known_by_its_predictions(trials, journal):
    for seed, folder in [(0, "first"), (0, "second"), (1, "first")]:
        forest = RandomForestRegressor(3, random_state=seed).fit(*line(100, seed=5))
        forest.folder, forest.hook = folder, (value for value in ())
        trials(FrozenEstimator(forest), "knn")
    assert trial_counts(journal) == [3, 3]


def test_a_journal_that_is_torn_anywhere_resumes(trials, journal):
    unbroken = trials(n_trials=2).drop(columns="seconds")
    whole = journal.read_bytes()
    opening = whole[: whole.index(b"\n") + 1]
    torn = [whole[:size] for size in (3, len(opening) - 1, len(whole) // 2, len(whole) - 9)]
    # An earlier release went on to write after the tear.
    for content in [*torn, torn[2] + 2 * opening]:
        journal.write_bytes(content)
        pd.testing.assert_frame_equal(trials(n_trials=2).drop(columns="seconds"), unbroken)


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"SQLite format 3\0", b'{"a": 1}'])
def test_a_file_that_is_no_journal_is_refused_and_left_alone(trials, journal, content):
    journal.write_bytes(content)
    with pytest.raises(InputError, match="no Optuna journal"):
        trials()
    assert journal.read_bytes() == content


def test_a_journal_of_release_0_1_opens_and_keeps_its_trials(trials, journal):
    """They were scored on other folds, so a new search starts beside them."""
    stored = Path(__file__).with_name("stored") / "release_0_1.jsonl"
    shutil.copy(stored, journal)
    trials("knn", "rt", n_trials=2)
    assert trial_counts(journal) == [3, 3, 2, 2]
    assert journal.read_bytes().startswith(stored.read_bytes())
