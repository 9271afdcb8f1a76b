"""What labelled rows say of several targets together."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.core.formats import hundredths, percent, round_percent
from ipr_mlflow.errors import InputError
from ipr_mlflow.evaluation.assessment.checks import RECALIBRATE
from ipr_mlflow.evaluation.assessment.promise import Promise
from ipr_mlflow.evaluation.finding import Finding, Verdict
from ipr_mlflow.evaluation.new_codes import grouped_by_new_codes
from ipr_mlflow.evaluation.resampling import Bootstrap
from ipr_mlflow.regressor import ReliabilityRegressor

SLIGHT_CORRELATION = 0.1
HEADLINES = {
    Verdict.FAILED: "Joint coverage is too low",
    Verdict.PASSED: "Joint coverage is high enough",
    Verdict.UNKNOWN: "Too few rows to tell whether joint coverage is right",
}


@dataclass(frozen=True)
class Joint:
    coverage: Finding
    correlation: pd.DataFrame  # of the targets' errors, as the model learned it

    @property
    def metrics(self) -> dict[str, float]:
        return {name: figure.value for name, figure in self.coverage.figures.items()}

    @property
    def dependence(self) -> Finding:
        sizes = np.triu(self.correlation.abs(), 1)
        first, second = np.unravel_index(sizes.argmax(), sizes.shape)
        if sizes.max() < SLIGHT_CORRELATION:
            return Finding(Verdict.NOTE, "The targets' errors are nearly independent")
        names, strongest = self.correlation.index, self.correlation.iloc[first, second]
        way = "together" if strongest > 0 else "against each other"
        headline = f"The errors of {names[first]} and {names[second]} move {way}"
        most = ", the strongest of any pair" if len(names) > 2 else ""
        return Finding(
            Verdict.NOTE, headline, f"their correlation is {hundredths(strongest)}{most}."
        )


def judge_jointly(model: ReliabilityRegressor, rows: Labelled, promise: Promise) -> Joint:
    names = model.target_names_
    correlation = pd.DataFrame(model.fitted_.copula.correlation, names, names)
    return Joint(_coverage(model, rows, promise), correlation)


def _coverage(model: ReliabilityRegressor, rows: Labelled, promise: Promise) -> Finding:
    """Only a row that has every target can tell whether all its intervals held."""
    rows = rows[~np.isnan(rows.target).any(axis=1)].counted
    if not len(rows):
        return Finding(Verdict.UNKNOWN, "Joint coverage is not tested", "no row has every target.")
    try:
        outputs = model.predict_reliability(rows.X, promise.level, joint=True)
    except InputError as error:
        return Finding(Verdict.CAUTION, "Joint intervals are refused at this level", str(error))
    lower, upper = (
        outputs[[f"{name}_{end}" for name in model.target_names_]].to_numpy()
        for end in ("lower", "upper")
    )
    holds = ((lower <= rows.target) & (rows.target <= upper)).all(axis=1)
    for name, alone in model.by_target().items():
        groups = grouped_by_new_codes(alone, replace(rows, y=rows.y[name])).groups
        rows = replace(rows, groups=groups)
    share = Bootstrap.from_errors(1.0 - holds, **rows.fit_options).share(holds)
    verdict = promise.verdict(share, share)
    detail = (
        f"joint {round_percent(promise.level)} intervals held all targets in "
        f"{percent(share.value)} of the rows."
    )
    advice = RECALIBRATE if verdict is Verdict.FAILED else ("", "")
    return Finding(verdict, HEADLINES[verdict], detail, *advice, {"picp_joint": share})
