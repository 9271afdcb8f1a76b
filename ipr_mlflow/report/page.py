"""Render an assessment as one HTML page that needs nothing else."""

import base64
import io
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ipr_mlflow.assessment import formats
from ipr_mlflow.assessment.judging import SMALLEST_DIVISOR, Assessment
from ipr_mlflow.assessment.resampling import CONFIDENCE
from ipr_mlflow.assessment.segments import MIN_RATIO, MIN_ROWS_TO_SEARCH
from ipr_mlflow.report.figures import figures
from ipr_mlflow.report.wording import error_format, findings

METRICS = {
    "reliability_corr": "Correlation of expected with actual error",
    "reliability_spearman": "The same, on ranks",
    "reliability_skill": "Gain over a constant estimate: 0 is none, 1 is perfect",
    "reliability_rmse": "RMSE of expected against actual error",
    "picp": "Share of targets inside their interval",
    "picp_worst_bin": "The same, in the worst fifth by expected error",
    "picp_raw": "Share within two uncalibrated standard deviations",
    "miss_below": "Share of targets below their interval",
    "miss_above": "Share of targets above their interval",
    "interval_width": "Mean width of the intervals",
    "interval_score": "Width plus a penalty for misses: lower is better",
    "outcome_mae": "Mean absolute error of the predictions",
    "outcome_rmse": "RMSE of the predictions",
    "outcome_r2": "Share of the target's variance explained",
}


def render_report(assessment: Assessment, title: str, notes: Sequence[str] = ()) -> str:
    """The page. `notes` are shown under the title; all text is escaped."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        amount=error_format(assessment),
        number=formats.number,
        hundredths=formats.hundredths,
        percent=formats.percent,
        round_percent=formats.round_percent,
        counted=formats.counted,
    )
    return environment.get_template("report.html").render(
        title=title,
        notes=notes,
        a=assessment,
        findings=findings(assessment),
        images={name: _data_uri(figure) for name, figure in figures(assessment).items()},
        meanings=METRICS,
        range_confidence=CONFIDENCE,
        min_ratio=MIN_RATIO,
        min_rows_to_search=MIN_ROWS_TO_SEARCH,
        smallest_divisor=SMALLEST_DIVISOR,
    )


def _data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
