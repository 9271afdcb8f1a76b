"""Render an assessment as one HTML page that needs nothing else."""

import base64
import io
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ipr_mlflow.core.formats import counted, percent, round_percent
from ipr_mlflow.decisions.outputs import OUTPUTS
from ipr_mlflow.evaluation.assessment.breakdowns import MIN_ROWS_TO_JUDGE
from ipr_mlflow.evaluation.assessment.judging import SMALLEST_DIVISOR, Assessment
from ipr_mlflow.evaluation.assessment.resampling import CONFIDENCE
from ipr_mlflow.evaluation.report import answers, forecasts, tables
from ipr_mlflow.evaluation.report.figures import figures
from ipr_mlflow.evaluation.report.wording import findings, tolerance_text
from ipr_mlflow.version import __version__


def render_report(
    assessment: Assessment,
    title: str,
    notes: Sequence[str] = (),
    facts: Mapping[str, str] | None = None,
    cautions: Sequence[str] = (),
) -> str:
    """The page. `facts`, such as the model's version, and `notes` go above the findings.

    `cautions` are the job's warnings, which name options and so get a section of their own.
    All text is escaped.
    """
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    drawn = figures(assessment)
    if assessment.forecasts:
        drawn["fan_chart"] = forecasts.fan_chart(assessment.forecasts, assessment.confidence_level)
    return environment.get_template("report.html").render(
        title=title,
        notes=notes,
        cautions=cautions,
        facts=_facts(assessment, facts or {}),
        a=assessment,
        findings=findings(assessment),
        answers=answers,
        tables=tables,
        forecasts=forecasts,
        images={name: _data_uri(figure) for name, figure in drawn.items()},
        outputs=OUTPUTS,
        tolerance_text=tolerance_text,
        percent=percent,
        round_percent=round_percent,
        counted=counted,
        confidence=CONFIDENCE,
        min_rows_to_judge=MIN_ROWS_TO_JUDGE,
        smallest_divisor=SMALLEST_DIVISOR,
    )


def _facts(assessment: Assessment, given: Mapping[str, str]) -> dict[str, str]:
    rows = counted(assessment.n_rows, "weighted rows" if assessment.weighted else "rows")
    return {
        "Target": "(unnamed)" if assessment.target is None else str(assessment.target),
        "Predicted by": assessment.outcome,
        "Error estimated by": assessment.method,
        **given,
        "Tested on": rows,
        "Date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "Made with": f"ipr-mlflow {__version__}",
    }


def _data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
