"""Tuning's trials, as a sentence and as a figure."""

from numbers import Real

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.ensemble import ExtraTreesRegressor

from ipr_mlflow.core.formats import counted, number
from ipr_mlflow.evaluation.report.figures import BLUE, GREY, ORANGE, tidy

LOSSES = {
    "outcome_rmse": "RMSE of the predictions",
    "reliability_rmse": "RMSE of the expected error",
    "interval_score": "interval score",
    "crps": "CRPS",
}
FEWEST_TO_WEIGH = 5  # trials


def loss_in_words(trials: pd.DataFrame) -> str:
    return f"held-out {LOSSES[trials['objective'].iloc[0]]}"


def tuning_summary(trials: pd.DataFrame) -> str:
    """What one stage's search gained, and which values it chose."""
    best, first = trials[trials["best"]].iloc[0], trials.iloc[0]
    tuning, loss = f"Tuning the {best['stage']} model", loss_in_words(trials)
    n_trials = counted(len(trials), "trials")
    if not best["trial"]:
        return (
            f"{tuning} kept the starting values: in {n_trials}, nothing clearly beat their "
            f"{loss} of {number(first['loss'])}."
        )
    changed = [
        f"{name}={_value(value)}"
        for name, value in best["params"].items()
        if repr(value) != repr(first["params"].get(name))
    ]
    if first["state"] == "failed":
        gain = f"reached a {loss} of {number(best['loss'])}, where the starting values failed,"
    else:
        before, after = number(first["loss"]), number(best["loss"])
        gain = f"cut the {loss} from {before} to {after}"
        if before == after:
            gain = f"cut the {loss} of {before} by less than its last digit,"
    return f"{tuning} {gain} in trial {best['trial']} of {len(trials)}, with {', '.join(changed)}."


def _value(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else " ".join(str(value).split())


def tuning_figure(trials: pd.DataFrame) -> Figure:
    """One stage's history, and which of its hyperparameters mattered."""
    figure = Figure(figsize=(9, 3.9), dpi=150, layout="constrained")
    history, weighed = figure.subplots(1, 2, width_ratios=[5, 3])
    figure.suptitle(f"Tuning the {trials['stage'].iloc[0]} model", x=0.01, ha="left")
    _history(history, trials)
    _importances(weighed, importances(trials))
    tidy(history)
    tidy(weighed)
    return figure


def importances(trials: pd.DataFrame) -> pd.Series:
    """Each hyperparameter's share in what ranks the trials. Empty if they cannot tell."""
    settings = pd.DataFrame(trials["params"].tolist(), dtype=object).apply(_ranks)
    settings = settings.loc[:, settings.nunique() > 1]
    # Ranks, so that one wild trial does not decide everything.
    standing = trials["first_fold_loss"].fillna(np.inf).rank()
    if len(trials) < FEWEST_TO_WEIGH or settings.empty or standing.nunique() < 2:
        return pd.Series(dtype=float)
    forest = ExtraTreesRegressor(100, random_state=0).fit(settings.to_numpy(), standing)
    return pd.Series(forest.feature_importances_, settings.columns).sort_values(ascending=False)


def _ranks(values: pd.Series) -> pd.Series:
    is_numeric = all(isinstance(value, Real) for value in values)
    return values.map(float if is_numeric else repr).rank().fillna(0)


def _history(axes: Axes, trials: pd.DataFrame) -> None:
    complete, best = trials[trials["state"] == "complete"], trials[trials["best"]].iloc[0]
    so_far = complete["loss"].cummin().reindex(trials.index).ffill()
    axes.step(trials["trial"], so_far, where="post", color=BLUE, alpha=0.4)
    axes.plot(complete["trial"], complete["loss"], "o", color=BLUE, markersize=4, label="Finished")
    label = f"Chosen: {number(best['loss'])}, trial {best['trial']}"
    axes.plot(best["trial"], best["loss"], "*", color=ORANGE, markersize=14, label=label)
    axes.margins(y=0.15)
    # These have no loss that compares with the others', so they stand along the top.
    for state, marker, label in [("pruned", "|", "Stopped early"), ("failed", "x", "Failed")]:
        if len(at := trials["trial"][trials["state"] == state]):
            top, along = np.full(len(at), 0.97), axes.get_xaxis_transform()
            axes.plot(at, top, marker, color=GREY, label=label, transform=along)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_xlabel("Trial (0 has the starting values)")
    axes.set_ylabel(f"H{loss_in_words(trials)[1:]}\n(lower is better)")


def _importances(axes: Axes, shares: pd.Series) -> None:
    if shares.empty:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "These trials cannot tell\nwhat mattered.", ha="center", color=GREY)
        return
    axes.barh(shares.index[::-1], shares[::-1], height=0.6, color=BLUE)
    axes.set_ylim(len(shares) - max(len(shares), 4) - 0.5, len(shares) - 0.5)
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.set_xlabel("Share of the differences between trials")
    axes.set_title("What mattered, roughly", fontsize=10, loc="left")
