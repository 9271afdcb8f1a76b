import numpy as np
from optuna.distributions import FloatDistribution

from ipr_mlflow.core.formats import number
from ipr_mlflow.evaluation.report.tuning import importances, tuning_figure, tuning_summary
from ipr_mlflow.tuning.search import Search

SPACE = {"idle": FloatDistribution(0, 1), "x": FloatDistribution(0, 5), "shape": [(1,), (2, 2)]}


def searched(n_trials, x=4):
    start = {"idle": None, "x": x, "shape": (1,), "fixed": 1}
    trials = Search(n_trials, 0).run(lambda params: [1 + params["x"]] * 2, SPACE, start)[1]
    return trials.assign(stage="outcome", objective="outcome_rmse")


def test_the_words_and_the_figure_lead_with_the_winner_and_name_what_mattered():
    trials = searched(20)
    losses = [1 + params["x"] for params in trials.params]
    winner = np.argmin(losses)
    assert 0 < winner < 19
    chosen = trials.params[winner]
    assert tuning_summary(trials) == (
        "Tuning the outcome model cut the held-out RMSE of the predictions from 5.00 to "
        f"{number(min(losses))} in trial {winner} of 20, with idle={chosen['idle']:.3g}, "
        f"x={chosen['x']:.3g}{'' if chosen['shape'] == (1,) else ', shape=(2, 2)'}."
    )
    history, weighed = tuning_figure(trials).axes
    [star] = [line for line in history.lines if line.get_marker() == "*"]
    assert star.get_xydata().tolist() == [[winner, min(losses)]]
    shares = importances(trials)
    assert set(shares.index) == set(SPACE)
    assert shares["x"] > 0.8
    assert weighed.get_yticklabels()[-1].get_text() == "x"
    assert weighed.patches[-1].get_width() == shares["x"]


def test_a_few_trials_claim_nothing_about_what_mattered():
    trials = searched(2, x=0)
    assert "kept the starting values: in 2 trials" in tuning_summary(trials)
    assert not tuning_figure(trials).axes[1].patches
